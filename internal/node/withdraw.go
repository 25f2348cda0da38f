package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A node on which nothing can start frees its room at once, and so attracts
// every container in the cluster. But applications can make launches fail at
// will. So failures only raise the question, and the answer comes from a probe:
// a launch in which no application has a part.

const (
	probeName       = "probe-launch"
	failuresToProbe = 3
	immediateExit   = 5 * time.Second
	probeTimeout    = 30 * time.Second
	firstProbePause = 250 * time.Millisecond
	lastProbePause  = 30 * time.Second
)

var (
	probeSize      = yarn.Resources{MemoryMiB: 64, VCores: 1}
	errProbeKilled = errors.New("it was killed")
	// A container can bring these about, by using up what all of them share or by stopping the probe.
	inconclusive = []error{
		syscall.EAGAIN, syscall.ENOMEM, syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE,
		context.DeadlineExceeded, context.Canceled, errProbeKilled,
	}
)

func (h *health) countFailure(end *records.Ending) {
	e := end.Evidence.Yarn()
	// A shell that cannot load its libraries exits so, before it can be known for the launcher.
	couldNotRun := (end.ExitStatus == exitNotFound || end.ExitStatus == exitCannotExecute) && time.Since(e.Launched) < immediateExit
	if e.EndedBy != yarn.EndedByLauncher && !couldNotRun {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failures[e.Reason]++; h.failures[e.Reason] >= failuresToProbe {
		nudge(h.suspect)
	}
}

// watchLaunches withdraws the node while its probes fail.
func (h *health) watchLaunches() {
	for {
		select {
		case <-h.suspect:
		case <-h.node.ctx.Done():
			return
		}
		for pause, withdrawn := firstProbePause, false; ; pause = min(2*pause, lastProbePause) {
			h.mu.Lock()
			clear(h.failures)
			h.mu.Unlock()
			switch err := h.probeLaunches(); {
			case err == nil:
				withdrawn = false
				h.conclude("launches", "")
			case !slices.ContainsFunc(inconclusive, func(cause error) bool { return errors.Is(err, cause) }):
				withdrawn = true
				h.conclude("launches", fmt.Sprintf("The node has withdrawn itself until it can start a shell. Launches keep failing, and so does its own %v", err))
			}
			if !h.pause(pause) || !withdrawn {
				break
			}
		}
	}
}

// probeLaunches starts a shell in each good directory, as a container would be started.
func (h *health) probeLaunches() error {
	n := h.node
	// A cleaner of /tmp may have taken it.
	if err := safedir.Make(n.dirs.processes, 0o700); err != nil {
		return fmt.Errorf("in the state directory: %w", err)
	}
	var group cgroup.Group
	if n.limits.cgroups != nil {
		group = n.limits.cgroups.Group(probeName)
		defer group.Remove() //nolint:errcheck // the next start removes what is left
		if err := cmp.Or(group.Make(), group.Limit(n.limits.cgroupOf(probeSize))); err != nil {
			return fmt.Errorf("in a new cgroup: %w", err)
		}
	}
	state := filepath.Join(n.dirs.processes, probeName)
	defer os.RemoveAll(state) //nolint:errcheck // the next probe tries again
	for _, dir := range n.dirs.disks.Status().All().In(disks.Good).Paths() {
		var err error
		if slices.Contains(n.dirs.local, dir) {
			dir = filepath.Join(dir, "usercache")
			err = safedir.Claim(dir, nil, 0o755)
		}
		if err == nil {
			err = probeFault(h.runCheck(state, process.Spec{Dir: dir, Argv: []string{shell, "-c", ":"}, User: n.users.only, Cgroup: string(group)}, probeTimeout))
		}
		if err != nil {
			return fmt.Errorf("of %s in %s: %w", shell, dir, err)
		}
	}
	return nil
}

// probeFault returns nil only for a shell that exited with 0.
func probeFault(exit process.Exit, err error) error {
	switch {
	case err != nil:
		return err
	case exit.Kind == process.Lost || isKill(exit.Signal):
		return errProbeKilled
	case exit.Kind == process.Signalled:
		return fmt.Errorf("it ended by signal %d (%v)", exit.Signal, exit.Signal)
	case exit.Code != 0:
		return fmt.Errorf("it exited with status %d", exit.Code)
	default:
		return nil
	}
}
