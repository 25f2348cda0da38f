package web_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// pemFiles are as an authority hands them out: a key, its certificate with an intermediate one, and the root that callers trust.
func pemFiles(t *testing.T) (key, chain, root string) {
	var issuer *x509.Certificate
	var signer *ecdsa.PrivateKey
	issue := func(name string, isCA bool) string {
		own, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
			DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: isCA, BasicConstraintsValid: true,
		}
		if issuer == nil {
			issuer, signer = template, own
		}
		signed, err := x509.CreateCertificate(rand.Reader, template, issuer, own.Public(), signer)
		must(t, err)
		issuer, signer = template, own
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
	}
	top, middle, leaf := issue("root", true), issue("intermediate", true), issue("localhost", false)
	private, err := x509.MarshalPKCS8PrivateKey(signer)
	must(t, err)
	dir := t.TempDir()
	return writeFile(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))),
		writeFile(t, filepath.Join(dir, "chain.pem"), leaf+middle), writeFile(t, filepath.Join(dir, "root.pem"), top)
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
