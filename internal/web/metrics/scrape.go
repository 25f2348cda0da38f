package metrics

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Scrape takes the values of one moment. Names leave out the bobbin_ that they all start with.
type Scrape struct {
	// Context ends when the scrape has taken too long.
	Context       context.Context
	out           chan<- prometheus.Metric
	names, values []string
}

// With adds a label to whatever is given to the result.
func (s *Scrape) With(name, value string) *Scrape {
	return &Scrape{s.Context, s.out, append(slices.Clip(s.names), name), append(slices.Clip(s.values), strings.ToValidUTF8(value, "\uFFFD"))}
}

func (s *Scrape) add(name, help string, kind prometheus.ValueType, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, s.names, nil), kind, value, s.values...)
}

// Gauge adds a value that goes up and down.
func (s *Scrape) Gauge(name, help string, value float64) {
	s.add(name, help, prometheus.GaugeValue, value)
}

// Counter adds a value that only grows.
func (s *Scrape) Counter(name, help string, value int64) {
	s.add(name+"_total", help, prometheus.CounterValue, float64(value))
}

// Flag adds 1 or 0.
func (s *Scrape) Flag(name, help string, set bool) {
	s.Gauge(name, help, map[bool]float64{true: 1}[set])
}

// Resources adds NAME_memory_bytes, NAME_vcores, and NAME_units for each custom type.
func (s *Scrape) Resources(name, help string, r yarn.Resources) {
	s.Gauge(name+"_memory_bytes", help, float64(r.MemoryMiB)*(1<<20))
	s.Gauge(name+"_vcores", help, float64(r.VCores))
	for kind, amount := range r.Custom.All() {
		s.With("resource", kind).Gauge(name+"_units", help, float64(amount))
	}
}

// A Journal is a store's queue of writes.
type Journal interface {
	Backlog() (size int, failure error)
	Stalled() time.Duration
}

// Store adds how the writes to one of a daemon's stores stand.
func (s *Scrape) Store(name string, journal Journal) {
	backlog, failure := journal.Backlog()
	s = s.With("store", name)
	s.Gauge("store_backlog_bytes", "What waits to be written.", float64(backlog))
	s.Gauge("store_write_age_seconds", "How long the write under way has taken so far.", journal.Stalled().Seconds())
	s.Flag("store_failing", "Whether the last write failed.", failure != nil)
}
