package incidents

import (
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Hadoop's NodeManager sends no evidence and searches no logs. Why makes do with its diagnostics, and says what is missing.
func TestWhyWithHadoopsNodeManager(t *testing.T) {
	t.Parallel()
	cluster := stock.StartMixedCluster(t, stock.Bobbin, stock.HadoopYARN, 1, stock.Settings{"yarn.nodemanager.container-monitor.interval-ms": "200"})
	cluster.AwaitListening(t)
	c := drive.Connect(t, cluster.ConfDir)
	site := endingSite{cluster, c}
	submit := func(command string) yarn.ApplicationID {
		return site.submit(t, "", func(s *yarn.Submission) { s.AMLaunch = yarn.LaunchContext{Commands: []string{command}} })
	}

	// They are all submitted first, so that they run at once.
	gate, _ := closedGate(t)
	running := submit("flock -s " + gate + " true")
	endings := []struct {
		app     yarn.ApplicationID
		code    explain.Code
		phrases []string
	}{
		{submit("exit 12"), "program-failed", []string{"status 12", "unless the node's launcher failed"}},
		{submit("exit 137"), "killed-cause-unknown", []string{"Nothing shows who sent one"}},
		{submit("(head -c 200M /dev/zero; flock -s " + gate + " true) | tail -n 1"), "memory-limit", []string{"128 MiB", "tail (pid", "Ask for a container of"}},
	}
	for _, ending := range endings {
		_, err := c.Wait(patiently(t), ending.app)
		must(t, err)
		wantCause(t, site.Why(t, ending.app.String()), ending.code, append(ending.phrases, "No evidence came with 1 ")...)
	}

	var e explain.Explanation
	stock.Await(t, "the node to answer about the AM that runs", func() bool {
		e = site.Why(t, running.String())
		return len(e.Findings) > 0 && e.Findings[0].Code == "am-not-registered" &&
			!slices.ContainsFunc(e.Unknown, func(text string) bool { return strings.Contains(text, "did not say") })
	})
	wantCause(t, e, "am-not-registered", "Hadoop's NodeManager, which cannot search", "What its containers used is not known")
	if len(e.Roles) != 1 || e.Roles[0].GrantedMiB != 128 || e.Roles[0].PeakMiB != 0 {
		t.Errorf("the use is given as %+v", e.Roles)
	}
}
