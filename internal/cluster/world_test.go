package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// world plays the shell, the store and the nodes round a cluster, on a clock of its own.
type world struct {
	config  Config
	now     time.Time
	era     Era
	cluster *Cluster

	// unsaved holds the batches that the store has not taken. It takes them at once unless stalled.
	unsaved []Effects
	stalled bool
	stored  map[yarn.ApplicationID]Application
	roster  map[yarn.NodeID]bool
	stretch time.Duration
	admin   administered
	// holdings are saved only when a story says so.
	holdings map[yarn.NodeID]Holdings

	machines map[string]*machine
	// granted is every container that anyone has been given to start.
	granted map[yarn.ContainerID]Grant
	// observe sees the effects of every step.
	observe func(Effects)
}

// machine is a node's own view. It keeps an ending until it is told to forget it.
type machine struct {
	id         yarn.NodeID
	capacity   yarn.Resources
	addresses  []string
	rack       string
	sick       bool
	leaving    bool
	responseID int32
	containers map[yarn.ContainerID]NodeContainer
	files      map[yarn.ApplicationID]bool
}

var alice = acl.User{Name: "alice"}

func testConfig() Config {
	root, only := sched.NewQueuePolicy("root"), sched.NewQueuePolicy("default")
	root.Leaf, root.Children = false, []*sched.QueuePolicy{only}
	only.Shares[""] = sched.Share{Guarantee: sched.Size{All: sched.Amount{Unit: sched.OfParent, Value: 1}}, AMShare: 1}
	least := yarn.Resources{MemoryMiB: 1024, VCores: 1}
	return Config{
		Scheduler:       sched.Config{Minimum: least, Step: least},
		Policy:          sched.Policy{Root: root, Maximum: yarn.Resources{MemoryMiB: 8192, VCores: 4}},
		MaxApplications: sched.Limit{Most: 100}, MaxAttempts: 2, GlobalMaxAttempts: 4, MaxPriority: 10,
		MaxTags: 10, MaxTagLength: 100, DiagnosticsLimit: 400,
		AMExpiry: 15 * time.Minute, NodeQuiet: 20 * time.Minute, NodeExpiry: 30 * time.Minute, GrantExpiry: 10 * time.Minute, SchedulingWait: 10 * time.Second,
	}
}

func newWorld(config Config, observe func(Effects)) *world {
	w := &world{
		config:   config,
		now:      time.UnixMilli(1000),
		era:      Era{Timestamp: 1000},
		stored:   map[yarn.ApplicationID]Application{},
		roster:   map[yarn.NodeID]bool{},
		holdings: map[yarn.NodeID]Holdings{},
		machines: map[string]*machine{},
		granted:  map[yarn.ContainerID]Grant{},
		observe:  observe,
	}
	w.cluster = New(w.now, config, w.era)
	return w
}

// step runs an input, and then every step that follows from it at once.
func (w *world) step(input func(*Cluster)) {
	w.cluster.Advance(w.now)
	input(w.cluster)
	effects := w.cluster.Drain()
	for _, launch := range effects.Launches {
		w.granted[launch.ID] = launch.Grant
	}
	w.observe(effects)
	if len(effects.Applications)+len(effects.Roster)+len(effects.Labels)+len(effects.HostLabels) > 0 || effects.Stretch != nil {
		w.unsaved = append(w.unsaved, effects)
	}
	if next := w.cluster.NextStep(); !w.stalled && len(w.unsaved) > 0 {
		w.saveOne()
	} else if !next.IsZero() && !next.After(w.now) {
		w.step(func(*Cluster) {})
	}
}

func (w *world) saveOne() {
	batch := w.unsaved[0]
	w.unsaved = w.unsaved[1:]
	w.admin.save(batch)
	if batch.Stretch != nil {
		w.stretch = *batch.Stretch
	}
	for _, change := range batch.Roster {
		if delete(w.roster, change.Node); change.Present {
			w.roster[change.Node] = true
		}
	}
	w.step(func(c *Cluster) {
		for _, app := range batch.Applications {
			w.stored[app.Report.ID] = app
			c.Saved(app.Report.ID)
		}
	})
}

func (w *world) wait(d time.Duration) {
	end := w.now.Add(d)
	for next := w.cluster.NextStep(); !next.IsZero() && next.Before(end); next = w.cluster.NextStep() {
		w.now = next
		w.step(func(*Cluster) {})
	}
	w.now = end
	w.step(func(*Cluster) {})
}

// crash loses all that the store has not taken, and starts again.
func (w *world) crash() {
	w.unsaved, w.stalled = nil, false
	w.era = Era{Epoch: w.era.Epoch + 1, Timestamp: w.era.Timestamp + 1}
	w.cluster = New(w.now, w.config, w.era)
	w.admin.restore(w.cluster)
	w.cluster.RestoreStretch(w.stretch)
	for _, id := range slices.SortedFunc(maps.Keys(w.roster), yarn.NodeID.Compare) {
		w.cluster.RestoreNode(id)
	}
	for _, id := range slices.SortedFunc(maps.Keys(w.stored), yarn.ApplicationID.Compare) {
		if app := w.stored[id]; !app.Over {
			w.cluster.RestoreApplication(app)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(w.holdings), yarn.NodeID.Compare) {
		w.cluster.RestoreHoldings(w.holdings[id])
	}
	w.step(func(*Cluster) {})
}

func (w *world) machine(host string) *machine {
	if w.machines[host] == nil {
		w.machines[host] = &machine{
			id:         yarn.NodeID{Host: host, Port: 1},
			containers: map[yarn.ContainerID]NodeContainer{},
			files:      map[yarn.ApplicationID]bool{},
		}
	}
	return w.machines[host]
}

func (m *machine) list() []NodeContainer {
	return slices.SortedFunc(maps.Values(m.containers), func(a, b NodeContainer) int { return a.ID.Compare(b.ID) })
}

func (w *world) smallMachine(host string) *machine {
	m := w.machine(host)
	m.capacity = w.config.Scheduler.Minimum
	return m
}

func (m *machine) health() Health {
	if m.sick {
		return Health{Report: "disks are full"}
	}
	return Health{Healthy: true}
}

func (m *machine) start(grant Grant) {
	status := yarn.ContainerStatus{ID: grant.ID, State: yarn.ContainerRunning, Size: grant.Size}
	m.containers[grant.ID] = NodeContainer{status, grant.Priority, grant.RequestID, grant.Version, grant.Created, grant.Label}
	m.files[grant.ID.Attempt.Application] = true
}

func (m *machine) update(grant Grant) {
	if k, ok := m.containers[grant.ID]; ok && grant.Version > k.Version {
		k.Size, k.Version = grant.Size, grant.Version
		m.containers[grant.ID] = k
	}
}

func (m *machine) exit(id yarn.ContainerID, status yarn.ExitStatus) {
	if k, ok := m.containers[id]; ok && k.State == yarn.ContainerRunning {
		k.State, k.ExitStatus = yarn.ContainerComplete, status
		m.containers[id] = k
	}
}

func (w *world) register(m *machine) (err error) {
	m.responseID = 0
	applications := slices.SortedFunc(maps.Keys(m.files), yarn.ApplicationID.Compare)
	w.step(func(c *Cluster) {
		err = c.RegisterNode(Registration{
			ID: m.id, HTTPPort: 2, Capacity: m.capacity, Health: m.health(), Containers: m.list(), Applications: applications,
			Addresses: m.addresses, Rack: m.rack,
		})
	})
	return err
}

// heartbeat carries out the orders, unless the reply is to be lost.
func (w *world) heartbeat(m *machine, loseReply bool) (orders Orders, err error) {
	beat := Heartbeat{ID: m.id, ResponseID: m.responseID, Health: m.health(), Leaving: m.leaving}
	for _, k := range m.list() {
		beat.Containers = append(beat.Containers, k.ContainerStatus)
	}
	w.step(func(c *Cluster) { orders, err = c.Heartbeat(beat) })
	if err != nil || loseReply {
		return orders, err
	}
	m.responseID = orders.ResponseID
	for _, id := range orders.Kill {
		m.exit(id, yarn.ExitKilledByRM)
	}
	for _, resize := range orders.Resize {
		m.update(resize.Grant)
	}
	for _, id := range orders.Forget {
		delete(m.containers, id)
	}
	for _, id := range orders.Finish {
		delete(m.files, id)
	}
	return orders, nil
}

func (w *world) allocate(id yarn.AttemptID, request AllocateRequest) (reply Allocation, err error) {
	w.step(func(c *Cluster) { reply, err = c.Allocate(id, request) })
	for _, grant := range reply.Granted {
		w.granted[grant.ID] = grant
	}
	for _, resized := range reply.Resized {
		w.granted[resized.ID] = resized.Grant
	}
	return reply, err
}

// administered is what outlives a crash: the administrator's files, and the records about nodes.
type administered struct {
	lists  HostLists
	sizes  map[yarn.NodeID]NodeSize
	drains map[yarn.NodeID]Drain

	labelSource string
	labels      []LabelChange
	hostLabels  []HostLabels
}

func (a *administered) save(batch Effects) {
	if a.drains == nil {
		a.drains = map[yarn.NodeID]Drain{}
	}
	for _, change := range batch.Labels {
		a.labels = append(slices.DeleteFunc(a.labels, func(old LabelChange) bool { return old.Name == change.Name }), change)
	}
	a.hostLabels = append(a.hostLabels, batch.HostLabels...)
	for _, change := range batch.Roster {
		if delete(a.drains, change.Node); change.Drain != nil {
			a.drains[change.Node] = *change.Drain
		}
	}
}

func (a *administered) restore(c *Cluster) {
	c.SetHostLists(a.lists)
	c.SetNodeSizes(a.sizes)
	if a.labelSource != "" {
		c.EnableLabels(a.labelSource == "distributed")
		for _, change := range a.labels {
			if !change.Removed {
				c.RestoreLabel(change.Label)
			}
		}
		for _, host := range a.hostLabels {
			c.RestoreHostLabels(HostLabels{host.Host, maps.Clone(host.Ports)})
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(a.drains), yarn.NodeID.Compare) {
		c.RestoreDrain(id, a.drains[id])
	}
}
