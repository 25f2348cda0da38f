package incidents

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestEndingsAreExplained(t *testing.T) {
	t.Parallel()
	site := startEndingSite(t, stock.Settings{
		"yarn.nodemanager.container-log-monitor.enable":               "true",
		"yarn.nodemanager.container-log-monitor.interval-ms":          "200",
		"yarn.nodemanager.container-log-monitor.dir-size-limit-bytes": "1000000",

		"yarn.resourcemanager.scheduler.monitor.enable":                         "true",
		"yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval":  "100",
		"yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill": "100",
		"yarn.scheduler.capacity.root.queues":                                   "default,owed",
		"yarn.scheduler.capacity.root.default.capacity":                         "50",
		"yarn.scheduler.capacity.root.default.user-limit-factor":                "2",
		"yarn.scheduler.capacity.root.owed.capacity":                            "50",
	})
	// It fills the node, so it runs before the others.
	t.Run("preemption", func(t *testing.T) {
		master, held := site.hold(t, 8, 4096)
		owed := site.submit(t, "true", func(s *yarn.Submission) { s.Queue, s.AMSize.MemoryMiB = "owed", 4096 })
		taken := nextEnding(t, master)
		wantCause(t, site.Why(t, taken.String()), "preempted", "-102", owed.String(), "root.owed", "is guaranteed")
		must(t, site.client.Kill(t.Context(), held[0].ID.Attempt.Application, "enough"))
	})

	t.Run("the earliest exit", func(t *testing.T) {
		master, held := site.hold(t, 2, 128)
		for i, script := range []string{"exit 1", "echo 'java.lang.OutOfMemoryError: Java heap space' >&2; exit 52"} {
			launch, err := client.Command([]string{"/bin/bash", "-c", script, "CoarseGrainedExecutorBackend"}, nil)
			must(t, err)
			must(t, master.Start(t.Context(), held[i], launch))
			nextEnding(t, master)
		}
		id := held[0].ID.Attempt.Application.String()
		if e := site.Why(t, id); !strings.HasPrefix(e.Answer, "It is still running. Earlier: The Spark executor exited with status 1") || e.Findings[0].Severity != explain.Warning {
			t.Errorf("while it runs, the answer is %q", e.Answer)
		}
		must(t, master.Finish(t.Context(), yarn.FinalFailed, "a misleading trace"))
		e := site.Why(t, id)
		if strings.Contains(e.Answer, "still running") {
			t.Errorf("after its end, the answer is %q", e.Answer)
		}
		wantCause(t, e, "program-failed", "heap-full", "only a consequence")
		if e.Findings[0].Subject != held[0].ID.String() {
			t.Errorf("it leads with %s", e.Findings[0].Subject)
		}
	})

	dir := stock.OpenDir(t)
	must(t, os.WriteFile(filepath.Join(dir, "rewritten"), nil, 0o644))
	needs := func(name string) func(*yarn.Submission) {
		return func(s *yarn.Submission) {
			s.AMLaunch.Resources[name] = yarn.LocalResource{
				URL: url.URL{Scheme: "file", Path: filepath.Join(dir, name)}, Modified: time.Unix(1700000000, 0), Type: yarn.ResourceFile, Visibility: yarn.VisibilityApplication,
			}
		}
	}
	for name, c := range map[string]struct {
		script  string
		edit    func(*yarn.Submission)
		code    explain.Code
		phrases []string
	}{
		"a signal":      {"kill -TERM $$", nil, "killed-by-signal", []string{"signal 15"}},
		"over its size": {"{ head -c 200M /dev/zero; sleep 60; } | tail -n 1", nil, "memory-limit", []string{"128 MiB", "tail (pid"}},
		"an empty variable": {
			"", func(s *yarn.Submission) { s.AMLaunch.Commands = []string{"$NO_SUCH_HOME/no/java"} },
			"command-not-runnable", []string{"/no/java", "NO_SUCH_HOME", "127.0.0.1:", "yarn.nodemanager.env-whitelist"},
		},
		"a shuffle service": {
			"true", func(s *yarn.Submission) { s.AMLaunch.ServiceData = map[string][]byte{"spark_shuffle": {1}} },
			"aux-service-missing", []string{"InvalidAuxServiceException", "runs no auxiliary services", "spark.shuffle.service.enabled"},
		},
		"no unregistering": {"true", func(s *yarn.Submission) { s.MaxAttempts = 2 }, "am-did-not-unregister", []string{"happened twice"}},
		"endless logs":     {"head -c 2M /dev/zero; sleep 60", nil, "too-much-written", []string{"dir-size-limit-bytes"}},
		"a missing file":   {"true", needs("absent"), "resource-missing", []string{dir, "not at fault", "spark.yarn.stagingDir"}},
		"a rewritten file": {"true", needs("rewritten"), "resource-changed", []string{"2023-11-14", "found it modified at"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, err := site.client.Wait(patiently(t), site.submit(t, c.script, c.edit))
			must(t, err)
			wantCause(t, site.Why(t, app.ID.String()), c.code, c.phrases...)
		})
	}

	t.Run("an AM that never registers", func(t *testing.T) {
		t.Parallel()
		id := site.submit(t, "echo 'INFO Client: Retrying connect to server: 0.0.0.0/0.0.0.0:8030. Already tried 0 time(s)' >&2; sleep 120", nil)
		var e explain.Explanation
		stock.Await(t, "the log to be quoted", func() bool {
			e = site.Why(t, id.String())
			return len(e.Findings) > 0 && len(e.Findings[0].Quotes) > 0
		})
		wantCause(t, e, "am-not-registered", "cannot reach", "0.0.0.0:8030. Already")
		must(t, site.client.Kill(t.Context(), id, "enough"))
	})
}
