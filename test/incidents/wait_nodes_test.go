package incidents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	trackerSetting = "yarn.resourcemanager.resource-tracker.address"
	offerSetting   = "yarn.nodemanager.resource.memory-mb"
)

func TestNoNodes(t *testing.T) {
	t.Parallel()
	s := newWaitSite(t, 0, nil)
	id := s.submitSleeper(1024)
	s.finding(id, "no-nodes", "No node has ever registered", s.setting(trackerSetting))

	own := s.nodeSettings()
	address := own["yarn.nodemanager.address"]
	own[offerSetting] = "512"
	stop := s.startNode(own)
	s.finding(id, "node-refused", "minimum allocations")
	s.finding(id, "no-nodes", "1 node refused")
	s.finding(address, "node-refused", "yarn.scheduler.minimum-allocation-mb")
	stop()

	// Now it offers more than any host has, which is said before it hurts.
	own[offerSetting] = "100000000"
	stop = s.startNode(own)
	s.awaitRunning(id, 1)
	f := s.finding(address, "node-offers-too-much", "offers 100000000 MiB on a host that has")
	if s.LogLines(t, "offers 100000000 MiB") == "" {
		t.Error("the ResourceManager's log has no warning")
	}
	must(t, s.client.Kill(t.Context(), id, "it has run"))
	stop()

	own[offerSetting] = s.tryFor(f, offerSetting).Try
	s.startNode(own)
	s.awaitRunning(s.submitSleeper(1024), 1)
	s.wantNoAlarm(address)
}

// The node dials an address at which there is no ResourceManager, as one does that has not found its settings.
func TestNodeDialsElsewhere(t *testing.T) {
	t.Parallel()
	s := newWaitSite(t, 0, nil)
	own := s.nodeSettings()
	own[trackerSetting] = stock.ReserveAddress(t, "127.0.0.1")
	stop := s.startNode(own)
	id := s.submitSleeper(1024)
	f := s.finding(id, "no-nodes", "dials its own host")
	stop()
	own[trackerSetting] = s.tryFor(f, trackerSetting).Try
	s.startNode(own)
	s.awaitRunning(id, 1)
}

func (s *waitSite) awaitUnhealthy() {
	s.t.Helper()
	stock.Await(s.t, "the node to be unhealthy", func() bool {
		nodes, err := s.client.Nodes(s.t.Context(), yarn.NodeUnhealthy)
		return err == nil && len(nodes) == 1
	})
}

func TestEveryDiskIsFull(t *testing.T) {
	t.Parallel()
	const threshold = "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage"
	s := newWaitSite(t, 0, nil)
	own := s.nodeSettings()
	own["yarn.nodemanager.disk-health-checker.enable"], own[threshold] = "true", "0"
	stop := s.startNode(own)
	s.awaitUnhealthy()
	id := s.submitSleeper(1024)
	s.finding(id, "no-nodes", "1 node unhealthy")
	f := s.finding(id, "node-unhealthy", own["hadoop.tmp.dir"], threshold, ", clear ")
	report, err := s.client.Application(t.Context(), id)
	must(t, err)
	if !strings.Contains(report.Diagnostics, "is unhealthy") || !strings.Contains(report.Diagnostics, own["hadoop.tmp.dir"]) {
		t.Errorf("the diagnostics are %q, and the finding %q", report.Diagnostics, f.Summary)
	}
	stop()
	own[threshold] = "100"
	s.startNode(own)
	s.awaitRunning(id, 1)
}

func TestEveryLaunchFails(t *testing.T) {
	t.Parallel()
	s := newWaitSite(t, 0, nil)
	own, local := s.nodeSettings(), t.TempDir()
	own["yarn.nodemanager.local-dirs"] = local
	s.startNode(own)
	s.awaitRunning(s.submitSleeper(1024), 1)
	obstacle := filepath.Join(local, "usercache")
	must(t, os.RemoveAll(obstacle))
	must(t, os.WriteFile(obstacle, nil, 0o600))
	for range 3 {
		s.submitSleeper(1024)
	}
	s.awaitUnhealthy()

	id := s.submitSleeper(1024)
	s.finding(id, "node-unhealthy", "has withdrawn itself", obstacle)
	s.finding(own["yarn.nodemanager.address"], "node-unhealthy", "not a directory")
	must(t, os.Remove(obstacle))
	s.awaitRunning(id, 1)
}
