package node

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestEvidenceSaysWhoEndedAContainer(t *testing.T) {
	r := limitedRig(t).startNode()
	raw := func(command string, env map[string]string) *pb.LaunchContext {
		return &pb.LaunchContext{Command: []string{command}, Environment: env}
	}
	gone := r.withFile(bash("true"), "gone", "", 0o644)
	must(t, os.Remove(filepath.Join(r.dir, "gone")))
	node := r.id.String()
	for _, c := range []struct {
		launch  *pb.LaunchContext
		want    verdict
		signal  syscall.Signal
		phrases []string
	}{
		{bash("true"), succeeded, 0, []string{"^$"}},
		{bash(`trap "exit 143" TERM; kill $$`), verdict{143, yarn.EndedByUnknown, "signal-or-exit"}, 0, []string{"Killed by external signal SIGTERM.* unless"}},
		{bash("exit 127"), verdict{127, yarn.EndedByProgram, ""}, 0, []string{"127\n\nContainer exited"}},
		{bash("ulimit -c 0; kill -SEGV $$"), verdict{139, yarn.EndedByProgram, ""}, syscall.SIGSEGV, nil},
		{bash("kill $$"), verdict{143, yarn.EndedBySignal, ""}, syscall.SIGTERM, []string{"external signal SIGTERM"}},
		{raw(`sh -c 'kill \$\$' 2><LOG_DIR>/stderr; exit`, nil), verdict{143, yarn.EndedBySignal, ""}, syscall.SIGTERM, nil},
		{bash("kill -9 $PPID; sleep 300"), verdict{154, yarn.EndedByUnknown, "parent-lost"}, 0, nil},

		{gone, verdict{yarn.ExitInvalid, yarn.EndedByLauncher, "preparation"}, 0, nil},
		{raw("true", map[string]string{"a.b": ""}), verdict{1, yarn.EndedByLauncher, "launch-script"}, 0, []string{"not the program's", "a.b"}},
		{raw(`echo "`, nil), verdict{2, yarn.EndedByLauncher, "launch-script"}, 0, nil},
		{raw("true", map[string]string{"HUGE": strings.Repeat("x", 3<<20)}), verdict{126, yarn.EndedByLauncher, "launch-script"}, 0, []string{"too long"}},
		{raw("exit 1", map[string]string{"NOISY": "$(no-such-program)"}), verdict{1, yarn.EndedByProgram, ""}, 0, nil},

		{
			raw("{{JAVA_HOME}}/no/java $OPTS $PWD $PATH 2><LOG_DIR>/stderr", map[string]string{"OPTS": "-D$DEEPER", "UNUSED": "$OTHER"}),
			verdict{127, yarn.EndedByLauncher, "command-not-found"}, 0,
			[]string{`Node ` + node + ` could not run "/no/java"`, "empty on node " + node + `: JAVA_HOME, DEEPER\.`, "yarn.nodemanager.env-whitelist"},
		},
		{raw("exec java99", nil), verdict{127, yarn.EndedByLauncher, "command-not-found"}, 0, []string{`could not run "java99"`, "env-whitelist"}},
		{raw("/etc/passwd", nil), verdict{126, yarn.EndedByLauncher, "command-not-executable"}, 0, []string{`"/etc/passwd": Permission denied`}},
		{r.withFile(bash("./job"), "job", "#!/bin/bash\njava99", 0o755), verdict{127, yarn.EndedByProgram, ""}, 0, []string{`could not run "java99"`}},
		{r.withFile(bash("./short"), "short", "#!/bin/sh\nexec java99", 0o755), verdict{127, yarn.EndedByProgram, ""}, 0, []string{`could not run "java99"`}},
	} {
		e := r.mustBeEnded(r.launch(c.launch), c.want, c.phrases...)
		if e.Signal != int32(c.signal) || e.Launched.IsZero() != (c.want.Reason == "preparation") || e.LimitBytes != size.MemoryMiB<<20 {
			t.Errorf("%q: the evidence is %+v", c.launch.Command, e)
		}
	}
}

// The kernel's count of kills is the machine's, so the test in the VM has the case in which it is surely still.
func TestWithoutCgroupsAKillBesideTheKernelsCannotBeTold(t *testing.T) {
	r := limitedRig(t).startNode()
	id, unconfirmed := r.idle("sh -c 'kill -9 $$'; exit"), r.idle("exit 137")
	r.node.limits.mu.Lock()
	r.node.limits.kernelKilled = time.Now().Add(time.Hour)
	r.node.limits.mu.Unlock()
	r.release(id)
	r.mustBeEnded(id, verdict{137, yarn.EndedByUnknown, "signal-or-machine-memory"}, "cannot tell", "dmesg")
	r.release(unconfirmed)
	r.mustBeEnded(unconfirmed, verdict{137, yarn.EndedByUnknown, "signal-or-machine-memory"}, "unless the program chose", "dmesg")
}

func TestMissingCommandAfterAProgramIsNotTheLaunchers(t *testing.T) {
	r := limitedRig(t).startNode()
	fifo := filepath.Join(r.dir, "fifo")
	must(t, syscall.Mkfifo(fifo, 0o666))
	id := r.launch(&pb.LaunchContext{Command: []string{"head " + fifo + "; missing-cleanup"}})
	r.await("a sample of the program", func() bool {
		return slices.ContainsFunc(r.node.liveContainers(), func(c *container) bool { return c.usage.read().last.RanProgram })
	})
	must(t, os.WriteFile(fifo, nil, 0))
	if e := r.mustBeEnded(id, verdict{127, yarn.EndedByProgram, ""}, `could not run "missing-cleanup"`, "env-whitelist"); e.Launched.IsZero() {
		t.Error("its start time is gone")
	}
}

func TestLaunchCutOffByARestartIsNotTheLaunchers(t *testing.T) {
	r := limitedRig(t).startNode()
	r.idle("true")
	end := newEnding(yarn.ExitAborted, "")
	r.node.liveContainers()[0].conclude(end)
	if e := end.Evidence.Yarn(); e.EndedBy != yarn.EndedByBobbin || e.Reason != "node-restarted" {
		t.Errorf("the evidence is %+v", e)
	}
}
