package memory

import (
	"fmt"
	"math"
	"strings"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Limits are a container's, in bytes.
type Limits struct{ Physical, Virtual int64 }

// Breach words the end of a container as Hadoop's ContainersMonitorImpl does.
// Spark picks the usage out of it, and people search for the rest.
func Breach(id yarn.ContainerID, s Sample, limits Limits, virtual bool) string {
	kind, beyond := "PHYSICAL", s.Memory-limits.Physical
	if virtual {
		kind, beyond = "VIRTUAL", s.Virtual-limits.Virtual
	}
	return fmt.Sprintf("Container [pid=%d,containerID=%s] is running %dB beyond the '%s' memory limit. "+
		"Current usage: %s of %s physical memory used; %s of %s virtual memory used. Killing container.\n",
		s.Command, id, beyond, kind, Size(s.Memory), Size(limits.Physical), Size(s.Virtual), Size(limits.Virtual))
}

// Dump lists the largest processes in Hadoop's columns. The pages are each one's share, so they add up.
func Dump(id yarn.ContainerID, s Sample) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Dump of the process-tree for %s :\n\t|- PID PPID PGRPID SESSID CMD_NAME USER_MODE_TIME(MILLIS) "+
		"SYSTEM_TIME(MILLIS) VMEM_USAGE(BYTES) RSSMEM_USAGE(PAGES) FULL_CMD_LINE\n", id)
	for _, p := range s.Largest {
		fmt.Fprintf(&text, "\t|- %d %d %d %d (%s) %d %d %d %d %s\n", p.PID, p.Parent, p.Group, p.Session, p.Name,
			p.User.Milliseconds(), p.System.Milliseconds(), p.Virtual, p.Memory/pageSize, p.Command)
	}
	if more := s.Count - len(s.Largest); more > 0 {
		fmt.Fprintf(&text, "\tand %d smaller processes\n", more)
	}
	return text.String()
}

// Size writes bytes as Hadoop does: "2 GB" if exact, and else "2.0 GB", with halves rounded up.
func Size(bytes int64) string {
	units := []string{"B", "KB", "MB", "GB", "TB", "PB", "EB"}
	unit := int64(1)
	for bytes/unit >= 1024 {
		unit, units = unit<<10, units[1:]
	}
	if bytes%unit == 0 {
		return fmt.Sprintf("%d %s", bytes/unit, units[0])
	}
	rounded := math.Round(float64(bytes)/float64(unit)*10) / 10
	if rounded == 1024 {
		return "1.0 " + units[1]
	}
	return fmt.Sprintf("%.1f %s", rounded, units[0])
}
