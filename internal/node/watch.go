package node

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/node/memory"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
)

// stopSaveWait is how long a slow store may hold back a stop.
const stopSaveWait = time.Second

func (l *launch) start() error {
	group, err := l.makeCgroup()
	if err != nil {
		return fmt.Errorf("making its cgroup: %w", err)
	}
	launched := time.Now()
	l.process, err = process.Start(l.node.dirs.processDir(l.id), process.Spec{
		Label:     l.id.String(),
		Dir:       l.workDir(),
		Argv:      process.Script(shell, filepath.Join(l.workDir(), scriptFile)),
		Mark:      l.mark(),
		User:      l.app.user,
		KillDelay: l.node.settings.KillDelay,
		Tethered:  l.node.tethers,
		Cgroup:    string(group),
	})
	if err == nil {
		l.noteLaunched()
		l.usage.update(func(f *facts) { f.evidence.Launched, f.evidence.Download, f.seenAlive = launched, l.fetching, true })
		l.saveUsage()
	}
	return err
}

// mark is the variable by which the container's processes are known without their parent.
func (c *container) mark() string {
	return tokensVariable + "=" + filepath.Join(c.workDir(), tokensFile)
}

// noteLaunched keeps the command from running again if its process directory is lost.
func (c *container) noteLaunched() {
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	c.record.Launched = true
	c.node.journal.Append(c.save())
}

// endProcesses needs nothing of the process directory. It fails only if the node gives up.
func (c *container) endProcesses() error {
	mark := c.mark()
	return process.End(c.node.ctx, c.node.dirs.processDir(c.id), func(variable string) bool { return variable == mark })
}

// watch waits for the process, holds it to its limits, and stops it when asked.
// It returns nil if the node gives up first, which leaves the container to the next node.
func (c *container) watch(p *process.Process) *records.Ending {
	defer p.Close()
	if c.usage.read().evidence.Launched.IsZero() {
		c.recoverUsage()
	}
	exit, err := c.waitUnderMonitor(p)
	if err != nil {
		return nil
	}
	return c.ending(exit)
}

func (c *container) waitUnderMonitor(p *process.Process) (process.Exit, error) {
	n := c.node
	m := &monitor{container: c, wake: make(chan struct{}, 1)}
	m.sampler.Root.PID, m.sampler.Root.Started = p.Parent()
	c.usage.update(func(f *facts) { f.root, f.wake = m.sampler.Root, m.wake })
	ctx, cancel := context.WithCancel(n.ctx)
	var monitoring sync.WaitGroup
	monitoring.Go(func() { m.run(ctx) })
	defer monitoring.Wait()
	defer cancel()

	exit, err := p.Wait(c.ctx)
	if err == nil || c.stopReason() == nil {
		return exit, err
	}
	// The reason goes to disk first, so that a crash cannot leave the signal unexplained.
	saving, giveUp := context.WithTimeout(n.ctx, stopSaveWait)
	_ = n.journal.Wait(saving, n.journal.Last())
	giveUp()
	if err := process.Stop(n.dirs.processDir(c.id)); err != nil {
		c.log.Error("cannot ask the container to stop, so killing it", "error", err)
		if err := c.endProcesses(); err != nil {
			return process.Exit{}, err
		}
	}
	return p.Wait(n.ctx)
}

// makeCgroup returns "" on a node that only samples.
func (c *container) makeCgroup() (group cgroup.Group, err error) {
	n := c.node
	if n.limits.cgroups != nil {
		group = n.limits.cgroups.Group(c.id.String())
		n.mu.Lock()
		c.record.Confinement = &records.Confinement{Cgroup: []byte(group)}
		n.journal.Append(c.save())
		n.mu.Unlock()
		if err := group.Make(); err != nil {
			return "", err
		}
	}
	c.usage.update(func(f *facts) { f.group = group })
	return group, c.confine(true)
}

// findCgroup returns the one that an earlier node made for the container, if any.
func (c *container) findCgroup() cgroup.Group {
	n := c.node
	n.mu.Lock()
	group := cgroup.Group(c.record.Confinement.GetCgroup())
	n.mu.Unlock()
	if group == "" && n.limits.cgroups != nil { // a launch does not wait for that record
		group = n.limits.cgroups.Group(c.id.String())
	}
	if group == "" || !group.Exists() {
		return ""
	}
	return group
}

// applySize brings the limits of a container, running or not yet, into line with
// c.size. Taking memory away is left to its monitor, as it can be slow, and fatal.
func (c *container) applySize() error {
	c.usage.sampleSoon()
	if err := c.confine(false); err != nil {
		return fmt.Errorf("changing the limits of the container's cgroup: %w", err)
	}
	return nil
}

// confine writes the container's size to its cgroup, if it has one.
func (c *container) confine(mayShrink bool) error {
	u := &c.usage
	u.writing.Lock()
	defer u.writing.Unlock()
	group, size := u.read().group, c.size()
	if group == "" || size == u.confined || size.MemoryMiB < u.confined.MemoryMiB && !mayShrink {
		return nil
	}
	u.confined = size
	return group.Limit(c.node.limits.cgroupOf(size))
}

func (c *container) memoryLimits() memory.Limits { return c.node.limits.memoryOf(c.size()) }
