package rm

import (
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestALaunchThatTheNodeAlreadyHasIsNoFailure(t *testing.T) {
	f := newFixture(t)
	spent := yarn.ErrRefused.Withf("Unauthorized request to start container.\n Attempt to relaunch the same container with id container_1_0001_01_000001.")
	f.join(f.newLaunchPad(yarn.ErrNodeNotReady, spent).id)
	id := f.run(yarn.Submission{AMSize: gibibyte, MaxAttempts: 1})
	var attempt yarn.AttemptReport
	var live bool
	stock.Await(t, "the launch to be settled", func() bool {
		f.step(func(core *cluster.Cluster) { attempt, live = core.AttemptReport(id) })
		return !live || attempt.State == yarn.AttemptLaunched
	})
	if !live {
		t.Errorf("the attempt has ended: %s", f.report(id).GetDiagnostics())
	}
}

func TestASilentNodeDelaysNoOtherLaunch(t *testing.T) {
	silent := silentPort(t)
	f := newFixture(t)
	f.join(silent)
	stuck := f.run(yarn.Submission{AMSize: gibibyte})

	pad := f.newLaunchPad()
	f.join(pad.id)
	f.run(yarn.Submission{AMSize: gibibyte})
	<-pad.starts
	if got := f.report(stuck).GetDiagnostics(); !strings.Contains(got, "is being started on "+silent.String()) {
		t.Errorf("the first launch says %q", got)
	}
}

func TestARefusedLaunchFailsTheAttemptWithTheNodesWords(t *testing.T) {
	f := newFixture(t)
	f.join(f.newLaunchPad(yarn.ErrUnsupported.Withf("no Docker here")).id)
	id := f.run(yarn.Submission{AMSize: gibibyte, MaxAttempts: 1})
	stock.Await(t, "it to fail", func() bool { return f.report(id).Yarn().State == yarn.ApplicationFailed })
	if got := f.report(id).GetDiagnostics(); !strings.Contains(got, "Error launching") || !strings.Contains(got, "no Docker here") {
		t.Errorf("got %q", got)
	}
}
