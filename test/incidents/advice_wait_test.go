package incidents

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestAdviceOnRoom(t *testing.T) {
	t.Parallel()
	s := newWaitSite(t, 0, stock.Settings{offerSetting: "3072"})
	own := s.nodeSettings()
	stop := s.startNode(own)
	s.awaitRunning(s.submitSleeper(2048), 1)
	large := s.submitSleeper(2048)
	f := s.finding(large, "no-room")
	must(t, s.client.Kill(t.Context(), large, "to ask for less"))
	smaller := s.submitSleeper(sizeToAsk(t, f))
	s.awaitRunning(smaller, 1)

	large = s.submitSleeper(1024)
	own[offerSetting] = s.tryFor(s.finding(large, "no-room"), offerSetting).Try
	stop()
	s.startNode(own)
	s.awaitRunning(large, 1)
}

const (
	defaultQueue = capacityKeys + "root.default."
	otherQueue   = capacityKeys + "root.other."
)

// halves has two queues, each guaranteed half of the node's 8 GB.
var halves = stock.Settings{
	capacityKeys + "root.queues": "default,other", defaultQueue + "capacity": "50", otherQueue + "capacity": "50",
	defaultQueue + "user-limit-factor": "2", otherQueue + "user-limit-factor": "2",
}

func TestAdviceOnQueues(t *testing.T) {
	t.Parallel()
	s := startWaitSite(t, halves.With(stock.Settings{defaultQueue + "maximum-capacity": "50", otherQueue + "maximum-capacity": "50"}))

	job, _ := s.submitJob(yarn.Submission{}, workersOf(6, 1024))
	s.awaitRunning(job, 4)
	s.refreshWith(s.tryFor(s.finding(job, "queue-maximum"), defaultQueue+"maximum-capacity"))
	s.awaitRunning(job, 6)
	must(t, s.client.Kill(t.Context(), job, "it has run"))

	gang, _ := s.submitJob(yarn.Submission{Queue: "other", Tags: []string{yarn.GangTagPrefix + "6"}}, workersOf(6, 1024))
	s.refreshWith(s.tryFor(s.finding(gang, "gang-too-large"), otherQueue+"maximum-capacity"))
	s.awaitRunning(gang, 6)
}

func TestAdviceOnAUsersRunningLimit(t *testing.T) {
	t.Parallel()
	const key = capacityKeys + "user.max-parallel-apps"
	s := startWaitSite(t, stock.Settings{key: "1"})
	s.submitSleeper(1024)
	s.submitSleeper(1024)
	last := s.submitSleeper(1024)
	s.refreshWith(s.tryFor(s.finding(last, "running-limit", "The user ", "it runs 1, and may run 1"), key))
	s.awaitRunning(last, 1)
}

// Another user waits for a rack that is not there, and part of the queue is kept for them.
func TestAdviceOnAUsersShare(t *testing.T) {
	const key = defaultQueue + "minimum-user-limit-percent"
	s := startWaitSite(t, stock.Settings{key: "25"})
	t.Setenv("HADOOP_USER_NAME", "ann")
	ann := *s
	ann.client = drive.Connect(t, s.ConfDir)
	elsewhere := workersOf(1, 1024)
	elsewhere.Locality = &client.Locality{Places: []client.Place{{Rack: "/elsewhere"}}, Required: true}
	stuck, _ := ann.submitJob(yarn.Submission{}, elsewhere)
	s.finding(stuck, "room-elsewhere")

	job, _ := s.submitJob(yarn.Submission{}, workersOf(7, 1024))
	s.refreshWith(s.tryFor(s.finding(job, "user-limit", "has 2 users waiting"), key))
	s.awaitRunning(job, 7)
}

func TestAdviceOnAStoppedQueue(t *testing.T) {
	t.Parallel()
	s := startWaitSite(t, stock.Settings{defaultQueue + "state": "STOPPED"})
	s.refreshWith(s.tryFor(s.finding("default", "queue-stopped"), defaultQueue+"state"))
	s.awaitRunning(s.submitSleeper(1024), 1)
}

// The user's limit binds too, and the scheduler lists that first. Raising it, or the queue's maximum, would be in vain.
func TestAGangThatCanNeverFitIsToldSoFirst(t *testing.T) {
	t.Parallel()
	s := startWaitSite(t, halves.With(stock.Settings{defaultQueue + "maximum-capacity": "50", defaultQueue + "user-limit-factor": "1"}))
	gang, _ := s.submitJob(yarn.Submission{Tags: []string{yarn.GangTagPrefix + "9"}}, workersOf(9, 1024))
	s.finding(gang, "gang-too-large", "Its gang of 9 needs 9216 MiB", "Ask for fewer or smaller containers")
	s.finding(gang, "user-limit")
	e := s.Why(t, gang.String())
	if first := e.Findings[0]; first.Code != "gang-too-large" || !first.Never || len(first.Advice) != 1 || e.Answer != first.Summary {
		t.Errorf("got %+v", e)
	}
}

func TestAdviceOnTheFairScheduler(t *testing.T) {
	t.Parallel()
	file := filepath.Join(stock.OpenDir(t), "fair-scheduler.xml")
	allocations := `<allocations><queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
<queue name="few"><maxRunningApps>1</maxRunningApps></queue>
<queue name="narrow"><maxAMShare>0.01</maxAMShare></queue>
<queue name="capped"><maxResources>1024 mb, 8 vcores</maxResources></queue>
</allocations>`
	write := func() {
		must(t, errors.Join(os.WriteFile(file+".new", []byte(allocations), 0o644), os.Rename(file+".new", file)))
	}
	write()
	s := startWaitSite(t, stock.Settings{
		"yarn.resourcemanager.scheduler.class": "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
		"yarn.scheduler.fair.allocation.file":  file,
	})
	for _, c := range []struct {
		queue, element string
		code           explain.Code
	}{{"narrow", "<maxAMShare>", "am-share"}, {"few", "<maxRunningApps>", "running-limit"}, {"capped", "<maxResources>", "queue-maximum"}} {
		submission := yarn.Submission{Queue: c.queue, AMSize: yarn.Resources{MemoryMiB: 1024, VCores: 1}, AMLaunch: s.sleeper()}
		s.submit(submission)
		second := s.submit(submission)
		advice := s.tryFor(s.finding(second, c.code), c.element+" of root."+c.queue)
		allocations = strings.Replace(allocations, c.element+advice.Value+"<", c.element+advice.Try+"<", 1)
		write()
		s.refresh()
		s.awaitRunning(second, 1)
	}
}
