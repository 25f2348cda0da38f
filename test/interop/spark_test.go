package interop

import (
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

//go:embed testdata/job.py
var sparkJob []byte

func TestSpark(t *testing.T) {
	t.Parallel()
	spark := stock.InstallSpark(t)

	for _, mode := range []string{"cluster", "client"} {
		t.Run("dev in "+mode+" mode", func(t *testing.T) {
			runSparkJob(t, mode, func(args []string) *exec.Cmd {
				dir := stock.OpenDir(t)
				stock.ShowLogsOnFailure(t, dir)
				dev := []string{"dev", "--dir", dir, "--memory", "4g", "--vcores", "4", "--", spark.Submit}
				cmd := stock.Command(t, stock.Binary(t), append(dev, args...)...)
				cmd.Env = spark.Env
				return cmd
			})
		})
	}

	t.Run("separate daemons", func(t *testing.T) {
		// The driver and two executors take 896 MiB each, so the job needs both nodes.
		cluster := stock.StartCluster(t, stock.Bobbin, 2, stock.Settings{"yarn.nodemanager.resource.memory-mb": "2048"})
		cluster.AwaitListening(t)
		app := runSparkJob(t, "cluster", func(args []string) *exec.Cmd {
			stock.ShowLogsOnFailure(t, cluster.Dir)
			cmd := stock.Command(t, spark.Submit, args...)
			cmd.Env = append([]string{"HADOOP_CONF_DIR=" + cluster.ConfDir}, spark.Env...)
			// Without HDFS, nodes read Spark's files in place, from directories closed to other users.
			stock.AsContainerUser(t, cmd)
			return cmd
		})
		if nodes, _ := filepath.Glob(filepath.Join(cluster.Dir, "node?", "logs", app)); len(nodes) != 2 {
			t.Errorf("the job left logs in %q, want them on both nodes", nodes)
		}
	})
}

// runSparkJob runs the job through a command that takes spark-submit's arguments, checks the
// answer and returns the application's id.
func runSparkJob(t *testing.T, mode string, command func(args []string) *exec.Cmd) string {
	t.Helper()
	dir := stock.OpenDir(t)
	if err := os.WriteFile(filepath.Join(dir, "job.py"), sparkJob, 0o644); err != nil {
		t.Fatal(err)
	}
	answerFile := filepath.Join(dir, "answer.json")
	cmd := command([]string{"--master", "yarn", "--deploy-mode", mode, "job.py", answerFile})
	cmd.Dir = dir
	stock.Output(t, cmd)

	var answer struct {
		Master, Application string
		Sums                map[int]int
	}
	text, err := os.ReadFile(answerFile)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	if err != nil {
		t.Fatal(err)
	}
	want := map[int]int{}
	for n := range 10_000 {
		want[n%10] += n * n
	}
	if answer.Master != "yarn" || !strings.HasPrefix(answer.Application, "application_") || !maps.Equal(answer.Sums, want) {
		t.Errorf("got %+v, want an application on yarn with sums %v", answer, want)
	}
	return answer.Application
}
