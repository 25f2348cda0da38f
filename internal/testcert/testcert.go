// Package testcert issues the certificates that tests of TLS need.
package testcert

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// A Request is for a certificate that names 127.0.0.1.
type Request struct {
	Name string
	// Hosts are the other names that it serves.
	Hosts []string
	// Authority lets it sign others.
	Authority bool
	// Without an Issuer it signs itself.
	Issuer *Certificate
	// From and Until are yesterday and tomorrow, unless they are set.
	From, Until time.Time
}

// A Certificate comes with its private key.
type Certificate struct {
	*x509.Certificate
	Key   *ecdsa.PrivateKey
	PKCS8 []byte
}

// Issue makes a new key, and certifies it.
func Issue(t testing.TB, r Request) *Certificate {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatalf("issuing a certificate for %q: %v", r.Name, err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	c := &Certificate{Key: key, Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: r.Name}, DNSNames: r.Hosts, IPAddresses: []net.IP{{127, 0, 0, 1}},
		NotBefore: cmp.Or(r.From, time.Now().AddDate(0, 0, -1)), NotAfter: cmp.Or(r.Until, time.Now().AddDate(0, 0, 1)),
		IsCA: r.Authority, BasicConstraintsValid: true,
	}}
	issuer := cmp.Or(r.Issuer, c)
	signed, err := x509.CreateCertificate(rand.Reader, c.Certificate, issuer.Certificate, key.Public(), issuer.Key)
	must(err)
	c.Certificate, err = x509.ParseCertificate(signed)
	must(err)
	c.PKCS8, err = x509.MarshalPKCS8PrivateKey(key)
	must(err)
	return c
}

// PEM is the certificate alone, as a file holds it.
func (c *Certificate) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}

// KeyPEM is its private key, as a file holds it.
func (c *Certificate) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: c.PKCS8}))
}
