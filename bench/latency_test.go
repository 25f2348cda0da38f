package bench

import (
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/load"
	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

var askToGrant = report.Measure{Row: 20, Name: "Ask to grant, 99th percentile", Unit: "ms", Goals: map[report.Side]float64{report.Shipped: 100, report.Tuned: 10}}

// roomy is at work, and four fifths empty.
var roomy = load.Shape{
	Nodes: 100, Slots: 64, Queues: 1, Applications: 20, Containers: 60,
	ContainerLife: time.Minute, Pause: time.Second,
}

var prompt = tuned.with(stock.Settings{"yarn.scheduler.capacity.schedule-asynchronously.scheduling-interval-ms": "1"})

func BenchmarkAskToGrant(b *testing.B) {
	inTurn(b, []side{bobbin, shipped, prompt}, func(b *testing.B, s side) {
		rm := s.startLoaded(b, roomy, nil)
		rm.fill(b, roomy)
		probe, err := rm.NewProbe()
		must(b, err)
		warmUp := map[stock.Implementation]time.Duration{stock.Bobbin: 0, stock.HadoopYARN: 30 * time.Second}[s.maker]
		for began := time.Now(); time.Since(began) < warmUp; {
			rm.timeAsks(b, probe, 10)
		}
		asks := 300
		if s.name == report.Shipped {
			asks = 100 // It takes a fifth of a second over each, and these are enough for a 99th percentile.
		}
		var worst []float64
		for range 5 {
			waits := rm.timeAsks(b, probe, asks)
			b.Logf("median %.2f ms, 99th percentile %.2f ms", report.Median(waits), report.Quantile(waits, 0.99))
			worst = append(worst, report.Quantile(waits, 0.99))
		}
		record(b, askToGrant, s, worst...)
	})
}
