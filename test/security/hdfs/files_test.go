package hdfs

import (
	"errors"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestOneNameNode(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.HDFSOptions{DataNodes: 2})
	web := "webhdfs://" + s.Settings["dfs.namenode.http-address"]
	for _, root := range []string{s.URL, web} {
		t.Run(parse(t, root).Scheme, func(t *testing.T) {
			t.Run("logins", func(t *testing.T) { testLogins(t, s, root) })
			t.Run("tokens", func(t *testing.T) { testTokens(t, s, root) })
		})
	}
	t.Run("services", func(t *testing.T) { testServices(t, s) })
	t.Run("settings", func(t *testing.T) { testWrongSettings(t, s) })
	t.Run("striped", func(t *testing.T) { testStriped(t, s) })
	t.Run("cluster", func(t *testing.T) { testCluster(t, s) })
}

func TestNameServiceWithPrivacy(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.HDFSOptions{HA: true, Settings: stock.Settings{
		"hadoop.rpc.protection": "privacy", "dfs.data.transfer.protection": "privacy", "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
	}})
	for _, root := range []string{s.URL, "web" + s.URL} {
		t.Run(parse(t, root).Scheme, func(t *testing.T) {
			t.Run("logins", func(t *testing.T) { testLogins(t, s, root) })
			t.Run("tokens", func(t *testing.T) { testTokens(t, s, root) })
		})
	}
	t.Run("failover", func(t *testing.T) {
		issued := s.Token(t, "ann", "yarn")
		ann := s.holder(t, "ann", s.URL, issued)
		s.roundTrip(t, ann, "/ann/before")
		s.Run(t, "failover")
		s.roundTrip(t, ann, "/ann/after")
		_, err := files.RenewToken(t.Context(), s.daemon(t, nil), issued)
		must(t, err)
	})
	t.Run("a weaker client", func(t *testing.T) {
		settings := s.command(t, "ann", stock.Settings{"hadoop.rpc.protection": "authentication"})
		for _, user := range []files.User{{Name: "ann"}, {Name: "ann", Credentials: credentials(s.Token(t, "ann", "yarn"))}} {
			wantRefusal(t, read(t, open(t, settings, user, s.URL), "/ann/after"), files.ErrLogin, "hadoop.rpc.protection")
		}
	})
	t.Run("striped files stay off plain HTTP", func(t *testing.T) {
		s.stripe(t, "/ann/striped")
		err := write(t, s.holder(t, "ann", s.URL, s.Token(t, "ann", "yarn")), "/ann/striped/file", 0o600)
		wantRefusal(t, err, errors.ErrUnsupported, "dfs.http.policy")
	})
	t.Run("an unknown name service", func(t *testing.T) {
		issued := s.Token(t, "ann", "yarn")
		issued.Service = "ha-hdfs:other"
		_, err := files.RenewToken(t.Context(), s.daemon(t, nil), issued)
		wantRefusal(t, err, files.ErrSettings, "no such name service")
	})
}

func (s *site) newToken(t *testing.T, root, user, renewer string) yarn.Token {
	t.Helper()
	issued, err := files.NewToken(t.Context(), s.command(t, user, nil), parse(t, root), "", renewer)
	must(t, err)
	return issued
}

func testLogins(t *testing.T, s *site, root string) {
	name := "/ann/" + parse(t, root).Scheme
	ann, bob, daemon := files.User{Name: "ann"}, files.User{Name: "bob"}, s.daemon(t, nil)
	s.roundTrip(t, open(t, s.command(t, "ann", nil), ann, root), name)
	s.roundTrip(t, s.holder(t, "ann", root, s.newToken(t, root, "ann", "yarn")), name)

	t.Run("another user's file", func(t *testing.T) {
		wantRefusal(t, read(t, open(t, s.command(t, "bob", nil), bob, root), name), fs.ErrPermission)
		// It is the token that counts, and not the name beside it.
		wantRefusal(t, read(t, s.holder(t, "ann", root, s.newToken(t, root, "bob", "yarn")), name), fs.ErrPermission)
	})
	t.Run("no ticket", func(t *testing.T) {
		err := read(t, open(t, s.command(t, "", nil), ann, root), name)
		wantRefusal(t, err, kerberos.ErrNoTicket, "kinit")
		wantRefusal(t, err, files.ErrLogin)
	})
	t.Run("a keytab stands in for nobody", func(t *testing.T) {
		for _, user := range []string{"ann", "yarn"} { // though HDFS would let it act for the one, and it is the other
			_, err := open(t, daemon, files.User{Name: user}, root).Stat(t.Context(), "/")
			wantRefusal(t, err, files.ErrNoToken, "there is no HDFS delegation token for ")
		}
		self := open(t, daemon, files.Self(daemon), root)
		_, err := self.Stat(t.Context(), name)
		must(t, err)
		wantRefusal(t, read(t, self, name), fs.ErrPermission, "as yarn")
	})
	t.Run("a command as a proxy user", func(t *testing.T) {
		proxy := s.command(t, "yarn", nil)
		s.roundTrip(t, open(t, proxy, ann, root), name+"-proxied")
		_, err := open(t, proxy, bob, root).Stat(t.Context(), "/")
		wantRefusal(t, err, fs.ErrPermission, "not allowed to impersonate bob")
	})
}

func testTokens(t *testing.T, s *site, root string) {
	ctx, daemon, on := t.Context(), s.daemon(t, nil), parse(t, root)
	stat := func(tokens ...yarn.Token) error {
		_, err := s.holder(t, "ann", root, tokens...).Stat(ctx, "/ann")
		if err != nil {
			wantNoSecret(t, err.Error(), tokens[0])
		}
		return err
	}

	t.Run("renewed and cancelled", func(t *testing.T) {
		issued, soon := s.newToken(t, root, "ann", "yarn"), time.Now().Add(time.Hour)
		if want := s.Token(t, "ann", "yarn"); root == s.URL && (issued.Service != want.Service || issued.Kind != want.Kind) {
			t.Errorf("got %v, want one like %v", issued, want)
		}
		if !files.CanRenew(issued.Kind) || !files.HasToken(ctx, daemon, credentials(issued), on) {
			t.Errorf("%v is not recognized", issued)
		}
		s.SetTokenExpiry(t, issued, soon)
		expires, err := files.RenewToken(ctx, daemon, issued)
		must(t, err)
		if known, live := s.TokenExpiry(t, issued); !live || !known.Equal(expires) || !expires.After(soon) {
			t.Errorf("renewed until %v, and the NameNode says %v", expires, known)
		}
		for range 2 {
			must(t, files.CancelToken(ctx, daemon, issued))
		}
		if _, live := s.TokenExpiry(t, issued); live {
			t.Error("it outlived its cancellation")
		}
		wantRefusal(t, stat(issued), files.ErrTokenDead, "has expired or was cancelled", "can't be found in cache")
		_, err = files.RenewToken(ctx, daemon, issued)
		wantRefusal(t, err, files.ErrTokenDead)
		wantNoSecret(t, err.Error(), issued)
	})
	t.Run("expired", func(t *testing.T) {
		older, newer := s.newToken(t, root, "ann", "yarn"), s.newToken(t, root, "ann", "yarn")
		s.SetTokenExpiry(t, newer, time.Now().Add(-time.Minute))
		wantRefusal(t, stat(newer), files.ErrTokenDead, "has expired or was cancelled")
		must(t, stat(newer, older))
	})
	t.Run("another renewer", func(t *testing.T) {
		issued := s.newToken(t, root, "ann", "bob")
		_, err := files.RenewToken(ctx, daemon, issued)
		wantRefusal(t, err, fs.ErrPermission, "non-matching renewer")
		wantRefusal(t, files.CancelToken(ctx, daemon, issued), fs.ErrPermission)
		must(t, stat(issued))
	})
	t.Run("a wrong password", func(t *testing.T) {
		issued := s.newToken(t, root, "ann", "yarn")
		issued.Password[0]++
		wantRefusal(t, stat(issued), files.ErrLogin)
	})
	t.Run("fetched as a proxy user", func(t *testing.T) {
		issued, err := files.NewToken(ctx, daemon, on, "ann", "yarn")
		must(t, err)
		s.roundTrip(t, s.holder(t, "ann", root, issued), "/ann/fetched")
		_, err = files.NewToken(ctx, daemon, on, "bob", "yarn")
		wantRefusal(t, err, fs.ErrPermission, "not allowed to impersonate bob")
	})
}

// testServices names the NameNode in each way that Hadoop's clients do.
func testServices(t *testing.T, s *site) {
	ctx, byName := t.Context(), strings.Replace(s.URL, "127.0.0.1", "localhost", 1)
	for useIP, want := range map[string]string{"true": s.URL, "false": byName} {
		issued, err := files.NewToken(ctx, s.command(t, "ann", stock.Settings{"hadoop.security.token.service.use_ip": useIP}), parse(t, byName), "", "yarn")
		if must(t, err); "hdfs://"+issued.Service != want {
			t.Errorf("with use_ip=%s, the service is %s", useIP, issued.Service)
		}
		_, err = s.holder(t, "ann", byName, issued).Stat(ctx, "/")
		must(t, err)
		_, err = files.RenewToken(ctx, s.daemon(t, nil), issued)
		must(t, err)
	}
	stray := s.Token(t, "ann", "yarn")
	stray.Service = "127.0.0.1:1"
	_, err := s.holder(t, "ann", s.URL, stray).Stat(ctx, "/")
	wantRefusal(t, err, files.ErrNoToken, "for "+parse(t, s.URL).Host+", only for 127.0.0.1:1")
	if files.HasToken(ctx, s.daemon(t, nil), credentials(stray), parse(t, s.URL)) {
		t.Error("another NameNode's token counts")
	}
	if issued, err := files.NewToken(ctx, s.daemon(t, nil), url.URL{Scheme: "file"}, "", "yarn"); err != nil || !issued.IsZero() {
		t.Errorf("file: gives %v, %v", issued, err)
	}
}

func testWrongSettings(t *testing.T, s *site) {
	const principal = "dfs.namenode.kerberos.principal"
	stat := func(settings stock.Settings) error {
		_, err := open(t, s.command(t, "ann", settings), files.User{Name: "ann"}, s.URL).Stat(t.Context(), "/")
		return err
	}
	wantRefusal(t, stat(stock.Settings{principal: ""}), files.ErrLogin, principal)
	wantRefusal(t, stat(stock.Settings{principal: "nn/_HOST@" + stock.Realm}), files.ErrLogin, "hdfs/localhost", "nn/")
	must(t, stat(stock.Settings{principal: "", principal + ".pattern": "hdfs/*@" + stock.Realm}))
	wantRefusal(t, stat(stock.Settings{"hadoop.security.authentication": "simple"}), files.ErrLogin, "wants Kerberos")

	lenient := s.daemon(t, stock.Settings{"ipc.client.fallback-to-simple-auth-allowed": "true"})
	_, err := open(t, lenient, files.User{Name: "ann"}, s.URL).Stat(t.Context(), "/")
	wantRefusal(t, err, files.ErrNoToken)
}

// stripe makes a directory of ann's whose files are erasure-coded. Two DataNodes hold their data, without the parity.
func (s *site) stripe(t *testing.T, dir string) {
	t.Helper()
	s.Run(t, "ec", "-enablePolicy", "-policy", "XOR-2-1-1024k")
	s.Run(t, "dfs", "-mkdir", dir)
	s.Run(t, "dfs", "-chown", "ann", dir)
	s.Run(t, "ec", "-setPolicy", "-path", dir, "-policy", "XOR-2-1-1024k")
}

func testStriped(t *testing.T, s *site) {
	s.stripe(t, "/ann/striped")
	s.roundTrip(t, s.holder(t, "ann", s.URL, s.Token(t, "ann", "yarn")), "/ann/striped/by-token")
	s.roundTrip(t, open(t, s.command(t, "ann", nil), files.User{Name: "ann"}, s.URL), "/ann/striped/by-ticket")
	check.Contains(t, s.Run(t, "ec", "-getPolicy", "-path", "/ann/striped/by-token"), "XOR-2-1")
	wantRefusal(t, read(t, s.holder(t, "bob", s.URL, s.Token(t, "bob", "yarn")), "/ann/striped/by-token"), fs.ErrPermission)
}
