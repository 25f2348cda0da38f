package memory

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/node/process/parent"
)

const (
	// maxListed is how many processes a sample describes.
	maxListed = 12
	// A fork that is younger than this is probably on its way to exec.
	forkGrace = time.Second
)

// A Sample is a tree's use at one moment. Sizes are in bytes.
type Sample struct {
	Time time.Time
	// Cache is the most that any one process has mapped, as they map much the same files.
	Memory, Cache, Virtual int64
	CPU                    time.Duration // since the start
	// Command is the pid of the root's oldest child.
	Command int
	// Largest describes a bounded number of the Count processes, largest first.
	Largest []Process
	Count   int
	// RanProgram says that this sample or an earlier one saw the command run more than [IsPlumbing] allows.
	RanProgram bool
}

// A Sampler measures one tree again and again. It belongs to one goroutine.
//
// Resident sizes cost nothing to read, but count a shared page once for each
// mapping. Proportional sizes are right, but take milliseconds for each GiB. So
// those are read only for processes that can share, and only when the error
// without them could pass the tolerance.
type Sampler struct {
	Root Root

	weighed []weighing
	last    Sample
	// A tree in which nothing has run has not grown. These are the members at the last
	// sample and, if the one before found the same, their CPU clocks from between the two.
	members []int
	clocks  []int64
}

// A weighing is a process's proportional size, and its state when that was read.
type weighing struct {
	Process
	share int64
}

// tolerance is the error that a sample of this size may have.
func tolerance(size int64) int64 { return max(size/50, 2<<20) }

// Sample measures the tree to within the tolerance or, if exact, as well as it can.
func (s *Sampler) Sample(exact bool) Sample {
	clocks := cpuClocks(s.members)
	if !exact && clocks != nil && slices.Equal(clocks, s.clocks) {
		s.last.Time = time.Now()
		return s.last
	}
	top, tree := walk(s.Root)
	members := make([]int, len(tree))
	for i, p := range tree {
		members[i] = p.PID
	}
	if !slices.Equal(members, s.members) || slices.ContainsFunc(tree, Process.justForked) {
		clocks = nil
	}
	s.members, s.clocks, s.last = members, clocks, s.measure(top, tree, exact)
	return s.last
}

// cpuClocks returns each process's CPU time in nanoseconds, or nil if one is gone. It opens no file.
func cpuClocks(pids []int) (clocks []int64) {
	for _, pid := range pids {
		var used unix.Timespec
		if unix.ClockGettime(^int32(pid)<<3|2, &used) != nil { // as clock_getcpuclockid(3) names it
			return nil
		}
		clocks = append(clocks, used.Nano())
	}
	return clocks
}

func (s *Sampler) measure(top Process, tree []Process, exact bool) Sample {
	sample := Sample{Time: time.Now(), CPU: top.reaped, Count: len(tree), RanProgram: s.last.RanProgram}
	if len(tree) == 0 {
		return sample
	}
	sample.Command = tree[0].PID
	if tree[0].Name != parent.Launcher && slices.ContainsFunc(tree, func(p Process) bool { return !p.forked && !IsPlumbing(p.Name) }) {
		sample.RanProgram = true
	}
	byPID := make(map[int]*Process, len(tree))
	var owners []*Process
	for i := range tree {
		p := &tree[i]
		byPID[p.PID] = p
		sample.CPU += p.User + p.System + p.reaped
		if p.borrowsFrom(byPID[p.Parent]) {
			continue
		}
		if !p.justForked() {
			sample.Virtual += p.Virtual
		}
		p.readResident()
		p.Memory, owners = p.resident(), append(owners, p)
		sample.Cache = max(sample.Cache, p.file)
	}
	s.divideShared(sharers(owners), exact)
	for _, p := range tree {
		sample.Memory += p.Memory
	}
	sample.Largest = s.list(tree)
	return sample
}

// IsPlumbing reports whether a program is the launch's shell, or one that only carries its output.
func IsPlumbing(name string) bool { return name == "bash" || name == "tee" || name == "cat" }

func (p Process) justForked() bool {
	var now unix.Timespec
	return p.forked && unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) == nil &&
		time.Duration(now.Nano())-time.Duration(p.started)*tick < forkGrace
}

// borrowsFrom reports whether p runs in its parent's address space, as after
// vfork. Both then show all of it as theirs, even in proportional sizes.
func (p Process) borrowsFrom(lender *Process) bool {
	if !p.forked || lender == nil {
		return false
	}
	const kcmpVM = 1
	order, _, errno := unix.Syscall(unix.SYS_KCMP, uintptr(p.PID), uintptr(lender.PID), kcmpVM)
	if errno != 0 { // not in this kernel, or not allowed
		return p.Virtual == lender.Virtual && p.justForked()
	}
	// If it has left that address space since it was read, the reading is still of its parent's.
	return order == 0 || p.changed()
}

// changed reports whether the process has exited or called exec since it was read.
func (p Process) changed() bool {
	now, ok := readStat(p.PID)
	return !ok || !now.runsAs(p) || now.Virtual == 0 && p.Virtual != 0
}

// sharers picks the processes that can have pages in common: those that come
// from one exec, and those with shared memory to speak of.
func sharers(all []*Process) []*Process {
	relatives := map[uint64]int{}
	for _, p := range all {
		relatives[p.stack]++
	}
	return slices.DeleteFunc(all, func(p *Process) bool { return relatives[p.stack] == 1 && p.shmem < 1<<20 })
}

// divideShared lowers each sharer's Memory from its resident size to its share.
func (s *Sampler) divideShared(sharers []*Process, exact bool) {
	// Only one process's anonymous pages are surely distinct. It may map the same
	// shared memory many times, as Java 17's ZGC does with its heap.
	var sum, distinct int64
	for _, p := range sharers {
		sum, distinct = sum+p.resident(), max(distinct, p.anon)
	}
	if twice := sum - distinct; twice == 0 || !exact && twice <= tolerance(sum) {
		s.weighed = nil
		return
	}
	if exact || !s.stillHolds(sharers) {
		s.weigh(sharers)
	}
	var total int64
	for i, p := range sharers {
		p.Memory = s.weighed[i].share
		total += p.Memory
	}
	// Forks that come and go take shares away with them, but the whole is never less than one process.
	most := slices.MaxFunc(sharers, func(a, b *Process) int { return cmp.Compare(a.anon, b.anon) })
	most.Memory += max(0, most.anon-total)
}

// stillHolds reports whether the last weighing is within the tolerance. A write
// to a shared page changes no resident size, but it is a fault.
func (s *Sampler) stillHolds(sharers []*Process) bool {
	if !slices.EqualFunc(sharers, s.weighed, func(p *Process, w weighing) bool { return p.runsAs(w.Process) }) {
		return false
	}
	var total, drift int64
	for i, p := range sharers {
		then := s.weighed[i]
		grown := p.resident() - then.resident()
		total, drift = total+then.share, drift+max(grown, -grown, (p.faults-then.faults)*pageSize)
	}
	return drift <= tolerance(total)
}

func (s *Sampler) weigh(sharers []*Process) {
	s.weighed = make([]weighing, len(sharers))
	for i, p := range sharers {
		share, ok := p.readProportional()
		if !ok && !p.justForked() { // we may not look inside it
			share = p.resident()
		}
		s.weighed[i] = weighing{*p, share}
		if !ok && p.justForked() {
			s.weighed[i].Process = Process{} // so that it is weighed again
		}
	}
	// One that has let go of its pages meanwhile has left them to be counted again by the rest.
	for i, p := range sharers {
		if p.changed() {
			s.weighed[i].share = 0
		}
	}
}

// list returns the largest processes. It reads a command line only once, as that can wait for a lock.
func (s *Sampler) list(tree []Process) []Process {
	slices.SortStableFunc(tree, func(a, b Process) int { return cmp.Compare(b.Memory, a.Memory) })
	largest := slices.Clone(tree[:min(len(tree), maxListed)])
	for i := range largest {
		p := &largest[i]
		if known := slices.IndexFunc(s.last.Largest, p.runsAs); known >= 0 {
			p.Command = s.last.Largest[known].Command
		}
		if p.Command == "" {
			p.Command = p.readCommand()
		}
	}
	return largest
}
