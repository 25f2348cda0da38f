package explain

import (
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	codeMemoryLimit  = Define("memory-limit", "A container was killed for using more memory than its size.")
	codeVirtualLimit = Define("virtual-memory-limit", "A container was killed for the address space that it had reserved.")
	codeHeapFull     = Define("heap-full", "A JVM ran out of heap, within its container's limit.")
)

// adviceStepMiB keeps the sizes in advice round.
const adviceStepMiB = 128

func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }

func (r *role) written(mib int64) string { return strconv.FormatInt(mib, 10) + r.unit }

func programOf(p yarn.ProcessShare) string {
	program, _, _ := strings.Cut(strings.TrimSpace(p.Command), " ")
	return path.Base(program)
}

// memoryShares is a container's memory by kind of process, in MiB.
type memoryShares struct{ java, python, others int64 }

func (c *witnessed) shares() (s memoryShares) {
	for _, p := range c.seen.Processes {
		switch program := programOf(p); {
		case program == "java":
			s.java += p.MemoryBytes >> 20
		case strings.HasPrefix(program, "python"):
			s.python += p.MemoryBytes >> 20
		default:
			s.others += p.MemoryBytes >> 20
		}
	}
	return s
}

// describeMemory puts the sizes side by side, and then the largest processes.
func (c *witnessed) describeMemory() []string {
	const mostProcesses = 4
	sizes := fmt.Sprintf("Granted %d MiB", c.Size.MemoryMiB)
	if c.Asked.MemoryMiB > 0 {
		sizes = fmt.Sprintf("Asked %d MiB, granted %d MiB", c.Asked.MemoryMiB, c.Size.MemoryMiB)
	}
	if c.seen.LimitBytes > 0 && c.seen.Enforcement != yarn.NotEnforced {
		sizes += fmt.Sprintf(", enforced %d MiB", c.limitMiB())
	}
	if c.seen.PeakMemoryBytes > 0 {
		sizes += fmt.Sprintf(", peak %d MiB", roundUp(c.seen.PeakMemoryBytes, 1<<20)>>20)
	}
	var processes []string
	for _, p := range c.seen.Processes {
		if p.MemoryBytes >= 1<<20 && len(processes) < mostProcesses {
			processes = append(processes, fmt.Sprintf("%.60s (pid %d) %d MiB", programOf(p), p.PID, p.MemoryBytes>>20))
		}
	}
	if processes == nil {
		return []string{sizes + "."}
	}
	return []string{sizes + ".", "By process: " + strings.Join(processes, ", ") + "."}
}

// overMemory explains -104. A heap cannot pass its -Xmx, so a container with room
// for its heap was filled by what lies outside it, and a larger heap is no cure.
func (c *witnessed) overMemory(site SiteSizes) Finding {
	limit, heap, s, r := c.limitMiB(), c.heapMiB(), c.shares(), c.role
	f := Finding{Code: codeMemoryLimit, Evidence: c.describeMemory()}
	f.Summary = fmt.Sprintf("%s was killed for using more than its %d MiB of memory", c.title(), limit)
	room, outside := limit-heap, s.python+s.others+max(s.java-heap, 0)
	note := ""
	switch {
	case heap == 0:
	case room <= 0:
		f.Summary += fmt.Sprintf(": its JVM may grow a heap of %d MiB (-Xmx), which does not fit", heap)
	case s.python > room/2:
		f.Summary += fmt.Sprintf(": Python took %d MiB, outside the JVM's heap", s.python)
		note = r.pythonNote
	case s.others > room/2:
		f.Summary += fmt.Sprintf(": other processes took %d MiB, outside the JVM's heap", s.others)
	case s.java > heap:
		f.Summary += fmt.Sprintf(": the JVM took at least %d MiB outside its heap", s.java-heap)
	}
	f.Summary += "."
	if heap > 0 && room > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The heap may take %d MiB (-Xmx), which leaves %d MiB for all else.", heap, room))
	}

	switch {
	case r.overhead != "" && heap > 0 && room > 0:
		advice := site.raise(r, r.overhead, 0, 2*max(room, outside), heap, limit, note)
		// An executor's request has other parts too.
		if r.isAM && c.Asked.MemoryMiB > heap {
			advice.Value = r.written(c.Asked.MemoryMiB - heap)
		}
		f.Advice = []Advice{advice}
		f.NoHelp = []string{"Raising " + r.heap + ": the heap would take most of what that adds."}
	case r.overhead != "":
		f.Advice = []Advice{{Setting: r.overhead, Text: "Raise it. Without the JVM's -Xmx, no value can be given."}}
	default:
		if note = r.heapNote; r.fixedHeap {
			note = "" // all that is added goes to what lies outside the heap
		}
		wanted := max(2*limit, c.seen.PeakMemoryBytes>>20*3/2, heap*5/4)
		if r.nativeRange != "" {
			note = c.overheadNote(site.within(wanted, 0) - c.askedMiB())
		}
		f.Advice = []Advice{site.raise(r, r.size, c.Asked.MemoryMiB, wanted, 0, limit, note)}
	}
	return f
}

// heapFull explains an OutOfMemoryError for the heap.
func (c *witnessed) heapFull(site SiteSizes) Finding {
	limit, heap, r := c.limitMiB(), c.heapMiB(), c.role
	f := Finding{Code: codeHeapFull, Summary: c.title() + " ran out of Java heap.", Evidence: c.describeMemory()}
	if heap > 0 {
		f.Summary = fmt.Sprintf("%s ran out of Java heap, of which it had %d MiB (-Xmx).", c.title(), heap)
	}
	switch {
	case r.heap != "" && heap > 0:
		// Spark's overhead is by default a tenth of the heap, if that is more than it has.
		f.Advice = []Advice{site.raise(r, r.heap, heap, 2*heap, max(c.askedMiB()-heap, heap/5), limit, "")}
		f.NoHelp = []string{"Raising " + r.overhead + ": the heap gets none of it."}
	case r.heap != "":
		f.Advice = []Advice{{Setting: r.heap, Text: "Raise it. Without the JVM's -Xmx, no value can be given."}}
	case r.size != "" && r.heapNote != "":
		f.Advice = []Advice{site.raise(r, r.size, c.Asked.MemoryMiB, 2*limit, 0, limit, r.heapNote)}
	default:
		f.Advice = []Advice{{Text: "Raise -Xmx, and keep the container about a quarter larger than that."}}
	}
	return f
}

// SiteSizes are the cluster's, in MiB. One that is zero is not known.
type SiteSizes struct {
	// LargestMiB bounds a container, which is rounded up to at least SmallestMiB and a multiple of StepMiB.
	SmallestMiB, StepMiB, LargestMiB int64
}

// within rounds a value up, as far as a container may hold it beside rest.
func (s SiteSizes) within(wanted, rest int64) int64 {
	if wanted = roundUp(wanted, adviceStepMiB); s.LargestMiB > 0 {
		return min(wanted, s.LargestMiB-rest)
	}
	return wanted
}

// raise advises a larger value for a setting which, with rest, makes up a container that now has limit.
func (s SiteSizes) raise(r *role, setting string, now, wanted, rest, limit int64, note string) Advice {
	advice := Advice{Setting: setting, Text: note}
	if setting != "" && now > 0 {
		advice.Value = r.written(now)
	}
	switch wanted = s.within(wanted, rest); {
	case wanted+rest <= limit || wanted <= now:
		advice.Text = fmt.Sprintf("No container may have more than %d MiB here. Make the work smaller, or raise yarn.scheduler.maximum-allocation-mb first.", s.LargestMiB)
	case setting == "":
		advice.Text = fmt.Sprintf("Ask for a container of %d MiB.", wanted)
	default:
		advice.Try = r.written(wanted)
	}
	return advice
}

// overVirtual explains -103.
func (c *witnessed) overVirtual() Finding {
	limit, reserved, used := c.limitMiB(), c.seen.PeakVirtualBytes>>20, c.seen.PeakMemoryBytes>>20
	f := Finding{Code: codeVirtualLimit, Summary: c.title() + " was killed for its virtual size.", Evidence: c.describeMemory()}
	f.Advice = []Advice{{Setting: "yarn.nodemanager.vmem-check-enabled", Value: "true", Try: "false", Text: "Address space that is only reserved costs a node nothing."}}
	ratio := Advice{Setting: "yarn.nodemanager.vmem-pmem-ratio"}
	if reserved > 0 && limit > 0 {
		f.Summary = fmt.Sprintf("%s was killed for reserving %d MiB of address space.", c.title(), reserved)
		if used <= limit {
			f.Summary += fmt.Sprintf(" Its real memory was fine: %d of %d MiB.", used, limit)
		}
		// A JVM that is killed as it starts has more to reserve: its class space, code cache and threads.
		const restOfJVMMiB = 4096
		ratio.Try = fmt.Sprint(math.Ceil(1.25 * float64(max(reserved, c.heapMiB())+restOfJVMMiB) / float64(limit)))
	}
	f.Advice = append(f.Advice, ratio)
	if heap := c.heapMiB(); heap > limit {
		f.Advice = append(f.Advice, Advice{Text: fmt.Sprintf("Lower -Xmx: a JVM reserves all of it as it starts, and this one's is %d MiB.", heap)})
	}
	return f
}
