package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestOnlyItsOwnApplicationSignalsAContainer(t *testing.T) {
	r := newRig(t).startNode()
	id := r.idle("")
	stranger := attempt
	stranger.Application.Sequence++
	r.mustBe(r.trySignal(r.amOf(stranger), id, yarn.SignalForceful), ".YarnException", "non-application container")
	must(t, r.trySignal(r.am(), id, yarn.SignalForceful))
	r.mustEnd(id, 137)
}

func TestShutdownSignalsLeaveTheStatusAndSayWhoSentThem(t *testing.T) {
	r := limitedRig(t).startNode()
	for _, c := range []struct {
		trap   string
		signal yarn.Signal
		want   verdict
	}{
		{"true", yarn.SignalGraceful, verdict{143, yarn.EndedByBobbin, "graceful-shutdown"}},
		{"trap 'exit 0' TERM", yarn.SignalGraceful, verdict{0, yarn.EndedByBobbin, "graceful-shutdown"}},
		{"trap '' TERM", yarn.SignalForceful, verdict{137, yarn.EndedByBobbin, "forceful-shutdown"}},
	} {
		id := r.launchUp(c.trap + "; sleep 300 & echo up; wait")
		must(t, r.trySignal(r.am(), id, c.signal))
		r.mustBeEnded(id, c.want, "Sent signal "+string(c.signal))
	}
}

func TestThreadDumpSparesWhatIsRoundTheJVM(t *testing.T) {
	r := limitedRig(t).startNode()
	bashPath, err := exec.LookPath("bash")
	must(t, err, os.Symlink(bashPath, filepath.Join(r.dir, "java")))
	// The stand-in has a JVM's name and handler. Its shell has a handler that exits, and cat has none.
	id := r.launchUp(`trap "exit 9" QUIT; ` + r.dir + `/java -c 'trap "echo dump; exit" QUIT; echo up; while sleep 0.02; do :; done' | cat`)
	must(t, r.trySignal(r.am(), id, yarn.SignalThreadDump))
	if r.mustBeEnded(id, succeeded); r.log(id, "stdout") != "up\ndump\n" {
		t.Errorf("it wrote %q", r.log(id, "stdout"))
	}
}
