package bench

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	idleMemory       = report.Measure{Row: 50, Name: "Memory of an idle RM plus node", Unit: "MiB", Goals: map[report.Side]float64{report.Better: 10}}
	idleAnonymous    = report.Measure{Row: 51, Name: "Of that, memory that no file backs", Unit: "MiB"}
	firstApplication = report.Measure{Row: 60, Name: "Start to the first finished application", Unit: "ms", Goals: map[report.Side]float64{report.Better: 50}}
)

const (
	coldStarts = 5
	// settling is how long idle daemons are left alone before they are weighed.
	settling = 3 * time.Second
)

// eager keeps Hadoop's node from waiting a second for its ResourceManager, and either from starting threads that nobody needs.
var eager = stock.Settings{
	"ipc.client.connect.retry.interval":                          "20",
	"ipc.client.connect.max.retries":                             "10000",
	"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms":    "20",
	"yarn.resourcemanager.client.thread-count":                   "2",
	"yarn.resourcemanager.scheduler.client.thread-count":         "2",
	"yarn.resourcemanager.resource-tracker.client.thread-count":  "2",
	"yarn.nodemanager.container-manager.thread-count":            "2",
	"yarn.nodemanager.localizer.client.thread-count":             "1",
	"yarn.nodemanager.log-container-debug-info.enabled":          "false",
	"yarn.nodemanager.log-container-debug-info-on-error.enabled": "false",
}

// BenchmarkFirstApplication times a start from nothing until a client sees that an application has succeeded.
func BenchmarkFirstApplication(b *testing.B) {
	quick := side{name: report.Tuned, maker: stock.HadoopYARN, settings: eager, jvm: append([]string{"-Xmn256m"}, quickJVM...)}
	inTurn(b, []side{bobbin, shipped, quick}, func(b *testing.B, s side) {
		var samples []float64
		for cluster := range coldClusters(b, s, coldStarts) {
			samples = append(samples, milliseconds(cluster.took))
		}
		record(b, firstApplication, s, samples...)
	})
}

// BenchmarkIdleMemory weighs both daemons after that application. It adds up their proportional set
// sizes, so a page that they share, of Bobbin's binary or of the JVM, counts once. Nothing else should be running either.
func BenchmarkIdleMemory(b *testing.B) {
	small := side{name: report.Tuned, maker: stock.HadoopYARN, settings: eager, jvm: append([]string{
		"-Xint", "-Xms8m", "-Xmx64m", "-Xmn2m", "-Xss256k", "-XX:MinHeapFreeRatio=10", "-XX:MaxHeapFreeRatio=20", "-XX:TrimNativeHeapInterval=1000",
	}, quickJVM...)}.with(stock.Settings{"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "1000"})
	inTurn(b, []side{bobbin, shipped, small}, func(b *testing.B, s side) {
		starts := coldStarts
		if s.name == report.Tuned {
			b.Setenv("MALLOC_ARENA_MAX", "1")
			starts = 3 // as an interpreter is slow
		}
		var whole, anonymous []float64
		for cluster := range coldClusters(b, s, starts) {
			time.Sleep(settling)
			stock.Await(b, "the node's children to end", func() bool { return !hasChildren(b, cluster.node.PID()) })
			rm, node := memoryOf(b, cluster.rm.PID()), memoryOf(b, cluster.node.PID())
			b.Logf("resident sets of %d and %d MiB", rm.Rss>>20, node.Rss>>20)
			whole = append(whole, float64(rm.Pss+node.Pss)/(1<<20))
			anonymous = append(anonymous, float64(rm.Anonymous+node.Anonymous)/(1<<20))
		}
		record(b, idleAnonymous, s, anonymous...)
		record(b, idleMemory, s, whole...)
	})
}

// A coldCluster is a ResourceManager and a node that started with no state, and have run one application.
type coldCluster struct {
	rm, node *stock.Process
	took     time.Duration
}

// coldClusters yields one at a time. An earlier one has filled the page cache, and a tuned Hadoop's archives.
func coldClusters(b *testing.B, s side, count int) iter.Seq[coldCluster] {
	production, finisher := forColdRuns(b, s), buildFinisher(b)
	production.Nodes = 1
	ofRM, ofNode := newArchive(b), newArchive(b)
	return func(yield func(coldCluster) bool) {
		for run := range 1 + count {
			site, daemons := production.Prepare(b)
			if s.name == report.Tuned {
				daemons = [][]string{ofRM.given(daemons[0]), ofNode.given(daemons[1])}
			}
			cluster := startCold(b, site, daemons[0], daemons[1], finisher)
			if run == 0 {
				_, _ = cluster.node.Stop(), cluster.rm.Stop() // a JVM's status is the signal's
			} else if !yield(cluster) {
				return
			}
			cluster.node.Kill()
			cluster.rm.Kill()
		}
	}
}

// startCold starts both daemons at once. No keeper stands between, as its start would be timed too.
func startCold(b *testing.B, site *stock.Cluster, ofRM, ofNode []string, finisher string) (c coldCluster) {
	launch, err := client.Command([]string{finisher, site.Masters}, nil)
	must(b, err)
	rm, err := client.New(client.Config{Dir: site.ConfDir})
	must(b, err)
	defer rm.Close() //nolint:errcheck // only drops connections
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()

	began := time.Now()
	c.rm, c.node = stock.StartProcess(b, "rm", ofRM...), stock.StartProcess(b, "node", ofNode...)
	// Polling adds half a percent to a slow side's time, and takes little of its processors.
	pause := func() { time.Sleep(max(time.Since(began)/200, 2*time.Millisecond)) }
	id, _, err := rm.NewApplication(ctx)
	for ; errors.Is(err, client.ErrUnreachable); id, _, err = rm.NewApplication(ctx) {
		pause()
	}
	must(b, err)
	must(b, rm.Submit(ctx, yarn.Submission{ID: id, Name: "first", AMSize: oneSlot, AMLaunch: launch, MaxAttempts: 1}))
	outcome, err := rm.Application(ctx, id)
	for ; err == nil && !outcome.State.Ended(); outcome, err = rm.Application(ctx, id) {
		pause()
	}
	c.took = time.Since(began)
	must(b, err)
	if outcome.FinalStatus != yarn.FinalSucceeded {
		b.Fatalf("%s is %s: %s", id, outcome.State, outcome.Diagnostics)
	}
	return c
}

func memoryOf(t testing.TB, pid int) procfs.ProcSMapsRollup {
	t.Helper()
	proc, err := procfs.NewProc(pid)
	must(t, err)
	memory, err := proc.ProcSMapsRollup()
	must(t, err)
	return memory
}

func hasChildren(t testing.TB, pid int) bool {
	t.Helper()
	procs, err := procfs.AllProcs()
	must(t, err)
	return slices.ContainsFunc(procs, func(proc procfs.Proc) bool {
		stat, err := proc.Stat()
		return err == nil && stat.PPID == pid
	})
}

func buildFinisher(t testing.TB) string {
	t.Helper()
	path := filepath.Join(stock.OpenDir(t), "finisher")
	build := stock.Command(t, "go", "build", "-buildvcs=false", "-trimpath", "-o", path, "./testdata/finisher")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	stock.Output(t, build)
	return path
}
