package node

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/node/localize"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// These bound the launch contexts that a restarted node holds in memory.
const (
	maxUserRelaunches = 4
	maxRelaunches     = 4 * maxUserRelaunches
)

// A launch is what a container needs only until its process runs.
type launch struct {
	*container
	context yarn.LaunchContext
	saved   store.Batch

	// Each step leaves these for the next.
	links    map[string]string
	counters localize.Counters
	process  *process.Process
}

func (l *launch) run() (*process.Process, *records.Ending) {
	defer func() { l.context, l.links = yarn.LaunchContext{}, nil }()
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"save the container", l.awaitSave},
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
		if l.node.ctx.Err() != nil {
			return nil, nil // left to the next node
		}
		return nil, newEnding(yarn.ExitInvalid, fmt.Sprintf("Node %s could not %s: %v", l.node.id, step.name, err))
	}
	l.log.Info("container launched", "user", l.app.record.User, "size", l.size())
	return l.process, nil
}

func (l *launch) awaitSave() error {
	n := l.node
	if err := n.journal.Wait(l.ctx, l.saved); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	l.listed = true
	nudge(n.changed)
	return nil
}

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
	}
	return err
}

// noteLaunched keeps the command from running again if its process directory is lost.
func (c *container) noteLaunched() {
	c.node.mu.Lock()
	defer c.node.mu.Unlock()
	c.record.Launched = true
	c.node.journal.Append(c.save())
}

// relaunch starts afresh a launch that the last node did not finish. It lets the
// RM speak first, which may have given the container up while the node was away.
func (c *container) relaunch() (*process.Process, *records.Ending) {
	n, l := c.node, &launch{container: c}
	select {
	case <-n.heard:
	case <-c.ctx.Done():
	}
	if done, err := n.resources.relaunching.Take(c.ctx, c.app.record.User); err == nil {
		defer done()
	}
	select {
	case n.relaunches <- struct{}{}:
		defer func() { <-n.relaunches }()
	case <-c.ctx.Done():
	}
	if c.ctx.Err() != nil {
		return l.run() // which only says why not
	}

	wire := &pb.LaunchContext{}
	var credentials token.Credentials
	err := n.get(launchKeys+c.id.String(), wire)
	if err == nil {
		credentials, err = token.ParseCredentials(wire.GetTokens())
	}
	if err != nil {
		return nil, newEnding(yarn.ExitAborted, fmt.Sprintf(
			"Node %s restarted before it had launched the container, which never ran: its launch context cannot be read: %v\n", n.id, err))
	}
	l.context = wire.Yarn()
	l.context.Credentials = credentials.Marshal()
	c.log.Info("taking up the container's launch again")
	n.remove(n.dirs.processDir(c.id), c.workDir())
	return l.run()
}
