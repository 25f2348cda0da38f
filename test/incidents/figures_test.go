package incidents

import (
	"testing"

	"github.com/prometheus/procfs"
)

// figures are a benchmark's results, by unit.
type figures map[string]float64

// keepWorst keeps the highest figure of a unit.
func (f figures) keepWorst(unit string, figure float64) { f[unit] = max(f[unit], figure) }

func (f figures) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range f {
		b.ReportMetric(figure, unit)
	}
}

func (s *outageSite) proc() procfs.Proc {
	proc, err := procfs.NewProc(s.rm.PID())
	must(s.t, err)
	return proc
}

func (s *outageSite) cpuSeconds() float64 {
	stat, err := s.proc().Stat()
	must(s.t, err)
	return stat.CPUTime()
}

func (s *outageSite) peakMiB() float64 {
	status, err := s.proc().NewStatus()
	must(s.t, err)
	return float64(status.VmHWM) / (1 << 20)
}
