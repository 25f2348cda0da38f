package incidents

import (
	"slices"
	"strconv"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const capacityKeys = "yarn.scheduler.capacity."

// Three nodes of 8 GB, and maps of 1536 MB. A job gets two containers, and its third waits for ever.
func TestRoundingLeavesAJobWaitingForEver(t *testing.T) {
	t.Parallel()
	start := func(settings stock.Settings) (s *waitSite, old, job yarn.ApplicationID) {
		s = newWaitSite(t, 3, settings)
		old, _ = s.submitJob(yarn.Submission{}, workersOf(1, 7168), workersOf(2, 5120))
		s.awaitRunning(old, 3)
		job, _ = s.submitJob(yarn.Submission{Type: "MAPREDUCE"}, workersOf(3, 1536))
		return s, old, job
	}
	s, old, job := start(stock.Settings{"yarn.scheduler.minimum-allocation-mb": "1024"})
	s.awaitRunning(job, 2)
	f := s.finding(job, "no-room", "waits for 1 container of 2048 MiB",
		"asked for 1536 MiB and is charged 2048", "hold 12 such containers, not 15", "has 1024 MiB of 8192 MiB",
		old.String(), "holds 17408 MiB", "counts yarn.nodemanager.resource.memory-mb, not the operating system's free memory", "Restarting the cluster")
	advice := s.tryFor(f, "yarn.scheduler.minimum-allocation-mb")
	if f.Never || advice.Value != "1024" || advice.Line == 0 {
		t.Errorf("want it to wait for now, and the setting's line: %+v", f)
	}
	s.wantNoAlarm(old)
	s.finding("default", "no-room", job.String())

	// Nothing stays held by work that has ended.
	must(t, s.client.Kill(t.Context(), old, "to make room"))
	s.awaitRunning(job, 3)
	s.wantNoAlarm(job)
	s.wantNoAlarm("default")

	s, _, job = start(stock.Settings{advice.Setting: advice.Try})
	s.awaitRunning(job, 3)
}

func TestWaitForTheAMShare(t *testing.T) {
	t.Parallel()
	const key = capacityKeys + "maximum-am-resource-percent"
	s := startWaitSite(t, stock.Settings{key: "0.1"})
	first, second := s.submitSleeper(1024), s.submitSleeper(1024)
	s.awaitRunning(first, 1)
	advice := s.tryFor(s.finding(second, "am-share", first.String(), "holds 1024 MiB", "number 1 in line"), key)
	// The share is rounded up to a whole container, so anything over an eighth of 8 GB admits two.
	if advice.Try != "0.13" {
		t.Errorf("got %+v", advice)
	}
	s.refreshWith(advice)
	s.awaitRunning(second, 1)
}

func TestWaitInLine(t *testing.T) {
	t.Parallel()
	const key = capacityKeys + "root.default.max-parallel-apps"
	s := startWaitSite(t, stock.Settings{key: "1"})
	var ids []yarn.ApplicationID
	for range 4 {
		ids = append(ids, s.submitSleeper(1024))
	}
	f := s.finding(ids[3], "running-limit", "number 3 in line", "Ahead of it: "+ids[1].String(), ids[2].String(), "s old)")
	s.finding("root.default", "running-limit", ids[1].String(), "like 2 more")
	s.refreshWith(s.tryFor(f, key))
	s.awaitRunning(ids[3], 1)
}

func TestWaitAtTheUserLimit(t *testing.T) {
	t.Parallel()
	const key = capacityKeys + "root.default.user-limit-factor"
	s := startWaitSite(t, stock.Settings{
		key: "1", capacityKeys + "root.queues": "default,other", capacityKeys + "root.default.capacity": "50", capacityKeys + "root.other.capacity": "50",
	})
	job, _ := s.submitJob(yarn.Submission{}, workersOf(7, 1024))
	s.awaitRunning(job, 5)
	f := s.finding(job, "user-limit", "user limit of 4096 MiB", "The cluster is not full", "3072 MiB to spare")
	s.refreshWith(s.tryFor(f, key))
	s.awaitRunning(job, 7)
}

func TestAContainerLargerThanAnyNode(t *testing.T) {
	t.Parallel()
	const key = "yarn.nodemanager.resource.memory-mb"
	// Once nodes have had their time to register, such a request is refused at once.
	s := newWaitSite(t, 0, stock.Settings{"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": "600000", key: "1024"})
	own := s.nodeSettings()
	stop := s.startNode(own)
	id := s.submitSleeper(2048)
	f := s.finding(id, "larger-than-any-node", "none offers more than 1024 MiB", "Ask for at most 1024 MiB", "Raising yarn.scheduler.maximum-allocation-mb")
	if all := s.Why(t, id.String()).Findings; !f.Never || f.Severity != explain.Error || len(all) != 1 {
		t.Errorf("want only an error that says never: %+v", all)
	}
	smaller := s.submitSleeper(sizeToAsk(t, f))
	s.awaitRunning(smaller, 1)
	must(t, s.client.Kill(t.Context(), smaller, "it has run"))

	stop()
	own[key] = s.tryFor(f, key).Try
	s.startNode(own)
	s.awaitRunning(id, 1)
}

func TestCPUIsNotScheduled(t *testing.T) {
	t.Parallel()
	run := func(settings stock.Settings) (*waitSite, yarn.ApplicationID) {
		s := startWaitSite(t, settings)
		job, _ := s.submitJob(yarn.Submission{}, client.Request{Count: 1, Size: yarn.Resources{MemoryMiB: 1024, VCores: 4}})
		s.awaitRunning(job, 1)
		return s, job
	}
	s, job := run(nil)
	advice := s.tryFor(s.finding(job, "cpu-not-scheduled", "asked for 4 vcores"), capacityKeys+"resource-calculator")
	s.wantNoAlarm(job)

	s, job = run(stock.Settings{advice.Setting: advice.Try})
	report, err := s.client.Application(t.Context(), job)
	must(t, err)
	noted := slices.ContainsFunc(s.Why(t, job.String()).Findings, func(f explain.Finding) bool { return f.Code == "cpu-not-scheduled" })
	if report.Usage.Used.VCores != 4 || noted {
		t.Errorf("it holds %s; noted: %v", report.Usage.Used, noted)
	}
}

func TestNeitherOfTwoCanGoOn(t *testing.T) {
	t.Parallel()
	s := startWaitSite(t, stock.Settings{"yarn.nodemanager.resource.memory-mb": "6144"})
	a, masterA := s.submitJob(yarn.Submission{}, workersOf(3, 1024))
	b, masterB := s.submitJob(yarn.Submission{}, workersOf(3, 1024))
	s.awaitRunning(a, 3)
	s.awaitRunning(b, 3)
	masterA.Request(workersOf(1, 1024))
	masterB.Request(workersOf(1, 1024))
	f := s.finding(a, "holding-each-other-up", "3 of its 4", a.String()+" has 3 workers, holds 3072 MiB", b.String()+" has 3 workers")

	advice := s.tryFor(f, "bobbin.gang")
	must(t, s.client.Kill(t.Context(), a, "to submit it as a gang"))
	must(t, s.client.Kill(t.Context(), b, "to submit it as a gang"))
	gang := yarn.Submission{Tags: []string{advice.Setting + "=" + advice.Try}}
	a, _ = s.submitJob(gang, workersOf(4, 1024))
	s.awaitRunning(a, 4)
	b, _ = s.submitJob(gang, workersOf(4, 1024))
	must(t, s.client.Kill(t.Context(), a, "it is done"))
	s.awaitRunning(b, 4)
}

// The demand is remembered after the end. TestTheCauseIsFoundInAHugeLog has the rest of this story.
func TestDemandManyTimesTheCluster(t *testing.T) {
	t.Parallel()
	s := startWaitSite(t, nil)
	job, _ := s.submitJob(yarn.Submission{Type: "SPARK"}, workersOf(16_002, 4096))
	s.awaitRunning(job, 2)
	must(t, s.client.Kill(t.Context(), job, "it is stuck"))
	f := s.finding(job, "demand-beyond-cluster", "16000 containers of 4096 MiB", "8000 times the whole cluster")

	executors, err := strconv.Atoi(s.tryFor(f, "spark.dynamicAllocation.maxExecutors").Try)
	must(t, err)
	job, _ = s.submitJob(yarn.Submission{Type: "SPARK"}, workersOf(int32(executors), 4096))
	s.awaitRunning(job, executors)
	s.wantNoAlarm(job)
}
