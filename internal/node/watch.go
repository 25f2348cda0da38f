package node

import (
	"context"
	"path/filepath"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// stopSaveWait is how long a slow store may hold back a stop.
const stopSaveWait = time.Second

// limits holds containers to their sizes.
type limits struct{}

func newLimits(*Node) (*limits, error) { return &limits{}, nil }

// run watches the containers until the node's context ends.
func (*limits) run() {}

// usage is what one container keeps in memory of its use.
type usage struct{}

// applySize brings the limits of a container, running or not yet, into line with c.size.
func (c *container) applySize() error { return nil }

// signal acts on a live container.
func (c *container) signal(yarn.Signal) error {
	return yarn.ErrUnsupported.Withf("Signals are not supported")
}

// evidence is what is known so far of a live container.
func (c *container) evidence() *pb.Evidence { return nil }

// conclude completes the evidence of any ending, just before it is saved.
func (c *container) conclude(*records.Ending) {}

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
