package ipc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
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

// What follows speaks the wire through the generated messages, so that it
// checks the package's own header code and does not share its mistakes.

const (
	plainOpening = "hrpc\x09\x00\x00"
	saslOpening  = "hrpc\x09\x00\xdf"
	testClientID = "0123456789abcdef"
)

func prefix(size int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(size))) }

func frameOf(messages ...proto.Message) string {
	var b bytes.Buffer
	for _, m := range messages {
		if _, err := protodelim.MarshalTo(&b, m); err != nil {
			panic(err)
		}
	}
	return prefix(b.Len()) + b.String()
}

func headerOf(callID int32) *pb.RequestHeader {
	return &pb.RequestHeader{
		RpcKind: pb.RpcKind_RPC_KIND_PROTOCOL_BUFFER.Enum(), RpcOp: pb.RpcOp_RPC_OP_FINAL_PACKET.Enum(),
		CallId: &callID, ClientId: []byte(testClientID), RetryCount: new(int32(3)),
	}
}

func methodOf(name string) *pb.MethodHeader {
	return &pb.MethodHeader{MethodName: &name, DeclaringClassProtocolName: new(testProtocol), ClientProtocolVersion: new(uint64(1))}
}

func callOf(callID int32, method string, request proto.Message) string {
	return frameOf(headerOf(callID), methodOf(method), request)
}

func contextOf(user, realUser string) string {
	return frameOf(headerOf(-3), &pb.ConnectionContext{UserInfo: &pb.UserInfo{EffectiveUser: &user, RealUser: &realUser}})
}

func saslOf(state pb.SaslState, token []byte, auths ...*pb.SaslAuth) string {
	return frameOf(headerOf(-33), &pb.Sasl{State: &state, Token: token, Auths: auths})
}

var (
	hello         = plainOpening + contextOf("alice", "")
	negotiateSASL = saslOpening + saslOf(pb.SaslState_SASL_STATE_NEGOTIATE, nil)
)

// peer is one end of a connection that a test works byte by byte.
type peer struct {
	net.Conn
	t testing.TB
}

func newPeer(t testing.TB, socket net.Conn, err error) peer {
	if err != nil {
		t.Fatal(err)
	}
	_ = socket.SetDeadline(time.Now().Add(forever))
	t.Cleanup(func() { _ = socket.Close() })
	return peer{socket, t}
}

func (s *testServer) dial(t testing.TB, first string) peer {
	socket, err := net.Dial("tcp", s.address)
	p := newPeer(t, socket, err)
	p.send(first)
	return p
}

func (p peer) send(data string) {
	p.t.Helper()
	if _, err := io.WriteString(p, data); err != nil {
		p.t.Fatal(err)
	}
}

// expect reads a frame that holds exactly these messages.
func (p peer) expect(messages ...proto.Message) {
	p.t.Helper()
	frame, err := readFrame(p, hadoopMaxFrame)
	r := bytes.NewReader(frame)
	for _, m := range messages {
		err = errors.Join(err, protodelim.UnmarshalFrom(r, m))
	}
	if err != nil || r.Len() > 0 {
		p.t.Fatalf("frame %.200q has %d bytes too many: %v", frame, r.Len(), err)
	}
}

func (p peer) expectText(want string) {
	p.t.Helper()
	var got wrapperspb.StringValue
	if p.expect(new(pb.ResponseHeader), &got); got.GetValue() != want {
		p.t.Errorf("got %q, want %q", got.GetValue(), want)
	}
}

func (p peer) expectFatal(code pb.RpcError, text string) {
	p.t.Helper()
	var header pb.ResponseHeader
	p.expect(&header)
	if header.GetStatus() != pb.RpcStatus_RPC_STATUS_FATAL || header.GetErrorDetail() != code || !strings.Contains(header.GetErrorMsg(), text) {
		p.t.Errorf("got %v, want %v with %q", &header, code, text)
	}
	p.expectEnd()
}

func (p peer) expectEnd() {
	p.t.Helper()
	if _, err := io.Copy(io.Discard, p); errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Error("the connection stayed open")
	}
}
