package interop

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// twoToANode spreads a heldJob over two nodes, and leaves room for one more executor. Each container takes 896 MiB.
var twoToANode = stock.Settings{"yarn.nodemanager.resource.memory-mb": "2048"}

// A heldJob is a Spark job in cluster mode whose tasks wait for the test.
type heldJob struct {
	sparkJob
	t       testing.TB
	cluster *stock.Cluster
	wait    func() string
	// first are the pids of the driver and of the first two executors.
	first map[yarn.ContainerID]int
	am    yarn.ContainerID
}

// submitHeldJob leaves spark-submit to follow the job.
func submitHeldJob(t testing.TB, cluster *stock.Cluster, settings stock.Settings, env ...string) *heldJob {
	t.Helper()
	spark := stock.InstallSpark(t)
	stock.ShowLogsOnFailure(t, cluster.Dir)
	j := &heldJob{sparkJob: newSparkJob(t), t: t, cluster: cluster}
	must(t, os.WriteFile(filepath.Join(j.dir, "hold"), nil, 0o644))
	var args []string
	for key, value := range (stock.Settings{
		"spark.yarn.jars": "local:" + filepath.Join(spark.Submit, "../../jars/*"), // TestSpark ships them
		"spark.yarn.scheduler.reporterThread.maxFailures": "1", // no heartbeat may throw
	}).With(settings) {
		args = append(args, "--conf", key+"="+value)
	}
	cmd := stock.Command(t, spark.Submit, append(args, j.arguments("cluster")...)...)
	cmd.Env, cmd.Dir = slices.Concat([]string{"HADOOP_CONF_DIR=" + cluster.ConfDir}, spark.Env, env), j.dir
	stock.AsContainerUser(t, cmd)
	j.wait = stock.Start(t, cmd)
	return j
}

// await polls slowly, as the JVMs need the CPU, and ends the test once one of the first has gone.
func (j *heldJob) await(what string, done func() bool) {
	j.t.Helper()
	stock.Await(j.t, what, func() bool {
		time.Sleep(200 * time.Millisecond)
		j.checkJVMs()
		return done()
	})
}

func (j *heldJob) awaitTasks() {
	j.t.Helper()
	// In steps, as each may be slow.
	j.await("the driver to start", func() bool { return len(j.jvms()) > 0 })
	j.await("the executors to start", func() bool { return len(j.jvms()) > 2 })
	j.await("a task to run in each executor", func() bool { return len(j.containers()) == 2 })
	if j.first = j.jvms(); len(j.first) != 3 {
		j.t.Fatalf("want a driver and two executors, and found %v", j.first)
	}
	j.am = slices.MinFunc(slices.Collect(maps.Keys(j.first)), yarn.ContainerID.Compare)
}

// jvms finds those of the cluster's containers.
func (j *heldJob) jvms() map[yarn.ContainerID]int {
	procs, err := procfs.AllProcs()
	must(j.t, err)
	found := map[yarn.ContainerID]int{}
	for _, proc := range procs {
		if name, _ := proc.Comm(); name != "java" {
			continue
		}
		dir, _ := proc.Cwd()
		if id, err := yarn.ParseContainerID(filepath.Base(dir)); err == nil && strings.HasPrefix(dir, j.cluster.Dir+"/") {
			found[id] = proc.PID
		}
	}
	return found
}

func (j *heldJob) checkJVMs() {
	j.t.Helper()
	now := j.jvms()
	for id, pid := range j.first {
		if now[id] != pid {
			j.t.Fatalf("the containers' JVMs were %v, and are %v", j.first, now)
		}
	}
}

// grow has the ResourceManager of a later epoch grant a third executor, and waits until that runs a task.
func (j *heldJob) grow() {
	j.t.Helper()
	must(j.t, os.WriteFile(filepath.Join(j.dir, "grow"), nil, 0o644))
	j.await("a task to run in a new executor", func() bool { return len(j.containers()) == 3 })
	for id := range j.jvms() {
		if _, old := j.first[id]; !old && id.Epoch <= j.am.Epoch {
			j.t.Errorf("%s is from the ResourceManager that granted %s", id, j.am)
		}
	}
}

// release lets the tasks go on, and waits for spark-submit.
func (j *heldJob) release() {
	j.t.Helper()
	must(j.t, os.Remove(filepath.Join(j.dir, "hold")))
	j.wait()
}

// finish lets a job that has grown end.
func (j *heldJob) finish() {
	j.t.Helper()
	j.checkJVMs()
	j.release()
	j.check(j.t, "3")
	report, err := drive.Connect(j.t, j.cluster.ConfDir).Wait(j.t.Context(), j.am.Attempt.Application)
	if err != nil || report.FinalStatus != yarn.FinalSucceeded || report.Attempt.Number != 1 || len(j.containers()) != 3 {
		j.t.Errorf("the job ran tasks in %q, and ended as %+v (%v)", j.containers(), report, err)
	}
}

func (j *heldJob) amLog() string {
	paths, _ := filepath.Glob(filepath.Join(j.cluster.Dir, "node?", "logs", "*", j.am.String(), "stderr"))
	text, err := os.ReadFile(strings.Join(paths, " "))
	must(j.t, err)
	return string(text)
}

// startYarnCommands returns a function that runs a stock `yarn` command, and gives both its streams.
func startYarnCommands(t testing.TB, cluster *stock.Cluster) func(line string) (printed string, ok bool) {
	t.Helper()
	run := startStockYarn(t, stock.Compile(t, "java/commands"), cluster.ConfDir)
	return func(line string) (string, bool) {
		said := run(t, strings.Fields(line))
		return said.stdout + said.stderr, said.status == 0
	}
}
