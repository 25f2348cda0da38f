package web_test

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

const (
	storePassword = "store-sesame"
	keyPassword   = "key-sesame"
	trustPassword = "trust-sesame"
)

// stores are keytool's, with one certificate for loopback. As is common, the files are called .jks whatever they are.
type stores struct{ dir, keys, trust, pem string }

func newStores(t *testing.T, format string) stores {
	stock.NeedTools(t, "keytool")
	dir := t.TempDir()
	s := stores{dir, filepath.Join(dir, "keys.jks"), filepath.Join(dir, "trust.jks"), filepath.Join(dir, "trust.pem")}
	keytool := func(args ...string) {
		stock.Output(t, stock.Command(t, "keytool", slices.Concat([]string{"-J-XX:TieredStopAtLevel=1"}, args, []string{"-alias", "web", "-storetype", format})...))
	}
	keytool("-genkeypair", "-keyalg", "RSA", "-keysize", "2048", "-dname", "CN=localhost", "-ext", "san=dns:localhost,ip:127.0.0.1",
		"-keystore", s.keys, "-storepass", storePassword, "-keypass", keyPassword) // which PKCS12 ignores
	keytool("-exportcert", "-rfc", "-file", s.pem, "-keystore", s.keys, "-storepass", storePassword)
	keytool("-importcert", "-noprompt", "-file", s.pem, "-keystore", s.trust, "-storepass", trustPassword)
	return s
}

// write puts Hadoop's two files in a directory.
func (s stores) write(t *testing.T, dir string, overrides stock.Settings) {
	writeFile(t, filepath.Join(dir, "ssl-server.xml"), stock.Settings{
		"ssl.server.keystore.location": s.keys, "ssl.server.keystore.type": "jks",
		"ssl.server.keystore.password": storePassword, "ssl.server.keystore.keypassword": keyPassword,
		"ssl.server.exclude.cipher.list": "TLS_ECDHE_RSA_WITH_RC4_128_SHA,\nSSL_RSA_WITH_DES_CBC_SHA,.*_CBC_.*",
	}.With(overrides).XML())
	writeFile(t, filepath.Join(dir, "ssl-client.xml"), stock.Settings{"ssl.client.truststore.location": s.trust, "ssl.client.truststore.password": trustPassword}.XML())
}

func (s stores) settings(t *testing.T) stock.Settings {
	s.write(t, s.dir, nil)
	return stock.Settings{
		"yarn.http.policy":       "HTTPS_ONLY",
		"hadoop.ssl.server.conf": filepath.Join(s.dir, "ssl-server.xml"), "hadoop.ssl.client.conf": filepath.Join(s.dir, "ssl-client.xml"),
		"yarn.resourcemanager.webapp.https.address": "127.0.0.1:0", "yarn.nodemanager.webapp.https.address": "127.0.0.1:0",
	}
}

func TestHTTPS(t *testing.T) {
	for _, format := range []string{"jks", "pkcs12"} {
		t.Run(format, func(t *testing.T) {
			stores := newStores(t, format)
			s := newSite(t).start(t, stores.settings(t).With(stock.Settings{
				"hadoop.ssl.enabled.protocols": "TLSv1.1,TLSv1.2", "yarn.resourcemanager.webapp.https.address": "localhost:0",
			}))
			if !strings.HasPrefix(s.rm, "https://localhost:") {
				t.Errorf("clients are sent to %s, and not to the name that a certificate would have", s.rm)
			}
			s.curlOptions = []string{"--cacert", stores.pem}
			checkHTTPS(t, s)
			checkFaults(t, stores, format)
		})
	}
}

func checkHTTPS(t *testing.T, s *site) {
	app := s.run(t)
	for _, port := range []string{s.rm, app.node} {
		address, secure := strings.CutPrefix(port, "https://")
		if !secure {
			t.Fatalf("%s is not HTTPS", port)
		}
		s.curl(t, "alice", port+app.stdout()).want(http.StatusOK, greeting)
		s.curl(t, "", port+app.stdout()).want(http.StatusUnauthorized)
		if cookie := cookieOf(t, call(t, s.as(t, "alice").Web.Transport(plain()), "GET "+port+app.stdout())); !cookie.Secure {
			t.Error("the cookie could be sent in the clear")
		}
		for name, c := range map[string]*tls.Config{
			"TLS 1.3": {MinVersion: tls.VersionTLS13}, "TLS 1.1": {MinVersion: tls.VersionTLS11, MaxVersion: tls.VersionTLS11},
			"an excluded suite": {CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA}},
		} {
			if _, err := tls.Dial("tcp", address, c); !strings.Contains(fmt.Sprint(err), "remote error") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}

	rest := s.rm + "/ws/v1/cluster/apps/" + app.id.String()
	s.curl(t, "alice", rest+"/appattempts/"+app.container.ID.Attempt.String()+"/containers").want(http.StatusOK, `"`+app.container.LogURL+`"`, `"`+app.node+`"`).lacks("http:")
	s.curl(t, "alice", app.node+"/ws/v1/node/containers").want(http.StatusOK, app.container.LogURL).lacks("http:")
	must(t, app.client.Kill(t.Context(), s.run(t).id, ""))
	s.curl(t, "alice", s.rm+"/ws/v1/cluster/apps?states=KILLED").want(http.StatusOK, `"trackingUrl":"`+s.rm+"/cluster/app/")

	alice := s.as(t, "alice")
	asker := web.Client{ResourceManager: alice.ClientAddresses, User: "alice", RPC: alice.Security.Client(ipc.ClientConfig{}), Web: alice.Web}
	if _, err := asker.Why(t.Context(), app.id.String()); err != nil {
		t.Errorf("why: %v", err)
	}
	site := alice.Web
	if text, err := readLog(t, logread.ForUser(site), app, "alice"); err != nil || !strings.Contains(text, greeting) {
		t.Errorf("got %q, %v", text, err)
	}
	site.Trust.Path = ""
	if _, err := readLog(t, logread.ForUser(site), app, "alice"); !httpd.IsDistrust(err) {
		t.Errorf("without the truststore: %v", err)
	}
}

func checkFaults(t *testing.T, s stores, format string) {
	faults := map[string]stock.Settings{
		"password is wrong": {"ssl.server.keystore.password": "wrong-sesame"},
		"private key":       {"ssl.server.keystore.location": s.trust, "ssl.server.keystore.password": trustPassword},
		"no such file":      {"ssl.server.keystore.location": s.keys + ".missing"},
	}
	if format == "jks" {
		faults["keypassword"] = stock.Settings{"ssl.server.keystore.keypassword": "wrong-sesame"}
	}
	for want, fault := range faults {
		dir := t.TempDir()
		s.write(t, dir, fault)
		writeFile(t, filepath.Join(dir, "yarn-site.xml"), stock.Settings{"yarn.http.policy": "HTTPS_ONLY"}.XML())
		settings, err := config.Load(config.Options{Dir: dir})
		must(t, err)
		rm, err := settings.ResourceManager()
		must(t, err)
		_, err = httpd.LoadKeys(rm.Web, slog.Default())
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "ssl.server.keystore.location") || strings.Contains(text, "sesame") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestKeysThatCannotBeUsedStopTheStart(t *testing.T) {
	s := newSite(t)
	open := writeFile(t, filepath.Join(stock.OpenDir(t), "secret"), "anybody's")
	must(t, os.Chmod(open, 0o644))
	for want, fault := range map[string]stock.Settings{
		"has no key for any of [HTTP/": {httpAuth + "kerberos.keytab": s.kdc.Keytab(t, "HTTP/another.bobbin.test")},
		"spnego-keytab-file: ":         {httpAuth + "kerberos.keytab": "", "yarn.resourcemanager.webapp.spnego-keytab-file": open + ".missing"},
		"the daemon's own user":        {httpAuth + "type": "simple", "hadoop.http.staticuser.user": "yarn"},
		"is empty":                     {httpAuth + "signature.secret.file": writeFile(t, t.TempDir()+"/secret", "\r\n")},
		"is open to every user":        {httpAuth + "signature.secret.file": open},
	} {
		settings, err := config.Load(config.Options{Dir: t.TempDir(), Defaults: s.settings(t, fault)})
		must(t, err)
		rm, err := settings.ResourceManager()
		must(t, err)
		if _, err := httpd.LoadKeys(rm.Web, slog.Default()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
