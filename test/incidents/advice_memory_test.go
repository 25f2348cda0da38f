package incidents

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// untilKilled is less than any wait for it, so work that is wrongly spared fails its test with its evidence.
	untilKilled = time.Minute
	// excessMiB takes work past its limit however little the JVM itself needs.
	excessMiB = 32
	// someSamples is how long work holds its memory where the node should let it be.
	someSamples = 500 * time.Millisecond
	// idleEnough is how long why wants to have measured memory before it calls that idle.
	idleEnough = 2 * time.Second
)

var closeWatch = stock.Settings{"yarn.nodemanager.container-monitor.interval-ms": "200"}

// follow runs some work under settings, takes the finding's value for key, and runs the same work with that.
func (s hogSite) follow(t *testing.T, as standIn, settings stock.Settings, w work, code explain.Code, key string) {
	size, heap := as.sizing(t, settings)
	first := s.run(t, as, size, heap, w)
	for code == "memory-idle" && measuredFor(first.Evidence) < idleEnough && first.ExitStatus == yarn.ExitSuccess {
		w.hold = longer(t, w.hold)
		first = s.run(t, as, size, heap, w)
	}
	if (first.ExitStatus == yarn.ExitSuccess) != (code == "memory-idle") {
		t.Fatalf("%+v in %d MiB ended with %d: %s\n%+v", w, size, first.ExitStatus, first.Diagnostics, *first.Evidence)
	}
	t.Logf("%s: %+v", first.ID, *first.Evidence)
	f := awaitFinding(t, s.Cluster, first.ID.Attempt.Application, code)
	if key == "" {
		settings = stock.Settings{key: fmt.Sprint(sizeToAsk(t, f))}
	} else {
		advice := tryFor(t, f, key)
		if advice.Value != "" && advice.Value != settings[key] {
			t.Errorf("%s is %s, not %s", key, settings[key], advice.Value)
		}
		settings = settings.With(stock.Settings{key: advice.Try})
	}

	newSize, newHeap := as.sizing(t, settings)
	if shrinks := newSize < size; shrinks != (code == "memory-idle") {
		t.Errorf("%v takes it from %d MiB to %d", settings, size, newSize)
	}
	w.hold = someSamples
	s.wantSuccess(t, s.run(t, as, newSize, newHeap, w))
}

// longer is for work that a busy node sampled for too short a time.
func longer(t *testing.T, hold time.Duration) time.Duration {
	if hold > untilKilled/2 {
		t.Fatalf("work that lasted %v was not measured for %v", hold, idleEnough)
	}
	return 2 * hold
}

func measuredFor(seen *yarn.Evidence) time.Duration {
	if seen.PeakMemoryBytes == 0 { // a sample of a process that is exiting measures nothing
		return 0
	}
	return seen.History[len(seen.History)-1].Time.Sub(seen.Launched)
}

func TestAdviceOnMemory(t *testing.T) {
	s := hogSite{java: hogJava(t), tokens: filepath.Join(t.TempDir(), "tokens"), tokensLock: new(sync.Mutex)}
	s.endingSite = startEndingSite(t, closeWatch.With(stock.Settings{offerSetting: "131072", maximumSetting: "8192"}))
	t.Setenv("HADOOP_TOKEN_FILE_LOCATION", s.tokens)

	// They mostly wait, so they do not take turns as parallel tests would.
	var all sync.WaitGroup
	defer all.Wait()
	start := func(name string, test func(*testing.T)) { all.Go(func() { t.Run(name, test) }) }
	for _, as := range standIns {
		small := stock.Settings{as.heapKey: as.small}.With(stock.Settings{as.outsideKey: as.small})
		size, heap := as.sizing(t, small)
		start(as.role+", short of memory", func(t *testing.T) {
			s.follow(t, as, small, work{heap / 2, size - heap/2 + excessMiB, untilKilled}, "memory-limit", as.outsideKey)
			if as.heapKey != "" {
				s.follow(t, as, small, work{inside: heap + 1}, "heap-full", as.heapKey)
			}
		})
		start(as.role+", idle", func(t *testing.T) {
			large := "6144" + strings.TrimLeft(as.small, "0123456789")
			s.follow(t, as, stock.Settings{as.heapKey: large}, work{inside: as.busyMiB, hold: idleEnough + someSamples}, "memory-idle", as.heapKey)
		})
	}
	start("bobbin run, short of memory", func(t *testing.T) {
		id, output, _ := s.runCommand(t, "--memory=128m", untilKilled)
		if flag := s.followInRun(t, id, "memory-limit"); !strings.Contains(output, flag) {
			t.Errorf("it did not print %s:\n%s", flag, output)
		}
	})
	start("bobbin run, idle", func(t *testing.T) {
		for hold := idleEnough + someSamples; ; hold = longer(t, hold) {
			id, _, err := s.runCommand(t, "--memory=2g", hold)
			must(t, err)
			worker := yarn.ContainerID{Attempt: yarn.AttemptID{Application: id, Number: 1}, Sequence: 2}
			if measuredFor(s.awaitEvidence(t, worker).Evidence) >= idleEnough {
				s.followInRun(t, id, "memory-idle")
				return
			}
		}
	})
	start("doctor", s.followOnHeap)
	start("virtual memory", s.followVirtual)
}

var applicationID = regexp.MustCompile(`application_\d+_\d+`)

// runCommand has bobbin run hold 150 MiB.
func (s hogSite) runCommand(t *testing.T, memoryFlag string, hold time.Duration) (id yarn.ApplicationID, output string, failure error) {
	t.Helper()
	script := fmt.Sprintf("{ head -c 150M /dev/zero; sleep %f; } | tail -n 1 >/dev/null", hold.Seconds())
	cmd := stock.BobbinCommand(t, "run", "--conf", s.ConfDir, "-D", "bobbin.run.staging-dir="+stock.OpenDir(t), memoryFlag, "--", "sh", "-c", script)
	text, failure := cmd.CombinedOutput()
	id, err := yarn.ParseApplicationID(string(applicationID.Find(text)))
	if err != nil {
		t.Fatalf("%v: %s", failure, text)
	}
	return id, string(text), failure
}

func (s hogSite) followInRun(t *testing.T, id yarn.ApplicationID, code explain.Code) (flag string) {
	advice := tryFor(t, awaitFinding(t, s.Cluster, id, code), "--memory")
	flag = advice.Setting + "=" + advice.Try
	if _, output, err := s.runCommand(t, flag, someSamples); err != nil {
		t.Errorf("with %s: %v\n%s", flag, err, output)
	}
	return flag
}

func (s hogSite) followVirtual(t *testing.T) {
	const check, ratio = "yarn.nodemanager.vmem-check-enabled", "yarn.nodemanager.vmem-pmem-ratio"
	site := newWaitSite(t, 0, closeWatch)
	s.endingSite = endingSite{site.Cluster, site.client}
	own := stock.Settings(site.nodeSettings()).With(stock.Settings{check: "true"})
	runUnder := func(settings stock.Settings, hold time.Duration) yarn.ContainerReport {
		defer site.startNode(settings)()
		return s.run(t, standIn{}, 1024, 30<<10, work{hold: hold})
	}
	f := site.finding(runUnder(own, untilKilled).ID, "virtual-memory-limit")
	for _, key := range []string{check, ratio} {
		s.wantSuccess(t, runUnder(own.With(stock.Settings{key: tryFor(t, f, key).Try}), someSamples))
	}
}
