package queues

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// loadFairIn loads a settings directory under the fair scheduler.
func loadFairIn(tb testing.TB, dir string, overrides ...string) (Site, error) {
	tb.Helper()
	settings, err := config.Load(config.Options{Dir: dir, Overrides: append([]string{schedulerClass + "=" + fairScheduler}, overrides...)})
	if err != nil {
		tb.Fatal(err)
	}
	return Load(settings)
}

func writeFairFile(tb testing.TB, dir, text string) string {
	tb.Helper()
	writeFile(tb, dir, "fair-scheduler.xml", text)
	return filepath.Join(dir, "fair-scheduler.xml")
}

// loadAllocations loads a file whose <allocations> holds the body, starting on line 1.
func loadAllocations(t *testing.T, body string, overrides ...string) (Site, error) {
	t.Helper()
	dir := t.TempDir()
	writeFairFile(t, dir, "<allocations>"+body+"</allocations>")
	return loadFairIn(t, dir, overrides...)
}

func mustLoadAllocations(t *testing.T, body string, overrides ...string) Site {
	t.Helper()
	site, err := loadAllocations(t, body, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return site
}

// wantFairLines checks that the text has one line for each that is wanted, which that line contains.
func wantFairLines(t *testing.T, text string, want ...string) {
	t.Helper()
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	matches := len(lines) == len(want)
	for i := 0; matches && i < len(want); i++ {
		matches = strings.Contains(lines[i], want[i])
	}
	if !matches {
		t.Errorf("got\n%s\nwant lines with\n%s", text, strings.Join(want, "\n"))
	}
}

func fairWarnings(site Site) string {
	var text strings.Builder
	for _, warning := range site.Warnings {
		fmt.Fprintln(&text, warning)
	}
	return text.String()
}

func TestFairFindsItsFile(t *testing.T) {
	dir := t.TempDir()
	path := writeFairFile(t, dir, `<allocations><queue name="a"/></allocations>`)
	if err := os.Symlink("nowhere", filepath.Join(dir, "dangling.xml")); err != nil {
		t.Fatal(err)
	}
	for _, value := range []string{"fair-scheduler.xml", "./fair-scheduler.xml", " " + path + "\n", "file://" + path, "file:" + path} {
		site, err := loadFairIn(t, dir, fairFileKey+"="+value)
		if err != nil || site.AllocationFile != path || !site.Placement.Declared["root.a"] {
			t.Errorf("%q: got %q, %v", value, site.AllocationFile, err)
		}
	}
	for value, want := range map[string]string{
		filepath.Join(dir, "absent.xml"): "no such file",
		"dangling.xml":                   "no such file",
		dir:                              "is not a regular file",
		"hdfs:///fair-scheduler.xml":     "only a local file",
		"${no.such.key}/fair.xml":        `"${no.such.key}" has no value`,
	} {
		_, err := loadFairIn(t, dir, fairFileKey+"="+value)
		wantFairLines(t, fmt.Sprint(err), want)
	}
}

func TestFairWithoutAFile(t *testing.T) {
	t.Setenv("YARN_CONF_DIR", "")
	t.Setenv("HADOOP_CONF_DIR", "")
	for _, dir := range []string{t.TempDir(), ""} {
		site, err := loadFairIn(t, dir)
		if err != nil {
			t.Fatal(err)
		}
		wantFairLines(t, fairWarnings(site), "so no queue is declared or limited")
		if top := site.Policy.Root; site.AllocationFile != "" || top.Leaf || len(top.Children) > 0 || !top.Submit.Everyone || !top.Administer.Everyone {
			t.Errorf("got %q and %+v", site.AllocationFile, top)
		}
		if c := site.Config; !c.Fair || !c.CountVCores || c.Step != (yarn.Resources{MemoryMiB: 1024, VCores: 1}) {
			t.Errorf("got %+v", c)
		}
		if p := site.Policy; p.Preemption != (sched.Preemption{}) || p.Locality != (sched.Locality{Round: time.Second}) || len(p.UserRunning) > 0 {
			t.Errorf("got %+v", p)
		}
	}
}

func TestFairFileAsPeopleSaveIt(t *testing.T) {
	const clean = "<allocations>\n<queue name=\"é\">\n<maxResources>2048 mb, 2 vcores</maxResources>\n<aclSubmitApps> ops</aclSubmitApps>\n</queue>\n</allocations>\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + clean)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	load := func(text string) *sched.QueuePolicy {
		writeFairFile(t, dir, text)
		site, err := loadFairIn(t, dir)
		if err != nil {
			t.Fatal(err)
		}
		return site.Policy.Root
	}
	want := load(clean)
	for name, text := range map[string]string{
		"BOM":       "\ufeff" + clean,
		"UTF-16":    utf16,
		"Latin-1":   `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.Replace(clean, "é", "\xe9", 1),
		"CRLF":      strings.ReplaceAll(clean, "\n", "\r\n"),
		"comment":   strings.Replace(clean, "2048", " 20<!-- was 10 -->48", 1),
		"CDATA":     strings.Replace(clean, " ops", "<![CDATA[ ops]]>", 1),
		"namespace": strings.Replace(clean, "<allocations>", `<allocations xmlns="urn:x">`, 1),
		"pool":      strings.ReplaceAll(clean, "queue", "pool"),
		"root":      strings.NewReplacer("<allocations>", `<allocations><queue name="root">`, "</allocations>", "</queue></allocations>").Replace(clean),
		"spaces":    strings.Replace(clean, "é", "\u00a0é ", 1),
	} {
		if diff := cmp.Diff(want, load(text), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestFairIncrements(t *testing.T) {
	const types = "yarn.resource-types"
	for _, c := range []struct {
		keys     []string
		want     yarn.Resources
		warnings []string
	}{
		{keys: []string{fairMemoryIncrement + "=512", fairVCoresIncrement + "=2"}, want: yarn.Resources{MemoryMiB: 512, VCores: 2}},
		{keys: []string{types + ".memory-mb.increment-allocation=2Gi", types + ".vcores.increment-allocation=3"}, want: yarn.Resources{MemoryMiB: 2048, VCores: 3}},
		{keys: []string{types + ".memory-mb.increment-allocation=1 G"}, want: yarn.Resources{MemoryMiB: 953, VCores: 1}},
		{
			keys: []string{types + ".memory-mb.increment-allocation=256", fairMemoryIncrement + "=512"},
			want: yarn.Resources{MemoryMiB: 256, VCores: 1}, warnings: []string{"increment-allocation-mb has no effect"},
		},
		{
			keys: []string{types + "=disk,gpu", types + ".disk.units=G", types + ".disk.increment-allocation=5"},
			want: yarn.Resources{MemoryMiB: 1024, VCores: 1, Custom: "disk=5000000000"},
		},
		{keys: []string{"yarn.scheduler.minimum-allocation-mb=0", "yarn.scheduler.minimum-allocation-vcores=0"}, want: yarn.Resources{MemoryMiB: 1024, VCores: 1}},
	} {
		site := mustLoadAllocations(t, "", c.keys...)
		if site.Config.Step != c.want {
			t.Errorf("%v: got %v, want %v", c.keys, site.Config.Step, c.want)
		}
		wantFairLines(t, fairWarnings(site), c.warnings...)
	}
}

func TestFairLocality(t *testing.T) {
	for _, c := range []struct {
		keys           []string
		host, anywhere float64
		warnings       []string
	}{
		{keys: []string{fairNodeThreshold + "=0.25", fairRackThreshold + "=0.5"}, host: 0.25, anywhere: 0.75},
		{keys: []string{fairNodeThreshold + "=7", fairRackThreshold + "=0"}, host: 1, anywhere: 1},
		{keys: []string{fairNodeThreshold + "=0.5"}, warnings: []string{"threshold.node has no effect while"}},
		{keys: []string{fairRackThreshold + "=0.5"}, warnings: []string{"threshold.rack has no effect while"}},
		{keys: []string{fairNodeDelay + "=2000", fairRackDelay + "=4000"}},
		{keys: []string{fairContinuous + "=true", fairNodeDelay + "=2000", fairRackDelay + "=4000", rm + "nodemanagers.heartbeat-interval-ms=500"}, host: 4, anywhere: 12},
	} {
		site := mustLoadAllocations(t, "", c.keys...)
		if got := site.Policy.Locality; got.Host != (sched.Wait{Rounds: c.host}) || got.Any != (sched.Wait{Rounds: c.anywhere}) {
			t.Errorf("%v: got %+v", c.keys, got)
		}
		wantFairLines(t, fairWarnings(site), c.warnings...)
	}
}

func TestFairPreemptionKeys(t *testing.T) {
	usual := sched.Preemption{Interval: 500 * time.Millisecond, Warning: 15 * time.Second, Pace: 1, Utilization: 0.8}
	for _, c := range []struct {
		keys     []string
		want     sched.Preemption
		warnings []string
	}{
		{want: usual},
		{keys: []string{fairUpdate + "=100", fairKillWait + "=0", fairUtilization + "=0.5f"}, want: sched.Preemption{Interval: 100 * time.Millisecond, Pace: 1, Utilization: 0.5}},
		{keys: []string{fairUpdate + "=0"}, want: usual, warnings: []string{"so its default applies"}},
		{keys: []string{fairPrefix + "am.preemption=true", fairPrefix + "am.preemption.root.a=false"}, want: usual, warnings: []string{"am.preemption.root.a has no effect"}},
		{keys: []string{fairPrefix + "assignmultiple=true"}, want: usual, warnings: []string{"assignmultiple has no effect"}},
	} {
		site := mustLoadAllocations(t, "", append(c.keys, fairPreempt+"=true")...)
		if site.Policy.Preemption != c.want {
			t.Errorf("%v: got %+v", c.keys, site.Policy.Preemption)
		}
		wantFairLines(t, fairWarnings(site), c.warnings...)
	}
}

func TestFairReportsKeysAndFileTogether(t *testing.T) {
	_, err := loadAllocations(t, "\n<queue name='a'>\n<weight>heavy</weight>\n</queue>\n<queue/>",
		fairMemoryIncrement+"=0", "yarn.resource-types.vcores.increment-allocation=0", fairPreempt+"=true", fairKillWait+"=15s")
	wantFairLines(t, fmt.Sprint(err), `increment-allocation-mb is "0"`, `vcores.increment-allocation is "0"`, `waitTimeBeforeKill is "15s"`,
		`fair-scheduler.xml:3: <weight> of root.a is "heavy": want a number`, "fair-scheduler.xml:5: this <queue> in root cannot be made")
}
