package stock

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// EtcdOptions describe an etcd cluster. The zero value is one member with etcd's defaults.
type EtcdOptions struct {
	Members int
	// Flags go to every member. With --cert-file among them, the endpoints are https.
	Flags []string
	// CtlFlags let etcdctl in.
	CtlFlags []string
}

// Etcd is a cluster on loopback that lasts until the test ends.
type Etcd struct {
	Endpoints []string
	Members   []*Process

	t        testing.TB
	ctlFlags []string
}

// StartEtcd returns once every member is healthy, or skips the test if etcd is not in the cache.
// $BOBBIN_TEST_ETCD names another etcd program, to try another release.
func StartEtcd(t testing.TB, options EtcdOptions) *Etcd {
	t.Helper()
	program, scheme := cmp.Or(os.Getenv("BOBBIN_TEST_ETCD"), filepath.Join(etcdPrograms.need(t), "etcd")), "http://"
	if slices.ContainsFunc(options.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--cert-file") }) {
		scheme = "https://"
	}
	e := &Etcd{t: t, ctlFlags: options.CtlFlags}
	var peers []string
	for i := range max(options.Members, 1) {
		e.Endpoints = append(e.Endpoints, scheme+ReserveAddress(t, loopback))
		peers = append(peers, fmt.Sprintf("etcd%d=http://%s", i, ReserveAddress(t, loopback)))
	}
	for i, endpoint := range e.Endpoints {
		name, peer, _ := strings.Cut(peers[i], "=")
		e.Members = append(e.Members, StartProcess(t, name, append([]string{
			program, "--name", name, "--data-dir", filepath.Join(t.TempDir(), name), "--logger", "zap", "--log-level", "warn",
			"--listen-client-urls", endpoint, "--advertise-client-urls", endpoint,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", strings.Join(peers, ","),
		}, options.Flags...)...))
	}
	e.AwaitHealth()
	return e
}

// AwaitHealth waits until every member answers a read.
func (e *Etcd) AwaitHealth() {
	e.t.Helper()
	Await(e.t, "etcd to be healthy", func() bool {
		_, err := e.Ctl("endpoint", "health")
		return err == nil
	})
}

// Ctl runs etcdctl on the cluster, and returns what it printed.
func (e *Etcd) Ctl(args ...string) (string, error) {
	args = slices.Concat([]string{"--endpoints", strings.Join(e.Endpoints, ",")}, e.ctlFlags, args)
	out, err := exec.CommandContext(e.t.Context(), filepath.Join(etcdPrograms.need(e.t), "etcdctl"), args...).CombinedOutput()
	return string(out), err
}
