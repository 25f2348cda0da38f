package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	cpuPeriod = 100_000 // microseconds
	minQuota  = 1000
	// Weights count only among siblings. They go up to 10,000.
	weightPerVCore = 10
	maxWeight      = 10_000
)

// A Group is the directory of one container's cgroup.
type Group string

// Limits are what a group may use. A zero sets no limit.
type Limits struct {
	Memory int64   // bytes, with no swap on top
	VCores int32   // its weight when the CPU is busy
	Cores  float64 // its cap even when it is not
	Tasks  int
}

// Make creates the group, unless it exists.
func (g Group) Make() error {
	if err := os.Mkdir(string(g), 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Limit applies the limits, but for those whose controller the group lacks.
// Lowering Memory waits while the kernel takes pages back, and kills the group if it cannot.
func (g Group) Limit(l Limits) error {
	swap := "0"
	if l.Memory == 0 {
		swap = "max"
	}
	return errors.Join(
		// Without this the shell round a killed program lives on, and may exit 0.
		g.write("memory.oom.group", "1"),
		g.writeIfThere("memory.swap.max", swap),
		g.write("memory.max", orMax(l.Memory)),
		g.writeIfThere("cpu.weight", strconv.FormatInt(min(max(int64(l.VCores), 1)*weightPerVCore, maxWeight), 10)),
		g.capCPU(l.Cores),
		g.writeIfThere("pids.max", orMax(int64(l.Tasks))),
	)
}

func (g Group) capCPU(cores float64) error {
	var quota int64
	if cores > 0 {
		quota = max(int64(cores*cpuPeriod), minQuota)
	}
	return g.writeIfThere("cpu.max", fmt.Sprint(orMax(quota), " ", cpuPeriod))
}

func orMax(limit int64) string {
	if limit == 0 {
		return "max"
	}
	return strconv.FormatInt(limit, 10)
}

// Memory returns the bytes that the kernel could not take back, and the page cache, which it could.
func (g Group) Memory() (held, cache int64) {
	stat := g.read("memory.stat")
	held = field(stat, "anon") + field(stat, "shmem") + field(stat, "sock") +
		field(stat, "kernel_stack") + field(stat, "pagetables") + field(stat, "slab_unreclaimable")
	return held, field(stat, "file") - field(stat, "shmem")
}

// CPU returns the time used by all that ever ran in the group.
func (g Group) CPU() time.Duration {
	return time.Duration(field(g.read("cpu.stat"), "usage_usec")) * time.Microsecond
}

// Killed reports whether the kernel has killed in the group for memory, and if
// so whether for the group's own limit or because the machine, or a group above, ran out.
func (g Group) Killed() (killed, ownLimit bool) {
	events := g.read("memory.events")
	killed = field(events, "oom_kill") > 0
	return killed, killed && field(events, "oom") > 0
}

// RefusedTasks reports whether a process or thread could not start for the limit on tasks.
func (g Group) RefusedTasks() bool { return field(g.read("pids.events"), "max") > 0 }

// Exists reports whether there is such a group.
func (g Group) Exists() bool { return g.read("cgroup.type") != "" }

// ErrBusy is the answer of [Group.Remove] while processes are still dying.
var ErrBusy error = syscall.EBUSY

// Remove kills what is in the group and deletes it, with any groups made inside it.
func (g Group) Remove() error {
	g.Kill()
	for _, inner := range g.children() {
		if err := inner.Remove(); err != nil {
			return err
		}
	}
	if err := os.Remove(string(g)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Kill sends SIGKILL to everything in the group.
func (g Group) Kill() {
	if g.write("cgroup.kill", "1") == nil { // from Linux 5.14
		return
	}
	for word := range strings.FieldsSeq(g.read("cgroup.procs")) {
		if pid, _ := strconv.Atoi(word); pid > 0 { // 0 is one in another pid namespace
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended since
		}
	}
}

func (g Group) child(name string) Group { return Group(filepath.Join(string(g), name)) }

func (g Group) children() (groups []Group) {
	entries, _ := os.ReadDir(string(g)) // it may be gone
	for _, entry := range entries {
		if entry.IsDir() {
			groups = append(groups, g.child(entry.Name()))
		}
	}
	return groups
}

// read returns "" for a group that is gone.
func (g Group) read(file string) string {
	text, _ := os.ReadFile(filepath.Join(string(g), file))
	return string(text)
}

func (g Group) write(file, value string) error {
	f, err := os.OpenFile(filepath.Join(string(g), file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

func (g Group) writeIfThere(file, value string) error {
	if err := g.write(file, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// field returns the number on the line that starts with name, or 0.
func field(text, name string) int64 {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, " "); key == name {
			n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}
