// Package site runs stock software on a whole site with Kerberos: MIT's KDC, Hadoop's HDFS, and a cluster.
package site

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

var must = check.OK

const (
	// owner has an account on every machine, which a node needs to run its containers.
	owner    = "nobody"
	gateway  = "oozie" // may act for the owner
	stranger = "eve"
	admin    = "ops"
)

var (
	bobbin = stock.Makers{ResourceManager: stock.Bobbin, Nodes: stock.Bobbin}
	levels = []string{"authentication", "privacy"}
)

type site struct {
	*stock.Cluster
	t        *testing.T
	settings stock.Settings
	kdc      *stock.KDC
	hdfs     *stock.HDFS // nil unless it was asked for
	tickets  map[string]string
}

// newSite has its KDC and its settings, but no cluster yet.
func newSite(t *testing.T, level string) *site {
	t.Helper()
	stock.NeedIsolation(t)
	s := &site{t: t, kdc: stock.StartKDC(t, ""), tickets: map[string]string{}}
	for _, name := range []string{owner, gateway, stranger, admin} {
		s.tickets[name] = s.kdc.Kinit(t, name)
	}
	s.settings = s.kdc.Site(t).With(stock.Settings{
		"hadoop.rpc.protection":                  level,
		"hadoop.security.authorization":          "true",
		"hadoop.proxyuser." + gateway + ".hosts": "127.0.0.0/8",
		"hadoop.proxyuser." + gateway + ".users": owner,

		"yarn.acl.enable": "true",
		"yarn.admin.acl":  admin,
		"yarn.scheduler.capacity.root.acl_administer_queue": admin,

		"yarn.nodemanager.admin-env.JAVA_TOOL_OPTIONS": s.realmOption(),
		"bobbin.security.shared-container-user":        fmt.Sprint(os.Geteuid() != 0),
	})
	return s
}

// realmOption stands in for /etc/krb5.conf.
func (s *site) realmOption() string { return "-Djava.security.krb5.conf=" + s.kdc.Conf }

// withHDFS adds a file system at the site's level of protection, to which logs go.
func (s *site) withHDFS() *site {
	shared := stock.Settings{"dfs.data.transfer.protection": s.settings["hadoop.rpc.protection"]}
	for key, value := range s.settings {
		if key == "hadoop.rpc.protection" || strings.HasPrefix(key, "hadoop.proxyuser.") {
			shared[key] = value
		}
	}
	s.hdfs = stock.StartHDFS(s.t, stock.HDFSOptions{KDC: s.kdc, Settings: shared})
	s.settings = s.settings.With(s.hdfs.Settings).With(stock.Settings{"yarn.log-aggregation-enable": "true"})
	s.hdfs.Run(s.t, "dfs", "-mkdir", "-p", home, "/tmp")
	s.hdfs.Run(s.t, "dfs", "-chown", owner, home)
	s.hdfs.Run(s.t, "dfs", "-chmod", "700", home)
	s.hdfs.Run(s.t, "dfs", "-chmod", "1777", "/tmp")
	return s
}

const home = "/user/" + owner

// start returns once the node has registered.
func (s *site) start(makers stock.Makers, settings stock.Settings) *site {
	s.t.Helper()
	s.Cluster = makers.Start(s.t, 1, s.settings.With(settings))
	stock.ShowLogsOnFailure(s.t, s.Dir)
	s.AwaitListening(s.t)
	stock.Await(s.t, "the node", func() bool {
		listed, _ := s.bobbin(admin, "node", "-list").Output()
		return strings.Contains(string(listed), "RUNNING")
	})
	return s
}

// as gives a command a user's ticket, or none for a user who has not logged in.
func (s *site) as(name string, cmd *exec.Cmd) *exec.Cmd {
	cache, loggedIn := s.tickets[name]
	if !loggedIn {
		cache = s.t.TempDir() + "/none"
	}
	cmd.Env = append(cmd.Environ(), "HADOOP_CONF_DIR="+s.ConfDir, "KRB5_CONFIG="+s.kdc.Conf, "KRB5CCNAME=FILE:"+cache)
	return cmd
}

func (s *site) bobbin(name string, args ...string) *exec.Cmd {
	return s.as(name, stock.BobbinCommand(s.t, args...))
}

// yarn runs one of the stock command's classes.
func (s *site) yarn(name, class string, args ...string) *exec.Cmd {
	line := append([]string{"org.apache.hadoop.yarn.client.cli." + class}, args...)
	return s.as(name, stock.Hadoop(s.t).With(s.ConfDir).Java(s.t, line...))
}

// expect wants a command to succeed and print each text.
func expect(t *testing.T, cmd *exec.Cmd, texts ...string) {
	t.Helper()
	check.Contains(t, stock.Output(t, cmd), texts...)
}

func expectRefusal(t *testing.T, cmd *exec.Cmd, text string) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), text) {
		t.Errorf("got %v, want a refusal with %q:\n%s", err, text, output[max(0, len(output)-8<<10):])
	}
}

// containerUser is whom the owner's containers run as on Bobbin's node.
func containerUser(t *testing.T) string {
	if os.Geteuid() == 0 {
		return owner
	}
	self, err := user.Current()
	must(t, err)
	return self.Username
}
