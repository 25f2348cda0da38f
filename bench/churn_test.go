package bench

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/load"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

var churnFor = flag.Duration("churn", 0, "how long BenchmarkChurn runs; without this it does not")

// BenchmarkChurn looks for leaks. One ResourceManager has simulated nodes, and applications that come and go.
// Another has a real node, on which `bobbin run` starts a job every second.
func BenchmarkChurn(b *testing.B) {
	if *churnFor == 0 {
		b.Skip("it needs -churn=1h")
	}
	const samples = 60
	simulated := bobbin.startLoaded(b, load.Shape{
		Nodes: 1000, Slots: 16, Queues: 100, Applications: 200, Containers: 60,
		ContainerLife: 10 * time.Second, ApplicationLife: 2 * time.Minute, Pause: time.Second,
	}, nil)
	small := bobbin.start(b, 1, stock.Settings{"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100", "yarn.nodemanager.log.retain-seconds": "60"})
	small.AwaitListening(b)
	daemons := map[string]string{"the simulated nodes' RM": simulated.cluster.WebAddress, "the real node's RM": small.WebAddress, "the real node": nodeWebAddress(b, small)}

	command := *binary
	if command == "" {
		command = stock.Binary(b)
	}
	series, jobs := map[string][]float64{}, 0
	for sample, began := 1, time.Now(); sample <= samples; sample++ {
		for ; time.Since(began) < *churnFor*time.Duration(sample)/samples; jobs++ {
			stock.Output(b, stock.Command(b, command, "run", "--conf", small.ConfDir, "-n", "3", "--", "true"))
			must(b, simulated.Wait(time.Second))
		}
		for daemon, address := range daemons {
			metrics := scrape(b, address)
			for what, value := range map[string]float64{
				"resident MiB": metrics("process_resident_memory_bytes") / (1 << 20), "heap goal MiB": metrics("go_memstats_next_gc_bytes") / (1 << 20),
				"goroutines": metrics("go_goroutines"), "descriptors": metrics("process_open_fds"),
			} {
				name := fmt.Sprintf("%s: %s", daemon, what)
				series[name] = append(series[name], value)
			}
		}
		b.Logf("%v: %+v, and %d real jobs", time.Since(began).Round(time.Second), simulated.Counts(), jobs)
	}
	for _, name := range slices.Sorted(maps.Keys(series)) {
		b.Logf("%s: %.0f", name, series[name])
		checkFlat(b, name, series[name])
	}
}

// nodeWebAddress waits for the cluster's one node to register.
func nodeWebAddress(t testing.TB, c *stock.Cluster) (address string) {
	t.Helper()
	rm := ipc.NewClient(ipc.ClientConfig{Address: c.Clients, Protocol: protocol.Client, User: "bench"})
	stock.Await(t, "the node to register", func() bool {
		reply, err := protocol.GetNodes.Call(t.Context(), rm, &pb.NodesRequest{})
		must(t, err)
		for _, node := range reply.GetNodeReports() {
			address = node.GetHttpAddress()
		}
		return address != ""
	})
	must(t, rm.Close())
	return address
}

// scrape returns a look-up of the metrics that have no labels.
func scrape(t testing.TB, address string) func(name string) float64 {
	t.Helper()
	response, err := http.Get("http://" + address + "/metrics")
	must(t, err)
	text, err := io.ReadAll(response.Body)
	must(t, err)
	must(t, response.Body.Close())
	return func(name string) float64 {
		_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
		figure, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(figure, 64)
		must(t, err)
		return value
	}
}
