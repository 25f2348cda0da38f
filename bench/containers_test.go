package bench

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	submissionToAM = report.Measure{Row: 30, Name: "Submission to the AM's process running", Unit: "ms", Goals: map[report.Side]float64{report.Shipped: 20}}
	containerRate  = report.Measure{Row: 40, Name: "Containers started and finished on one node", Unit: "containers/s", More: true, Goals: map[report.Side]float64{report.Better: 5}}

	// warmUps are how long each side's rate takes to level off.
	warmUps = map[report.Side]time.Duration{report.Bobbin: 4 * time.Second, report.Shipped: 20 * time.Second, report.Tuned: 60 * time.Second}

	oneSlot = yarn.Resources{MemoryMiB: 1024, VCores: 1}
)

const (
	// nodeSlots is how many containers the node holds, which is many more than there are cores.
	nodeSlots = 64

	rateWindow  = 4 * time.Second
	rateWindows = 5

	warmUpSubmissions = 50
	timedSubmissions  = 15
)

// BenchmarkRealContainers has a real ResourceManager and one real node of each maker run processes.
// Its two measures share a cluster, as the first warms Hadoop's JVMs for the second.
func BenchmarkRealContainers(b *testing.B) {
	launching := tuned.withJVM("-Xms2g", "-Xmx6g", "-XX:+UseParallelGC", "-Djdk.lang.Process.launchMechanism=vfork").with(stock.Settings{
		"yarn.nodemanager.log-container-debug-info.enabled":          "false", // runs cp, ls and find for each container
		"yarn.nodemanager.log-container-debug-info-on-error.enabled": "false",
		"yarn.nodemanager.sleep-delay-before-sigkill.ms":             "0", // or a thread sends a second signal to each that has ended
		"yarn.nodemanager.container-monitor.enabled":                 "false",
		"yarn.nodemanager.container-metrics.enable":                  "false",
	})
	inTurn(b, []side{bobbin, shipped, launching}, func(b *testing.B, s side) {
		if s = withNativeFiles(b, s); s.name == report.Tuned {
			unpackDefaults(b, s.classes[0])
		}
		cluster := s.start(b, 1, stock.Settings{
			"yarn.nodemanager.resource.memory-mb":  fmt.Sprint(nodeSlots * oneSlot.MemoryMiB),
			"yarn.nodemanager.resource.cpu-vcores": fmt.Sprint(nodeSlots),
		})
		cluster.AwaitListening(b)
		rm, err := client.New(client.Config{Dir: cluster.ConfDir})
		must(b, err)
		defer rm.Close() //nolint:errcheck // only drops connections

		warmUp := int(warmUps[s.name] / rateWindow)
		rates := churnContainers(b, rm, warmUp+rateWindows)
		b.Logf("containers a second: %.0f while warming up, then %.0f", rates[:warmUp], rates[warmUp:])
		record(b, containerRate, s, rates[warmUp:]...)
		record(b, submissionToAM, s, timeSubmissions(b, rm)...)
	})
}

// churnContainers keeps the node full of containers that run true. For each window
// of time, it returns how many a second the ResourceManager reported to have ended well.
func churnContainers(b *testing.B, rm *client.Client, windows int) (rates []float64) {
	launch, err := client.Command([]string{"true"}, nil)
	must(b, err)
	id, _, err := rm.NewApplication(b.Context())
	must(b, err)
	must(b, rm.Submit(b.Context(), yarn.Submission{ID: id, Name: "churn", Unmanaged: true}))
	am, err := rm.UnmanagedMaster(b.Context(), id)
	must(b, err)
	defer am.Close() //nolint:errcheck // only drops connections
	_, err = am.Register(b.Context(), yarn.Endpoint{})
	must(b, err)
	am.Request(client.Request{Size: oneSlot, Count: math.MaxInt32 / 1024})

	starts, ctx := errgroup.WithContext(b.Context())
	for ended, began := 0, time.Now(); len(rates) < windows; {
		update, err := am.Next(ctx)
		if err != nil {
			b.Fatal(err, context.Cause(ctx))
		}
		for _, container := range update.Granted {
			starts.Go(func() error { return am.Start(ctx, container, launch) })
		}
		for _, status := range update.Ended {
			if status.ExitStatus != yarn.ExitSuccess {
				b.Fatalf("%s ended with status %d: %s", status.ID, status.ExitStatus, status.Diagnostics)
			}
		}
		ended += len(update.Ended)
		if took := time.Since(began); took >= rateWindow {
			rates, ended, began = append(rates, float64(ended)/took.Seconds()), 0, time.Now()
		}
	}
	must(b, starts.Wait())
	must(b, am.Finish(b.Context(), yarn.FinalSucceeded, ""))
	return rates
}

// timeSubmissions returns the milliseconds from just before each submitApplication until its AM's process writes to a FIFO.
func timeSubmissions(b *testing.B, rm *client.Client) (samples []float64) {
	path := filepath.Join(stock.OpenDir(b), "running")
	must(b, unix.Mkfifo(path, 0))
	must(b, os.Chmod(path, 0o666))
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	must(b, err)
	defer fifo.Close() //nolint:errcheck // only read
	lines := bufio.NewReader(fifo)

	// This AM never registers, so its application fails as soon as it has written its id.
	run := func(count int) time.Duration {
		ids := make([]yarn.ApplicationID, count)
		for i := range ids {
			ids[i], _, err = rm.NewApplication(b.Context())
			must(b, err)
		}
		must(b, fifo.SetReadDeadline(time.Now().Add(5*time.Minute)))
		began := time.Now()
		for _, id := range ids {
			launch := yarn.LaunchContext{Commands: []string{"echo", id.String(), ">" + path}}
			must(b, rm.Submit(b.Context(), yarn.Submission{ID: id, Name: "quick", AMSize: oneSlot, AMLaunch: launch, MaxAttempts: 1}))
		}
		for range ids {
			_, err := lines.ReadString('\n')
			must(b, err)
		}
		took := time.Since(began)
		for _, id := range ids {
			_, err := rm.Wait(b.Context(), id)
			must(b, err)
		}
		return took
	}
	run(warmUpSubmissions)

	// A container's end restarts the timer of Hadoop's heartbeat, so the pauses are spread evenly over its default second.
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(timedSubmissions) {
		time.Sleep(time.Duration(2*i+1) * time.Second / (2 * timedSubmissions))
		samples = append(samples, milliseconds(run(1)))
	}
	return samples
}
