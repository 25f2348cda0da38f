package node

import (
	"errors"
	"slices"
	"syscall"
	"testing"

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
