package rm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// found is the names that a query picks, newest first. Outlines and whole reports must agree on them.
func (f *fixture) found(query source.Query) string {
	f.t.Helper()
	var outlines []yarn.ApplicationReport
	var apps []source.Application
	must(f.t, view{f.RM}.Outlines(f.t.Context(), query, source.Into(&outlines)))
	must(f.t, view{f.RM}.Applications(f.t.Context(), source.Caller{User: "alice"}, query, source.Into(&apps)))
	slices.SortFunc(apps, func(a, b source.Application) int { return b.ID.Compare(a.ID) })
	whole := pb.Map(apps, func(app source.Application) yarn.ApplicationReport { return newOutline(app.ApplicationReport).report() })
	if diff := cmp.Diff(whole, outlines); diff != "" {
		f.t.Errorf("%+v: the outlines differ from the reports:\n%s", query, diff)
	}
	return strings.Join(pb.Map(outlines, func(r yarn.ApplicationReport) string { return fmt.Sprintf("%.20s", r.Name) }), " ")
}

func TestSearchesFollowEndingsAndDrops(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.MaxCompletedApplications = 3 })
	long := strings.Repeat("é", maxOutlineName)
	run := func(name, kind string, tags ...string) yarn.ApplicationID {
		return f.run(yarn.Submission{Name: name, Type: kind, Tags: tags, Unmanaged: true})
	}
	first := run("Ärger", "SPARK", "nightly")
	f.end(first)
	second := run("load", "SPARK")
	f.end(run(long+"x", "Tez", "nightly"))
	f.restart()
	run("report", "Tez")

	for want, query := range map[string]source.Query{
		"report " + long[:40] + " load Ärger": {Under: "root"},
		"report load":                         {Queues: []string{"root"}},
		"load Ärger":                          {Types: []string{"spark"}},
		"Ärger":                               {Text: " äRG  " + first.String()[5:] + " NIGHT"},
		long[:40] + " Ärger":                  {FinalStatus: yarn.FinalKilled},
		long[:40]:                             {Name: new(long + "x")},
		"":                                    {Under: "root.def"},
	} {
		if got := f.found(query); got != want {
			t.Errorf("%+v: got %q, want %q", query, got, want)
		}
	}
	if got := f.list(&pb.ApplicationsRequest{Name: new(long + "y")}); got != "" {
		t.Errorf("a name that differs only past its outline picks %q", got)
	}

	f.end(second)
	f.end(run("last", "Tez"))
	stock.Await(t, "the first to be dropped", func() bool { return f.findDone(first) != nil })
	if got, want := f.found(source.Query{States: []yarn.ApplicationState{yarn.ApplicationKilled}}), "last "+long[:40]+" load"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACatalogThatIsGivenUpIsBuiltAgainWhole(t *testing.T) {
	f := newFixture(t)
	f.end(f.run(yarn.Submission{Name: "old", Unmanaged: true}))
	f.restart()
	late, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := f.readCatalog(late); !errors.Is(err, context.Canceled) {
		t.Errorf("reading for a caller who left gave %v", err)
	}
	if got := f.found(source.Query{Text: "old"}); got != "old" {
		t.Errorf("the next got %q", got)
	}

	for i := range int32(maxUnread) {
		f.catalog.drop(yarn.ApplicationID{Sequence: i})
	}
	f.end(f.run(yarn.Submission{Name: "new", Unmanaged: true}))
	if entries, changes := f.catalog.take(); entries != nil || changes != nil {
		t.Errorf("unread, it keeps %d entries and %d changes", len(entries), len(changes))
	}
	if got := f.found(source.Query{Users: []string{"alice"}}); got != "new old" {
		t.Errorf("got %q", got)
	}
}

func startWith100000Ended(b *testing.B) *RM {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	overrides := []string{"bobbin.state.dir=" + b.TempDir()}
	for _, port := range []string{"", "scheduler.", "resource-tracker.", "admin.", "webapp."} {
		overrides = append(overrides, "yarn.resourcemanager."+port+"address=127.0.0.1:0")
	}
	loaded, err := config.Load(config.Options{Dir: b.TempDir(), Overrides: overrides})
	check(err)
	options := Options{Logger: slog.New(slog.DiscardHandler)}
	options.Settings, err = loaded.ResourceManager()
	check(err)
	options.Queues, err = queues.Load(loaded)
	check(err)
	rm, err := Start(options)
	check(err)
	b.Cleanup(func() { check(rm.Close()) })
	for thousand := range int32(100) {
		var changes []store.Change
		for i := thousand * 1000; i < (thousand+1)*1000; i++ {
			changes = append(changes, archive.SaveApplication(cluster.Application{Over: true, Report: yarn.ApplicationReport{
				ID: yarn.ApplicationID{ClusterTimestamp: 1, Sequence: i}, Tags: []string{fmt.Sprintf("oozie-%032d", i/2)},
				Name: fmt.Sprint("nightly load of partition ", i), User: "etl", Queue: "root.default", Type: "SPARK",
				State: yarn.ApplicationFinished, Submitted: time.Now(), Finished: time.Now(),
			}})...)
		}
		check(store.Commit(rm.state, changes...))
	}
	return rm
}

// BenchmarkSearch finds two among 100,000 stored applications. The first search builds the catalog.
func BenchmarkSearch(b *testing.B) {
	rm := startWith100000Ended(b)
	tag := fmt.Sprintf("oozie-%032d", 7)
	search := func(b *testing.B, query source.Query) {
		var found []yarn.ApplicationReport
		if err := (view{rm}).Outlines(b.Context(), query, source.Into(&found)); len(found) != 2 {
			b.Fatal(len(found), err)
		}
	}
	b.Run("first", func(b *testing.B) {
		heap := func() float64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return float64(stats.HeapAlloc) / (1 << 20)
		}
		before := heap()
		for b.Loop() {
			rm.catalog.put(nil)
			search(b, source.Query{Tags: []string{tag}})
		}
		b.ReportMetric(heap()-before, "MiB-kept")
	})
	for name, query := range map[string]source.Query{"tag": {Tags: []string{tag}}, "text": {Text: "Nightly " + tag}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				search(b, query)
			}
		})
	}
}
