package parent

import (
	"strconv"
	"syscall"
)

// signalDescendants signals whole process groups, which the kernel does
// atomically with respect to fork. We lead our own session, so a descendant's
// group holds only descendants, unless it has joined ours.
func signalDescendants(signal syscall.Signal) {
	self := syscall.Getpid()
	children := map[int][]member{}
	for _, pid := range allPids() {
		if ppid, group, ok := parseStat(readProc(pid, "stat")); ok {
			children[ppid] = append(children[ppid], member{pid, group})
		}
	}
	targets := map[int]bool{}
	for queue := []int{self}; len(queue) > 0; queue = queue[1:] {
		for _, child := range children[queue[0]] {
			if child.group == self {
				targets[child.pid] = true
			} else {
				targets[-child.group] = true
			}
			queue = append(queue, child.pid)
		}
		delete(children, queue[0])
	}
	for target := range targets {
		_ = syscall.Kill(target, signal) // it may have ended since the scan
	}
}

type member struct{ pid, group int }

func allPids() (pids []int) {
	fd, err := syscall.Open("/proc", syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd) //nolint:errcheck // only read
	buf := make([]byte, 8192)
	for {
		n, _ := syscall.ReadDirent(fd, buf)
		if n <= 0 {
			return pids
		}
		_, _, names := syscall.ParseDirent(buf[:n], -1, nil)
		for _, name := range names {
			if pid, err := strconv.Atoi(name); err == nil {
				pids = append(pids, pid)
			}
		}
	}
}

func readProc(pid int, file string) []byte {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/"+file, syscall.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd) //nolint:errcheck // only read
	return readAll(fd)
}

// parseStat reads "pid (name) state ppid group ...". The process chooses its
// name, so only the last parenthesis can be trusted.
func parseStat(stat []byte) (ppid, group int, ok bool) {
	start := len(stat)
	for start > 0 && stat[start-1] != ')' {
		start--
	}
	stat = stat[start:]
	var fields [4][]byte // nothing, state, ppid, group
	for i := range fields {
		fields[i], stat, _ = cut(stat, ' ')
	}
	ppid, ppidErr := strconv.Atoi(string(fields[2]))
	group, groupErr := strconv.Atoi(string(fields[3]))
	// A dying process can show group 0 or -1, which kill would read as "ours" and "init".
	return ppid, group, ppidErr == nil && groupErr == nil && group > 1
}
