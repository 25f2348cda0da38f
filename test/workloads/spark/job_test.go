package spark

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestSpark4GivesExecutorsBack(t *testing.T) {
	run{spark: stock.Spark4.Install(t), mode: "cluster", both: authenticated, crash: true}.check(t)
}

// A run is testdata/job.py on two nodes.
type run struct {
	spark stock.Spark
	mode  string
	// both are settings for the nodes and the job alike.
	both, ofSite, ofJob stock.Settings
	// crash has each node killed between the maps and the reduces.
	crash bool
	// logged is a refusal that the nodes must log. Without it they may log none.
	logged string
}

const mapCount = 4 // as in job.py

var dynamicAllocation = stock.Settings{
	"spark.shuffle.service.enabled":                   "true",
	"spark.shuffle.service.fetch.rdd.enabled":         "true",
	"spark.dynamicAllocation.enabled":                 "true",
	"spark.dynamicAllocation.initialExecutors":        "2",
	"spark.dynamicAllocation.maxExecutors":            "2",
	"spark.dynamicAllocation.executorIdleTimeout":     "3s",
	"spark.dynamicAllocation.executorAllocationRatio": "0.5", // two for the maps, and one for the reduces
	"spark.locality.wait":                             "0",
	"spark.executor.memoryOverhead":                   "1024m", // a node has room for one, beside the ApplicationMaster

	// Nothing is tried twice, and nothing gives up on a busy machine.
	"spark.shuffle.io.maxRetries":                 "0",
	"spark.stage.maxConsecutiveAttempts":          "1",
	"spark.shuffle.registration.timeout":          "300s",
	"spark.network.timeout":                       "300s",
	"spark.network.auth.rpcTimeout":               "300s",
	"spark.scheduler.minRegisteredResourcesRatio": "0",
	"spark.yarn.am.waitTime":                      "300s",
	"spark.yarn.scheduler.heartbeat.interval-ms":  "200",

	"spark.eventLog.enabled":         "true",
	"spark.eventLog.compress":        "false",
	"spark.eventLog.rolling.enabled": "false",
}

func (r run) check(t *testing.T) {
	s := startSite(t, 2, stock.SparkShuffle(t, 2).With(stock.Settings{"yarn.nodemanager.resource.memory-mb": "2560"}).With(r.both).With(r.ofSite))
	dir := stock.OpenDir(t)
	cmd := r.submit(t, s, dir)
	ended := make(chan string, 1)
	go func() {
		out, err := cmd.CombinedOutput()
		ended <- failure(err, out)
	}()

	var id yarn.ApplicationID
	for id == (yarn.ApplicationID{}) { // for as long as the command may take, which is longer than stock.Await would
		select {
		case why := <-ended:
			t.Fatalf("the job ended before its reduces: %s", why)
		case <-time.After(50 * time.Millisecond):
			text, _ := os.ReadFile(filepath.Join(dir, "mapped"))
			id, _ = yarn.ParseApplicationID(string(text))
		}
	}
	stock.Await(t, "the ResourceManager to have every executor back", func() bool {
		containers, err := s.client.Containers(t.Context(), yarn.AttemptID{Application: id, Number: 1})
		must(t, err)
		return len(slices.DeleteFunc(containers, func(c yarn.ContainerReport) bool { return c.State == yarn.ContainerComplete })) == 1
	})
	if r.crash {
		s.CrashNode(t, 1)
		s.CrashNode(t, 2)
	}
	must(t, os.WriteFile(filepath.Join(dir, "reduce"), nil, 0o644))
	if why := <-ended; why != "" {
		t.Fatal(why)
	}

	checkAnswer(t, dir)
	checkEvents(t, filepath.Join(dir, "events"))
	if lines := s.LogLines(t, "a Spark block") + s.LogLines(t, "a Spark request"); (lines == "") != (r.logged == "") || !strings.Contains(lines, r.logged) {
		t.Errorf("the nodes' complaints are %q, want %q", lines, r.logged)
	}
	stock.Await(t, "the nodes to delete the application's files", func() bool {
		left, _ := filepath.Glob(filepath.Join(s.Dir, "node?", "local", "usercache", "*", "appcache", id.String()))
		return len(left) == 0
	})
}

func (r run) submit(t *testing.T, s site, dir string) *exec.Cmd {
	source, err := os.ReadFile("testdata/job.py")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "job.py"), source, 0o644))
	events := filepath.Join(dir, "events")
	must(t, os.Mkdir(events, 0))
	must(t, os.Chmod(events, 0o777))

	own := stock.Settings{"spark.submit.deployMode": r.mode, "spark.eventLog.dir": "file://" + events}
	return r.spark.Job(t, s.ConfDir, dynamicAllocation.With(r.both).With(r.ofJob).With(own), filepath.Join(dir, "job.py"), dir)
}

// failure is empty if a command has succeeded.
func failure(err error, output []byte) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%v\n%s", err, output[max(0, len(output)-16<<10):])
}

func checkAnswer(t *testing.T, dir string) {
	t.Helper()
	var answer struct {
		Sums  map[int]int
		Total int
	}
	text, err := os.ReadFile(filepath.Join(dir, "answer.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &answer))
	sums, total := map[int]int{}, 0
	for n := range 100_000 {
		sums[n%10] += n * n
		total += n * n
	}
	if !maps.Equal(answer.Sums, sums) || answer.Total != total {
		t.Errorf("got %+v, want %v and %d", answer, sums, total)
	}
	if runs, _ := filepath.Glob(filepath.Join(dir, "map.*")); len(runs) != mapCount {
		t.Errorf("%d maps ran, want each of %d once", len(runs), mapCount)
	}
}

// An event is a line of Spark's event log.
type event struct {
	Event    string
	Job      int                     `json:"Job ID"`
	Executor string                  `json:"Executor ID"`
	Why      string                  `json:"Removed Reason"`
	Type     string                  `json:"Task Type"`
	End      struct{ Reason string } `json:"Task End Reason"`
	Task     struct {
		Executor string `json:"Executor ID"`
		Host     string
	} `json:"Task Info"`
	Metrics struct {
		Read struct {
			Remote int64 `json:"Remote Bytes Read"`
			Local  int64 `json:"Local Bytes Read"`
		} `json:"Shuffle Read Metrics"`
	} `json:"Task Metrics"`
}

// checkEvents takes Spark's word that the second job read what executors had written before they were given back.
func checkEvents(t *testing.T, dir string) {
	t.Helper()
	logs, _ := filepath.Glob(filepath.Join(dir, "application_*"))
	if len(logs) != 1 {
		t.Fatalf("the event logs are %q, want one", logs)
	}
	text, err := os.ReadFile(logs[0])
	must(t, err)

	hosts, live := map[string]bool{}, map[string]bool{} // of the executors that ran maps
	var job, mapsRun int
	var remote, local int64
	for line := range strings.Lines(string(text)) {
		var e event
		must(t, json.Unmarshal([]byte(line), &e))
		switch strings.TrimPrefix(e.Event, "SparkListener") {
		case "ExecutorRemoved":
			if live[e.Executor] && !strings.Contains(e.Why, "killed by driver") {
				t.Errorf("executor %s was not given back, but lost: %s", e.Executor, e.Why)
			}
			delete(live, e.Executor)
		case "JobStart":
			if job = e.Job; job > 0 && len(live) > 0 {
				t.Errorf("job %d began while these executors lived: %v", job, live)
			}
		case "TaskEnd":
			if e.End.Reason != "Success" {
				t.Errorf("a task failed: %.2000s", line)
			}
			if e.Type == "ShuffleMapTask" {
				mapsRun++
				hosts[e.Task.Host], live[e.Task.Executor] = true, true
			} else if job > 0 {
				remote, local = remote+e.Metrics.Read.Remote, local+e.Metrics.Read.Local
			}
		}
	}
	if mapsRun != mapCount || len(hosts) != 2 || remote == 0 {
		t.Errorf("%d maps ran on %v, and reducers read %d bytes from another node; want %d on two nodes, and some", mapsRun, hosts, remote, mapCount)
	}
	t.Logf("with the maps' executors gone, reducers read %d bytes from the other node and %d from their own", remote, local)
}
