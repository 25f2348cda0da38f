// Package wire tests authenticated RPC against MIT's KDC and Hadoop's own client and server.
package wire

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.Main(m) }

var (
	levels      = sasl.Protections{sasl.Authentication, sasl.Integrity, sasl.Privacy}
	rmPrincipal = kerberos.Principal{Name: "rm", Host: "localhost", Realm: stock.Realm}
)

const password = "password" // of every token

var must = check.OK

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func wantException(t *testing.T, err error, class, text string) {
	t.Helper()
	if e, ok := errors.AsType[*ipc.Error](err); !ok || e.Class != class || !strings.Contains(e.Message, text) {
		t.Errorf("got %v, want %s with %q", err, class, text)
	}
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	old, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path+".new", append(old, text...), 0o644))
	must(t, os.Rename(path+".new", path))
}

// siteOf knows each of the realms, and has the first for its default.
func siteOf(t testing.TB, rules string, realms ...*stock.KDC) *kerberos.Site {
	t.Helper()
	parsed, err := kerberos.ParseRules(rules)
	must(t, err)
	return kerberos.NewSite(strings.Join(pb.Map(realms, func(k *stock.KDC) string { return k.Conf }), ":"), parsed)
}

func acceptorOf(t testing.TB, site *kerberos.Site, keytab string) *kerberos.Acceptor {
	t.Helper()
	acceptor, err := site.Keytab(keytab, rmPrincipal, "").Acceptor()
	must(t, err)
	return acceptor
}

type delegation struct{ realUser string }

func (d delegation) RealUser() string { return d.realUser }

func authenticate(identifier []byte) ([]byte, string, any, error) {
	d, err := token.ParseDelegation(token.KindRM, identifier)
	return []byte(password), d.Owner, delegation{d.RealUser}, err
}

func tokenOf(owner, realUser string) func() yarn.Token {
	signed := token.Delegation{Owner: owner, RealUser: realUser}.Sign(token.Key{})
	signed.Password = []byte(password)
	return func() yarn.Token { return signed }
}

// serve starts a server like that of Peer.java, and returns its address.
func serve(t testing.TB, config ipc.ServerConfig) string {
	config.Logger = slog.New(slog.DiscardHandler)
	server := ipc.NewServer(config)
	protocol.GetQueue.Handle(server, func(_ context.Context, caller ipc.Caller, request *pb.QueueRequest) (*pb.QueueResponse, error) {
		return &pb.QueueResponse{QueueInfo: &pb.QueueInfo{QueueName: new(caller.User + "/" + caller.RealUser + ":" + request.GetQueueName())}}, nil
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// echo returns whom such a server saw, as user/real user.
func echo(t *testing.T, client protocol.Connection, length int) (string, error) {
	t.Helper()
	text := strings.Repeat("x", length)
	response, err := protocol.GetQueue.Call(t.Context(), client, &pb.QueueRequest{QueueName: &text})
	caller, back, _ := strings.Cut(response.GetQueueInfo().GetQueueName(), ":")
	if err == nil && back != text {
		t.Errorf("%d bytes came back as %d", length, len(back))
	}
	return caller, err
}

func dial(t testing.TB, config ipc.ClientConfig) *ipc.Client {
	config.Protocol, config.Server = protocol.Client, cmp.Or(config.Server, rmPrincipal)
	client := ipc.NewClient(config)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func wantCaller(t *testing.T, config ipc.ClientConfig, want string) {
	t.Helper()
	client := dial(t, config)
	for _, length := range []int{0, 1, 65_400, 300_000} {
		if got, err := echo(t, client, length); got != want || err != nil {
			t.Errorf("at %v the server saw %q, %v; want %q", config.Protection, got, err, want)
			return
		}
	}
}
