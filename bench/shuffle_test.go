package bench

import (
	"context"
	"encoding/base64"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/reduce"
	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	noWorse = map[report.Side]float64{report.Better: 1}

	mapReduceShuffle = report.Measure{Row: 80, Name: "MapReduce's shuffle", Unit: "MB/CPU-s", More: true, Goals: noWorse}
	sparkShuffle     = report.Measure{Row: 81, Name: "Spark's shuffle", Unit: "MB/CPU-s", More: true, Goals: noWorse}
)

const (
	// Sixty maps and Spark's default of 200 reducers make 600 MB.
	mapGroups, reducers = 3, 200

	shuffleWindow  = time.Second
	shuffleWindows = 5
	// A JVM warms up for at least so many windows, and goes on while its rate still rises.
	leastWarmUp, mostWarmUp = 18, 45
)

// servingFiles stands in for the usual tuned side, whose short heartbeats would be charged to the node.
// Each service also gets one thread, which has more to do each time that it wakes.
var servingFiles = side{name: report.Tuned, maker: stock.HadoopYARN, settings: stock.Settings{
	"yarn.nodemanager.container-monitor.enabled": "false",
}}.withJVM("-Xms1g", "-Xmx6g", "-XX:+UseParallelGC", "-Dio.netty.leakDetection.level=disabled")

func BenchmarkMapReduceShuffle(b *testing.B) {
	tuned := servingFiles.with(stock.Settings{
		"mapreduce.shuffle.connection-keep-alive.enable": "true",
		"mapreduce.shuffle.manage.os.cache":              "false",
		"mapreduce.shuffle.max.threads":                  "1",
	})
	job := reduce.MapReduce{Output: reduce.NewOutput(mapGroups, reducers)}
	files := writeOutput(b, job)
	inTurn(b, []side{bobbin, shipped, tuned}, func(b *testing.B, s side) {
		const service = "mapreduce_shuffle"
		cluster := s.start(b, 1, stock.Settings{"yarn.nodemanager.aux-services": service})
		app := startIdleApplication(b, cluster, service, job.ServiceData())
		record(b, mapReduceShuffle, s, app.serve(b, s, job, files, job.Port(app.metadata))...)
	})
}

func BenchmarkSparkShuffle(b *testing.B) {
	tuned := servingFiles.with(stock.Settings{"spark.shuffle.io.serverThreads": "1"})
	job := reduce.Spark{Output: reduce.NewOutput(mapGroups, reducers)}
	files := writeOutput(b, job)
	inTurn(b, []side{bobbin, shipped, tuned}, func(b *testing.B, s side) {
		site := stock.SparkShuffle(b, 1)
		port, err := strconv.ParseUint(site["spark.shuffle.service.port"], 10, 16)
		must(b, err)
		app := startIdleApplication(b, withSparkShuffle(b, s).start(b, 1, site), "spark_shuffle", job.ServiceData())
		record(b, sparkShuffle, s, app.serve(b, s, job, files, uint16(port))...)
	})
}

// withSparkShuffle gives Hadoop the service's jars.
func withSparkShuffle(t testing.TB, s side) side {
	t.Helper()
	if s.maker == stock.HadoopYARN {
		return s.with(stock.SparkShuffleJars(t))
	}
	return s
}

// A shuffleJob is one framework's reducers.
type shuffleJob interface {
	Bytes() int64
	Write(dir string) error
	Register(ctx context.Context, service netip.AddrPort, id yarn.ApplicationID, dir string) error
	Fetch(ctx context.Context, service netip.AddrPort, id yarn.ApplicationID) error
}

func writeOutput(t testing.TB, job shuffleJob) (dir string) {
	t.Helper()
	dir = stock.OpenDir(t)
	must(t, job.Write(dir))
	return dir
}

// An idleApplication has one container, which has given a service its data and then sleeps.
type idleApplication struct {
	id       yarn.ApplicationID
	dir      string
	metadata []byte // the service's
	nodePID  int
}

func startIdleApplication(t testing.TB, cluster *stock.Cluster, service string, data []byte) idleApplication {
	t.Helper()
	cluster.AwaitListening(t)
	rm, err := client.New(client.Config{Dir: cluster.ConfDir})
	must(t, err)
	defer rm.Close() //nolint:errcheck // only drops connections
	id, _, err := rm.NewApplication(t.Context())
	must(t, err)
	told := filepath.Join(stock.OpenDir(t), "told")
	launch, err := client.Command([]string{"bash", "-c",
		`printenv LOCAL_DIRS "$1" >"$2.new" && mv "$2.new" "$2" && exec sleep 600`, "idle", "NM_AUX_SERVICE_" + service, told}, nil)
	must(t, err)
	launch.ServiceData = map[string][]byte{service: data}
	must(t, rm.Submit(t.Context(), yarn.Submission{ID: id, AMSize: yarn.Resources{MemoryMiB: 1024, VCores: 1}, AMLaunch: launch, MaxAttempts: 1}))

	var text []byte
	stock.Await(t, "the application to start", func() bool {
		text, err = os.ReadFile(told)
		return err == nil
	})
	dir, encoded, _ := strings.Cut(string(text), "\n")
	metadata, err := base64.StdEncoding.DecodeString(encoded)
	must(t, err)
	return idleApplication{id, dir, metadata, cluster.NodePID(t, 1)}
}

// serve has the node serve the files again and again, and returns the megabytes for each of its CPU-seconds in each window.
func (app idleApplication) serve(b *testing.B, s side, job shuffleJob, files string, port uint16) []float64 {
	service := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), port)
	app.adopt(b, files)
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	must(b, job.Register(ctx, service, app.id, app.dir))

	window := func() float64 {
		var served int64
		before := cpuTime(b, app.nodePID)
		for began := time.Now(); time.Since(began) < shuffleWindow; served += job.Bytes() {
			must(b, job.Fetch(ctx, service, app.id))
		}
		return float64(served) / 1e6 / (cpuTime(b, app.nodePID) - before).Seconds()
	}
	warming := []float64{window()}
	for s.maker == stock.HadoopYARN && len(warming) < mostWarmUp && (len(warming) < leastWarmUp || stillRising(warming)) {
		warming = append(warming, window())
	}
	rates := make([]float64, shuffleWindows)
	for i := range rates {
		rates[i] = window()
	}
	b.Logf("MB for each CPU-second: %.0f while warming up, then %.0f", warming, rates)
	return rates
}

// stillRising reports whether one of the last six rates beats all before them by a twentieth.
func stillRising(rates []float64) bool {
	last := len(rates) - 6
	return slices.Max(rates[last:]) > 1.05*slices.Max(rates[:last])
}

// adopt makes the files the application's own. They are links, so every side reads the same pages.
func (app idleApplication) adopt(t testing.TB, files string) {
	t.Helper()
	info, err := os.Stat(app.dir)
	must(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	must(t, fs.WalkDir(os.DirFS(files), ".", func(name string, entry fs.DirEntry, err error) error {
		must(t, err)
		path := filepath.Join(app.dir, name)
		if entry.IsDir() {
			must(t, os.MkdirAll(path, 0o755))
		} else {
			must(t, os.Link(filepath.Join(files, name), path))
		}
		return os.Chown(path, int(owner.Uid), int(owner.Gid))
	}))
}
