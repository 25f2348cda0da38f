// Package hdfs uses Hadoop's own HDFS under MIT's Kerberos, from package files and from a cluster.
package hdfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

const ticketKey = "hadoop.security.kerberos.ticket.cache.path"

// A site is a realm and an HDFS in it, where ann and bob have homes. The daemons' user, yarn, may act for ann.
type site struct {
	*stock.HDFS
	kdc *stock.KDC
	// daemons are the settings of a cluster that uses it.
	daemons stock.Settings
}

func startSite(t *testing.T, options stock.HDFSOptions) *site {
	t.Helper()
	options.KDC = stock.StartKDC(t, "")
	options.Settings = stock.Settings{
		"dfs.blocksize":               "2m",
		"hadoop.proxyuser.yarn.hosts": "*", "hadoop.proxyuser.yarn.users": "ann",
		"hadoop.user.group.static.mapping.overrides": "yarn=hadoop;ann=;bob=;hdfs=",
	}.With(options.Settings)
	s := &site{HDFS: stock.StartHDFS(t, options), kdc: options.KDC}
	s.daemons = s.kdc.Site(t).With(s.Settings)
	for _, user := range []string{"ann", "bob"} {
		s.Run(t, "dfs", "-mkdir", "/"+user)
		s.Run(t, "dfs", "-chown", user, "/"+user)
	}
	return s
}

var must = check.OK

func load(t *testing.T, settings stock.Settings) *config.Settings {
	t.Helper()
	loaded, err := config.Load(config.Options{Dir: t.TempDir(), Defaults: settings})
	must(t, err)
	return loaded
}

// command returns the settings of a command whose user has run kinit, or for "" has not.
func (s *site) command(t *testing.T, principal string, overrides stock.Settings) config.FileSystems {
	t.Helper()
	tickets := t.TempDir() + "/none"
	if principal != "" {
		tickets = s.kdc.Kinit(t, principal)
	}
	settings, err := load(t, s.Settings.With(stock.Settings{ticketKey: tickets}).With(overrides)).FileSystems()
	must(t, err)
	return settings
}

// daemon returns a ResourceManager's settings, with its keytab.
func (s *site) daemon(t *testing.T, overrides stock.Settings) config.FileSystems {
	t.Helper()
	settings, err := load(t, s.daemons.With(stock.Settings{"yarn.resourcemanager.hostname": "localhost", "yarn.log-aggregation-enable": "true"}).With(overrides)).ResourceManager()
	must(t, err)
	return settings.Aggregation.FileSystems
}

func parse(t *testing.T, text string) url.URL {
	t.Helper()
	on, err := url.Parse(text)
	must(t, err)
	return *on
}

func open(t *testing.T, settings config.FileSystems, user files.User, root string) files.System {
	t.Helper()
	system, err := files.Open(settings, user, parse(t, root))
	must(t, err)
	t.Cleanup(func() { must(t, system.Close()) })
	return system
}

func credentials(tokens ...yarn.Token) []byte {
	var all token.Credentials
	for _, t := range tokens {
		all.Add(t.Service+string(t.Identifier), t)
	}
	return all.Marshal()
}

// holder opens a file system as a node does for an application.
func (s *site) holder(t *testing.T, user, root string, tokens ...yarn.Token) files.System {
	t.Helper()
	return open(t, s.daemon(t, nil), files.User{Name: user, Credentials: credentials(tokens...)}, root)
}

// content is longer than a block.
var content = func() []byte {
	noise := make([]byte, 2<<20+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return noise
}()

func write(t *testing.T, system files.System, name string, mode fs.FileMode) error {
	return system.Write(t.Context(), name, mode, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

func read(t *testing.T, system files.System, name string) error {
	t.Helper()
	from, err := system.Read(t.Context(), name, 0, files.Rest)
	if err != nil {
		return err
	}
	defer from.Close() //nolint:errcheck // only read
	got, err := io.ReadAll(from)
	if err == nil && !bytes.Equal(got, content) {
		t.Errorf("%s has %d other bytes", name, len(got))
	}
	return err
}

// roundTrip writes a private file, which Hadoop must see as ann's, and reads it.
func (s *site) roundTrip(t *testing.T, system files.System, name string) {
	t.Helper()
	must(t, write(t, system, name, 0o600))
	if got := s.Run(t, "dfs", "-stat", "%u", name); got != "ann\n" {
		t.Errorf("%s belongs to %q, want ann", name, got)
	}
	must(t, read(t, system, name))
}

// wantRefusal wants an error of a kind, at the first try.
func wantRefusal(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, kind) || errors.Is(err, files.ErrUnavailable) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	check.Contains(t, err.Error(), phrases...)
}

func wantNoSecret(t *testing.T, text string, secret yarn.Token) {
	t.Helper()
	if strings.Contains(text, token.Encode(secret)[:40]) || strings.Contains(text, string(secret.Password)) {
		t.Errorf("a token shows in: %.2000s", text)
	}
}
