package bench

import (
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// cpuTime is what all the threads of a process have used, in the kernel too. Its children are not counted.
func cpuTime(t testing.TB, pid int) time.Duration {
	t.Helper()
	const schedulerClock = 2 // as clock_getcpuclockid(3) makes its ids
	var used unix.Timespec
	must(t, unix.ClockGettime(int32(^pid<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}

// residentMiB is the resident set of a process, mapped files included, and the most that it has been.
func residentMiB(t testing.TB, pid int) (now, peak float64) {
	t.Helper()
	proc, err := procfs.NewProc(pid)
	must(t, err)
	status, err := proc.NewStatus()
	must(t, err)
	return float64(status.VmRSS) / (1 << 20), float64(status.VmHWM) / (1 << 20)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
