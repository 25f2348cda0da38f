package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/localize"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// stopSaveWait is how long a slow store may hold back a stop.
const stopSaveWait = time.Second

// A container is live: admitted, and not yet ended.
type container struct {
	node *Node
	id   yarn.ContainerID
	app  *application
	log  *slog.Logger

	// ctx ends when the container is to stop, or the node abandons it.
	ctx       context.Context
	interrupt context.CancelFunc

	// Guarded by Node.mu. The record's Grant and BootId never change.
	record *records.Container
	forget bool // the RM has no more interest in it
}

func (n *Node) addContainerLocked(record *records.Container) *container {
	id := record.Grant.GetContainerId().Yarn()
	appID := id.Attempt.Application
	if n.applications[appID] == nil {
		n.applications[appID] = &application{id: appID, record: &records.Application{User: record.Grant.GetAppSubmitter()}}
	}
	c := &container{node: n, id: id, app: n.applications[appID], log: n.log.With("container", id), record: record}
	c.ctx, c.interrupt = context.WithCancel(n.ctx)
	n.live[id] = c
	return c
}

func (c *container) save() store.Change { return put(containerKeys+c.id.String(), c.record) }

// stopLocked asks a container to end. The first reason stands.
func (n *Node) stopLocked(c *container, why stopReason) {
	if c.record.Stop == nil && c.record.End == nil {
		c.record.Stop = newEnding(why.status, why.diagnostics)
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
// either the container's process or why it has none.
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
			n.removeAfter(n.settings.DeleteDelay, c.id.String(), c.workDir())
		}
	})
}

func (c *container) workDir() string { return c.node.dirs.workDir(c.app.record.User, c.id) }

// A launch is what a container needs only until its process runs.
type launch struct {
	*container
	context yarn.LaunchContext
	saved   store.Batch

	links    map[string]string
	counters localize.Counters
	fetching time.Duration
	process  *process.Process
}

func (l *launch) run() (*process.Process, *records.Ending) {
	defer func() { l.context, l.links = yarn.LaunchContext{}, nil }()
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"save the container", func() error { return l.node.journal.Wait(l.ctx, l.saved) }},
		{"choose the container's user", func() error { return l.node.setUp(l.app) }},
		{"make the container's directories", l.makeDirectories},
		{"localize the container's resources", l.localize},
		{"prepare the container's working directory", l.prepare},
		{"launch the container", l.start},
	} {
		err := l.ctx.Err()
		if err == nil {
			err = step.do()
		}
		if err == nil {
			continue
		}
		if stop := l.stopReason(); stop != nil {
			return nil, stoppedBeforeLaunch(stop)
		}
		return nil, newEnding(yarn.ExitInvalid, fmt.Sprintf("Node %s could not %s: %v", l.node.id, step.name, err))
	}
	l.log.Info("container launched", "user", l.app.record.User, "size", l.record.Grant.GetResource().Yarn())
	return l.process, nil
}

func (l *launch) makeDirectories() error {
	return l.node.dirs.create(l.app.record.User, l.id, l.app.user)
}

func (l *launch) localize() (err error) {
	began := time.Now()
	l.links, l.counters, err = l.app.cache.Fetch(l.ctx, l.context.Resources)
	l.fetching = time.Since(began)
	return err
}

func (l *launch) prepare() error {
	return l.app.cache.Prepare(l.ctx, localize.WorkDir{
		Path:  l.workDir(),
		Files: map[string][]byte{scriptFile: l.script().render(), tokensFile: l.context.Credentials},
		Links: l.links,
	})
}

func (l *launch) start() (err error) {
	l.process, err = process.Start(l.node.dirs.processDir(l.id), process.Spec{
		Label:     l.id.String(),
		Dir:       l.workDir(),
		Argv:      []string{shell, filepath.Join(l.workDir(), scriptFile)},
		Mark:      tokensVariable + "=" + filepath.Join(l.workDir(), tokensFile),
		User:      l.app.user,
		KillDelay: l.node.settings.KillDelay,
		Tethered:  l.node.tethers,
	})
	return err
}

// adopt finds out what became of a container that an earlier node admitted.
func (c *container) adopt() (*process.Process, *records.Ending) {
	dir := c.node.dirs.processDir(c.id)
	p, err := process.Adopt(dir)
	switch {
	case err == nil:
		return p, nil
	case !errors.Is(err, process.ErrNeverStarted):
		c.log.Error("cannot adopt the container, so ending it", "error", errors.Join(err, process.Stop(dir)))
		return nil, c.ending(process.Exit{Kind: process.Lost})
	case c.record.BootId != c.node.boot: // the directory was not synced, so it proves nothing
		return nil, c.ending(process.Exit{Kind: process.Lost})
	default:
		return nil, c.ending(process.Exit{Kind: process.Failed, Err: err})
	}
}

// watch waits for the process, and stops it when asked. It returns nil if the
// node gives up first, which leaves the container to the next node.
func (c *container) watch(p *process.Process) *records.Ending {
	defer p.Close()
	n := c.node
	exit, err := p.Wait(c.ctx)
	if err != nil && c.stopReason() != nil {
		// The reason goes to disk first, so that a crash cannot leave the signal unexplained.
		ctx, cancel := context.WithTimeout(n.ctx, stopSaveWait)
		_ = n.journal.Wait(ctx, n.journal.Last())
		cancel()
		if err := process.Stop(n.dirs.processDir(c.id)); err != nil {
			c.log.Error("cannot stop the container", "error", err)
		}
		exit, err = p.Wait(n.ctx)
	}
	if err != nil {
		return nil
	}
	return c.ending(exit)
}

// recordEnd saves the container's end and then makes it known. A store that is
// failing does not keep the RM waiting.
func (c *container) recordEnd(end *records.Ending) (saved bool) {
	n := c.node
	n.mu.Lock()
	c.record.End = end
	batch := n.journal.Append(c.save(), store.Delete(launchKeys+c.id.String()))
	n.mu.Unlock()

	var ended endedContainer
	if err := n.journal.Wait(n.ctx, batch); err != nil {
		c.log.Error("cannot save the container's end yet", "error", err)
		ended.unsaved = c.record
	}
	n.mu.Lock()
	ended.forget = c.forget
	delete(n.live, c.id)
	n.ended[c.id] = ended
	n.mu.Unlock()
	nudge(n.changed)

	if end.ExitStatus == int32(yarn.ExitInvalid) {
		c.log.Warn("container could not start", "cause", end.Diagnostics)
	} else {
		c.log.Info("container ended", "status", end.ExitStatus)
	}
	return ended.unsaved == nil
}
