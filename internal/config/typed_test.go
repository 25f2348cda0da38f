package config

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line can still choose another
		panic(err)
	}
	lookupIP = fakeLookupIP
	m.Run()
}

func fakeLookupIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	hosts := map[string]string{"localhost": "::1 127.0.0.1", "debian": "127.0.1.1", "rm": "192.0.2.1", "both": "127.0.1.1 192.0.2.1"}
	var ips []netip.Addr
	for ip := range strings.FieldsSeq(hosts[host]) {
		ips = append(ips, netip.MustParseAddr(ip))
	}
	if len(ips) == 0 {
		return nil, errors.New("no such host")
	}
	return ips, nil
}

func local(port int, k key) Address { return Address{"127.0.0.1", port, k.name, builtIn} }

func TestDefaults(t *testing.T) {
	s := load(t, Options{Overrides: []string{"hadoop.tmp.dir=/t"}})
	gotRM, rmErr := s.ResourceManager()
	gotNode, nodeErr := s.Node()
	gotClient, clientErr := s.Client()
	if err := errors.Join(rmErr, nodeErr, clientErr); err != nil {
		t.Fatal(err)
	}
	const day = 24 * time.Hour
	want := []any{ResourceManager{
		ClientAddress: local(8032, rmAddress), SchedulerAddress: local(8030, schedulerAddress), TrackerAddress: local(8031, trackerAddress),
		WebAddress:   local(8088, webAddress),
		WebHost:      "127.0.0.1",
		Proxy:        Proxy{Silence: time.Minute, ClusterPorts: []int{8032, 8030, 8031, 8033, 8088}},
		Delegation:   Delegation{MaxLifetime: 7 * day, RenewInterval: day, SweepInterval: time.Hour, MaxTokens: 200_000, MaxTokensPerUser: 20_000},
		REST:         REST{Submissions: true},
		AdminAddress: local(8033, adminAddress), AdminAnyPort: true, Hosts: Hosts{DrainTimeout: time.Hour},
		Access: Access{
			Admins: acl.List{Everyone: true},
			Groups: Groups{Static: map[string][]string{"dr.who": nil}, Remember: 5 * time.Minute, RememberEmpty: 30 * time.Second},
		},
		MaxFrameBytes: 128 << 20, StateDir: "/t/bobbin/resourcemanager",
		Audit: Audit{FileBytes: 100 << 20, Backups: 9},

		SchedulingWait: 10 * time.Second,
		MaxAttempts:    2, GlobalMaxAttempts: 2,
		MaxCompletedApplications: 100_000, MaxDiagnosticsBytes: 64 << 10, MaxTags: 10, MaxTagLength: 100,
		AMExpiry: 15 * time.Minute, NodeExpiry: 10 * time.Minute, ContainerExpiry: 10 * time.Minute, HeartbeatInterval: time.Second,
		AMRMKeyInterval: day, NMKeyInterval: day, ContainerKeyInterval: day,
	}, Node{
		TrackerAddresses: Addresses{local(8031, trackerAddress)}, ConnectMaxWait: 15 * time.Minute, ConnectRetry: 30 * time.Second,
		Address: local(8041, nodeAddress), WebAddress: local(8042, nodeWebAddress), Host: "127.0.0.1", MaxFrameBytes: 128 << 20,
		StateDir: "/t/bobbin/nodemanager", LocalDirs: []string{"/t/nm-local-dir"}, LogDirs: []string{"/t/logs/userlogs"}, LogRetention: 3 * time.Hour,
		EnvWhitelist: strings.Split(envWhitelist.fallback, ","), AdminEnv: map[string]string{"MALLOC_ARENA_MAX": "$MALLOC_ARENA_MAX"},
		KillDelay: 250 * time.Millisecond, LimitUsers: true, LocalUser: "nobody",
		FileSystems: gotNode.FileSystems, // has a test of its own
		Limits:      Limits{CheckPhysical: true, VirtualRatio: 2.1, Interval: 3 * time.Second, Cgroup: CgroupAuto, CPUPercent: 100, MaxTasks: 16384},
		Cache:       Cache{TargetBytes: 10 << 30, CleanupInterval: 10 * time.Minute, UserFetches: 4, MaxUnpackedBytes: 64 << 30, MaxUnpackedEntries: 1_000_000},
		Health:      Health{DiskInterval: 2 * time.Minute, MinHealthyDisks: 0.25, Full: DiskThreshold{ByPercent: true, Percent: 90}, Return: DiskThreshold{ByPercent: true, Percent: 90}},
	}, Client{
		ClientAddresses: Addresses{local(8032, rmAddress)}, SchedulerAddresses: Addresses{local(8030, schedulerAddress)},
		StagingDir: "/tmp/bobbin-staging-" + jvmProperties()["user.name"], ConnectMaxWait: 15 * time.Minute,
	}}
	if diff := cmp.Diff(want, []any{gotRM, gotNode, gotClient}); diff != "" {
		t.Error(diff)
	}
}

func TestSiteValues(t *testing.T) {
	s := site(t,
		maxAttempts.name+"= 5 ", amExpiry.name+"=2m", nodeMemory.name+"=0x1000",
		localDirs.name+"=file:///a%20b, /c/,\n/c,", limitUsers.name+"=no", nodeConnectWait.name+"=-1",
		adminEnv.name+"=A=1,B=$A:2", adminEnv.name+".A=3,4")
	r, rmErr := s.ResourceManager()
	n, nodeErr := s.Node()
	if err := errors.Join(rmErr, nodeErr); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ got, want any }{
		"GlobalMaxAttempts": {r.GlobalMaxAttempts, 5},
		"AMExpiry":          {r.AMExpiry, 2 * time.Minute},
		"Resources":         {n.Resources, yarn.Resources{MemoryMiB: 4096}},
		"LocalDirs":         {n.LocalDirs, []string{"/a%20b", "/c"}},
		"LimitUsers":        {n.LimitUsers, true},
		"ConnectMaxWait":    {n.ConnectMaxWait < 0, true},
		"AdminEnv":          {n.AdminEnv, map[string]string{"A": "3,4", "B": "$A:2"}},
		"ConfDir":           {n.ConfDir, s.Dir()},
	} {
		if !cmp.Equal(c.got, c.want) {
			t.Errorf("%s is %v; want %v", name, c.got, c.want)
		}
	}
}

func TestBadValueGivesOriginKeyValueAndCause(t *testing.T) {
	for pair, cause := range map[string]string{
		nodeMemory.name + "=8g":           "want a whole number",
		nodeVCores.name + "=0":            "or -1 to measure",
		maxAttempts.name + "=0":           "want at least 1",
		nodeExpiry.name + "=10m":          "want a whole number",
		nodeExpiry.name + "=500":          "must not be less than " + heartbeat.name,
		amKeyRoll.name + "=60":            "three times as long as " + amExpiry.name,
		rmHostname.name + "=rm:8032":      "with no port",
		rmAddress.name + "=localhost:1e3": "want host or host:port",
		localDirs.name + "=hdfs://nn/a":   "want a local path",
		logDirs.name + "=${gone}/logs":    `"${gone}" has no value`,
		logDirs.name + "=,":               "at least one directory",
	} {
		s := site(t, pair)
		_, rmErr := s.ResourceManager()
		_, nodeErr := s.Node()
		name, value, _ := strings.Cut(pair, "=")
		wantError(t, errors.Join(rmErr, nodeErr), fmt.Sprintf("yarn-site.xml:1: %s is %q: ", name, value), cause)
		if lines := fmt.Sprint(rmErr); strings.Contains(lines, "\n") {
			t.Errorf("one fault gave several errors:\n%s", lines)
		}
	}
}

func TestUnsupportedSettingsStopByName(t *testing.T) {
	for pair, want := range map[string]string{
		"yarn.acl.enable=true":                      "",
		nm + "runtime.linux.sandbox-mode=enforcing": "node",
		"hadoop.security.authentication=SIMPLE":     "",
		"yarn.acl.enable=0":                         "",
	} {
		s := site(t, pair)
		_, rmErr := s.ResourceManager()
		_, nodeErr := s.Node()
		_, clientErr := s.Client()
		name, _, _ := strings.Cut(pair, "=")
		for who, err := range map[string]error{"rm": rmErr, "node": nodeErr, "client": clientErr} {
			if strings.Contains(want, who) {
				wantError(t, err, "yarn-site.xml:1: "+name, "does not support")
			} else if err != nil {
				t.Errorf("%s stops the %s: %v", pair, who, err)
			}
		}
	}
}

func TestLinuxExecutorNeedsRoot(t *testing.T) {
	r := &reader{Settings: site(t, executorClass.name+"=org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor")}
	if r.checkExecutor(0); r.err() != nil {
		t.Error(r.err())
	}
	r.checkExecutor(1000)
	wantError(t, r.err(), executorClass.name, "root")
}

func TestBinding(t *testing.T) {
	machine, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	trust := " " + trustNetwork.name + "=true"
	// The RM's client and tracker ports; what the node dials, binds and advertises.
	for pairs, want := range map[string]string{
		"rm.hostname=localhost":                          "127.0.0.1:8032 127.0.0.1:8031 localhost:8031 127.0.0.1:8041 127.0.0.1",
		"rm.hostname=debian nm.hostname=debian":          "127.0.1.1:8032 127.0.1.1:8031 debian:8031 127.0.1.1:8041 debian",
		"rm.hostname=[::1] nm.address=127.0.0.2:0":       "[::1]:8032 [::1]:8031 [::1]:8031 127.0.0.2:0 127.0.0.2",
		"rm.address=${yarn.resourcemanager.hostname}:1":  "127.0.0.1:1 127.0.0.1:8031 127.0.0.1:8031 127.0.0.1:8041 127.0.0.1",
		"rm.bind-host=0.0.0.0 nm.hostname=rm" + trust:    "127.0.0.1:8032 127.0.0.1:8031 127.0.0.1:8031 127.0.0.1:8041 127.0.0.1",
		"rm.hostname=rm" + trust:                         "rm:8032 rm:8031 rm:8031 0.0.0.0:8041 " + machine,
		"rm.address=http://rm nm.hostname=n1" + trust:    "rm:8032 0.0.0.0:8031 127.0.0.1:8031 n1:8041 n1",
		"rm.hostname=rm rm.bind-host=::" + trust:         "[::]:8032 [::]:8031 rm:8031 0.0.0.0:8041 " + machine,
		"rm.hostname=rm nm.bind-host=192.0.2.9" + trust:  "rm:8032 rm:8031 rm:8031 192.0.2.9:8041 " + machine,
		"rm.hostname=rm":                                 "refused",
		"rm.hostname=both":                               "refused",
		"rm.hostname=unknown":                            "refused",
		"rm.hostname=0.0.0.0":                            "refused",
		"rm.scheduler.address=0.0.0.0:8030":              "refused",
		"rm.hostname=rm " + trustNetwork.name + "=maybe": "refused",
	} {
		s := site(t, strings.Fields(strings.NewReplacer("rm.", rm, "nm.", nm).Replace(pairs))...)
		r, rmErr := s.ResourceManager()
		n, nodeErr := s.Node()
		if want == "refused" {
			wantError(t, rmErr, "yarn-site.xml:1", "set bobbin.security.trust-network=true")
			wantError(t, nodeErr, "yarn-site.xml:1", "set bobbin.security.trust-network=true")
		} else if got := fmt.Sprint(r.ClientAddress, r.TrackerAddress, n.TrackerAddresses, n.Address, " ", n.Host); got != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", pairs, got, errors.Join(rmErr, nodeErr), want)
		}
	}
}

func TestNothingLeavesLoopbackWithoutTrust(t *testing.T) {
	base := load(t, Options{})
	names := rapid.SampledFrom([]string{
		rmHostname.name, rmAddress.name, schedulerAddress.name, trackerAddress.name, adminAddress.name, webAddress.name, rmBindHost.name,
		nodeHostname.name, nodeAddress.name, nodeWebAddress.name, nodeBindHost.name,
	})
	hosts := rapid.SampledFrom([]string{
		"localhost", "debian", "127.0.0.2", "[::1]", "", "0.0.0.0", "::", "[::]:1", ":1", "rm", "both", "unknown", "192.0.2.1:1",
		"${" + rmHostname.name + "}:1", "${" + rmHostname.name + "}:1@rm:2", "${" + nodeHostname.name + "}",
	})
	rapid.Check(t, func(t *rapid.T) {
		s := base.With("test", rapid.MapOfN(names, hosts, 1, 4).Draw(t, "settings"))
		var listeners []Address
		if r, err := s.ResourceManager(); err == nil {
			listeners = append(listeners, r.ClientAddress, r.SchedulerAddress, r.TrackerAddress, r.AdminAddress, r.WebAddress)
		}
		if n, err := s.Node(); err == nil {
			listeners = append(listeners, n.Address, n.WebAddress)
		}
		for _, a := range listeners {
			if ip, err := netip.ParseAddr(a.Host); err != nil || !ip.IsLoopback() {
				t.Fatalf("listens on %s", a)
			}
		}
	})
}

func TestClientKnowsWhereItsAddressCameFrom(t *testing.T) {
	for want, s := range map[string]*Settings{
		"true rm:8032 yarn.resourcemanager.hostname, from yarn-site.xml:1": site(t, rmHostname.name+"=rm"),
		"true rm:1 yarn.resourcemanager.address, from -D":                  load(t, Options{Overrides: []string{rmAddress.name + "=rm:1"}}),
		"true 127.0.0.1:8032 the default of yarn.resourcemanager.address":  site(t),
	} {
		c, err := s.Client()
		if got := fmt.Sprintf("%t %s %s", c.Configured, c.ClientAddresses, short(s, c.ClientAddresses.Source())); got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
