package bench

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// A side is a maker's daemons, and how they are set up.
type side struct {
	name     report.Side
	maker    stock.Implementation
	settings stock.Settings
	jvm      []string
	classes  stock.Classpath
}

var (
	// bobbin is as shipped, with its store and its history.
	bobbin = side{name: report.Bobbin, maker: stock.Bobbin, settings: stock.Settings{}}
	// shipped has Hadoop's defaults, under which it saves nothing.
	shipped = side{name: report.Shipped, maker: stock.HadoopYARN, settings: stock.Settings{}, jvm: []string{"-Xmx6g"}}
	// tuned is a start, to which each benchmark adds what helps Hadoop at its measure.
	tuned = side{name: report.Tuned, maker: stock.HadoopYARN, jvm: []string{"-Xmx6g", "-XX:+UseParallelGC"}, settings: stock.Settings{
		"yarn.scheduler.capacity.schedule-asynchronously.enable":                   "true",
		"yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments": "100",
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms":                  "100",
	}}
)

// with overrides settings.
func (s side) with(settings stock.Settings) side {
	s.settings = s.settings.With(settings)
	return s
}

// withJVM replaces the options of the JVM.
func (s side) withJVM(options ...string) side {
	s.jvm = options
	return s
}

// start returns at once. The site's settings describe the work, and are the same for every side.
func (s side) start(t testing.TB, nodes int, site stock.Settings) *stock.Cluster {
	t.Helper()
	stock.NeedIsolation(t)
	return stock.Production{Maker: s.maker, Nodes: nodes, Settings: s.settings.With(site), JVM: s.jvm, Classes: s.classes, Binary: *binary}.Start(t)
}

// inTurn runs a benchmark for each side, with nothing of the others left running.
// A side that skips fails, or the table would lack it, or keep its earlier samples, without a word.
func inTurn(b *testing.B, sides []side, run func(*testing.B, side)) {
	for _, s := range sides {
		b.Run(string(s.name), func(b *testing.B) {
			defer func() {
				if b.Skipped() {
					b.Error("a comparison needs every side")
				}
			}()
			run(b, s)
		})
	}
}
