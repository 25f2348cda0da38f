package cluster

import (
	"container/list"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	defaultRack = "/default-rack"
	// maxDeparted bounds the nodes that have left and that reports still show.
	maxDeparted = 10_000
)

// fleet is what administrators have said of nodes, whether or not those are there.
type fleet struct {
	lists  HostLists
	sizes  map[yarn.NodeID]NodeSize
	labels labelling
}

// A node is NEW while it is only on the roster; RUNNING, UNHEALTHY or DECOMMISSIONING
// while it is registered; and LOST, SHUTDOWN or DECOMMISSIONED once it has left.
type node struct {
	sched.Node
	state          yarn.NodeState
	capacity       yarn.Resources
	httpAddress    string
	version        string
	measured       Measured
	health         Health
	quiet, silence timers.Timer
	// When it was last heard, it was told to wait for the interval. excused is for expire.
	heard    time.Time
	interval time.Duration
	excused  bool
	// slot is its place in a nodeSet.
	slot int

	// These are for explanations. physical and misnamedAt are the Registration's, and changed is when the state last changed.
	physical            yarn.Resources
	misnamedAt, whyLeft string
	changed             time.Time
	preparing           []*container

	// judged means that the aliases were found for the lists that are in force.
	aliases aliases
	judged  bool
	// drain is nil unless the node is being decommissioned, and overcommit is set while it has time to shrink.
	drain      *draining
	overcommit timers.Timer
	// overflowing is what will be taken then, as things stand.
	overflowing []*container
	// hosted counts the applications that have run here and are not over.
	hosted int

	containers roll
	// strays run on the node but belong to no application. They keep their room until they are gone.
	strays map[yarn.ContainerID]stray
	// unsettled holds the endings that the node must not forget yet, and whether it has reported each.
	unsettled map[yarn.ContainerID]bool
	// holdings, with the containers that are held, are the tasks that have run or ended here, until their endings
	// are settled. One that is true is known from the store alone. stale means that the store lacks a change.
	holdings map[yarn.ContainerID]bool
	stale    bool

	// orders wait for the next heartbeat, and sent for the one after, which proves receipt.
	orders, sent Orders

	hasRegistered         bool
	changedTick           uint64
	inChanges, inDeparted *list.Element
}

type stray struct {
	size   yarn.Resources
	listed uint64
}

// Health is what a node says of itself.
type Health struct {
	Healthy bool
	Report  string
	Checked time.Time
}

// RosterChange puts a node on the list of those to wait for after a restart, or takes it off.
type RosterChange struct {
	Node    yarn.NodeID
	Present bool
	// Lost means that the node left without a word.
	Lost bool
	// Why is the reason that it left.
	Why string
	// Drain is set for a node that is being decommissioned. It comes back through RestoreDrain.
	Drain *Drain
}

func (n *node) registered() bool {
	return n.state == yarn.NodeRunning || n.state == yarn.NodeUnhealthy || n.state == yarn.NodeDecommissioning
}

// present reports whether the node is registered or awaited.
func (n *node) present() bool { return n.registered() || n.state == yarn.NodeNew }

// standing is the state that a registered node should have. As in Hadoop, one that drains stays so even if it is unhealthy.
func (n *node) standing() yarn.NodeState {
	switch {
	case n.drain != nil:
		return yarn.NodeDecommissioning
	case n.health.Healthy:
		return yarn.NodeRunning
	}
	return yarn.NodeUnhealthy
}

func (c *Cluster) saveNode(n *node) {
	change := RosterChange{Node: n.ID, Present: true}
	if n.drain != nil {
		change.Drain = new(n.drain.Drain)
	}
	c.effects.Roster = append(c.effects.Roster, change)
}

// forget and finish drop the order for a node that is away: it offers the same again when it registers.
func (n *node) forget(id yarn.ContainerID) {
	if n.registered() {
		n.orders.Forget = append(n.orders.Forget, id)
	}
}

func (n *node) finish(id yarn.ApplicationID) {
	if n.registered() {
		n.orders.Finish = append(n.orders.Finish, id)
	}
}

func (c *Cluster) addNode(id yarn.NodeID) *node {
	n := &node{
		Node:      sched.Node{ID: id, Rack: defaultRack},
		aliases:   aliasesOf(id.Host, nil),
		strays:    map[yarn.ContainerID]stray{},
		unsettled: map[yarn.ContainerID]bool{},
		holdings:  map[yarn.ContainerID]bool{},
	}
	n.silence.Fire = func() { c.expire(n) }
	n.quiet.Fire = func() { c.scheduler.SetSilent(&n.Node, true) }
	n.overcommit.Fire = func() { c.endOvercommit(n) }
	c.scheduler.SetLabel(&n.Node, c.fleet.labels.assignedTo(id))
	c.nodes[id] = n
	c.slots.assign(n)
	return n
}

// setState is the one place where a node's state changes.
func (c *Cluster) setState(n *node, state yarn.NodeState) {
	if n.state == state {
		return
	}
	if n.state == yarn.NodeNew {
		if c.awaited--; c.awaited == 0 {
			c.scheduler.Pause(false)
		}
	}
	if n.inDeparted != nil {
		c.departed.Remove(n.inDeparted)
		n.inDeparted = nil
	}
	if n.inChanges != nil {
		c.nodesByChange.Remove(n.inChanges)
	}
	n.state, n.changed, n.changedTick, n.inChanges = state, c.now, c.nextTick(), c.nodesByChange.PushBack(n)

	if delete(c.unhealthy, n); state == yarn.NodeUnhealthy {
		c.unhealthy[n] = true
	}
	if state == yarn.NodeRunning {
		c.scheduler.Offer(&n.Node, n.capacity)
	} else {
		c.scheduler.Withdraw(&n.Node)
	}
}

func (n *node) takeHealth(health Health) {
	health.Report = clip(health.Report, maxText)
	n.health = health
}

// restate gives a registered node its standing. An UNHEALTHY one loses its containers, as in Hadoop.
func (c *Cluster) restate(n *node) {
	if !n.registered() {
		return
	}
	if c.setState(n, n.standing()); n.state == yarn.NodeUnhealthy {
		c.abortAll(n, "it is unhealthy: "+n.health.Report)
	}
}

// setRack withdraws the node meanwhile, since the scheduler files it under its rack.
func (c *Cluster) setRack(n *node, rack string) {
	if n.Rack == rack {
		return
	}
	c.scheduler.Withdraw(&n.Node)
	if n.Rack = rack; n.state == yarn.NodeRunning {
		c.scheduler.Offer(&n.Node, n.capacity)
	}
}

func (c *Cluster) abortAll(n *node, why string) {
	for _, held := range slices.Clone(n.containers) {
		c.abort(held, lostWords(n, why))
	}
}

func lostWords(n *node, why string) string {
	return "Container released on a *lost* node. Node " + n.ID.String() + " is out of use because " + why
}

func (c *Cluster) depart(n *node, state yarn.NodeState, why string) {
	c.setState(n, state)
	n.whyLeft, n.preparing = why, nil
	c.timers.Stop(&n.quiet)
	c.timers.Stop(&n.silence)
	c.timers.Stop(&n.overcommit)
	c.warnOfOverflow(n)
	c.stopDrain(n)
	c.abortAll(n, why)
	c.missHoldings(n, nil, lostWords(n, why))
	c.dropStraysBefore(n, c.nextTick())
	n.orders, n.sent = Orders{}, Orders{}
	c.effects.Roster = append(c.effects.Roster, RosterChange{Node: n.ID, Lost: state == yarn.NodeLost, Why: why})

	if n.inDeparted = c.departed.PushBack(n); c.departed.Len() > maxDeparted {
		oldest := c.departed.Remove(c.departed.Front()).(*node)
		c.nodesByChange.Remove(oldest.inChanges)
		c.scheduler.SetLabel(&oldest.Node, "")
		c.freeSlot(oldest)
		delete(c.nodes, oldest.ID)
	}
}

func (c *Cluster) addStray(n *node, id yarn.ContainerID, size yarn.Resources, listed uint64) {
	held, known := n.strays[id]
	if !known {
		held.size = c.believable(size)
		c.scheduler.Occupy(&n.Node, held.size)
	}
	held.listed = listed
	n.strays[id] = held
}

// dropStraysBefore frees the room of the strays that the node has not listed since a tick.
func (c *Cluster) dropStraysBefore(n *node, tick uint64) {
	for id, held := range n.strays {
		if held.listed < tick {
			delete(n.strays, id)
			c.scheduler.Occupy(&n.Node, yarn.Resources{}.Minus(held.size))
		}
	}
}

func (c *Cluster) nodesChangedSince(tick uint64) []yarn.NodeReport {
	var reports []yarn.NodeReport
	for e := c.nodesByChange.Back(); e != nil && e.Value.(*node).changedTick > tick; e = e.Prev() {
		reports = append(reports, e.Value.(*node).report())
	}
	slices.Reverse(reports)
	return reports
}
