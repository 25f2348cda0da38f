package isolation

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/bobbin-cluster/bobbin/internal/testcert"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// useHTTPS gives the site a keystore with this password, and a certificate for loopback in it.
func (s *site) useHTTPS(t *testing.T, password string) {
	certificate := testcert.Issue(t, testcert.Request{})
	store, content := keystore.New(), new(bytes.Buffer)
	entry := keystore.PrivateKeyEntry{PrivateKey: certificate.PKCS8, CertificateChain: []keystore.Certificate{{Type: "X.509", Content: certificate.Raw}}}
	must(t, store.SetPrivateKeyEntry("web", entry, []byte(password)))
	must(t, store.Store(content, []byte(password)))
	path, trust := filepath.Join(s.dir, "keystore.jks"), filepath.Join(s.conf, "trust.pem")
	must(t, os.WriteFile(path, content.Bytes(), 0o600))
	must(t, os.WriteFile(trust, []byte(certificate.PEM()), 0o644))
	s.settings = s.settings.With(stock.Settings{
		"yarn.http.policy": "HTTPS_ONLY", "bobbin.web.tls.trust": trust, "ssl.server.keystore.location": path, "ssl.server.keystore.password": password,
	})
}
