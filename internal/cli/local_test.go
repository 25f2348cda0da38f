package cli

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

// startPrivate starts a local cluster with the defaults of `bobbin dev`. The caller closes it.
func startPrivate(t *testing.T, nodes int, overrides ...string) *localCluster {
	t.Helper()
	settings, err := config.Load(config.Options{Dir: t.TempDir(), Defaults: laptopDefaults, Overrides: append(overrides, "hadoop.tmp.dir="+t.TempDir())})
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := startLocal(t.Context(), localOptions{Dir: t.TempDir(), Settings: settings, Nodes: nodes, Private: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestALocalClusterIsNotToldToRunRMAdmin(t *testing.T) {
	cluster := startPrivate(t, 0, "yarn.scheduler.capacity.root.default.state=STOPPED")
	var out strings.Builder
	Main([]string{"bobbin", "why", "--json", "--conf", cluster.ConfDir(), "default"}, &out, &out)
	if got := out.String(); strings.Contains(got, "rmadmin") || !strings.Contains(got, "RUNNING") || !strings.Contains(got, "with -D") {
		t.Errorf("got %s", got)
	}
	if err := cluster.Close(); err != nil {
		t.Error(err)
	}
}

// haSettings name a site whose every address is on a port that nothing can listen on.
func haSettings() []string {
	pairs := []string{"yarn.resourcemanager.ha.enabled=true", "yarn.resourcemanager.ha.rm-ids=a,b", "bobbin.store.etcd.endpoints=http://127.0.0.1:0"}
	for _, key := range []string{clientKey, schedulerKey, trackerKey, adminKey, webKey} {
		pairs = append(pairs, key+".a=127.0.0.2:0", key+".b=127.0.0.3:0")
	}
	return pairs
}

func TestALocalClusterLeavesTheSitesHAAlone(t *testing.T) {
	cluster := startPrivate(t, 1, append(haSettings(), "bobbin.store.etcd.user=u", "bobbin.store.etcd.password-file=/absent", "yarn.resourcemanager.connect.max-wait.ms=20000")...)
	if err := cluster.Close(); err != nil {
		t.Error(err)
	}
	written, err := config.Load(config.Options{Dir: cluster.ConfDir()})
	if err != nil {
		t.Fatal(err)
	}
	if rm, err := written.ResourceManager(); err != nil || rm.Etcd != nil {
		t.Errorf("its settings name the etcd %v (%v)", rm.Etcd, err)
	}
	if site, err := written.Client(); err != nil || site.ClientAddresses.String() != cluster.rm.Addresses().Client {
		t.Errorf("its clients would call %s (%v)", site.ClientAddresses, err)
	}
}
