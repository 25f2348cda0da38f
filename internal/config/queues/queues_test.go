package queues

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/placement"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var dominant = calculator + "=" + bothCalculator + ";"

// capacityXML turns KEY=VALUE pairs, between semicolons, into a file with one on each line.
// A key that does not start with "yarn." is the capacity scheduler's.
func capacityXML(pairs string) string {
	var b strings.Builder
	for pair := range strings.SplitSeq(strings.TrimSuffix(pairs, ";"), ";") {
		key, value, ok := strings.Cut(strings.TrimLeft(pair, " \n\t"), "=")
		if !strings.HasPrefix(key, "yarn.") {
			key = cs + key
		}
		if ok {
			fmt.Fprintf(&b, "<property><name>%s</name><value>%s</value></property>\n", html.EscapeString(key), html.EscapeString(value))
		}
	}
	return "<configuration>" + b.String() + "</configuration>"
}

func writeFile(tb testing.TB, dir, name, text string) {
	tb.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
		tb.Fatal(err)
	}
}

func loadIn(tb testing.TB, dir, pairs string) (Site, error) {
	tb.Helper()
	writeFile(tb, dir, "capacity-scheduler.xml", capacityXML(pairs))
	settings, err := config.Load(config.Options{Dir: dir})
	if err != nil {
		return Site{}, err
	}
	return Load(settings)
}

// loadQuiet loads settings that must give neither errors nor warnings.
func loadQuiet(t *testing.T, pairs string) Site {
	t.Helper()
	site, err := loadIn(t, t.TempDir(), pairs)
	if err != nil || len(site.Warnings) > 0 {
		t.Fatal(brief(err), brief(site.Warnings))
	}
	return site
}

// brief leaves out the directory, the file's name and the common prefix of keys.
func brief(v any) string {
	words := strings.Split(strings.ReplaceAll(fmt.Sprint(v), cs, ""), "capacity-scheduler.xml:")
	for i, word := range words[:len(words)-1] {
		words[i] = word[:strings.LastIndexAny(word, " ([\n")+1] + "line "
	}
	return strings.Join(words, "")
}

func queueAt(t *testing.T, site Site, path string) *sched.QueuePolicy {
	t.Helper()
	q := site.Policy.Root
next:
	for _, name := range strings.Split(path, ".")[1:] {
		for _, child := range q.Children {
			if child.Name == name {
				q = child
				continue next
			}
		}
		t.Fatalf("there is no queue %s", path)
	}
	return q
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestSharedDefaults(t *testing.T) {
	site := loadQuiet(t, "")
	least := yarn.Resources{MemoryMiB: 1024, VCores: 1}
	same(t, "config", site.Config, sched.Config{Minimum: least, Step: least})
	same(t, "maximum", site.Policy.Maximum, yarn.Resources{MemoryMiB: 8192, VCores: 4})
	same(t, "locality", site.Policy.Locality, sched.Locality{Round: time.Second, Host: sched.Wait{Heartbeats: 40}, AnyByDemand: true})
	same(t, "preemption", site.Policy.Preemption, sched.Preemption{})
	same(t, "placement", site.Placement, placement.Rules{Declared: map[string]bool{"root": false, "root.default": true}})
}

func TestSharedSettings(t *testing.T) {
	site := loadQuiet(t, dominant+`
		yarn.scheduler.minimum-allocation-mb=256; yarn.resource-types.memory-mb.minimum-allocation=512;
		yarn.scheduler.maximum-allocation-vcores=16; yarn.resource-types.vcores.maximum-allocation=-1;
		yarn.resource-types=yarn.io/gpu, disk,net,cpu; yarn.resource-types.yarn.io/gpu.maximum-allocation=8;
		yarn.resource-types.disk.units=Gi; yarn.resource-types.disk.minimum-allocation=1; yarn.resource-types.disk.maximum-allocation=5;
		yarn.resource-types.net.units=G; yarn.resource-types.net.maximum-allocation=9223372036854775807; yarn.resource-types.cpu.units=m;
		yarn.resourcemanager.am-scheduling.node-blacklisting-enabled=true; yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=250;
		yarn.resourcemanager.application-tag-based-placement.enable=true; yarn.resourcemanager.application-tag-based-placement.username.whitelist=hive`)
	least := yarn.Resources{MemoryMiB: 512, VCores: 1, Custom: yarn.Custom(map[string]int64{"disk": 1 << 30})}
	same(t, "config", site.Config, sched.Config{Minimum: least, Step: least, CountVCores: true, CustomTypes: []string{"yarn.io/gpu", "disk", "net", "cpu"}, AMAvoidShare: 0.2})
	same(t, "maximum", site.Policy.Maximum, yarn.Resources{MemoryMiB: 8192, VCores: 16, Custom: yarn.Custom(map[string]int64{"yarn.io/gpu": 8, "disk": 5 << 30})})
	same(t, "units", site.Units, map[string]string{"yarn.io/gpu": "", "disk": "Gi", "net": "G", "cpu": "m"})
	same(t, "round", site.Policy.Locality.Round, 250*time.Millisecond)
	same(t, "proxies", site.Placement.Proxies, []string{"hive"})
}

func TestCustomTypesNeedACalculatorThatCountsThem(t *testing.T) {
	site, err := loadIn(t, t.TempDir(), "yarn.resource-types=yarn.io/gpu; root.default.maximum-allocation=gpu=2")
	if err != nil || site.Config.CustomTypes != nil || !strings.Contains(brief(site.Warnings), "line 1: yarn.resource-types has no effect while only memory counts") {
		t.Error(err, site.Config, site.Warnings)
	}
}

func TestFIFO(t *testing.T) {
	site := loadQuiet(t, schedulerClass+"="+fifoScheduler+"; root.queues=a,b; root.a.capacity=60; root.b.capacity=60")
	q := queueAt(t, site, "root.default")
	same(t, "limits", []any{len(site.Policy.Root.Children), q.Order, q.UserFactor, q.Shares[""].AMShare, q.MaxApplications}, []any{1, sched.FIFO, -1.0, -1.0, sched.Unlimited})
	same(t, "placed", placeIn(site, placement.Applicant{Queue: "any"}), "root.default")
}

func treeOf(site Site) placement.Tree { return sched.New(time.Time{}, site.Config, site.Policy) }

// placeIn returns the queue, or the refusal.
func placeIn(site Site, who placement.Applicant) string {
	path, err := site.Placement.Place(who, treeOf(site))
	if err != nil {
		return brief(err)
	}
	return path
}

// repeated joins a pattern, with # as each number below n.
func repeated(pattern string, n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(pattern, "#", fmt.Sprint(i)))
	}
	return b.String()
}

func made(t *testing.T, site Site, path string, leaf bool) *sched.QueuePolicy {
	t.Helper()
	q, err := site.Policy.Create(path, leaf)
	if err != nil {
		t.Fatal(err)
	}
	return q
}
