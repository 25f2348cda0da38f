package process

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	strayRounds = 100
	strayPause  = 10 * time.Millisecond
)

// killStrays does the work of a parent that was killed before it could.
func (p *Process) killStrays() {
	if boot, err := BootID(); err != nil || boot != p.id.boot {
		return
	}
	// The session counts only if we saw the parent die, as otherwise its number may have passed to a stranger since.
	killAll(p.id.started, func(stat procfs.ProcStat, env []string) bool {
		return slices.Contains(env, p.mark) || p.pidfd != nil && stat.Session == p.id.pid
	})
}

// End ends a command that cannot be adopted, whatever is left of its directory.
// It stops the parent and waits for it, and then kills the processes that have
// a variable which isMark accepts, and their descendants. It fails only with ctx.
func End(ctx context.Context, dir string, isMark func(variable string) bool) error {
	if Stop(dir) == nil {
		for hasParent(dir) {
			select {
			case <-time.After(strayPause):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	killAll(0, func(_ procfs.ProcStat, env []string) bool { return slices.ContainsFunc(env, isMark) })
	return nil
}

// hasParent goes by the FIFO, which opens only while the parent reads it.
func hasParent(dir string) bool {
	control, err := openControl(dir)
	if err == nil {
		_ = control.Close()
	}
	return err == nil
}

func killAll(since uint64, isStray func(stat procfs.ProcStat, env []string) bool) {
	for range strayRounds {
		strays := findStrays(since, isStray)
		if len(strays) == 0 {
			return
		}
		for _, pid := range strays {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended since the scan
		}
		time.Sleep(strayPause)
	}
}

// findStrays returns the processes that isStray accepts, and their descendants.
// It passes over what started before since, in clock ticks after boot.
func findStrays(since uint64, isStray func(stat procfs.ProcStat, env []string) bool) (pids []int) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil
	}
	others := map[int][]int{} // by parent
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err != nil || stat.Starttime < since || stat.State == "Z" && stat.NumThreads <= 1 {
			continue
		}
		env, _ := proc.Environ()
		if isStray(stat, env) {
			pids = append(pids, proc.PID)
		} else {
			others[stat.PPID] = append(others[stat.PPID], proc.PID)
		}
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, others[pids[i]]...)
	}
	return pids
}
