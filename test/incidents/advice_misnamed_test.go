package incidents

import (
	"encoding/json"
	"log/slog"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/rm"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/test/vm"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A node registers under a loopback name at which it does not listen, as one on another host would.
// It must call from an address that is not loopback, so this runs in the VM, which has no network.
func TestNodeUnderALoopbackName(t *testing.T) {
	t.Parallel()
	const (
		code     = "node-misnamed"
		hostname = "yarn.nodemanager.hostname"
		address  = "192.0.2.7"
	)
	if !vm.Run(t) {
		followed.enter(t, code)
		return
	}
	stock.Output(t, stock.Command(t, "ip", "address", "add", address+"/32", "dev", "lo"))
	dir := t.TempDir()
	settings, err := config.Load(config.Options{Dir: dir, Defaults: soundSite.With(stock.Settings{
		"hadoop.tmp.dir": t.TempDir(), "bobbin.security.trust-network": "true", offerSetting: "1024",
		"yarn.resourcemanager.hostname": address, "yarn.nodemanager.bind-host": address,
		"yarn.nodemanager.disk-health-checker.enable": "false", "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
	})})
	must(t, err)
	must(t, settings.WriteDir(dir))
	options := rm.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	options.Settings, err = settings.ResourceManager()
	must(t, err)
	options.Queues, err = queues.Load(settings)
	must(t, err)
	manager, err := rm.Start(options)
	must(t, err)
	t.Cleanup(func() { must(t, manager.Close()) })
	s := &waitSite{t: t, settings: settings, marks: stock.OpenDir(t)}
	s.client = drive.Connect(t, dir)

	stop := s.startNode(stock.Settings{hostname: "127.0.0.1"})
	var nodes []yarn.NodeReport
	stock.Await(t, "the node", func() bool {
		nodes, err = s.client.Nodes(t.Context())
		must(t, err)
		return len(nodes) > 0
	})
	var e explain.Explanation // The VM has no bobbin command.
	route := "http://" + manager.Addresses().Web + "/api/v1/why/" + nodes[0].ID.String()
	must(t, json.Unmarshal([]byte(stock.Output(t, stock.Command(t, "wget", "-q", "-O", "-", route))), &e))
	wantCause(t, e, code, "registered from "+address)
	stop()

	s.startNode(stock.Settings{hostname: s.tryFor(e.Findings[0], hostname).Try})
	s.awaitRunning(s.submitSleeper(128), 1)
}
