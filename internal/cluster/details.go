package cluster

import (
	"cmp"
	"net/url"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// These are the facts that Hadoop's REST API has and its RPC reports lack.

// MasterPlace is where an attempt's ApplicationMaster runs, or ran. It is zero until that is placed.
type MasterPlace struct {
	Container yarn.ContainerID
	Node      yarn.NodeID
	// HTTPAddress is the node's. Records that are older than this field lack it.
	HTTPAddress string
}

// LogURL is where the node serves its logs.
func (p MasterPlace) LogURL(user string) string { return logURL(p.HTTPAddress, p.Container, user) }

func logURL(httpAddress string, id yarn.ContainerID, user string) string {
	return "http://" + httpAddress + "/node/containerlogs/" + id.String() + "/" + url.PathEscape(user)
}

// master follows the node while the container lasts, as that may come back with another port.
func (app *application) master() MasterPlace {
	a := app.attempt
	if a == nil {
		return MasterPlace{}
	}
	if a.am != nil && a.am.node.httpAddress != "" {
		return MasterPlace{a.am.id, a.am.node.ID, a.am.node.httpAddress}
	}
	return a.place
}

// Preemptions counts the containers that were taken from an application, in all its attempts.
type Preemptions struct {
	Masters, Tasks int64
	// Resources is the sum of their sizes.
	Resources yarn.Resources
}

func (p *Preemptions) add(k *container) {
	if p.Resources = p.Resources.Plus(k.grant.Size); k.grant.IsAM {
		p.Masters++
	} else {
		p.Tasks++
	}
}

// Course gives what is kept of a Live application beside its report.
func (c *Cluster) Course(id yarn.ApplicationID) (master MasterPlace, preempted Preemptions) {
	if app := c.apps[id]; app != nil {
		master, preempted = app.master(), app.preempted
	}
	return master, preempted
}

// Standing is nil unless something of the application runs or waits.
func (c *Cluster) Standing(id yarn.ApplicationID) *sched.Standing {
	if app := c.apps[id]; app != nil {
		return c.scheduler.Standing(app.demand)
	}
	return nil
}

// Shunned gives a live attempt's blacklist, and the hosts where its application's ApplicationMasters have failed, in no order.
func (c *Cluster) Shunned(id yarn.AttemptID) (blacklisted, avoided []string) {
	if app := c.current(id); app != nil {
		return app.demand.Shunned()
	}
	return nil, nil
}

// QueueDetail is false if the queue has gone.
func (c *Cluster) QueueDetail(path string) (sched.QueueDetail, bool) {
	if q := c.scheduler.Queue(path); q != nil {
		return c.scheduler.Detail(q, c.knowsItsNodes()), true
	}
	return sched.QueueDetail{}, false
}

// Use is memory and processors, as measured.
type Use struct {
	MemoryMiB, VirtualMiB int32
	Cores                 float32
}

// Measured is what a node says is in use. Nothing is decided by it.
type Measured struct{ Containers, Machine Use }

// NodeDetail is a node's report, and what else it has said of itself.
type NodeDetail struct {
	yarn.NodeReport
	Version  string
	Measured Measured
	// MemoryPart and CorePart are the fractions of the machine that are in use.
	MemoryPart, CorePart float32
}

// inUse is zero unless the node takes containers. Its offer stands in for its size if it gave none.
func (n *node) inUse() (memory, cores float32) {
	if !n.scheduled() {
		return 0, 0
	}
	part := func(used float32, whole int64) float32 {
		if used > 0 && whole > 0 { // and so not NaN
			return min(used/float32(whole), 1)
		}
		return 0
	}
	size := cmp.Or(n.physical, n.capacity)
	return part(float32(n.measured.Machine.MemoryMiB), size.MemoryMiB), part(n.measured.Machine.Cores, int64(size.VCores))
}

func (n *node) scheduled() bool {
	return n.state == yarn.NodeRunning || n.state == yarn.NodeDecommissioning
}

// NodeDetail describes a node.
func (c *Cluster) NodeDetail(id yarn.NodeID) (NodeDetail, bool) {
	if n := c.nodes[id]; n != nil {
		memory, cores := n.inUse()
		return NodeDetail{n.report(), n.version, n.measured, memory, cores}, true
	}
	return NodeDetail{}, false
}

// A Partition is the nodes with one label, or with none.
type Partition struct {
	Label
	Capacity yarn.Resources
	// Active counts the nodes that take containers.
	Active int
	// UtilizedMiB and UtilizedVCores take the same part of what each offers as is in use of its machine.
	UtilizedMiB, UtilizedVCores float64
	// Nodes are those that NodeLabels gives it, in no order.
	Nodes []yarn.NodeID
}

// Partitions starts with the one that has no label.
func (c *Cluster) Partitions() (partitions []Partition) {
	at := map[string]int{}
	for i, label := range append([]Label{{Exclusive: true}}, c.Labels()...) {
		partitions, at[label.Name] = append(partitions, Partition{Label: label, Capacity: c.scheduler.CapacityOf(label.Name)}), i
	}
	for _, n := range c.nodes {
		if p := &partitions[at[n.Label()]]; n.scheduled() {
			memory, cores := n.inUse()
			p.Active++
			p.UtilizedMiB += float64(memory) * float64(n.capacity.MemoryMiB)
			p.UtilizedVCores += float64(cores) * float64(n.capacity.VCores)
		}
	}
	for id, label := range c.NodeLabels() {
		if i, known := at[label]; known {
			partitions[i].Nodes = append(partitions[i].Nodes, id)
		}
	}
	return partitions
}

// Census is the cluster's totals, as a whole and by label.
type Census struct {
	Totals
	Unlabelled sched.Usage
	Partitions []Partition
}

// Census looks at every node and every application.
func (c *Cluster) Census() Census {
	return Census{c.Totals(), c.scheduler.Unlabelled().Usage, c.Partitions()}
}
