package process

import (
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
	for range strayRounds {
		strays := p.strays()
		if len(strays) == 0 {
			return
		}
		for _, pid := range strays {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended since the scan
		}
		time.Sleep(strayPause)
	}
}

// strays finds the processes that carry the mark or are in the parent's
// session, and their descendants. The session counts only if we saw the parent
// die, as otherwise its number may have passed to a stranger since.
func (p *Process) strays() (pids []int) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil
	}
	others := map[int][]int{} // by parent
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err != nil || stat.Starttime < p.id.started || stat.State == "Z" && stat.NumThreads <= 1 {
			continue
		}
		env, _ := proc.Environ()
		if slices.Contains(env, p.mark) || p.pidfd != nil && stat.Session == p.id.pid {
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
