package bench

import (
	"context"
	"math/rand/v2"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/bench/load"
	"github.com/bobbin-cluster/bobbin/test/sim"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// A loaded ResourceManager has simulated nodes and applications, until its benchmark ends.
type loaded struct {
	*load.Load
	cluster *stock.Cluster
	pid     int
}

func (s side) startLoaded(t testing.TB, shape load.Shape, site stock.Settings) loaded {
	t.Helper()
	s.jvm = append(slices.Clip(s.jvm), "-XX:-UseDynamicNumberOfCompilerThreads") // see cpu
	cluster := s.start(t, 0, stock.Settings(shape.Settings()).With(site))
	cluster.AwaitListening(t)
	for _, address := range []string{cluster.Masters, cluster.Nodes} {
		stock.Await(t, address+" to listen", func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
	// The generator's own collector would take cores from the server.
	usual := debug.SetGCPercent(400)
	t.Cleanup(func() { debug.SetGCPercent(usual) })
	l, err := load.Start(context.WithoutCancel(t.Context()), sim.Addresses{Clients: cluster.Clients, Masters: cluster.Masters, Nodes: cluster.Nodes}, shape)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return loaded{l, cluster, cluster.ResourceManagerPID(t)}
}

// cpu leaves out a JVM's compilers, which on two cores are busy for many minutes and then would stop.
func (l loaded) cpu(t testing.TB) time.Duration {
	t.Helper()
	used := cpuTime(t, l.pid)
	threads, err := procfs.AllThreads(l.pid)
	must(t, err)
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil && strings.Contains(stat.Comm, "CompilerThre") { // others may have ended
			used -= time.Duration(stat.CPUTime() * float64(time.Second))
		}
	}
	return used
}

// fill waits until the applications have had as many containers as they want.
func (l loaded) fill(t testing.TB, shape load.Shape) {
	t.Helper()
	stock.Await(t, "the cluster to fill", func() bool {
		must(t, l.Err())
		return l.Counts().Started >= int64(shape.Applications*shape.Containers)
	})
}

// timeAsks has a probe ask again and again, out of step with any heartbeat. It returns each container's wait in milliseconds.
func (l loaded) timeAsks(t testing.TB, probe *load.Probe, asks int) (waits []float64) {
	t.Helper()
	const containers, longestPause = 10, 20 * time.Millisecond
	random := rand.New(rand.NewPCG(1, uint64(asks)))
	for range asks {
		must(t, l.Wait(time.Duration(random.Int64N(int64(longestPause)))))
		took, err := probe.Ask(containers)
		must(t, err)
		for _, wait := range took {
			waits = append(waits, milliseconds(wait))
		}
	}
	return waits
}

// A window is what happened under load, and what it cost the ResourceManager.
type window struct {
	length, cpu                time.Duration
	heartbeats, calls, granted float64
	// These are as it closed.
	held     int64
	interval time.Duration
	resident float64
}

func (l loaded) watch(t testing.TB, length time.Duration) window {
	t.Helper()
	began, before, used := time.Now(), l.Counts(), l.cpu(t)
	must(t, l.Wait(length))
	after := l.Counts()
	w := window{
		length: time.Since(began), cpu: l.cpu(t) - used,
		heartbeats: float64(after.Heartbeats - before.Heartbeats), calls: float64(after.Calls - before.Calls), granted: float64(after.Granted - before.Granted),
		held: after.Held, interval: after.Interval,
	}
	w.resident, _ = residentMiB(t, l.pid)
	t.Logf("%.0f allocations, %.0f heartbeats (every %v) and %.0f calls a second; %d held; %.2f cores, %.0f MiB; %.0f allocations a CPU-second",
		w.perSecond(w.granted), w.perSecond(w.heartbeats), w.interval, w.perSecond(w.calls), w.held, w.cores(), w.resident, w.granted/w.cpu.Seconds())
	return w
}

func (w window) perSecond(count float64) float64 { return count / w.length.Seconds() }

func (w window) cores() float64 { return w.perSecond(w.cpu.Seconds()) }

// The benchmarks are too long for every change, so this keeps their generator working.
func TestLoad(t *testing.T) {
	shape := load.Shape{
		Nodes: 20, Slots: 16, Queues: 20, Applications: 20, Containers: 3,
		ContainerLife: 10 * time.Millisecond, ApplicationLife: 500 * time.Millisecond, Pause: 20 * time.Millisecond,
	}
	quick := stock.Settings{"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "50"}
	for _, s := range []side{bobbin, shipped.withJVM("-Xmx512m", "-XX:TieredStopAtLevel=1")} {
		t.Run(string(s.name), func(t *testing.T) {
			rm := s.startLoaded(t, shape, quick.With(stock.Settings{"yarn.scheduler.capacity.maximum-am-resource-percent": "1"}))
			stock.Await(t, "applications to finish and be replaced", func() bool {
				must(t, rm.Err())
				return rm.Counts().Finished > int64(shape.Applications) && rm.Counts().Granted > 100
			})
			probe, err := rm.NewProbe()
			must(t, err)
			if waits := rm.timeAsks(t, probe, 2); len(waits) != 20 {
				t.Errorf("two asks for ten containers gave %d waits", len(waits))
			}
			if w := rm.watch(t, 0); w.interval < 50*time.Millisecond || w.interval > 62*time.Millisecond || w.resident == 0 || rm.cpu(t) <= 0 {
				t.Errorf("measured %+v, and %v of CPU", w, rm.cpu(t))
			}
		})
	}
}
