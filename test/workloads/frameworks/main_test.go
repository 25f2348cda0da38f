// Package frameworks runs unmodified MapReduce, Flink and skein on Bobbin.
package frameworks

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

var must = check.OK

// A site is a running cluster, as its client sees it.
type site struct {
	*client.Client
	confDir string
}

// startTwoNodes returns once both have registered.
func startTwoNodes(t *testing.T, mibEach int, settings stock.Settings) (*stock.Cluster, site) {
	t.Helper()
	cluster := stock.StartCluster(t, stock.Bobbin, 2, settings.With(stock.Settings{
		"yarn.nodemanager.resource.memory-mb":  fmt.Sprint(mibEach),
		"yarn.scheduler.maximum-allocation-mb": fmt.Sprint(mibEach),
	}))
	showLogsOnFailure(t, cluster.Dir)
	cluster.AwaitListening(t)
	s := site{drive.Connect(t, cluster.ConfDir), cluster.ConfDir}
	drive.AwaitNodes(t, s.Client, 2)
	return cluster, s
}

// nodesOf counts those on which an application has left logs.
func nodesOf(t *testing.T, dir, application string) int {
	t.Helper()
	dirs, err := filepath.Glob(filepath.Join(dir, "node*", "logs", application))
	must(t, err)
	return len(dirs)
}

// showLogsOnFailure adds the frameworks' own files to the containers' output.
func showLogsOnFailure(t *testing.T, dir string) {
	stock.ShowLogsOnFailure(t, dir)
	t.Cleanup(func() {
		paths, _ := filepath.Glob(filepath.Join(dir, "node*", "logs", "*", "*", "*"))
		for _, path := range paths {
			if t.Failed() && (strings.HasSuffix(path, "log") || strings.HasSuffix(path, ".err")) {
				text, _ := os.ReadFile(path)
				t.Logf("%s:\n%s", path, text[max(len(text)-6000, 0):])
			}
		}
	})
}

// A job is a client's process, with both its outputs in one file.
type job struct {
	t     *testing.T
	log   string
	ended chan struct{}
	err   error // set before ended closes
}

func start(t *testing.T, cmd *exec.Cmd) *job {
	t.Helper()
	j := &job{t: t, log: filepath.Join(t.TempDir(), "client"), ended: make(chan struct{})}
	log, err := os.Create(j.log)
	must(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, errors.Join(cmd.Start(), log.Close()))
	go func() {
		j.err = cmd.Wait()
		close(j.ended)
	}()
	t.Cleanup(func() {
		if <-j.ended; t.Failed() { // the end of the test has cancelled it
			t.Logf("%s said:\n%s", strings.Join(cmd.Args[1:], " "), j.output())
		}
	})
	return j
}

func (j *job) output() string {
	text, err := os.ReadFile(j.log)
	must(j.t, err)
	return string(text)
}

// await has the patience of the command, as several JVMs may have to start first.
func (j *job) await(what string, done func() bool) {
	j.t.Helper()
	for !done() {
		select {
		case <-j.ended:
			if !done() {
				j.t.Fatalf("while waiting for %s, the client ended: %v", what, j.err)
			}
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// succeed returns its output.
func (j *job) succeed() string {
	j.t.Helper()
	if <-j.ended; j.err != nil {
		j.t.Fatalf("the client failed: %v", j.err)
	}
	return j.output()
}
