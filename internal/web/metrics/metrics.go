// Package metrics is what both daemons show to the systems that watch them: Prometheus metrics, and verdicts on health.
//
// Gauges are read when they are scraped, so a daemon that nobody scrapes keeps none. No label holds a user, an
// application or a container, so the number of series depends only on the settings.
package metrics

import (
	"context"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	prefix = "bobbin_"
	// Past this many scrapes at once, the answer is 503.
	maxScrapes    = 4
	scrapeTimeout = 20 * time.Second
)

// Meters count what happens in a daemon. They are safe for concurrent use.
type Meters struct {
	calls   *prometheus.HistogramVec
	endings *prometheus.CounterVec
}

// NewMeters names the daemon's series bobbin_DAEMON_....
func NewMeters(daemon string) *Meters {
	m := &Meters{
		calls: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + daemon + "_rpc_duration_seconds", Help: "How long calls took to handle.",
			Buckets: []float64{.0001, .001, .005, .01, .05, .1, .5, 1, 5},
		}, []string{"method"}),
		endings: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + daemon + "_containers_ended_total", Help: "Containers that have ended, by exit status. All positive ones are \"failed\".",
		}, []string{"status"}),
	}
	// A series that appears at 1 shows no increase.
	for status := yarn.ExitLogsTooLarge; status <= yarn.ExitAborted; status++ {
		m.endings.WithLabelValues(statusLabel(status))
	}
	for _, status := range []yarn.ExitStatus{yarn.ExitInvalid, yarn.ExitSuccess, 1} {
		m.endings.WithLabelValues(statusLabel(status))
	}
	return m
}

func statusLabel(status yarn.ExitStatus) string {
	if status == yarn.ExitSuccess || status == yarn.ExitInvalid || yarn.ExitLogsTooLarge <= status && status <= yarn.ExitAborted {
		return strconv.Itoa(int(status))
	}
	return "failed"
}

// Call counts a call of a method that the daemon serves.
func (m *Meters) Call(method string, took time.Duration) {
	m.calls.WithLabelValues(method).Observe(took.Seconds())
}

// Ending counts a container's end.
func (m *Meters) Ending(status yarn.ExitStatus) { m.endings.WithLabelValues(statusLabel(status)).Inc() }

// Handler serves the meters, the process's own metrics, and whatever read adds at each scrape.
func (m *Meters) Handler(version string, read func(*Scrape)) http.Handler {
	handler := sync.OnceValue(func() http.Handler {
		registry := prometheus.NewRegistry()
		registry.MustRegister(m.calls, m.endings, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
			reader(func(s *Scrape) {
				s.With("version", version).With("goversion", runtime.Version()).Gauge("build_info", "Always 1.", 1)
				read(s)
			}))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) })
}

type reader func(*Scrape)

// Describe leaves the series unchecked, as they come and go with queues and directories.
func (reader) Describe(chan<- *prometheus.Desc) {}

func (read reader) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	read(&Scrape{Context: ctx, out: out})
}
