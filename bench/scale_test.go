package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/load"
	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// BenchmarkScale grows the cluster and its work together, to over a million running containers.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{500, 5000, 50_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			shape := load.Shape{
				Nodes: nodes, Slots: 32, Queues: min(nodes/50, 100), Applications: nodes / 50, Containers: 1040,
				ContainerLife: 10 * time.Minute, Pause: time.Second,
			}
			// The probe's queue may borrow, or its asks would wait for its own containers to be reported as ended.
			rm := bobbin.startLoaded(b, shape, stock.Settings{"yarn.scheduler.capacity.root.division0.team0.user-limit-factor": "100"})
			rm.fill(b, shape)
			// Long enough for every node to have listed its containers.
			rm.watch(b, 2*rm.Counts().Interval)
			w := rm.watch(b, max(6*rm.Counts().Interval, 15*time.Second))
			if w.held < int64(20*nodes) {
				b.Fatalf("only %d containers run", w.held)
			}
			rm.report(b, w, 500)
			if _, peak := residentMiB(b, rm.pid); peak > 2048 {
				b.Errorf("the ResourceManager took %.0f MiB, and should fit in 2 GiB", peak)
			}
		})
	}
}

// BenchmarkOverload has every ApplicationMaster call without a pause, for containers that end at once, while nodes
// expire after 10 s in place of 10 minutes. The load fails if the ResourceManager drops one of them.
func BenchmarkOverload(b *testing.B) {
	shape := churn
	shape.Pause, shape.ContainerLife = 0, 0
	rm := bobbin.startLoaded(b, shape, stock.Settings{"yarn.nm.liveness-monitor.expiry-interval-ms": "10000"})
	var memory []float64
	var w window
	for range 9 {
		w = rm.watch(b, 10*time.Second)
		memory = append(memory, w.resident)
	}
	checkFlat(b, "resident MiB", memory)
	rm.report(b, w, 20)
}

// report adds a probe's waits to a window.
func (l loaded) report(b *testing.B, w window, asks int) {
	probe, err := l.NewProbe()
	must(b, err)
	waits := l.timeAsks(b, probe, asks)
	_, peak := residentMiB(b, l.pid)
	for unit, value := range map[string]float64{
		"ns/op": 0, "containers": float64(w.held), "interval-s": w.interval.Seconds(), "cores": w.cores(), "peak-MiB": peak,
		"heartbeats/s": w.perSecond(w.heartbeats), "calls/s": w.perSecond(w.calls), "allocations/s": w.perSecond(w.granted),
		"grant-median-ms": report.Median(waits), "grant-p99-ms": report.Quantile(waits, 0.99),
	} {
		b.ReportMetric(value, unit)
	}
}

// checkFlat compares the last third of a series with the second. The first is for caches and the collector to settle.
func checkFlat(t testing.TB, what string, series []float64) {
	t.Helper()
	const tolerance, jitter = 1.15, 3
	third := len(series) / 3
	earlier, later := report.Median(series[third:2*third]), report.Median(series[2*third:])
	t.Logf("%s, the median of each third: %.0f, %.0f, %.0f", what, report.Median(series[:third]), earlier, later)
	if later > tolerance*earlier+jitter {
		t.Errorf("%s grew from %.0f to %.0f", what, earlier, later)
	}
}
