package node

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestProbeMustExitWithZero(t *testing.T) {
	for exit, want := range map[process.Exit]string{
		{Kind: process.Exited}:                             "passed",
		{Kind: process.Exited, Code: 127}:                  "failed",
		{Kind: process.Signalled, Signal: syscall.SIGSEGV}: "failed",
		{Kind: process.Signalled, Signal: syscall.SIGKILL}: "inconclusive",
		{Kind: process.Lost}:                               "inconclusive",
	} {
		got, err := "failed", probeFault(exit, nil)
		if err == nil {
			got = "passed"
		} else if slices.ContainsFunc(inconclusive, func(cause error) bool { return errors.Is(err, cause) }) {
			got = "inconclusive"
		}
		if got != want {
			t.Errorf("%+v: %s, want %s", exit, got, want)
		}
	}
}

func TestImmediateExitsOf127CallForAProbe(t *testing.T) {
	r := newRig(t).startNode()
	before := r.registeredHealth().GetLastHealthReportTime()
	r.await("a probe", func() bool {
		r.mustBeEnded(r.launch(bash("exit 127")), verdict{127, yarn.EndedByProgram, ""})
		return r.node.health.status().GetLastHealthReportTime() > before
	})
	r.mustHaveStayedHealthy()
}

func TestNodeWithdrawsWhileItCannotLaunch(t *testing.T) {
	r := newRig(t).startNode()
	obstacle := filepath.Join(r.settings.LocalDirs[1], "usercache")
	must(t, os.RemoveAll(obstacle), os.WriteFile(obstacle, nil, 0o644))
	for range failuresToProbe {
		r.mustHaveStayedHealthy()
		r.mustEnd(r.launch(bash("true")), yarn.ExitInvalid)
	}
	r.awaitHealth(false, "The node has withdrawn itself", obstacle, "not a directory")
	must(t, os.Remove(obstacle))
	r.awaitHealth(true)
	r.mustEnd(r.launch(bash("true")), 0)
}

func TestApplicationsCannotWithdrawANode(t *testing.T) {
	r := newRig(t).startNode()
	before := r.registeredHealth().GetLastHealthReportTime()
	for range 2 * failuresToProbe {
		missing := r.withFile(bash("true"), "input", "", 0o644)
		must(t, os.Remove(missing.LocalResources["input"].Resource.GetFile()))
		r.mustEnd(r.launch(missing), yarn.ExitInvalid)
		r.mustEnd(r.launch(bash("no-such-program")), 127)
		r.mustEnd(r.launch(&pb.LaunchContext{Command: []string{"true"}, Environment: map[string]string{"A": "`exit 9`\"; exit 9; \""}}), 9)
	}
	r.await("a probe", func() bool { return r.node.health.status().GetLastHealthReportTime() > before })
	r.mustEnd(r.launch(bash("true")), 0)
	r.mustHaveStayedHealthy()
}

func TestRootNodeWithdrawsWhileContainersCannotReachItsDirectories(t *testing.T) {
	r, _ := rootRig(t)
	r.startWith(Options{})
	must(t, os.Chmod(r.settings.LocalDirs[0], 0o700), os.Chmod(r.settings.LocalDirs[1], 0o700))
	for range failuresToProbe {
		r.mustEnd(r.launch(bash("true")), yarn.ExitInvalid)
	}
	r.awaitHealth(false, "The node has withdrawn itself", r.settings.LocalDirs[0], "permission denied")
	must(t, os.Chmod(r.settings.LocalDirs[0], 0o755), os.Chmod(r.settings.LocalDirs[1], 0o755))
	r.awaitHealth(true)
	r.mustEnd(r.launch(bash("true")), 0)
}
