package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Reports cover what is in memory. What has ended is in the store.

// ApplicationIDs lists the Live applications, in no order.
func (c *Cluster) ApplicationIDs() []yarn.ApplicationID {
	return slices.AppendSeq(make([]yarn.ApplicationID, 0, len(c.apps)), maps.Keys(c.apps))
}

// ApplicationReport describes a Live application.
func (c *Cluster) ApplicationReport(id yarn.ApplicationID) (yarn.ApplicationReport, bool) {
	app := c.apps[id]
	if app == nil {
		return yarn.ApplicationReport{}, false
	}
	report := c.report(app)
	report.Diagnostics = c.diagnostics(app)
	return report, true
}

// Outline is ApplicationReport without the parts that take work: the attempt, the use and the diagnostics of a wait.
func (c *Cluster) Outline(id yarn.ApplicationID) (yarn.ApplicationReport, bool) {
	if app := c.apps[id]; app != nil {
		return app.ApplicationReport, true
	}
	return yarn.ApplicationReport{}, false
}

// Access gives what decides who may see or change a Live application.
func (c *Cluster) Access(id yarn.ApplicationID) (owner, queue string, acls acl.Application, live bool) {
	if app := c.apps[id]; app != nil {
		return app.User, app.Queue, app.acls, true
	}
	return "", "", acls, false
}

func (c *Cluster) report(app *application) yarn.ApplicationReport {
	report := app.ApplicationReport
	report.AM = noEndpoint
	if app.attempt != nil {
		report.Attempt, report.AM = app.attempt.ID, app.attempt.AM
	}
	used := app.demand.Used()
	spent := app.meter.total(used, c.now)
	usage, queueShare := c.scheduler.UsageOf(app.demand)
	report.Usage = yarn.Usage{
		Containers:       int32(len(app.containers)),
		Used:             used,
		ClusterShare:     c.scheduler.Share(used),
		MemoryMiBSeconds: int64(spent.MemoryMiBSeconds),
		VCoreSeconds:     int64(spent.VCoreSeconds),
		QueueShare:       queueShare,
		Reservations:     int32(usage.Reservations),
		Reserved:         usage.Reserved,

		PreemptedMiBSeconds:   int64(app.meter.preempted.MemoryMiBSeconds),
		PreemptedVCoreSeconds: int64(app.meter.preempted.VCoreSeconds),
	}
	return report
}

// AwaitsUnmanagedAM reports whether an attempt's token should be given to its submitter.
func (c *Cluster) AwaitsUnmanagedAM(id yarn.AttemptID) bool {
	app := c.current(id)
	return app != nil && app.Unmanaged && app.attempt.State == yarn.AttemptLaunched
}

// AttemptReport describes an application's live attempt.
func (c *Cluster) AttemptReport(id yarn.ApplicationID) (yarn.AttemptReport, bool) {
	app := c.apps[id]
	if app == nil || app.over() {
		return yarn.AttemptReport{}, false
	}
	report := app.attempt.AttemptReport
	if app.State == yarn.ApplicationAccepted {
		report.Diagnostics = c.diagnostics(app)
	}
	return report, true
}

// ContainerIDs lists an application's live containers, in no order.
func (c *Cluster) ContainerIDs(id yarn.ApplicationID) (ids []yarn.ContainerID) {
	if app := c.apps[id]; app != nil {
		for _, k := range app.containers {
			ids = append(ids, k.id)
		}
	}
	return ids
}

// ContainerReport describes a live container.
func (c *Cluster) ContainerReport(id yarn.ContainerID) (yarn.ContainerReport, bool) {
	k := c.container(id)
	if k == nil {
		return yarn.ContainerReport{}, false
	}
	report := k.report()
	report.Diagnostics = strings.TrimSpace(c.describeRounding(k) + " " + c.describeGrowth(k))
	return report, true
}

func (c *Cluster) container(id yarn.ContainerID) *container {
	if app := c.apps[id.Attempt.Application]; app != nil {
		return app.container(id)
	}
	return nil
}

// report calls a container RUNNING from its grant, as Hadoop's ResourceManager does.
func (k *container) report() yarn.ContainerReport {
	return yarn.ContainerReport{
		ContainerStatus: yarn.ContainerStatus{ID: k.id, State: yarn.ContainerRunning, Size: k.grant.Size},
		Node:            k.node.ID,
		NodeHTTPAddress: k.node.httpAddress,
		LogURL:          logURL(k.node.httpAddress, k.id, k.app.User),
		Priority:        k.grant.Ask.Priority,
		Created:         k.created,
		Asked:           k.asked,
	}
}

// NodeIDs lists the nodes that are registered, awaited or recently gone, in no order.
func (c *Cluster) NodeIDs() []yarn.NodeID { return slices.Collect(maps.Keys(c.nodes)) }

// NodeReport describes a node.
func (c *Cluster) NodeReport(id yarn.NodeID) (yarn.NodeReport, bool) {
	if n := c.nodes[id]; n != nil {
		return n.report(), true
	}
	return yarn.NodeReport{}, false
}

func (n *node) report() yarn.NodeReport {
	report := yarn.NodeReport{
		ID:           n.ID,
		HTTPAddress:  n.httpAddress,
		Rack:         n.Rack,
		State:        n.state,
		Capacity:     n.capacity,
		Used:         n.Used(),
		Containers:   int32(len(n.containers) + len(n.strays)),
		HealthReport: n.health.Report,
		HealthTime:   n.health.Checked,
		Label:        n.Label(),
	}
	if n.drain != nil {
		report.DecommissionTimeout = n.drain.Timeout
	}
	return report
}
