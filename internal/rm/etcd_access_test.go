package rm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/testcert"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const etcdKey = "bobbin.store.etcd."

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type certificate struct {
	*testcert.Certificate
	certFile, keyFile string
}

// certify makes one for 127.0.0.1, or with no issuer an authority's.
func certify(t *testing.T, name string, issuer *testcert.Certificate) certificate {
	c := testcert.Issue(t, testcert.Request{Name: name, Authority: issuer == nil, Issuer: issuer})
	return certificate{c, fileWith(t, c.PEM()), fileWith(t, c.KeyPEM())}
}

func etcdctl(t *testing.T, cluster *stock.Etcd, command string) string {
	t.Helper()
	out, err := cluster.Ctl(append([]string{"--dial-timeout=1m", "--command-timeout=1m"}, strings.Fields(command)...)...)
	if err != nil {
		t.Fatalf("etcdctl %s: %v: %s", command, err, out)
	}
	return out
}

// guardedEtcd has the user rm, who may use /bobbin/ alone.
func guardedEtcd(t *testing.T, flags, ctlFlags []string) *stock.Etcd {
	cluster := stock.StartEtcd(t, stock.EtcdOptions{Flags: append(flags, "--bcrypt-cost=4"), CtlFlags: append(ctlFlags, "--user=root:r00t")})
	for _, command := range []string{
		"user add root:r00t", "user grant-role root root", "user add rm:s3cret", "role add bobbin",
		"role grant-permission bobbin --prefix readwrite /bobbin/", "user grant-role rm bobbin", "auth enable",
	} {
		etcdctl(t, cluster, command)
	}
	return cluster
}

func TestEtcdAccess(t *testing.T) {
	t.Parallel()
	ca, stranger := certify(t, "ca", nil), certify(t, "stranger", nil)
	server, client := certify(t, "etcd", ca.Certificate), certify(t, "client", ca.Certificate)
	const tokenLife = 3 * time.Second
	secure := guardedEtcd(t, []string{
		"--cert-file", server.certFile, "--key-file", server.keyFile, "--client-cert-auth", "--trusted-ca-file", ca.certFile,
		"--auth-token", fmt.Sprintf("jwt,priv-key=%s,sign-method=ES256,ttl=%v", server.keyFile, tokenLife),
	}, []string{"--cacert", ca.certFile, "--cert", client.certFile, "--key", client.keyFile})
	plain := stock.StartEtcd(t, stock.EtcdOptions{})
	address := strings.TrimPrefix(secure.Endpoints[0], "https://")

	login := []string{etcdKey + "user=rm", etcdKey + "password-file=" + fileWith(t, "s3cret\n")}
	trust := etcdKey + "tls.ca-file=" + ca.certFile
	right := append([]string{trust, etcdKey + "tls.cert-file=" + client.certFile, etcdKey + "tls.key-file=" + client.keyFile}, login...)
	but := func(changes ...string) []string { return slices.Concat(right, changes) }
	refused := func(cause string, settings ...string) func(*testing.T) {
		return func(t *testing.T) {
			f := newReplica(t, secure, "rm1", settings...)
			f.awaitProblem(cause)
			stock.Await(t, "the log to have the cause", func() bool { return strings.Contains(f.logs.String(), cause) })
			if shown := f.logs.String() + string(f.get("/api/v1/health").body); strings.Contains(shown, "s3cret") {
				t.Errorf("the password is in %s", shown)
			}
		}
	}
	// otherName has the server under a name that its certificate lacks.
	otherName := etcdKey + "endpoints=https://" + strings.Replace(address, "127.0.0.1", "localhost", 1)

	stock.Together(t, map[string]func(*testing.T){
		"wrong CA":           refused("certificate signed by unknown authority", but(etcdKey+"tls.ca-file="+stranger.certFile)...),
		"wrong name":         refused("wanted to match localhost", but(otherName)...),
		"no certificate":     refused("does not accept bobbin.store.etcd.tls.cert-file", trust),
		"wrong password":     refused("invalid user ID or password", but(etcdKey+"password-file="+fileWith(t, "s3cret2"))...),
		"no permission":      refused("may read and write the prefix /other/", but(etcdKey+"prefix=/other")...),
		"http against https": refused("expects https://", append(login, etcdKey+"endpoints=http://"+address)...),
		"https against http": refused("expects http://", but(etcdKey+"endpoints="+strings.Replace(plain.Endpoints[0], "http", "https", 1))...),
		"tokens expire": func(t *testing.T) {
			f := newReplica(t, secure, "rm1", but(etcdKey+"lease-secs=20")...)
			f.awaitHealth("it to lead", isActive)
			for start := time.Now(); time.Since(start) < 3*tokenLife; time.Sleep(tokenLife / 4) {
				f.end(f.run(yarn.Submission{Unmanaged: true}))
			}
			f.wantOneTerm()
		},
		"etcd restarts, and a role is withdrawn": func(t *testing.T) {
			cluster := guardedEtcd(t, nil, nil)
			refused("refuses the login", etcdKey+"endpoints="+cluster.Endpoints[0])(t)
			f := newReplica(t, cluster, "rm1", login...)
			f.awaitHealth("it to lead", isActive)
			f.end(f.run(yarn.Submission{Name: "before", Unmanaged: true}))
			cluster.Members[0].Kill()
			cluster.Members[0].Start()
			f.awaitList("before")

			etcdctl(t, cluster, "user revoke-role rm bobbin")
			if _, err := f.tryList(); !isStandbyException(err) {
				t.Errorf("a listing without permission gave %v", err)
			}
			etcdctl(t, cluster, "user grant-role rm bobbin")
			f.awaitHealth("it to be well", isWell)
			f.run(yarn.Submission{Name: "after", Unmanaged: true})
			f.awaitList("after before")
			f.wantOneTerm()
		},
	})
}
