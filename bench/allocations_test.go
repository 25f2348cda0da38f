package bench

import (
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/load"
	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

var (
	allocationRate = report.Measure{Row: 10, Name: "Allocations", Unit: "per-CPU-second", More: true, Goals: map[report.Side]float64{report.Better: 10}}
	loadedMemory   = report.Measure{Row: 55, Name: "Memory of the RM under that load", Unit: "MiB", Goals: map[report.Side]float64{report.Better: 5}}
)

// churn fills three quarters of the cluster, and ends about one container a second on each node.
var churn = load.Shape{
	Nodes: 5000, Slots: 16, Queues: 100, Applications: 1000, Containers: 60,
	ContainerLife: 10 * time.Second, Pause: time.Second,
}

// thrifty spends least on each allocation. Asynchronous scheduling and short heartbeats buy speed with CPU.
var thrifty = tuned.with(stock.Settings{
	"yarn.scheduler.capacity.schedule-asynchronously.enable":  "false",
	"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "1000",
})

// These count windows of 10 s.
var (
	warmUpWindows   = map[stock.Implementation]int{stock.Bobbin: 2, stock.HadoopYARN: 12}
	measuredWindows = 5
)

func BenchmarkAllocations(b *testing.B) {
	inTurn(b, []side{bobbin, shipped, thrifty}, func(b *testing.B, s side) {
		rm := s.startLoaded(b, churn, nil)
		for range warmUpWindows[s.maker] {
			rm.watch(b, 10*time.Second)
		}
		var rates, memory []float64
		for range measuredWindows {
			w := rm.watch(b, 10*time.Second)
			if w.granted == 0 {
				b.Fatal("nothing was granted")
			}
			rates, memory = append(rates, w.granted/w.cpu.Seconds()), append(memory, w.resident)
		}
		if dropped := rm.cluster.LogLines(b, "dropping the history"); dropped != "" {
			b.Fatal(dropped)
		}
		record(b, allocationRate, s, rates...)
		record(b, loadedMemory, s, memory...)
	})
}
