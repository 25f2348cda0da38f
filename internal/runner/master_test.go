package runner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestTheStatusTravelsInTheDiagnostics(t *testing.T) {
	for status, want := range map[yarn.ExitStatus]int{1: 1, 42: 42, 255: 255, 256: 1, yarn.ExitPhysicalMemory: 1} {
		for _, failed := range []int{1, 2} {
			first := event{Index: 7, End: &ending{Status: status, Diagnostics: "index 1 failed with status 9 "}}
			report := yarn.ApplicationReport{State: yarn.ApplicationFinished, Diagnostics: describeFailure(failed, 8, first)}
			if got := firstStatus(report); got != want {
				t.Errorf("%q gives %d, want %d", report.Diagnostics, got, want)
			}
		}
	}
}

func TestOnlyAGuessYieldsToTheNodesSettings(t *testing.T) {
	named := t.TempDir()
	must(t, os.WriteFile(filepath.Join(named, "yarn-site.xml"),
		[]byte(`<configuration><property name="yarn.resourcemanager.hostname" value="rm.example"/></configuration>`), 0o600))
	for _, c := range []struct {
		nodeDir         string
		guess, wantNode bool
	}{{named, true, true}, {named, false, false}, {t.TempDir(), true, false}, {filepath.Join(named, "absent"), true, false}} {
		t.Setenv("YARN_CONF_DIR", c.nodeDir)
		if got := (plan{Scheduler: "host:1", SchedulerIsGuess: c.guess}).cluster(); (len(got.Overrides) == 0) != c.wantNode {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}
