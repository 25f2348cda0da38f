package interop

import (
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

//go:embed testdata/job.py
var jobSource []byte

func TestSpark(t *testing.T) {
	t.Parallel()
	spark := stock.InstallSpark(t)

	for _, mode := range []string{"cluster", "client"} {
		t.Run("dev in "+mode+" mode", func(t *testing.T) {
			job, dir := newSparkJob(t), stock.OpenDir(t)
			stock.ShowLogsOnFailure(t, dir)
			dev := []string{"dev", "--dir", dir, "--memory", "4g", "--vcores", "4", "--", spark.Submit}
			cmd := stock.BobbinCommand(t, slices.Concat(dev, sparkPages, job.arguments(mode))...)
			cmd.Env, cmd.Dir = spark.Env, job.dir
			hold := filepath.Join(job.dir, "hold")
			must(t, os.WriteFile(hold, nil, 0o644))
			wait := stock.Start(t, cmd)
			stock.Await(t, "a task to run in each executor", func() bool { return len(job.containers()) == 2 })
			t.Run("through the proxy", func(t *testing.T) { visitSpark(t, filepath.Join(dir, "conf")) })
			must(t, os.Remove(hold))
			wait()
			job.check(t)
		})
	}

	t.Run("through a crash of each node", func(t *testing.T) {
		cluster := stock.StartCluster(t, stock.Bobbin, 2, twoToANode)
		cluster.AwaitListening(t)
		stock.ShowLogsOnFailure(t, cluster.Dir)
		job := newSparkJob(t)
		hold := filepath.Join(job.dir, "hold")
		must(t, os.WriteFile(hold, nil, 0o644))
		cmd := stock.Command(t, spark.Submit, job.arguments("cluster")...)
		cmd.Env, cmd.Dir = append([]string{"HADOOP_CONF_DIR=" + cluster.ConfDir}, spark.Env...), job.dir
		// Without HDFS, nodes read Spark's files in place, from directories closed to other users.
		stock.AsContainerUser(t, cmd)
		wait := stock.Start(t, cmd)

		stock.Await(t, "a task to run in each executor", func() bool { return len(job.containers()) == 2 })
		cluster.CrashNode(t, 1)
		cluster.CrashNode(t, 2)
		must(t, os.Remove(hold))
		wait()

		app := job.check(t)
		if used := job.containers(); len(used) != 2 {
			t.Errorf("tasks ran in %q, want only the first two containers", used)
		}
		if nodes, _ := filepath.Glob(filepath.Join(cluster.Dir, "node?", "logs", app)); len(nodes) != 2 {
			t.Errorf("the job left logs in %q, want them on both nodes", nodes)
		}
	})
}

// A sparkJob is a run of testdata/job.py, in a directory of its own.
type sparkJob struct{ dir string }

func newSparkJob(t testing.TB) sparkJob {
	t.Helper()
	dir := stock.OpenDir(t)
	must(t, os.WriteFile(filepath.Join(dir, "job.py"), jobSource, 0o644))
	return sparkJob{dir}
}

// arguments are those of spark-submit.
func (j sparkJob) arguments(mode string) []string {
	return []string{"--master", "yarn", "--deploy-mode", mode, "job.py", filepath.Join(j.dir, "answer.json")}
}

// containers lists those that have begun a task.
func (j sparkJob) containers() []string {
	names, _ := filepath.Glob(filepath.Join(j.dir, "container_*"))
	return names
}

// check wants the right answer, from executors that all lasted, and returns the application's id.
func (j sparkJob) check(t testing.TB, added ...string) string {
	t.Helper()
	var answer struct {
		Master, Application string
		Sums                map[int]int
		Before, After       []string
	}
	text, err := os.ReadFile(filepath.Join(j.dir, "answer.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &answer))
	want := map[int]int{}
	for n := range 10_000 {
		want[n%10] += n * n
	}
	if answer.Master != "yarn" || !strings.HasPrefix(answer.Application, "application_") || !maps.Equal(answer.Sums, want) {
		t.Errorf("got %+v, want an application on yarn with sums %v", answer, want)
	}
	if !slices.Equal(answer.Before, []string{"1", "2"}) || !slices.Equal(answer.After, slices.Concat(answer.Before, added)) {
		t.Errorf("the executors were %q, then %q; want 1 and 2 throughout, and %q added", answer.Before, answer.After, added)
	}
	return answer.Application
}
