package rm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestRefreshQueuesIsAllOrNothing(t *testing.T) {
	m := newManaged(t, map[string]string{queueFile: halves()})
	for content, words := range map[string]string{
		halves("root.default.capacity=60", "root.b.capacity=60"):                                      queueFile + ":6: ",
		halves("resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"): "resource-calculator has changed, which needs a restart",
		properties(fairClass): "scheduler.class has changed",
		"<configuration>":     queueFile + ":1",
	} {
		m.write(queueFile, content)
		wantRefusal(t, m.askToRefresh(protocol.RefreshQueues), yarn.ErrRefused, words)
		if got := m.queue("b").GetCapacity(); got != 0.5 {
			t.Errorf("after a refusal, b has %v", got)
		}
	}

	m.write("yarn-site.xml", properties("yarn.scheduler.minimum-allocation-mb=512", "yarn.acl.enable=true"))
	m.write(queueFile, halves("root.default.capacity=25", "root.b.capacity=75", "queue-mappings=u:alice:b", "lazy-preemption-enabled=x", "workflow-priority-mappings=x"))
	must(t, m.askToRefresh(protocol.RefreshQueues))
	if got, placed := m.queue("b").GetCapacity(), m.report(m.run(yarn.Submission{Unmanaged: true})).GetQueue(); got != 0.75 || placed != "root.b" {
		t.Errorf("b has %v, and alice goes to %s", got, placed)
	}
	m.wantLogged("workflow-priority-mappings")
	m.wantLogged(`only at the next start" setting=yarn.scheduler.minimum-allocation-*`)
	m.wantLogged(`only at the next start" setting=yarn.acl.enable`)
}

func TestTheFairFileReloadsOnceItHasSettled(t *testing.T) {
	const name = "fair-scheduler.xml"
	weighing := func(weight string) string {
		return "<allocations><queue name='a'><weight>" + weight + "</weight></queue></allocations>"
	}
	m := newManaged(t, map[string]string{"yarn-site.xml": properties(fairClass), name: weighing("1")})
	path, watch, now := filepath.Join(m.dir, name), &allocationWatch{rm: m.RM}, time.Now()
	edit := func(content string, at time.Time) {
		m.write(name, content)
		must(t, os.Chtimes(path, at, at))
	}
	poll := func(want float32) {
		t.Helper()
		if watch.poll(now); m.queue("a").GetWeight() != want {
			t.Errorf("the weight is %v, want %v", m.queue("a").GetWeight(), want)
		}
	}

	edit(weighing("2"), now.Add(-time.Minute))
	poll(2)
	edit(weighing("heavy"), now.Add(-30*time.Second))
	poll(2)
	poll(2)
	if count := strings.Count(m.logs.String(), "cannot reload the queues"); count != 1 {
		t.Errorf("one bad file was logged %d times", count)
	}
	// A file that is still being written waits for the next poll, and so does one from a fast clock.
	edit(weighing("3"), now.Add(time.Hour))
	poll(2)
	poll(3)

	must(t, os.Remove(path))
	poll(3)
	wantRefusal(t, m.askToRefresh(protocol.RefreshQueues), yarn.ErrRefused, name+" is gone")
}

func (m *managed) queue(name string) *pb.QueueInfo {
	m.t.Helper()
	return call(m.t, protocol.GetQueue, m.clients, &pb.QueueRequest{QueueName: &name}).GetQueueInfo()
}

func TestRefreshLogsAShareThatAdmitsOneApplication(t *testing.T) {
	site := func(share string) string {
		return properties("yarn.nodemanager.resource.memory-mb=8192", "yarn.scheduler.capacity.maximum-am-resource-percent="+share)
	}
	m := newManaged(t, map[string]string{"yarn-site.xml": site("0.5")})
	for _, share := range []string{"0.25", "0.1"} {
		m.write("yarn-site.xml", site(share))
		must(t, m.refresh(t.Context(), m.refreshQueues))
		if logged := strings.Contains(m.logs.String(), "code=conf-one-application"); logged != (share == "0.1") {
			t.Errorf("with a share of %s, the log is:\n%s", share, m.logs.String())
		}
	}
}
