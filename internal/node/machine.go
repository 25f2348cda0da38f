package node

import (
	"cmp"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Measure returns what this machine has, and what a node offers here if it is told nothing.
func Measure() (machine, offered yarn.Resources, err error) {
	machine, err = measureMachine(os.DirFS("/"))
	return machine, offer(yarn.Resources{}, machine), err
}

// measureMachine returns the memory and cores that this process could use: the
// machine's, or less where its own cgroup or one above it has a limit.
func measureMachine(root fs.FS) (yarn.Resources, error) {
	read := func(name, format string, into ...any) error {
		text, err := fs.ReadFile(root, name)
		if err == nil {
			_, err = fmt.Sscanf(string(text), format, into...)
		}
		return err
	}
	var kib int64
	if err := read("proc/meminfo", "MemTotal: %d kB", &kib); err != nil {
		return yarn.Resources{}, err
	}
	memory, cores := kib<<10, int64(runtime.NumCPU())

	// A file that is missing, or that says "max", sets no limit.
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	_, group, _ := strings.Cut("\n"+string(groups), "\n0::")
	group, _, _ = strings.Cut(group, "\n")
	for dir := path.Join("sys/fs/cgroup", group); strings.HasPrefix(dir, "sys/fs/cgroup"); dir = path.Dir(dir) {
		var limit, period int64
		if read(dir+"/memory.max", "%d", &limit) == nil {
			memory = min(memory, limit)
		}
		if read(dir+"/cpu.max", "%d %d", &limit, &period) == nil && period > 0 {
			cores = min(cores, max(1, limit/period))
		}
	}
	return yarn.Resources{MemoryMiB: memory >> 20, VCores: int32(cores)}, nil
}

// offer fills in what the settings leave open. The system keeps a fifth of the
// memory, up to 8 GiB, and one core in eight, up to two.
func offer(told, machine yarn.Resources) yarn.Resources {
	return yarn.Resources{
		MemoryMiB: cmp.Or(told.MemoryMiB, machine.MemoryMiB-min(machine.MemoryMiB/5, 8<<10)),
		VCores:    cmp.Or(told.VCores, machine.VCores-min(machine.VCores/8, 2)),
		Custom:    told.Custom,
	}
}

// warnOfExcess speaks up before a full node finds out that its memory is not there.
func warnOfExcess(log *slog.Logger, told, machine yarn.Resources) {
	if told.MemoryMiB > machine.MemoryMiB {
		log.Warn("the node offers more memory than it has, so the kernel may kill containers that are within their limits",
			"key", "yarn.nodemanager.resource.memory-mb", "offered-mib", told.MemoryMiB, "machine-mib", machine.MemoryMiB)
	}
	if told.VCores > machine.VCores {
		log.Warn("the node offers more vcores than it has cores, so a vcore is less than a core",
			"key", "yarn.nodemanager.resource.cpu-vcores", "offered", told.VCores, "machine", machine.VCores)
	}
}
