package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A container is live: admitted, and not yet ended.
type container struct {
	node *Node
	id   yarn.ContainerID
	app  *application
	log  *slog.Logger

	// ctx ends when the container is to stop, or the node abandons it.
	ctx       context.Context
	interrupt context.CancelFunc

	usage    usage
	holdings holdings
	// fetching is how long localization took. It belongs to the container's goroutine.
	fetching time.Duration

	// Guarded by Node.mu. The record's BootId never changes, and a resize replaces its Grant.
	record    *records.Container
	listed    bool // see toReport
	increased bool // and the RM has yet to hear of it
	forget    bool // the RM has no more interest in it
}

func (n *Node) newContainerLocked(record *records.Container) *container {
	id := record.Grant.GetContainerId().Yarn()
	appID := id.Attempt.Application
	if n.applications[appID] == nil {
		n.applications[appID] = &application{id: appID, record: &records.Application{User: record.Grant.GetAppSubmitter()}}
		delete(n.unclaimed, appID)
	}
	c := &container{node: n, id: id, app: n.applications[appID], log: n.log.With("container", id), record: record}
	c.ctx, c.interrupt = context.WithCancel(n.ctx)
	return c
}

func (n *Node) addContainerLocked(record *records.Container) *container {
	c := n.newContainerLocked(record)
	n.live[c.id] = c
	return c
}

func (n *Node) liveContainers() []*container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.live))
}

func (n *Node) isLive(id yarn.ContainerID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.live[id] != nil
}

func (c *container) save() store.Change { return put(containerKeys+c.id.String(), c.record) }

func (c *container) size() yarn.Resources {
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	return c.record.Grant.GetResource().Yarn()
}

// stopLocked asks a container to end. The first reason stands.
func (n *Node) stopLocked(c *container, why stopReason) {
	if c.record.Stop == nil && c.record.End == nil {
		c.record.Stop = newEnding(why.status, why.diagnostics)
		c.record.Stop.Evidence = &pb.Evidence{EndedBy: new(string(yarn.EndedByBobbin)), Reason: &why.code}
		n.journal.Append(c.save())
		c.interrupt()
	}
}

// stopReason returns nil unless a stop was asked for.
func (c *container) stopReason() *records.Ending {
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	return c.record.Stop
}

// walk starts the goroutine that sees a container to its end. begin returns
// the container's process, or how it ended, or neither if the node gave up first.
func (n *Node) walk(c *container, begin func() (*process.Process, *records.Ending)) {
	n.walkers.Add(1)
	c.app.containers.Add(1)
	n.workers.Go(func() {
		defer c.app.containers.Done()
		defer c.interrupt()
		p, end := begin()
		if p != nil {
			end = c.watch(p)
		}
		saved := end != nil && c.recordEnd(end)
		n.walkers.Done()
		if saved { // until then, this directory is the only witness
			n.remove(n.dirs.processDir(c.id))
		}
		if end != nil {
			c.cleanUpForGood()
		}
	})
}

// cleanUpForGood also notes that no later node need repeat the work.
func (c *container) cleanUpForGood() {
	c.cleanUp()
	if c.node.ctx.Err() == nil {
		c.node.journal.Append(store.Delete(cleanUpKeys + c.id.String()))
	}
}

// recordEnd saves the container's end and then makes it known. A store that is
// failing does not keep the RM waiting.
func (c *container) recordEnd(end *records.Ending) (saved bool) {
	n := c.node
	c.conclude(end)
	n.health.observe(c, end)
	n.mu.Lock()
	cleanUp := put(cleanUpKeys+c.id.String(), c.record)
	c.record.End = end
	batch := n.journal.Append(append(n.aggregation.judge(c.record.Grant, end), c.save(), cleanUp, store.Delete(launchKeys+c.id.String()))...)
	n.mu.Unlock()

	err := n.journal.Wait(n.ctx, batch)
	n.mu.Lock()
	delete(n.live, c.id)
	ended := n.addEndedLocked(c.record.Grant)
	ended.forget = c.forget
	if err != nil {
		ended.unsaved = c.record
	}
	n.mu.Unlock()
	n.meters.Ending(yarn.ExitStatus(end.ExitStatus))
	nudge(n.changed)

	if err != nil {
		c.log.Error("cannot save the container's end yet", "error", err)
	}
	if end.ExitStatus == int32(yarn.ExitInvalid) {
		c.log.Warn("container could not start", "cause", end.Diagnostics)
	} else {
		c.log.Info("container ended", "status", end.ExitStatus)
	}
	return err == nil
}
