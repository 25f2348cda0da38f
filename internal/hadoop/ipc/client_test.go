package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestConcurrentCallsShareOneConnection(t *testing.T) {
	s := startServer(t, ServerConfig{})
	client := s.client(t)
	var calls sync.WaitGroup
	for i := range 200 {
		calls.Go(func() { wantEcho(t, client, strings.Repeat(fmt.Sprint(i), i*i)) })
	}
	calls.Wait()
	_, err := ask(t.Context(), client, "missing", "")
	wantException(t, err, RpcNoSuchMethodException, "missing")
	if wantEcho(t, client, "after an exception"); s.accepted.Load() != 1 {
		t.Errorf("%d connections", s.accepted.Load())
	}
}

// accept plays a server up to the end of the opening bytes.
func accept(t *testing.T, listener net.Listener, opening string) peer {
	t.Helper()
	socket, err := listener.Accept()
	p := newPeer(t, socket, err)
	got := make([]byte, len(opening))
	if _, err := io.ReadFull(p, got); err != nil || string(got) != opening {
		t.Fatalf("opened with %q, %v", got, err)
	}
	return p
}

// acceptCall plays a server up to the first call, and returns its id.
func acceptCall(t *testing.T, listener net.Listener) (peer, int32) {
	t.Helper()
	p := accept(t, listener, plainOpening)
	var header pb.RequestHeader
	var method pb.MethodHeader
	p.expect(&header, new(pb.ConnectionContext))
	p.expect(&header, &method, new(wrapperspb.StringValue))
	if header.RpcOp == nil || header.GetRpcKind() != pb.RpcKind_RPC_KIND_PROTOCOL_BUFFER || len(header.GetClientId()) != 16 ||
		method.GetDeclaringClassProtocolName() != testProtocol || method.GetClientProtocolVersion() != 1 {
		t.Errorf("a stock server would refuse %v and %v", &header, &method)
	}
	return p, header.GetCallId()
}

func TestCallAfterTheServerHungUp(t *testing.T) {
	listener := listen(t)
	client := newTestClient(t, ClientConfig{Address: listener.Addr().String()})
	for range 20 {
		done := askLater(t.Context(), client, "echo", "")
		p, id := acceptCall(t, listener)
		p.send(frameOf(success(id), text(0)))
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		socket := client.current.socket
		if hungUp(socket) {
			t.Fatal("an open connection counts as closed")
		}
		_ = p.Close()
		for !hungUp(socket) { // spins, to get ahead of the reading goroutine
			continue
		}
	}
}

func TestIdleConnectionIsReplacedWithTheLatestToken(t *testing.T) {
	s := startServer(t, ServerConfig{Authenticate: authenticate})
	token := goodToken
	client := newTestClient(t, ClientConfig{Address: s.address, IdleTimeout: time.Nanosecond, Token: func() yarn.Token { return token }})
	for _, user := range []string{"attempt-1", "attempt-2"} {
		token.Identifier = []byte(user)
		if got, err := ask(t.Context(), client, "who", ""); got != user+"/" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestBrokenCallIsNotAnExceptionAndIsNotRepeated(t *testing.T) {
	listener := listen(t)
	client := newTestClient(t, ClientConfig{Address: listener.Addr().String()})
	previous := int32(-1)
	for answer, want := range map[string]string{
		"":                             "closed the connection",
		prefix(100) + "cut":            "closed the connection",
		prefix(1) + "\x7f":             "malformed",
		frameOf(success(1)):            "does not end",
		"HTTP/1.1 400 Bad Request\r\n": "Hadoop IPC port?",
	} {
		done := askLater(t.Context(), client, "echo", "")
		p, id := acceptCall(t, listener)
		if id <= previous {
			t.Errorf("call %d came again", id)
		}
		previous = id
		p.send(answer)
		_ = p.Close()
		err := <-done
		if err == nil || errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), listener.Addr().String()) {
			t.Errorf("answered %q: got %v, want %q", answer, err, want)
		}
	}
}

// refusingAddress returns a port that is taken, so that nothing else can listen on it.
func refusingAddress(t *testing.T) string {
	socket, err := net.Dial("tcp", listen(t).Addr().String())
	return newPeer(t, socket, err).LocalAddr().String()
}

func TestConnectFailures(t *testing.T) {
	client := newTestClient(t, ClientConfig{Address: refusingAddress(t)})
	for range 2 {
		if _, err := ask(t.Context(), client, "echo", ""); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("got %v", err)
		}
	}
	silent := newTestClient(t, ClientConfig{Address: listen(t).Addr().String(), ConnectTimeout: 20 * time.Millisecond, Token: func() yarn.Token { return goodToken }})
	if _, err := ask(t.Context(), silent, "echo", ""); !os.IsTimeout(errors.Unwrap(err)) {
		t.Errorf("got %v", err)
	}
}

func TestCallHonoursItsContext(t *testing.T) {
	for name, test := range map[string]struct {
		token yarn.Token
		size  int
		stall func(*testing.T, net.Listener) peer
	}{
		"handshake": {goodToken, 0, func(t *testing.T, l net.Listener) peer { return accept(t, l, saslOpening) }},
		"writing": {yarn.Token{}, len(blob), func(t *testing.T, l net.Listener) peer {
			p := accept(t, l, plainOpening)
			if _, err := io.CopyN(io.Discard, p, smallFrame); err != nil {
				t.Error(err)
			}
			return p
		}},
		"waiting": {yarn.Token{}, 0, func(t *testing.T, l net.Listener) peer {
			p, _ := acceptCall(t, l)
			return p
		}},
	} {
		t.Run(name, func(t *testing.T) {
			listener := listen(t)
			client := newTestClient(t, ClientConfig{Address: listener.Addr().String(), Token: func() yarn.Token { return test.token }})
			ctx, cancel := context.WithCancel(t.Context())
			done := askLater(ctx, client, "echo", string(blob[:test.size]))
			p := test.stall(t, listener)
			cancel()
			if err := <-done; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			p.expectEnd()
		})
	}
}

func TestAbandonedCallSparesTheOthers(t *testing.T) {
	s := startServer(t, ServerConfig{})
	client := s.client(t)
	ctx, cancel := context.WithCancel(t.Context())
	abandoned, kept := askLater(ctx, client, "hold", ""), askLater(t.Context(), client, "hold", "")
	eventually(t, "both calls run", func() bool { return s.held.Load() == 2 })
	cancel()
	<-abandoned
	wantEcho(t, client, "on a new connection")
	close(s.letGo)
	if err := <-kept; err != nil || s.accepted.Load() != 2 {
		t.Errorf("got %v, after %d connections", err, s.accepted.Load())
	}
	eventually(t, "the old connection is closed", func() bool { return len(s.places) == 1 })
}

func TestClientClose(t *testing.T) {
	s := startServer(t, ServerConfig{})
	client := s.client(t)
	held := askLater(t.Context(), client, "hold", "")
	eventually(t, "the call runs", func() bool { return s.held.Load() == 1 })
	_ = client.Close()
	for _, err := range []error{<-held, <-askLater(t.Context(), client, "echo", "")} {
		if !errors.Is(err, net.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
	eventually(t, "the server cancels the handler", func() bool { return len(s.places) == 0 })
}

func TestOversizedRequestIsToldTheLimit(t *testing.T) {
	client := startServer(t, ServerConfig{MaxFrame: 1 << 10}).client(t)
	_, err := ask(t.Context(), client, "echo", string(blob[:1<<20]))
	wantException(t, err, RpcServerException, "limit of 1024")
	wantEcho(t, client, "small")
}

func TestClientChecksTheServer(t *testing.T) {
	listener := listen(t)
	client := newTestClient(t, ClientConfig{Address: listener.Addr().String(), Token: func() yarn.Token { return goodToken }})
	for method, want := range map[string]string{"TOKEN": "did not prove", "KERBEROS": `only ["KERBEROS"]`} {
		done := askLater(t.Context(), client, "echo", "")
		p := accept(t, listener, saslOpening)
		p.send(frameOf(success(-33), &pb.Sasl{
			State: pb.SaslState_SASL_STATE_NEGOTIATE.Enum(),
			Auths: []*pb.SaslAuth{{Method: &method, Mechanism: new(sasl.Mechanism), Challenge: sasl.NewServer().Challenge()}},
		}) + frameOf(success(-33), &pb.Sasl{State: pb.SaslState_SASL_STATE_SUCCESS.Enum()}))
		if err := <-done; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
