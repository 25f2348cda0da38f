package runner

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	nodeMemory = "yarn.nodemanager.resource.memory-mb"
	// meet ends only if all the indexes run at once. They meet in the directory $0.
	meet = `touch "$0/$BOBBIN_INDEX"; until [ $(ls "$0" | wc -l) -ge $BOBBIN_COUNT ]; do sleep 0.02; done; `
	// onlyFirst picks the first container to come by. It needs a directory $0.
	onlyFirst = `mkdir "$0/.first" 2>/dev/null`
)

func gangOf(count int, memory int64, text string, args ...string) Job {
	job := script(count, text, args...)
	job.Gang, job.Size.MemoryMiB = true, memory
	return job
}

// awaitRunning waits until so many ApplicationMasters have registered.
func awaitRunning(t *testing.T, cluster *testcluster.Cluster, count int) {
	t.Helper()
	c := connect(t, cluster.ConfDir)
	stock.Await(t, "the ApplicationMasters", func() bool {
		reports, err := c.Applications(t.Context(), client.Filter{States: []yarn.ApplicationState{yarn.ApplicationRunning}})
		return err == nil && len(reports) == count
	})
}

func TestAFailureStopsTheGangOrRunsAllOfItAgain(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	job := gangOf(3, 128, `echo up; `+meet+`[ $BOBBIN_INDEX = 1 ] && exit 7; sleep 600`, t.TempDir())
	r := begin(t, cluster, job)
	r.wantStatus(t, 7)
	r.stdout.wantTimes(t, "up", 3)
	r.stderr.wantTimes(t, "[1] exited with status 7; stopping the gang\n", 1)
	r.stderr.wantTimes(t, "index 1 failed with status 7", 1)
	r.stderr.wantTimes(t, "-105", 0)

	// Index 0 succeeds and 2 is stopped, yet both run again.
	job = gangOf(3, 128, `echo up; [ -e "$0/.first" ] && exit; `+meet+`case $BOBBIN_INDEX in 1) `+onlyFirst+`; exit 7;; 2) sleep 600;; esac`, t.TempDir())
	job.Retries = 1
	r = begin(t, cluster, job)
	r.wantStatus(t, 0)
	r.stdout.wantTimes(t, "up", 6)
	r.stderr.wantTimes(t, "stopping the gang, to run all of it again\n", 1)
}

func TestWhatIsLostWithANodeRunsAgainAtNoCost(t *testing.T) {
	t.Parallel()
	for _, inGang := range []bool{false, true} {
		cluster, gate := testcluster.Start(t, map[string]string{nodeMemory: "1152"}), filepath.Join(t.TempDir(), "gate")
		job := gangOf(2, 1024, `echo up; `+awaitFile, gate)
		job.Gang = inGang
		r := begin(t, cluster, job)
		awaitRunning(t, cluster, 1)
		doomed := cluster.AddNode(map[string]string{nodeMemory: "1024"})
		r.awaitStarts(t, 2)
		must(t, doomed.Close())
		cluster.AddNode(map[string]string{nodeMemory: "1024"})
		starts := map[bool]int{false: 3, true: 4}[inGang]
		r.awaitStarts(t, starts)
		must(t, os.WriteFile(gate, nil, 0o600))
		r.wantStatus(t, 0)
		r.stdout.wantTimes(t, "up", starts)
		r.stderr.wantTimes(t, "(this does not count as a failure)", 1)
	}
}

func TestOnlyPreemptionIsFreeForEver(t *testing.T) {
	for status, want := range map[yarn.ExitStatus]int{
		yarn.ExitPreempted: 100, yarn.ExitAborted: maxLosses + 2, yarn.ExitDisksFailed: maxLosses + 2, yarn.ExitPhysicalMemory: 2, 1: 2,
	} {
		m, again := &master{plan: plan{Retries: 2}, indexes: make([]index, 1)}, 0
		for ; again < 100; again++ {
			if m.judge(event{End: new(endingOf(yarn.ContainerStatus{ExitStatus: status}))}); m.failed > 0 {
				break
			}
		}
		if again != want {
			t.Errorf("an index that always ends with %d ran again %d times, want %d", status, again, want)
		}
	}
}

// Hadoop grants a gang in parts. The indexes leave their traces in files.
func TestAGangOnHadoopStartsWholeAndSitsOnNoPart(t *testing.T) {
	t.Parallel()
	hadoop := stock.StartCluster(t, stock.HadoopYARN, 1, stock.Settings{nodeMemory: "3456"})
	hadoop.AwaitListening(t)
	cluster := &testcluster.Cluster{ConfDir: hadoop.ConfDir}
	staged := func(o *Options) { o.Cluster.Overrides = []string{"bobbin.run.staging-dir=" + stock.OpenDir(t)} }

	// There is room for three tasks. The gang comes to hold two, and only by giving them back lets the next job through.
	gate, traces, blockers := filepath.Join(t.TempDir(), "gate"), t.TempDir(), t.TempDir()
	blocker := script(1, `touch "$1/up"; `+awaitFile, gate, blockers)
	blocker.Size.MemoryMiB = 1024
	first := begin(t, cluster, blocker, staged)
	stock.Await(t, "the blocker", func() bool { up, _ := os.ReadDir(blockers); return len(up) > 0 })
	job := gangOf(3, 1024, meet, traces)
	job.patience = time.Second
	whole := begin(t, cluster, job, staged)
	c := connect(t, hadoop.ConfDir)
	stock.Await(t, "the gang to hold a part", func() bool {
		reports, _ := c.Applications(t.Context(), client.Filter{Tags: job.tags()})
		return len(reports) == 1 && reports[0].Usage.Containers == 3
	})

	next := script(1, "true")
	next.Size.MemoryMiB = 1024
	begin(t, cluster, next, staged).wantStatus(t, 0)
	if early, _ := os.ReadDir(traces); len(early) > 0 {
		t.Errorf("%v started without the rest", early)
	}
	must(t, os.WriteFile(gate, nil, 0o600))
	first.wantStatus(t, 0)
	whole.wantStatus(t, 0)
}
