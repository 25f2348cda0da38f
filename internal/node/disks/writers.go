package disks

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// maxDescriptors bounds how many of one process's files are looked at.
const maxDescriptors = 1 << 16

// Writing is what /proc tells of a tree of processes, and a walk cannot.
type Writing struct {
	Deleted int64 // bytes in files that are open but have no name
	// Stored counts bytes sent to any disk, which leaves out file systems in
	// memory. Written counts every write, to pipes and sockets too.
	Stored, Written int64
	// Sharing says that a file outside every container's own directories is open for writing.
	Sharing bool
}

// IsContainers reports whether a directory's name is that of a container's own.
func IsContainers(name string) bool { return strings.HasPrefix(name, "container_") }

// Writers describes each of the processes in roots together with its
// descendants. Only open files that are or were below dirs count.
func Writers(ctx context.Context, roots []int, dirs []string) map[int]Writing {
	if len(roots) == 0 {
		return nil
	}
	var prefixes []string
	for _, dir := range dirs {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			prefixes = append(prefixes, resolved+"/")
		}
	}
	procs, _ := procfs.AllProcs() // without them, nobody is seen to write
	byPID, children := map[int]procfs.Proc{}, map[int][]int{}
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil {
			byPID[proc.PID], children[stat.PPID] = proc, append(children[stat.PPID], proc.PID)
		}
	}
	trees := map[int]Writing{}
	for _, root := range roots {
		var w Writing
		deleted := map[uint64]int64{}
		for queue := []int{root}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
			proc, found := byPID[queue[0]]
			if !found {
				continue
			}
			delete(byPID, proc.PID)
			queue = append(queue, children[proc.PID]...)
			if io, err := proc.IO(); err == nil { // which includes the children that it has reaped
				w.Stored, w.Written = w.Stored+int64(io.WriteBytes), w.Written+int64(io.WChar)
			}
			w.readOpenFiles(proc.PID, prefixes, deleted)
		}
		for _, bytes := range deleted {
			w.Deleted += bytes
		}
		trees[root] = w
	}
	return trees
}

// readOpenFiles looks at what a process has open for writing, and notes deleted files' bytes by inode.
func (w *Writing) readOpenFiles(pid int, prefixes []string, deleted map[uint64]int64) {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return
	}
	defer dir.Close() //nolint:errcheck // only read
	names, _ := dir.Readdirnames(maxDescriptors)
	for _, name := range names {
		link := filepath.Join(dir.Name(), name)
		// The name is judged first, as a stat of a file elsewhere could hang.
		target, _ := os.Readlink(link)
		below := slices.IndexFunc(prefixes, func(p string) bool { return strings.HasPrefix(target, p) })
		var access, file unix.Stat_t // the link's own mode is that of the descriptor
		switch {
		case below < 0 || unix.Lstat(link, &access) != nil || access.Mode&unix.S_IWUSR == 0:
		case strings.HasSuffix(target, " (deleted)") && unix.Stat(link, &file) == nil && file.Nlink == 0:
			deleted[file.Ino] = file.Blocks * blockBytes
		case !slices.ContainsFunc(strings.Split(target[len(prefixes[below]):], "/"), IsContainers):
			w.Sharing = true
		}
	}
}
