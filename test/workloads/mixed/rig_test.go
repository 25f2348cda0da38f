// Package mixed tests a site on its way from Hadoop to Bobbin, and on its way back.
package mixed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

var must = check.OK

// oneTaskToANode leaves room on each for one container of taskSize, and for an ApplicationMaster.
var oneTaskToANode = stock.Settings{"yarn.nodemanager.resource.memory-mb": "1536"}

const taskSize = "--memory=1g"

// A site is a cluster of two nodes.
type site struct {
	*stock.Cluster
	t      *testing.T
	client *client.Client
}

func startSite(t *testing.T, makers stock.Makers, settings stock.Settings) site {
	t.Helper()
	stock.NeedIsolation(t)
	// The binary is the ApplicationMaster, and with the race detector it takes more than it asks for.
	shared := stock.Settings{"bobbin.run.staging-dir": stock.OpenDir(t), "yarn.nodemanager.pmem-check-enabled": "false"}
	s := site{Cluster: makers.Start(t, 2, shared.With(settings)), t: t}
	stock.ShowLogsOnFailure(t, s.Dir)
	s.AwaitListening(t)
	s.client = drive.Connect(t, s.ConfDir)
	s.awaitNodes(2)
	return s
}

func (s site) awaitNodes(running int) {
	s.t.Helper()
	drive.AwaitNodes(s.t, s.client, running)
}

// bobbin prepares a command of ann's.
func (s site) bobbin(args ...string) *exec.Cmd {
	cmd := stock.BobbinCommand(s.t, args...)
	cmd.Env = append(cmd.Environ(), "YARN_CONF_DIR="+s.ConfDir, "HADOOP_USER_NAME=ann")
	return cmd
}

// A heldJob's tasks each note their start, wait to be let go, and print their index and their node.
type heldJob struct {
	t     *testing.T
	dir   string
	tasks int
	wait  func() string
}

func (s site) startHeldJob(tasks int) heldJob {
	j := heldJob{t: s.t, dir: stock.OpenDir(s.t), tasks: tasks}
	const script = `cd "$0"; touch started-$CONTAINER_ID; until [ -e go ]; do sleep 0.1; done; echo $BOBBIN_INDEX on $NM_HOST`
	j.wait = stock.Start(s.t, s.bobbin("run", taskSize, "-n", fmt.Sprint(tasks), "sh", "-c", script, j.dir))
	stock.Await(s.t, "a task on each node", func() bool { return len(j.started()) == 2 })
	return j
}

func (j heldJob) started() []string {
	marks, _ := filepath.Glob(filepath.Join(j.dir, "started-*"))
	return marks
}

// finish wants each task to have run once, and both nodes to have run some.
func (j heldJob) finish() {
	j.t.Helper()
	must(j.t, os.WriteFile(filepath.Join(j.dir, "go"), nil, 0o644))
	output := strings.ReplaceAll(j.wait(), "localhost", "127.0.0.1") // Hadoop's node takes its canonical name
	for index := range j.tasks {
		if strings.Count(output, fmt.Sprintf("[%d] %[1]d on 127.0.0.", index)) != 1 {
			j.t.Errorf("want one line from index %d:\n%s", index, output)
		}
	}
	if !strings.Contains(output, "127.0.0.1\n") || !strings.Contains(output, "127.0.0.2\n") || len(j.started()) != j.tasks {
		j.t.Errorf("%d tasks started in %q, and printed:\n%s", j.tasks, j.started(), output)
	}
}
