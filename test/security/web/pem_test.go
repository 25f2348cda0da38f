package web_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcert"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// pemFiles are as an authority hands them out: a key, its certificate with an intermediate one, and the root that callers trust.
func pemFiles(t *testing.T) (key, chain, root string) {
	top := testcert.Issue(t, testcert.Request{Name: "root", Authority: true})
	middle := testcert.Issue(t, testcert.Request{Name: "intermediate", Authority: true, Issuer: top})
	leaf := testcert.Issue(t, testcert.Request{Name: "localhost", Hosts: []string{"localhost"}, Issuer: middle})
	dir := t.TempDir()
	return writeFile(t, filepath.Join(dir, "key.pem"), leaf.KeyPEM()),
		writeFile(t, filepath.Join(dir, "chain.pem"), leaf.PEM()+middle.PEM()), writeFile(t, filepath.Join(dir, "root.pem"), top.PEM())
}

func TestHTTPSFromPEMFiles(t *testing.T) {
	for name, mode := range map[string]stock.Settings{
		"kerberos": {},
		"simple":   {"hadoop.security.authentication": "", httpAuth + "type": "", "yarn.acl.enable": ""},
	} {
		t.Run(name, func(t *testing.T) {
			key, chain, root := pemFiles(t)
			s := newSite(t).start(t, mode.With(stock.Settings{
				"yarn.http.policy": "HTTPS_ONLY", "bobbin.web.tls.key": key, "bobbin.web.tls.certificate": chain, "bobbin.web.tls.trust": root,
				"yarn.resourcemanager.webapp.https.address": "127.0.0.1:0", "yarn.nodemanager.webapp.https.address": "127.0.0.1:0",
			}))
			s.curlOptions = []string{"--cacert", root}
			app := s.run(t)
			for _, port := range []string{s.rm, app.node} { // the ResourceManager relays it
				if s.curl(t, "alice", port+app.stdout()).want(http.StatusOK, greeting); !strings.HasPrefix(port, "https://") {
					t.Errorf("%s is not HTTPS", port)
				}
			}

			_, _, stranger := pemFiles(t)
			for trust, want := range map[string]string{root: app.id.String(), stranger: "certificate signed by unknown authority"} {
				why := stock.BobbinCommand(t, "why", "-D", "bobbin.web.tls.trust="+trust, app.id.String())
				why.Env = append(why.Environ(), "YARN_CONF_DIR="+s.confDir, "KRB5CCNAME="+s.ticket(t, "alice"))
				if output, err := why.CombinedOutput(); (err == nil) != (trust == root) || !strings.Contains(string(output), want) {
					t.Errorf("why: got %v and %s, want %q", err, output, want)
				}
			}
		})
	}
}
