package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A container is granted, then delivered to whoever will start it, then listed by its node.
type container struct {
	id    yarn.ContainerID
	app   *application
	node  *node
	grant *sched.Grant
	// listed is the tick at which the node last listed it, or 0 if it never has.
	listed uint64
	// resizing is nil until the first resize.
	resizing *resizing
	// unused is set from its delivery until it is listed.
	unused *timers.Timer
	// master is nil unless it is an ApplicationMaster's.
	master *master
	// asked is the size before rounding. It is zero for one taken back after a restart.
	asked yarn.Resources
	// sized is since when it has had its size.
	created, sized time.Time
	version        int32
	// held means that it is among its node's Holdings.
	held  bool
	ended bool
	// delivered is when the time to start the container began to run.
	delivered time.Time
}

// master is what is known of an ApplicationMaster's container, and of no other.
type master struct {
	// evidence is set only as it ends, to word that.
	evidence *yarn.Evidence
	// preparing means that the node has yet to start the command. prepared is when that last changed.
	preparing bool
	prepared  time.Time
}

func (k *container) running() bool { return k.listed != 0 }
func (k *container) live() bool    { return !k.ended }

// A localID tells a container from the others of its application, in two fifths of the room of its id.
type localID struct {
	attempt, epoch int32
	sequence       int64
}

func local(id yarn.ContainerID) localID { return localID{id.Attempt.Number, id.Epoch, id.Sequence} }

// container returns nil for one that has ended, or is another's.
func (app *application) container(id yarn.ContainerID) *container {
	if id.Attempt.Application != app.ID {
		return nil
	}
	return app.containers[local(id)]
}

// Grant is a container with what its token must say.
type Grant struct {
	yarn.Container
	IsAM bool
	// Label is the one that was asked for, which is not its node's if it is a guest there.
	Label            string
	Created, Expires time.Time
	// LogContext is the Plan's.
	LogContext string
}

func (c *Cluster) describe(k *container) Grant {
	expires := k.delivered.Add(c.config.GrantExpiry)
	if k.unused != nil {
		expires = k.unused.At()
	}
	return Grant{
		Container: yarn.Container{
			ID:              k.id,
			Node:            k.node.ID,
			NodeHTTPAddress: k.node.httpAddress,
			Size:            k.grant.Size,
			Priority:        k.grant.Ask.Priority,
			RequestID:       k.grant.Ask.RequestID,
			Version:         k.version,
		},
		IsAM:    k.grant.IsAM,
		Label:   k.grant.Label(),
		Created: k.created,
		Expires: expires,

		LogContext: k.app.plan.LogContext,
	}
}

func (c *Cluster) addContainer(app *application, id yarn.ContainerID, grant *sched.Grant, created time.Time) *container {
	k := &container{id: id, app: app, node: c.nodes[grant.Node.ID], grant: grant, created: created, sized: created}
	if grant.IsAM {
		k.master = &master{}
	}
	grant.Container, app.containers[local(id)] = id, k
	k.node.containers.add(k)
	app.meter.start(grant.Size, created)
	return k
}

// deliver starts the time within which the container must run.
func (c *Cluster) deliver(k *container) {
	k.delivered = c.now
	k.app.visited.add(k.node)
	c.stopUnused(k)
	k.unused = &timers.Timer{Fire: func() { c.abort(k, "Container expired since it was unused") }}
	c.timers.SetInLine(&c.lines.unused, k.unused, c.now.Add(c.config.GrantExpiry))
}

func (c *Cluster) stopUnused(k *container) {
	if k.unused != nil {
		c.timers.Stop(k.unused)
		k.unused = nil
	}
}

// abort ends a container on the ResourceManager's own decision.
// One that nobody has heard of goes without a trace, and is wanted again.
func (c *Cluster) abort(k *container, why string) {
	if !k.live() {
		return
	}
	if k.delivered.IsZero() {
		c.revoke(k)
	} else {
		c.cutShort(k, yarn.ExitAborted, why)
	}
}

// cutShort ends a container that may be running, and keeps its room until its node has stopped it.
func (c *Cluster) cutShort(k *container, exit yarn.ExitStatus, why string) {
	if k.running() || k.grant.IsAM {
		c.addStray(k.node, k.id, k.footprint(), k.listed)
	}
	c.endContainer(k, exit, why)
}

func (c *Cluster) endContainer(k *container, exit yarn.ExitStatus, diagnostics string) {
	app := k.app
	c.removeContainer(k)
	c.scheduler.Release(k.grant)

	report := k.report()
	report.State, report.Finished = yarn.ContainerComplete, c.now
	report.ExitStatus, report.Diagnostics = exit, c.clipDiagnostics(diagnostics)
	if rounding := c.describeRounding(k); rounding != "" && (exit == yarn.ExitPhysicalMemory || exit == yarn.ExitVirtualMemory) {
		report.Diagnostics += "\n" + rounding
	}
	c.effects.EndedContainers = append(c.effects.EndedContainers, report)

	ended := ending{report.ContainerStatus, k.node}
	k.node.unsettled[k.id] = false
	c.holdEnded(k)
	c.noteDisowned(app, k.id)
	if k != app.attempt.am {
		app.untold = append(app.untold, ended)
		return
	}
	app.attempt.place, app.attempt.am = app.master(), nil
	app.untilSaved = append(app.untilSaved, ended)
	if !app.attempt.over() {
		c.amExited(app, k, report.ContainerStatus)
	}
}

func (c *Cluster) removeContainer(k *container) {
	c.stopUnused(k)
	k.app.meter.stop(k.grant.Size, k.sized, c.now)
	c.stopResizing(k)
	delete(k.app.containers, local(k.id))
	k.node.containers.remove(k)
	k.ended = true
}

// ending is how a container ended. Until it is settled, the node keeps its own
// record of it, so that a ResourceManager that restarts meanwhile hears of it again.
type ending struct {
	status yarn.ContainerStatus
	// node is nil if it is not known.
	node *node
}

// settle empties a list of endings, and lets their nodes forget them.
func (c *Cluster) settle(endings *[]ending) {
	for _, ended := range *endings {
		id, n := ended.status.ID, ended.node
		if n == nil {
			continue
		}
		c.letGo(n, id)
		if reported := n.unsettled[id]; reported {
			n.forget(id)
		}
		delete(n.unsettled, id)
	}
	clear(*endings)
	*endings = emptied(*endings)
}

func inOrder[Key comparable](containers map[Key]*container) []*container {
	return slices.SortedFunc(maps.Values(containers), func(a, b *container) int { return a.id.Compare(b.id) })
}
