package ipc

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1")) // the fuzzing engine's
}

const (
	testProtocol = "test.Protocol"
	forever      = time.Minute // only a failing test waits this long
)

var goodToken = yarn.Token{Identifier: []byte("attempt-1"), Password: []byte("password")}

func authenticate(identifier []byte) ([]byte, string, any, error) {
	switch string(identifier) {
	case "attempt-1", "attempt-2":
		return goodToken.Password, string(identifier), len(identifier), nil
	case "standby":
		return nil, "", nil, Errorf(StandbyException, "ask the other one")
	case "panic":
		panic("in Authenticate")
	}
	return nil, "", nil, errors.New("no such attempt")
}

// testServer has these methods: echo; who, which names the caller; blob, which
// returns as many bytes as asked; and hold, an echo that waits to be let go.
type testServer struct {
	*Server
	address  string
	accepted atomic.Int32
	held     atomic.Int32 // calls that have entered hold
	letGo    chan struct{}
}

func newTestServer(config ServerConfig) *testServer {
	config.Logger = slog.New(slog.DiscardHandler)
	s := &testServer{Server: NewServer(config), letGo: make(chan struct{})}
	echo := func(_ context.Context, _ Caller, request []byte) (proto.Message, error) {
		m := new(wrapperspb.StringValue)
		return m, proto.Unmarshal(request, m)
	}
	s.Handle(testProtocol, "echo", echo)
	s.Handle(testProtocol, "who", func(_ context.Context, caller Caller, _ []byte) (proto.Message, error) {
		return wrapperspb.String(caller.User + "/" + caller.RealUser), nil
	})
	s.Handle(testProtocol, "blob", func(_ context.Context, _ Caller, request []byte) (proto.Message, error) {
		var size wrapperspb.Int32Value
		err := proto.Unmarshal(request, &size)
		return wrapperspb.Bytes(blob[:size.GetValue()]), err
	})
	s.Handle(testProtocol, "hold", func(ctx context.Context, caller Caller, request []byte) (proto.Message, error) {
		s.held.Add(1)
		select {
		case <-s.letGo:
			return echo(ctx, caller, request)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	return s
}

var blob = make([]byte, 32<<20) // more than the kernel buffers for a socket

func startServer(t testing.TB, config ServerConfig) *testServer {
	return newTestServer(config).serve(t, listen(t))
}

func (s *testServer) serve(t testing.TB, listener net.Listener) *testServer {
	s.address = listener.Addr().String()
	served := make(chan error)
	go func() { served <- s.Serve(countingListener{listener, &s.accepted}) }()
	t.Cleanup(func() {
		if err := errors.Join(s.Close(), <-served); err != nil {
			t.Error(err)
		}
		if used := s.sharedUsed(); used != 0 {
			t.Errorf("%d bytes of shared memory were never given back", used)
		}
	})
	return s
}

func (s *testServer) sharedUsed() int {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	return s.memory.used
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int32
}

func (l countingListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return socket, err
}

func newTestClient(t testing.TB, config ClientConfig) *Client {
	config.Protocol, config.User = testProtocol, "alice"
	client := NewClient(config)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *testServer) client(t testing.TB) *Client {
	return newTestClient(t, ClientConfig{Address: s.address, IdleTimeout: forever})
}

func ask(ctx context.Context, client *Client, method, text string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, forever)
	defer cancel()
	var response wrapperspb.StringValue
	err := client.Call(ctx, method, wrapperspb.String(text), &response)
	return response.GetValue(), err
}

// askLater makes a call in the background.
func askLater(ctx context.Context, client *Client, method, text string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := ask(ctx, client, method, text)
		done <- err
	}()
	return done
}

func wantEcho(t testing.TB, client *Client, text string) {
	t.Helper()
	if got, err := ask(t.Context(), client, "echo", text); got != text || err != nil {
		t.Errorf("echo of %d bytes gave %d, %v", len(text), len(got), err)
	}
}

func wantException(t *testing.T, err error, class, text string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Class != class || !strings.Contains(e.Message, text) {
		t.Errorf("got %v, want %s with %q", err, class, text)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > forever {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func text(size int) *wrapperspb.StringValue { return wrapperspb.String(strings.Repeat("x", size)) }
