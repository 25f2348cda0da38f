package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The most that a node may claim, so that a cluster's totals cannot overflow.
var maxNodeCapacity = yarn.Resources{MemoryMiB: 1 << 30, VCores: 1 << 14}

const maxCustomAmount = 1 << 47

// believable bounds the size that a node claims for a container.
func (c *Cluster) believable(size yarn.Resources) yarn.Resources {
	bounded := size.Max(yarn.Resources{}).Min(maxNodeCapacity)
	bounded.Custom = c.counted(size).Custom
	return bounded
}

// Registration is a node's account of itself when it joins, or joins again.
type Registration struct {
	ID           yarn.NodeID
	HTTPPort     int32
	Version      string
	Capacity     yarn.Resources
	Health       Health
	Containers   []NodeContainer
	Applications []yarn.ApplicationID
	// Addresses are the host's, where the HostLists need them. An empty Rack is the default one.
	Addresses []string
	Rack      string
	// Physical is what the host has, if the node says.
	Physical yarn.Resources
	// MisnamedAt is the address that it calls from, if that is another host's while its id names the loopback.
	MisnamedAt string
	// Evidence is as in a Heartbeat.
	Evidence map[yarn.ContainerID]*yarn.Evidence
}

// NodeContainer says enough about a container to take it back after a restart.
type NodeContainer struct {
	yarn.ContainerStatus
	Priority  int32
	RequestID int64
	Version   int32
	Created   time.Time
	Label     string
}

// Heartbeat is a node's regular report. It lists every container that is live. The cluster keeps none of its slices.
type Heartbeat struct {
	// Evidence, which may be nil, has what came with the endings that may be an ApplicationMaster's failure.
	Evidence map[yarn.ContainerID]*yarn.Evidence

	ID         yarn.NodeID
	ResponseID int32
	Health     Health
	Containers []yarn.ContainerStatus
	// Preparing lists those of them whose commands it has yet to start.
	Preparing []yarn.ContainerID
	Measured  Measured
	// Leaving says that it will unregister next.
	Leaving bool
}

// Orders answers a Heartbeat. Its slices are never changed afterwards.
type Orders struct {
	ResponseID int32
	// Interval is how long to wait before the next heartbeat.
	Interval time.Duration
	Kill     []yarn.ContainerID
	Forget   []yarn.ContainerID
	// Finish lists the applications whose files can go.
	Finish  []yarn.ApplicationID
	Resize  []Resize
	Signals []Signal
	// Capacity is set if an administrator has changed what the node offers.
	Capacity *yarn.Resources
	// Shutdown, if it is set, is the only order, and says why.
	Shutdown string
}

// RegisterNode admits a node. An error means that it should shut down.
func (c *Cluster) RegisterNode(r Registration) error {
	err := c.admitNode(r)
	c.noteRefusal(r.ID, err)
	return err
}

func (c *Cluster) admitNode(r Registration) error {
	if _, err := yarn.ParseNodeID(r.ID.String()); err != nil || checkLocation(r.ID.Host) != nil {
		return yarn.ErrRefused.Withf("A node's id needs a host name and a port, not %.300q.", r.ID)
	}
	n, host := c.nodes[r.ID], aliasesOf(r.ID.Host, r.Addresses)
	admitted := c.fleet.lists.admits(host)
	if !admitted && (n == nil || n.drain == nil) {
		if n != nil && n.present() {
			n.aliases, n.judged = host, true
			c.dismiss(n)
		}
		// The two spaces are Hadoop's.
		return yarn.ErrRefused.Withf("Disallowed NodeManager from  %s, Sending SHUTDOWN signal to the NodeManager: %s.", r.ID.Host, c.fleet.lists.whyNot(host))
	}
	capacity, err := c.capacityFor(r)
	if err != nil {
		return err
	}

	if n == nil {
		n = c.addNode(r.ID)
	}
	firstVisit := !n.hasRegistered
	if !firstVisit {
		c.reintroduce(n) // it may have lost its keys
	}
	if recommissioned := admitted && n.drain != nil; recommissioned {
		c.stopDrain(n)
		c.saveNode(n)
	} else if !n.registered() {
		c.saveNode(n)
	}
	c.setRack(n, cmp.Or(r.Rack, defaultRack))
	c.setCapacity(n, capacity)
	n.takeHealth(r.Health)
	n.physical, n.misnamedAt, n.version = r.Physical, r.MisnamedAt, clip(r.Version, maxText)
	n.aliases, n.judged = host, true
	n.httpAddress = yarn.NodeID{Host: r.ID.Host, Port: r.HTTPPort}.Address()
	n.hasRegistered, n.orders, n.sent = true, Orders{}, Orders{}
	c.heardFromNode(n)

	// Any visit may bring one to take back: a node takes the last era's tokens until it has had a reply.
	statuses := make([]yarn.ContainerStatus, len(r.Containers))
	for i, found := range r.Containers {
		statuses[i] = found.ContainerStatus
		c.adopt(n, found)
	}
	var vanishedAMs []*container
	if firstVisit {
		vanishedAMs = c.reconcileAMs(n, statuses)
		c.missHoldings(n, r.Applications, absentWords(n))
	}
	c.setState(n, n.standing())
	n.takeEvidence(r.Evidence)
	// It may be older than a call already taken, so what it leaves out waits for the heartbeat that follows.
	c.takeStatuses(n, statuses)
	// These end last, so that what their attempts still run is handed over, and what has ended keeps its own status.
	for _, k := range vanishedAMs {
		if k.live() {
			c.abort(k, absentWords(n))
		}
	}
	c.restate(n)
	for _, id := range r.Applications {
		c.noteFiles(n, id)
	}
	return nil
}

// Heartbeat takes a node's report. An error means that it should register again.
func (c *Cluster) Heartbeat(h Heartbeat) (Orders, error) {
	n := c.nodes[h.ID]
	if n == nil || !n.registered() {
		if why, barred := c.barred(h.ID); barred {
			return Orders{Shutdown: fmt.Sprintf("Disallowed NodeManager nodeId: %s hostname: %s: %s.", h.ID, h.ID.Host, why)}, nil
		}
		return Orders{}, yarn.ErrRefused.Withf("Node %s is not registered.", h.ID)
	}
	repeated := nextResponseID(h.ResponseID) == n.sent.ResponseID
	if !repeated && h.ResponseID != n.sent.ResponseID {
		return Orders{}, yarn.ErrRefused.Withf("Node %s answered reply %d, but the last was %d.", h.ID, h.ResponseID, n.sent.ResponseID)
	}
	if c.paceHeartbeat(n); h.Leaving {
		c.scheduler.SetSilent(&n.Node, true)
	}
	n.takeEvidence(h.Evidence)
	// A repeat may be older than the call that it repeats, so what it leaves out proves nothing.
	if tick := c.takeStatuses(n, h.Containers); !repeated {
		c.dropUnlisted(n, tick)
		c.notePreparing(n, h.Preparing)
		n.takeHealth(h.Health)
		n.measured = h.Measured
		c.restate(n)
		if len(n.overflowing) > 0 {
			c.warnOfOverflow(n)
		}
		if n.drained() {
			c.depart(n, yarn.NodeDecommissioned, "it was decommissioned")
			return Orders{Shutdown: fmt.Sprintf("DECOMMISSIONING %s is ready to be decommissioned", h.ID)}, nil
		}
		n.sendOrders()
	}

	// A repeat gets no order that is given only once: the node may have had the first reply, and then ignores this one.
	reply := n.sent
	reply.Interval = n.interval
	for _, status := range h.Containers {
		if _, isStray := n.strays[status.ID]; isStray {
			reply.Kill = append(reply.Kill, status.ID)
		} else if k := n.containers.find(status.ID); k != nil && !repeated && c.takeSize(k, status.Size) {
			reply.Resize = append(reply.Resize, Resize{c.describeResized(k), k.app.User})
		}
	}
	return reply, nil
}

// sendOrders makes the next reply of the orders that wait.
func (n *node) sendOrders() {
	next := n.orders
	slices.SortFunc(next.Forget, yarn.ContainerID.Compare)
	slices.SortFunc(next.Finish, yarn.ApplicationID.Compare)
	next.ResponseID, next.Forget, next.Finish = nextResponseID(n.sent.ResponseID), slices.Compact(next.Forget), slices.Compact(next.Finish)
	n.sent, n.orders = next, Orders{}
}

// UnregisterNode lets a node leave, and ends whatever it still ran.
func (c *Cluster) UnregisterNode(id yarn.NodeID) {
	if n := c.nodes[id]; n != nil && n.registered() {
		c.depart(n, yarn.NodeShutdown, "it was shut down")
	}
}

// takeEvidence must come before the endings that it is for.
func (n *node) takeEvidence(all map[yarn.ContainerID]*yarn.Evidence) {
	for id, evidence := range all {
		if k := n.containers.find(id); k != nil && k.grant.IsAM {
			k.master.evidence = evidence
		}
	}
}

// takeStatuses takes a node's list, and marks what runs with the tick that it returns. Taking a list twice is harmless.
func (c *Cluster) takeStatuses(n *node, statuses []yarn.ContainerStatus) (tick uint64) {
	tick = c.nextTick()
	// All that runs is marked first, so that an attempt which ends in this list hands it over.
	for i := range statuses {
		status := &statuses[i]
		if status.State == yarn.ContainerComplete {
			continue
		}
		if k := n.containers.find(status.ID); k != nil {
			if !k.running() {
				c.noteFiles(n, k.app.ID)
				c.hold(k)
			}
			k.listed = tick
			c.stopUnused(k)
		} else {
			c.addStray(n, status.ID, status.Size, tick)
		}
	}
	// An ApplicationMaster's ending comes last, so that it hides none of its containers' own.
	var amEndings []yarn.ContainerStatus
	for _, status := range statuses {
		if status.State != yarn.ContainerComplete {
			continue
		}
		if k := n.containers.find(status.ID); k != nil && k.grant.IsAM {
			amEndings = append(amEndings, status)
		} else {
			c.takeEnding(n, status)
		}
	}
	for _, status := range amEndings {
		c.takeEnding(n, status)
	}
	return tick
}

func (c *Cluster) dropUnlisted(n *node, tick uint64) {
	var vanished []*container
	for _, k := range n.containers {
		if k.running() && k.listed != tick {
			vanished = append(vanished, k)
		}
	}
	for _, k := range vanished {
		c.abort(k, "Container was running, but node "+n.ID.String()+" no longer lists it")
	}
	c.dropStraysBefore(n, tick)
}

func (c *Cluster) takeEnding(n *node, status yarn.ContainerStatus) {
	if k := n.containers.find(status.ID); k != nil {
		c.noteFiles(n, k.app.ID)
		c.endContainer(k, status.ExitStatus, status.Diagnostics)
	}
	if _, waiting := n.unsettled[status.ID]; waiting {
		n.unsettled[status.ID] = true
		return
	}
	if app := c.apps[status.ID.Attempt.Application]; app != nil && (app.changed || app.unsaved > 0) {
		// It may be unwanted only by an attempt's end, which a crash would undo.
		n.unsettled[status.ID] = true
		app.untilSaved = append(app.untilSaved, ending{status, n})
	} else {
		n.forget(status.ID)
	}
	c.noteFiles(n, status.ID.Attempt.Application)
}

// noteFiles sees to it that a node which has an application's files is told when they can go.
func (c *Cluster) noteFiles(n *node, id yarn.ApplicationID) {
	if app := c.apps[id]; app != nil {
		if app.visited.add(n); app.hosts.add(n) {
			n.hosted++
		}
		app.uploads.expect(n.ID)
	} else {
		n.finish(id)
	}
}

// adopt takes back a container granted before the restart, if its attempt, or an heir, still wants it.
func (c *Cluster) adopt(n *node, found NodeContainer) {
	id := found.ID
	app := c.apps[id.Attempt.Application]
	if app == nil || app.over() || id.Epoch >= c.era.Epoch || app.disowned[id] {
		return
	}
	size := c.believable(found.Size)
	if known := app.container(id); known != nil {
		if !known.running() && found.Version > known.version { // An ApplicationMaster is saved with the size that it started at.
			c.setSize(known, size)
			known.version = found.Version
		}
		return
	}
	a := app.attempt
	inherited := id.Attempt != a.ID
	// An attempt that was placed again has nothing from before. Its first ApplicationMaster may have started after all.
	if !inherited && !app.Unmanaged && (a.am == nil || id.Epoch < a.am.id.Epoch) {
		return
	}
	// An earlier attempt's first container was its ApplicationMaster, as far as its id can tell.
	if inherited && (!app.plan.KeepContainers || id.Sequence == 1 && found.RequestID == amRequestID && found.Priority == 0) {
		return
	}
	c.setGang(app, gang{}) // It was granted before the restart.
	ask := sched.AskKey{Priority: found.Priority, RequestID: found.RequestID, Size: size}
	k := c.addContainer(app, id, c.scheduler.Adopt(app.demand, &n.Node, ask, clip(found.Label, maxLabelLength), false), found.Created)
	k.version = found.Version
	c.deliver(k)
	c.hold(k)
	if inherited && a.session != nil {
		a.session.inherited = append(a.session.inherited, k)
	}
}
