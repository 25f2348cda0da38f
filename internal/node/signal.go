package node

import (
	"slices"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/memory"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// shutdownWindow is how long after a signal any ending is put down to it.
const shutdownWindow = time.Minute

// shutdowns are the signals that ask a container to end. Unlike a stop they
// leave it its own exit status, and nothing follows if it ignores them.
var shutdowns = map[yarn.Signal]struct {
	number syscall.Signal
	reason string
}{
	yarn.SignalGraceful: {syscall.SIGTERM, "graceful-shutdown"},
	yarn.SignalForceful: {syscall.SIGKILL, "forceful-shutdown"},
}

// signal acts on a live container. As in Hadoop, it does nothing to one that has not been launched.
func (c *container) signal(signal yarn.Signal) error {
	root := c.usage.read().root
	tree := memory.Descendants(root)
	if len(tree) == 0 {
		c.log.Info("not signalling a container that has no process", "signal", signal)
		return nil
	}
	if signal == yarn.SignalThreadDump {
		for _, p := range dumpers(tree) {
			_ = syscall.Kill(p.PID, syscall.SIGQUIT) // it may have ended since
		}
		return nil
	}
	c.usage.update(func(f *facts) { f.signal, f.signalled = signal, time.Now() })
	c.saveUsage() // first, so that a crash cannot leave the signal unexplained
	signalGroups(memory.Descendants(root), root, shutdowns[signal].number)
	return nil
}

// dumpers picks the processes to send SIGQUIT. It kills one that has no handler,
// and the handlers of many helpers exit. So it goes to the JVMs, or to whatever
// has a handler if there are none.
func dumpers(tree []memory.Process) []memory.Process {
	isJVM := func(p memory.Process) bool { return p.Name == "java" }
	hasJVM := slices.ContainsFunc(tree, isJVM)
	return slices.DeleteFunc(tree, func(p memory.Process) bool { return !p.Catches(syscall.SIGQUIT) || hasJVM && !isJVM(p) })
}

// signalGroups signals whole process groups, so that a fork meanwhile does not
// escape. The root leads its own session, so they hold none but its descendants.
func signalGroups(tree []memory.Process, root memory.Root, signal syscall.Signal) {
	sent := map[int]bool{}
	for _, p := range tree {
		target := -p.Group
		if p.Group == root.PID || p.Group <= 1 { // it has joined the root's group, or is dying
			target = p.PID
		}
		if !sent[target] {
			sent[target] = true
			_ = syscall.Kill(target, signal) // it may have ended since
		}
	}
}
