// Package commands tests the built binary and package client on clusters with Kerberos, against MIT's KDC.
package commands

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/testcert"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

var must = check.OK

// secured are the settings of a cluster that admin administers, and on which oozie may act for alice.
func secured(t *testing.T, k *stock.KDC) stock.Settings {
	t.Helper()
	return k.Site(t).With(stock.Settings{
		"bobbin.security.shared-container-user": "true", // these users have no accounts
		"bobbin.run.staging-dir":                filepath.Join(stock.OpenDir(t), "staging"),

		"yarn.acl.enable": "true",
		"yarn.admin.acl":  "admin",
		"yarn.scheduler.capacity.root.acl_administer_queue": "admin",

		"hadoop.proxyuser.oozie.hosts": "127.0.0.1",
		"hadoop.proxyuser.oozie.users": "alice",
	})
}

// overHTTPS is for a cluster of one node.
func overHTTPS(t *testing.T) stock.Settings {
	t.Helper()
	certificate := testcert.Issue(t, testcert.Request{Hosts: []string{"localhost"}})
	dir := stock.OpenDir(t)
	certificateFile, keyFile := filepath.Join(dir, "certificate.pem"), filepath.Join(dir, "key.pem")
	must(t, os.WriteFile(certificateFile, []byte(certificate.PEM()), 0o644))
	must(t, os.WriteFile(keyFile, []byte(certificate.KeyPEM()), 0o600))
	return stock.Settings{
		"yarn.http.policy":           "HTTPS_ONLY",
		"bobbin.web.tls.certificate": certificateFile,
		"bobbin.web.tls.key":         keyFile,
		"bobbin.web.tls.trust":       certificateFile,

		"yarn.resourcemanager.webapp.https.address": stock.ReserveAddress(t, "127.0.0.1"),
		"yarn.nodemanager.webapp.https.address":     stock.ReserveAddress(t, "127.0.0.1"),
	}
}

// A site is a realm and a cluster in it.
type site struct {
	kdc  *stock.KDC
	conf string
}

// startSite returns once a node has joined.
func startSite(t *testing.T, k *stock.KDC, ofRM stock.Implementation, settings stock.Settings) site {
	t.Helper()
	cluster := stock.StartMixedCluster(t, ofRM, stock.Bobbin, 1, settings)
	stock.ShowLogsOnFailure(t, cluster.Dir)
	cluster.AwaitListening(t)
	s := site{k, cluster.ConfDir}
	s.awaitNode(t)
	return s
}

func (s site) awaitNode(t *testing.T) {
	t.Helper()
	c := s.user(t, "admin").client("")
	stock.Await(t, "the node", func() bool {
		nodes, err := c.Nodes(t.Context(), yarn.NodeRunning)
		must(t, err)
		return len(nodes) > 0
	})
}

// A user runs commands, with whatever is in a ticket cache.
type user struct {
	t           *testing.T
	conf, cache string
	env         []string
	prepare     func(testing.TB, *exec.Cmd)
}

func (s site) user(t *testing.T, principal string, kinitOptions ...string) user {
	t.Helper()
	return user{t: t, conf: s.conf, cache: s.kdc.Kinit(t, principal, kinitOptions...)}
}

func (s site) withoutTicket(t *testing.T) user {
	return user{t: t, conf: s.conf, cache: filepath.Join(t.TempDir(), "none")}
}

func (u user) with(variables ...string) user {
	u.env = slices.Concat(u.env, variables)
	return u
}

// holding gives the user a token file.
func (u user) holding(credentials []byte) user {
	path := filepath.Join(u.t.TempDir(), "tokens")
	must(u.t, os.WriteFile(path, credentials, 0o600))
	return u.with("HADOOP_TOKEN_FILE_LOCATION=" + path)
}

func (u user) client(proxyUser string) *client.Client {
	u.t.Helper()
	c, err := client.New(client.Config{Dir: u.conf, Overrides: []string{"hadoop.security.kerberos.ticket.cache.path=" + u.cache}, ProxyUser: proxyUser})
	must(u.t, err)
	u.t.Cleanup(func() { must(u.t, c.Close()) })
	return c
}

// try splits a line into words, but for a script after " -- sh -c ". Kerberos must make nothing of the name that it claims.
func (u user) try(line string) (stdout, stderr string, status int) {
	u.t.Helper()
	line, script, isRun := strings.Cut(line, " -- sh -c ")
	args := strings.Fields(line)
	if isRun {
		args = append(args, "--", "sh", "-c", script)
	}
	cmd := stock.BobbinCommand(u.t, args...)
	cmd.Dir = "/"
	cmd.Env = slices.Concat(cmd.Environ(), []string{
		"YARN_CONF_DIR=" + u.conf, "KRB5CCNAME=FILE:" + u.cache, "HADOOP_USER_NAME=admin", "SPARK_CONF_DIR=",
	}, u.env)
	if u.prepare != nil {
		u.prepare(u.t, cmd)
	}
	return drive.Run(u.t, cmd)
}

// succeeds returns the standard output, which must have each phrase.
func (u user) succeeds(line string, phrases ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.try(line)
	if status != 0 || !hasAll(stdout, phrases) {
		u.t.Fatalf("%s: status %d, want 0 and %q\nstdout:\n%s\nstderr:\n%s", line, status, phrases, stdout, stderr)
	}
	return stdout
}

// fails returns the standard error, which must have each phrase.
func (u user) fails(line string, phrases ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.try(line)
	if status == 0 || !hasAll(stderr, phrases) {
		u.t.Errorf("%s: status %d, want a failure and %q\nstdout:\n%s\nstderr:\n%s", line, status, phrases, stdout, stderr)
	}
	return stderr
}

func hasAll(text string, phrases []string) bool {
	return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
}

// latest is the last application that was submitted.
func (u user) latest() yarn.ApplicationReport {
	u.t.Helper()
	all, err := u.client("").Applications(u.t.Context(), client.Filter{})
	if err != nil || len(all) == 0 {
		u.t.Fatalf("%d applications: %v", len(all), err)
	}
	return all[len(all)-1]
}
