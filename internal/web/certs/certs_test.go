package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/bobbin-cluster/bobbin/internal/testcert"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issue makes one that may sign others. Without an issuer it signs itself.
func issue(t *testing.T, name string, issuer *testcert.Certificate) *testcert.Certificate {
	return testcert.Issue(t, testcert.Request{Name: name, Authority: true, Issuer: issuer})
}

// replace is atomic, as a renewal should be.
func replace(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFaultsAreNamed(t *testing.T) {
	good, other := issue(t, "good", nil), issue(t, "other", nil)
	old := testcert.Issue(t, testcert.Request{Name: "old", Until: time.Now().Add(-time.Hour)})
	early := testcert.Issue(t, testcert.Request{Name: "early", From: time.Now().Add(time.Hour)})
	asSaved := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	for content, want := range map[string]string{
		good.PEM() + good.KeyPEM():          "",
		asSaved(good.KeyPEM() + good.PEM()): "",
		asSaved(good.PEM() + good.KeyPEM()): "",
		good.PEM() + other.KeyPEM():         "private key does not match",
		good.PEM():                          "rather than a key",
		old.PEM() + old.KeyPEM():            "CN=old expired at",
		early.PEM() + early.KeyPEM():        "CN=early is not valid until",
		good.PEM() + strings.ReplaceAll(good.KeyPEM(), "PRIVATE", "ENCRYPTED PRIVATE"): "is encrypted",
		"":                     "not PEM, JKS or PKCS12",
		"\xfe\xed\xfe\xed\x00": "EOF",
		string(must(pkcs12.Modern.Encode(good.Key, good.Certificate, nil, "sesame"))):  "",
		string(must(pkcs12.Modern.Encode(good.Key, good.Certificate, nil, "another"))): "password is wrong",
		string(must(pkcs12.Modern.Encode(good.Key, other.Certificate, nil, "sesame"))): "private key does not match",
	} {
		store := Store{Setting: "the.setting", Path: replace(t, filepath.Join(t.TempDir(), "store"), content), Password: "sesame"}
		_, err := store.Leaf()
		if text := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(text, want) || strings.Contains(text, "sesame") || err != nil && !strings.HasPrefix(text, "the.setting, ") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestKeysThatEveryoneCanReadAreRefused(t *testing.T) {
	good, dir := issue(t, "good", nil), must(os.MkdirTemp("/tmp", "certs")) //nolint:usetesting // that is inside a closed one
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for _, content := range []string{good.PEM() + good.KeyPEM(), string(must(pkcs12.Modern.Encode(good.Key, good.Certificate, nil, "sesame")))} {
		store := Store{Path: replace(t, dir+"/store", content), Password: "sesame"}
		for mode, refused := range map[os.FileMode]bool{0o640: false, 0o644: true} {
			if err := errors.Join(os.Chmod(dir, 0o755), os.Chmod(store.Path, mode)); err != nil {
				t.Fatal(err)
			}
			if _, err := store.Leaf(); (err != nil) != refused || refused && !strings.Contains(err.Error(), "open to every user") {
				t.Errorf("with mode %o: %v", mode, err)
			}
		}
	}
}

func TestChainIsFoundAmongOthers(t *testing.T) {
	root := issue(t, "root", nil)
	middle := issue(t, "middle", root)
	leaf := issue(t, "leaf", middle)
	identity := must(pair(leaf.Key, []*x509.Certificate{root.Certificate, issue(t, "stray", nil).Certificate, leaf.Certificate, middle.Certificate}))
	if !slices.EqualFunc(identity.Certificate, [][]byte{leaf.Raw, middle.Raw, root.Raw}, slices.Equal) {
		t.Errorf("the chain has %d certificates, or the wrong ones", len(identity.Certificate))
	}
}

func TestBothSidesFollowTheirFiles(t *testing.T) {
	first, second, dir := issue(t, "first", nil), issue(t, "second", nil), t.TempDir()
	identity := Store{Path: replace(t, dir+"/certificate", first.PEM()), KeyPath: replace(t, dir+"/key", first.KeyPEM())}
	trust := Store{Path: replace(t, dir+"/trust", first.PEM())}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener = tls.NewListener(server.Listener, must(Server{Identity: identity}.Config(slog.New(slog.NewTextHandler(t.Output(), nil)))))
	server.Start()
	defer server.Close()

	transport := trust.Trusting(&http.Transport{DisableKeepAlives: true})
	want := func(text string) {
		t.Helper()
		reply, err := transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+server.Listener.Addr().String(), nil)))
		got := fmt.Sprint(err)
		if err == nil {
			got, _ = reply.TLS.PeerCertificates[0].Subject.String(), reply.Body.Close()
		}
		if !strings.Contains(got, text) {
			t.Errorf("got %q, want %q", got, text)
		}
	}
	want("CN=first")
	replace(t, identity.Path, second.PEM())
	want("CN=first") // the key has yet to follow
	replace(t, identity.KeyPath, second.KeyPEM())
	want("unknown authority")
	replace(t, trust.Path, second.PEM())
	want("CN=second")
	replace(t, trust.Path, "half written")
	want("CN=second")

	transport = trust.Trusting(&http.Transport{})
	want("not PEM")
}

func TestPasswordsAreNotPrinted(t *testing.T) {
	store := Store{Password: "sesame", KeyPassword: "sesame"}
	if text := fmt.Sprintf("%v %+v %#v %s", store, store, store, must(json.Marshal(store))); strings.Contains(text, "sesame") {
		t.Error(text)
	}
}
