package bench

import (
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/load"
	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

var (
	allocationRate = report.Measure{Row: 10, Name: "Allocations on 5,000 nodes", Unit: "containers/CPU-s", More: true, Goals: map[report.Side]float64{report.Better: 10}}
	loadedMemory   = report.Measure{Row: 55, Name: "Memory of the RM under the first row's load", Unit: "MiB", Goals: map[report.Side]float64{report.Better: 5}}
)

// churn fills three quarters of the cluster, and ends about one container a second on each node.
var churn = load.Shape{
	Nodes: 5000, Slots: 16, Queues: 100, Applications: 1000, Containers: 60,
	ContainerLife: 10 * time.Second, Pause: time.Second,
}

// thrifty keeps the usual heartbeat, and schedules when one comes. More of them, or threads that scan every node, cost CPU.
var thrifty = tuned.with(stock.Settings{
	"yarn.scheduler.capacity.schedule-asynchronously.enable":  "false",
	"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "1000",
})

// lean is thrifty in a heap so small that collecting begins to slow it. Given more, it takes more.
var lean = thrifty.withJVM("-Xmx1g", "-XX:+UseParallelGC")

// These count windows of 10 s.
var (
	warmUpWindows   = map[stock.Implementation]int{stock.Bobbin: 2, stock.HadoopYARN: 10}
	measuredWindows = 5
)

func BenchmarkAllocations(b *testing.B) {
	inTurn(b, []side{bobbin, shipped, thrifty}, func(b *testing.B, s side) {
		rates, memory := s.underChurn(b)
		if record(b, allocationRate, s, rates...); s.name != report.Tuned {
			record(b, loadedMemory, s, memory...)
		}
	})
	b.Run("lean", func(b *testing.B) {
		_, memory := lean.underChurn(b)
		record(b, loadedMemory, lean, memory...)
	})
}

// underChurn returns each window's allocations a CPU-second, and the MiB that were resident at its end.
func (s side) underChurn(b *testing.B) (rates, memory []float64) {
	rm := s.startLoaded(b, churn, nil)
	for range warmUpWindows[s.maker] {
		rm.watch(b, 10*time.Second)
	}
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
	return rates, memory
}
