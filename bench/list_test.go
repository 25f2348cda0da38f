package bench

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var listTime = report.Measure{Row: 70, Name: "Wall time of application -list", Unit: "ms", Goals: map[report.Side]float64{report.Better: 50}}

const (
	listedApplications = 20
	warmUpListings     = 3000
	timedListings      = 9
)

// BenchmarkApplicationList runs each maker's command against its own warm ResourceManager.
// Hadoop's is the JVM alone, without the scripts that would start it.
func BenchmarkApplicationList(b *testing.B) {
	inTurn(b, []side{bobbin, shipped, tuned.withJVM(append([]string{"-Xmn128m"}, quickJVM...)...)}, func(b *testing.B, s side) {
		production := forColdRuns(b, s)
		cluster := production.Start(b)
		cluster.AwaitListening(b)
		ids := submitWaiting(b, cluster.ConfDir)
		command, classes := production.Application(b, cluster.ConfDir, "-list"), newArchive(b)

		var samples []float64
		for range 1 + timedListings {
			line := command
			if s.name == report.Tuned {
				line = classes.given(line)
			}
			began := time.Now()
			// Not stock.Command, as its keeper would be timed too.
			listing, err := exec.CommandContext(b.Context(), line[0], line[1:]...).CombinedOutput()
			samples = append(samples, milliseconds(time.Since(began)))
			for _, id := range ids {
				if err != nil || !strings.Contains(string(listing), id.String()) {
					b.Fatalf("%s is not listed (%v):\n%s", id, err, listing)
				}
			}
		}
		record(b, listTime, s, samples[1:]...)
	})
}

// submitWaiting submits applications that wait for a node, and warms the ResourceManager to listing them.
func submitWaiting(b *testing.B, confDir string) (ids []yarn.ApplicationID) {
	rm, err := client.New(client.Config{Dir: confDir})
	must(b, err)
	defer rm.Close() //nolint:errcheck // only drops connections
	for range listedApplications {
		id, _, err := rm.NewApplication(b.Context())
		must(b, err)
		must(b, rm.Submit(b.Context(), yarn.Submission{ID: id, Name: "waiting", AMSize: oneSlot, AMLaunch: yarn.LaunchContext{Commands: []string{"true"}}}))
		ids = append(ids, id)
	}
	for range warmUpListings {
		_, err := rm.Applications(b.Context(), client.Filter{})
		must(b, err)
	}
	return ids
}
