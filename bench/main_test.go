package bench

import (
	"flag"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

var (
	binary = flag.String("binary", "", "the `path` of the bobbin to measure, in place of one built from this tree")

	out = flag.String("out", "", "a `directory` for the samples, the table and the chart; it keeps those of sides and rows that are not run")

	results report.Results
)

// TestMain has a network to itself, as Hadoop's shuffle services and the simulated nodes listen on every interface.
func TestMain(m *testing.M) {
	stock.MainIsolated(m)
	if len(results) == 0 {
		return
	}
	fmt.Fprint(os.Stdout, "\n", results.Table())
	if *out != "" {
		if err := results.Save(*out); err != nil {
			log.Fatal(err)
		}
	}
}

// record adds samples of a measure, and gives their median to Go's own report.
func record(b *testing.B, m report.Measure, s side, samples ...float64) {
	results.Add(m, s.name, samples...)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(report.Median(samples), m.Unit)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
