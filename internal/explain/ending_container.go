package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A witnessed container is a report, read together with whatever its node said.
type witnessed struct {
	yarn.ContainerReport
	role *role
	// seen is the node's evidence, or as much of it as Hadoop's diagnostics hold.
	seen yarn.Evidence
	// blamed means that its application says that it failed, which its status does not.
	blamed bool
}

func witness(report yarn.ContainerReport, isAM bool, applicationType string) *witnessed {
	c := &witnessed{ContainerReport: report}
	if report.Evidence != nil {
		c.seen = *report.Evidence
	} else {
		c.seen = readBreach(report.Diagnostics)
	}
	// An ApplicationMaster may release a container that it has lost before the node's word arrives.
	if c.ExitStatus == yarn.ExitAborted && c.seen.Reason == "physical-memory" {
		c.ExitStatus = yarn.ExitPhysicalMemory
	}
	c.role = c.findRole(isAM, applicationType)
	return c
}

func (c *witnessed) commands() []string {
	commands := []string{c.seen.Command}
	for _, p := range c.seen.Processes {
		commands = append(commands, p.Command)
	}
	return commands
}

func (c *witnessed) findRole(isAM bool, applicationType string) *role {
	for _, command := range c.commands() {
		for i := range roles {
			r := &roles[i]
			if _, rest, found := strings.Cut(command, r.main); found && r.main != "" && r.isAM == isAM && strings.Contains(rest, r.argument) {
				return r
			}
		}
	}
	for i := range roles {
		r := &roles[i]
		if r.isAM == isAM && r.applicationType != "" && isOfType(applicationType, r.applicationType) &&
			(r.priorities == nil || slices.Contains(r.priorities, c.Priority)) {
			return r
		}
	}
	if isAM {
		return &anyMaster
	}
	return &anyWorker
}

// title starts a sentence about it.
func (c *witnessed) title() string {
	if c.role == &anyWorker {
		return fmt.Sprintf("Container %d", c.ID.Sequence)
	}
	return "The " + c.role.name
}

// askedMiB is what its settings added up to, as far as is known.
func (c *witnessed) askedMiB() int64 { return cmp.Or(c.Asked.MemoryMiB, c.Size.MemoryMiB) }

func (c *witnessed) limitMiB() int64 { return cmp.Or(c.seen.LimitBytes>>20, c.Size.MemoryMiB) }

// sampled is how long its node measured it for.
func (c *witnessed) sampled() time.Duration {
	if len(c.seen.History) == 0 || c.seen.Launched.IsZero() {
		return 0
	}
	return c.seen.History[len(c.seen.History)-1].Time.Sub(c.seen.Launched)
}

// growing means that it took over a tenth more memory in the later half of its life than in the earlier.
func (c *witnessed) growing() bool {
	var early int64
	for _, sample := range c.seen.History {
		if sample.Time.Sub(c.seen.Launched) <= c.sampled()/2 {
			early = max(early, sample.MemoryBytes)
		}
	}
	return c.seen.PeakMemoryBytes > early+early/10
}

var heapFlag = lazy.Compile(`(?:-Xmx|-XX:MaxHeapSize=)(\d{1,13})([kKmMgGtT]?)\b`)

// heapMiB is the JVM's largest heap, or 0 if no command sets one. The last flag wins, as in the JVM.
func (c *witnessed) heapMiB() int64 {
	for _, command := range c.commands() {
		if flags := heapFlag.FindAllStringSubmatch(command, -1); flags != nil {
			last := flags[len(flags)-1]
			return scaledBytes(last[1], last[2]) >> 20
		}
	}
	return 0
}

// scaledBytes reads a number and a binary prefix, which may be empty. It stays far below an overflow.
func scaledBytes(number, prefix string) int64 {
	value, _ := strconv.ParseFloat(number, 64)
	if prefix != "" {
		value *= float64(int64(1) << (10 * (1 + strings.Index("KMGT", strings.ToUpper(prefix)))))
	}
	return int64(min(value, 1<<55))
}

// What Hadoop's ContainersMonitorImpl writes of a container that it kills.
var (
	breachUsage = lazy.Compile(`Current usage: ([\d.]+) ([KMGT]?)B of ([\d.]+) ([KMGT]?)B physical memory used; ([\d.]+) ([KMGT]?)B of`)
	breachRow   = lazy.Compile(`(?m)^\s*\|- (\d+) (\d+) \d+ \d+ \(.*?\) \d+ \d+ (\d{1,18}) (\d{1,12}) (.*)$`)
)

const (
	// usualPageBytes stands in for the node's page size, which a dump does not give.
	usualPageBytes = 4096
	mostDumpRows   = 64
)

func readBreach(diagnostics string) (seen yarn.Evidence) {
	usage := breachUsage.FindStringSubmatch(diagnostics)
	if usage == nil {
		return seen
	}
	seen.PeakMemoryBytes, seen.PeakVirtualBytes = scaledBytes(usage[1], usage[2]), scaledBytes(usage[5], usage[6])
	for _, row := range breachRow.FindAllStringSubmatch(diagnostics, mostDumpRows) {
		pid, _ := strconv.ParseInt(row[1], 10, 32)
		seen.Processes = append(seen.Processes, yarn.ProcessShare{
			PID: int32(pid), Command: row[5], VirtualBytes: scaledBytes(row[3], ""), MemoryBytes: scaledBytes(row[4], "") * usualPageBytes,
		})
	}
	slices.SortStableFunc(seen.Processes, func(a, b yarn.ProcessShare) int { return cmp.Compare(b.MemoryBytes, a.MemoryBytes) })
	return seen
}

// abnormal is false for a success, and for what was stopped on request or tidied away.
func (c *witnessed) abnormal() bool {
	if c.blamed {
		return true
	}
	if c.State != yarn.ContainerComplete || strings.HasSuffix(c.seen.Reason, "-shutdown") {
		return false
	}
	switch c.ExitStatus {
	case yarn.ExitSuccess, yarn.ExitKilledByAM, yarn.ExitKilledByRM, yarn.ExitApplicationEnded:
		return false
	case yarn.ExitAborted:
		return !strings.HasPrefix(c.Diagnostics, "Container released by application") && !strings.HasPrefix(c.Diagnostics, "Container of a completed application")
	}
	return true
}

// failedByItself means that its logs may say why.
func (c *witnessed) failedByItself() bool { return c.ExitStatus > 0 || c.blamed }

// RoleOf names what a container does, as [RoleUse] does, and says whether its ending is one that findings would explain.
func RoleOf(report yarn.ContainerReport, isAM bool, applicationType string) (role string, abnormal bool) {
	c := witness(report, isAM, applicationType)
	return c.role.name, c.abnormal()
}
