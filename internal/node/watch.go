package node

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
)

// stopSaveWait is how long a slow store may hold back a stop.
const stopSaveWait = time.Second

// mark is the variable by which the container's processes are known without their parent.
func (c *container) mark() string {
	return tokensVariable + "=" + filepath.Join(c.workDir(), tokensFile)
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
