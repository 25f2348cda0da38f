package incidents

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/doctor"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	minimumSetting = "yarn.scheduler.minimum-allocation-mb"
	maximumSetting = "yarn.scheduler.maximum-allocation-mb"
	mapMemory      = "mapreduce.map.memory.mb"
	mapOptions     = "mapreduce.map.java.opts"
	mapVCores      = "mapreduce.map.cpu.vcores"
)

// soundSite spells out what the cluster of the test would otherwise choose, so that doctor sees it too.
var soundSite = stock.Settings{
	offerSetting: "8192", "yarn.nodemanager.resource.cpu-vcores": "8", minimumSetting: "128", capacityKeys + "maximum-am-resource-percent": "1",
}

// Each case is a site with one fault. Each value that doctor proposes for it gets a cluster of its own, on which a job must run.
func TestAdviceOfDoctor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		code   explain.Code
		faulty stock.Settings
		// values is how many are proposed, and job what must run with each. By default that is one task.
		values int
		job    func(*waitSite, stock.Settings)
	}{
		"a unit":           {"conf-bad-value", stock.Settings{offerSetting: "8g"}, 1, nil},
		"grouped digits":   {"conf-bad-value", stock.Settings{maximumSetting: "16,384"}, 1, nil},
		"a zero fraction":  {"conf-bad-value", stock.Settings{minimumSetting: "512.0"}, 1, nil},
		"a decimal comma":  {"conf-bad-value", stock.Settings{"yarn.nodemanager.vmem-pmem-ratio": "2,5"}, 1, nil},
		"no for false":     {"conf-bad-value", stock.Settings{"yarn.nodemanager.pmem-check-enabled": "no"}, 1, nil},
		"the sandbox":      {"conf-unsupported", stock.Settings{"yarn.nodemanager.runtime.linux.sandbox-mode": "enforcing"}, 1, nil},
		"exposure":         {"conf-exposed", stock.Settings{"yarn.resourcemanager.hostname": "198.51.100.1", "bobbin.security.trust-network": "true"}, 1, nil},
		"a tiny node":      {"conf-node-too-small", stock.Settings{offerSetting: "512", minimumSetting: "1024"}, 2, nil},
		"a remainder":      {"conf-node-remainder", stock.Settings{offerSetting: "3000", minimumSetting: "1024"}, 1, fillNode},
		"above the host":   {"conf-above-host", stock.Settings{offerSetting: "65536"}, 1, nil},
		"a large map":      {"conf-above-maximum", stock.Settings{maximumSetting: "2048", mapMemory: "3000"}, 2, nil},
		"a large executor": {"conf-above-maximum", stock.Settings{maximumSetting: "4096", "spark.executor.memory": "4096m"}, 2, nil},
		"many vcores":      {"conf-above-maximum", stock.Settings{mapVCores: "5"}, 2, nil},
		"above a node":     {"conf-above-node", stock.Settings{offerSetting: "4096", mapMemory: "6144"}, 1, nil},
		"above a queue":    {"conf-above-queue", stock.Settings{defaultQueue + "maximum-allocation-mb": "2048", mapMemory: "3072"}, 1, nil},
		"bad rounding":     {"conf-rounds-badly", stock.Settings{minimumSetting: "1024", mapMemory: "1536"}, 2, fillNode},
		"a narrow share":   {"conf-one-application", stock.Settings{minimumSetting: "1024", capacityKeys + "maximum-am-resource-percent": "0.1"}, 1, runTwo},
		// Nothing dials this address, and nothing listens but on loopback.
		"an untrusted network": {"conf-untrusted-network", stock.Settings{
			"yarn.resourcemanager.admin.address": "198.51.100.1:8033", "yarn.resourcemanager.bind-host": "127.0.0.1", "yarn.nodemanager.bind-host": "127.0.0.1",
			"yarn.nodemanager.hostname": "127.0.0.1",
		}, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			followDoctor(t, c.faulty, c.code, c.values, func(t *testing.T, mended stock.Settings) {
				if s := startInProcess(t, mended); c.job == nil {
					runTasks(s, mended, 1)
				} else {
					c.job(s, mended)
				}
			})
		})
	}
}

// followDoctor calls run once for each value of a finding, with that value in the settings.
func followDoctor(t *testing.T, faulty stock.Settings, code explain.Code, count int, run func(*testing.T, stock.Settings)) {
	host := doctor.Host{Has: yarn.Resources{MemoryMiB: 16384, VCores: 8}, Offers: yarn.Resources{MemoryMiB: 13107, VCores: 7}}
	settings := soundSite.With(faulty)
	findings := doctor.Examine(config.Options{Dir: writeSite(t, settings)}, host).Findings
	at := slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Code == code })
	if at < 0 {
		t.Fatalf("no %s in %+v", code, findings)
	}
	f := findings[at].Finding
	values := slices.DeleteFunc(slices.Clone(f.Advice), func(a explain.Advice) bool { return a.Try == "" })
	if len(values) != count {
		t.Fatalf("want %d values in %+v", count, f)
	}
	for _, a := range values {
		t.Run(a.Setting, func(t *testing.T) { run(t, settings.With(stock.Settings{a.Setting: tryFor(t, f, a.Setting).Try})) })
	}
}

// writeSite puts each key in the file that people would.
func writeSite(t testing.TB, settings stock.Settings) string {
	dir, spark, files := t.TempDir(), "", map[string]stock.Settings{}
	for key, value := range settings {
		switch framework, _, _ := strings.Cut(key, "."); framework {
		case "spark":
			spark += key + " " + value + "\n"
		case "mapreduce":
			files["mapred-site.xml"] = files["mapred-site.xml"].With(stock.Settings{key: value})
		default:
			files["yarn-site.xml"] = files["yarn-site.xml"].With(stock.Settings{key: value})
		}
	}
	must(t, os.WriteFile(filepath.Join(dir, "spark-defaults.conf"), []byte(spark), 0o644))
	for name, some := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(some.XML()), 0o644))
	}
	return dir
}

// startInProcess has the daemons inside the test, and the containers as processes. It cannot be asked why.
func startInProcess(t *testing.T, settings stock.Settings) *waitSite {
	c := drive.Connect(t, testcluster.Start(t, settings).ConfDir)
	return &waitSite{t: t, client: c, marks: stock.OpenDir(t)}
}

// runTasks runs executors or maps, if the settings size those, and otherwise the smallest containers.
func runTasks(s *waitSite, settings stock.Settings, count int64) {
	size := yarn.Resources{MemoryMiB: inMiB(s.t, cmp.Or(settings[mapMemory], "1")), VCores: int32(inMiB(s.t, cmp.Or(settings[mapVCores], "1")))}
	if settings["spark.executor.memory"] != "" {
		size.MemoryMiB, _ = sparkSizing("spark.executor.")(s.t, settings)
	}
	job, _ := s.submitJob(yarn.Submission{}, client.Request{Count: int32(count), Size: size})
	s.awaitRunning(job, int(count))
}

// fillNode runs as many tasks at once as the node would hold if nothing were lost to rounding.
func fillNode(s *waitSite, settings stock.Settings) {
	each := inMiB(s.t, cmp.Or(settings[mapMemory], settings[minimumSetting]))
	runTasks(s, settings, inMiB(s.t, settings[offerSetting])/each)
}

func runTwo(s *waitSite, _ stock.Settings) {
	s.awaitRunning(s.submitSleeper(1024), 1)
	s.awaitRunning(s.submitSleeper(1024), 1)
}

// followOnHeap runs a JVM that touches all of its heap. It is part of TestAdviceOnMemory, which has the JVM.
func (s hogSite) followOnHeap(t *testing.T) {
	followDoctor(t, stock.Settings{mapMemory: "256", mapOptions: "-Xmx256m"}, "conf-heap-too-large", 2, func(t *testing.T, mended stock.Settings) {
		size, heap := hadoopSizing(mapMemory, mapOptions)(t, mended)
		s.java = append(slices.Clip(s.java), fmt.Sprintf("-Xms%dm", heap), "-XX:+AlwaysPreTouch")
		s.wantSuccess(t, s.run(t, standIn{}, size, heap, work{hold: someSamples}))
	})
}
