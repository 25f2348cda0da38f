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
	childrenOf := listedChildren
	if syscall.Access("/proc/thread-self/children", 0) != nil {
		childrenOf = scannedChildren()
	}
	seen, targets := map[int]bool{self: true}, map[int]bool{}
	for queue := []int{self}; len(queue) > 0; queue = queue[1:] {
		for _, pid := range childrenOf(queue[0]) {
			// The check on its parent keeps a pid that has been reused meanwhile from being taken for ours.
			ppid, group, ok := parseStat(readProc(pid, "stat"))
			if !ok || seen[pid] || !seen[ppid] {
				continue
			}
			if group == self {
				targets[pid] = true
			} else {
				targets[-group] = true
			}
			seen[pid], queue = true, append(queue, pid)
		}
	}
	for target := range targets {
		_ = syscall.Kill(target, signal) // it may have ended since the scan
	}
}

// listedChildren costs the same however many other processes the machine runs.
func listedChildren(pid int) (pids []int) {
	for _, thread := range numberedEntries("/proc/" + strconv.Itoa(pid) + "/task") {
		for rest := readProc(pid, "task/"+strconv.Itoa(thread)+"/children"); len(rest) > 0; {
			var word []byte
			word, rest, _ = cut(rest, ' ')
			if child, err := strconv.Atoi(string(word)); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// scannedChildren serves a kernel built without CONFIG_PROC_CHILDREN.
func scannedChildren() func(pid int) []int {
	children := map[int][]int{}
	for _, pid := range numberedEntries("/proc") {
		if ppid, _, ok := parseStat(readProc(pid, "stat")); ok {
			children[ppid] = append(children[ppid], pid)
		}
	}
	return func(pid int) []int { return children[pid] }
}

func numberedEntries(path string) (pids []int) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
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
