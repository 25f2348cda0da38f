package ipc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestRepliesEchoTheHeaderAndOvertake(t *testing.T) {
	s := startServer(t, ServerConfig{})
	ping := frameOf(headerOf(-4))
	p := s.dial(t, plainOpening+ping+contextOf("carol", "oozie")+
		callOf(0, "hold", wrapperspb.String("slow"))+ping+callOf(1<<31-1, "who", wrapperspb.String("")))
	var header pb.ResponseHeader
	var response wrapperspb.StringValue
	p.expect(&header, &response)
	want := &pb.ResponseHeader{
		CallId: new(uint32(1<<31 - 1)), Status: pb.RpcStatus_RPC_STATUS_SUCCESS.Enum(),
		ServerIpcVersionNum: new(uint32(9)), ClientId: []byte(testClientID), RetryCount: new(int32(3)),
	}
	if !proto.Equal(&header, want) || response.GetValue() != "carol/oozie" {
		t.Errorf("got %v and %v", &header, &response)
	}
	close(s.letGo)
	p.expectText("slow")
}

func TestEverySizeOfCall(t *testing.T) {
	client := startServer(t, ServerConfig{}).client(t)
	for _, edge := range []int{100, readAhead, blockSize / 2, blockSize, smallFrame} {
		for size := edge - 100; size <= edge; size++ {
			wantEcho(t, client, strings.Repeat("abcdefg", size)[:size])
		}
	}
	wantEcho(t, client, strings.Repeat("abcdefg", stride))
}

func TestFailedCallsLeaveTheConnectionOpen(t *testing.T) {
	s := startServer(t, ServerConfig{})
	for name, err := range map[string]error{
		"exception": fmt.Errorf("wrapped: %w", Errorf("a.Class", "as is")),
		"error":     io.ErrClosedPipe,
		"wordy":     errors.New(strings.Repeat("x", 1<<20)),
		"nothing":   nil,
	} {
		s.Handle(testProtocol, name, func(context.Context, Caller, []byte) (proto.Message, error) { return nil, err })
	}
	s.Handle(testProtocol, "panic", func(context.Context, Caller, []byte) (proto.Message, error) { panic("a bug") })
	s.Handle(testProtocol, "incomplete", func(context.Context, Caller, []byte) (proto.Message, error) { return new(pb.Token), nil })
	otherProtocol, otherVersion := methodOf("echo"), methodOf("echo")
	otherProtocol.DeclaringClassProtocolName = new("other.Protocol")
	otherVersion.ClientProtocolVersion = new(uint64(2))

	p := s.dial(t, hello)
	for _, test := range []struct {
		method      *pb.MethodHeader
		code        pb.RpcError
		class, text string
	}{
		{methodOf("exception"), pb.RpcError_RPC_ERROR_APPLICATION, "a.Class", "as is"},
		{methodOf("error"), pb.RpcError_RPC_ERROR_APPLICATION, YarnException, "closed pipe"},
		{methodOf("wordy"), pb.RpcError_RPC_ERROR_APPLICATION, YarnException, "xxx"},
		{methodOf("panic"), pb.RpcError_RPC_ERROR_APPLICATION, YarnException, "server's log"},
		{methodOf("nothing"), pb.RpcError_RPC_ERROR_APPLICATION, YarnException, "no response"},
		{methodOf("incomplete"), pb.RpcError_RPC_ERROR_SERIALIZING_RESPONSE, YarnException, "required"},
		{methodOf("missing"), pb.RpcError_RPC_ERROR_NO_SUCH_METHOD, RpcNoSuchMethodException, "missing"},
		{otherProtocol, pb.RpcError_RPC_ERROR_NO_SUCH_PROTOCOL, RpcNoSuchProtocolException, "other.Protocol"},
		{otherVersion, pb.RpcError_RPC_ERROR_RPC_VERSION_MISMATCH, VersionMismatch, "not 2"},
	} {
		p.send(frameOf(headerOf(7), test.method, wrapperspb.String("")))
		var got pb.ResponseHeader
		p.expect(&got)
		if got.GetCallId() != 7 || got.GetStatus() != pb.RpcStatus_RPC_STATUS_ERROR || got.GetErrorDetail() != test.code ||
			got.GetExceptionClassName() != test.class || !strings.Contains(got.GetErrorMsg(), test.text) || len(got.GetErrorMsg()) > smallFrame {
			t.Errorf("%v: got %.300v", test.method, got.String())
		}
	}
}

func TestBadInputEndsOnlyItsOwnConnection(t *testing.T) {
	const (
		badHeader  = pb.RpcError_RPC_ERROR_INVALID_RPC_HEADER
		badRequest = pb.RpcError_RPC_ERROR_DESERIALIZING_REQUEST
	)
	empty := wrapperspb.String("")
	callWith := func(change func(*pb.RequestHeader)) string {
		header := headerOf(1)
		change(header)
		return hello + frameOf(header, methodOf("echo"), empty)
	}
	s := startServer(t, ServerConfig{MaxFrame: 1 << 20})
	bystander := s.client(t)
	held := askLater(t.Context(), bystander, "hold", "")
	for name, test := range map[string]struct {
		input string
		code  pb.RpcError
		text  string
	}{
		"another protocol":  {"SSH-2.0-x\r\n", pb.RpcError_RPC_ERROR_VERSION_MISMATCH, "Hadoop IPC"},
		"another version":   {"hrpc\x0a\x00\x00", pb.RpcError_RPC_ERROR_VERSION_MISMATCH, "version 10"},
		"unknown auth":      {"hrpc\x09\x00\x01", pb.RpcError_RPC_ERROR_UNAUTHORIZED, "0x1"},
		"no user":           {plainOpening + contextOf("", ""), pb.RpcError_RPC_ERROR_UNAUTHORIZED, "user"},
		"no context":        {plainOpening + callOf(1, "echo", empty), badHeader, "-3"},
		"long context":      {plainOpening + prefix(handshakeFrame+1), badRequest, "limit of 8192"},
		"bodiless context":  {plainOpening + frameOf(headerOf(-3)), badRequest, "handshake"},
		"second context":    {hello + contextOf("root", ""), badHeader, "-3"},
		"long call":         {hello + prefix(1<<20+1), badRequest, "limit of 1048576"},
		"negative length":   {hello + "\xff\xff\xff\xff", badRequest, "limit"},
		"empty frame":       {hello + prefix(0), badHeader, "malformed"},
		"overrunning field": {hello + prefix(3) + "\x02\x22\x7f", badHeader, "malformed"},
		"no request":        {hello + frameOf(headerOf(1), methodOf("echo")), badRequest, "call"},
		"two requests":      {hello + frameOf(headerOf(1), methodOf("echo"), empty, empty), badRequest, "call"},
		"writable":          {callWith(func(h *pb.RequestHeader) { h.RpcKind = pb.RpcKind_RPC_KIND_WRITABLE.Enum() }), badHeader, "rpcKind"},
		"no op":             {callWith(func(h *pb.RequestHeader) { h.RpcOp = nil }), badHeader, "rpcOp"},
		"long client id":    {callWith(func(h *pb.RequestHeader) { h.ClientId = make([]byte, 17) }), badHeader, "clientId"},
	} {
		t.Run(name, func(t *testing.T) { s.dial(t, test.input).expectFatal(test.code, test.text) })
	}
	close(s.letGo)
	if err := <-held; err != nil {
		t.Error(err)
	}
}

func TestHTTPRequestIsToldWhereToGo(t *testing.T) {
	p := startServer(t, ServerConfig{}).dial(t, "GET /cluster HTTP/1.1\r\nHost: x\r\nCookie: "+strings.Repeat("x", 4*readAhead)+"\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(p), nil)
	if err != nil {
		t.Fatal(err)
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusNotFound || !strings.Contains(string(body), "webapp.address") {
		t.Errorf("got %s, %q, %v", response.Status, body, err)
	}
}

func TestTokenPort(t *testing.T) {
	s := startServer(t, ServerConfig{Authenticate: authenticate})
	s.Handle(testProtocol, "caller", func(_ context.Context, caller Caller, _ []byte) (proto.Message, error) {
		return wrapperspb.String(fmt.Sprintln(caller.User, caller.Identity, caller.Addr.(*net.TCPAddr).IP)), nil
	})
	with := func(identifier, password string) (string, error) {
		return ask(t.Context(), newTestClient(t, ClientConfig{Address: s.address, Token: func() yarn.Token {
			return yarn.Token{Identifier: []byte(identifier), Password: []byte(password)}
		}}), "caller", "")
	}
	if got, err := with("attempt-1", "password"); got != "attempt-1 9 127.0.0.1\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, test := range []struct{ identifier, password, class, text string }{
		{"attempt-1", "guess", SaslException, "does not match"},
		{"attempt-9", "password", InvalidToken, "no such attempt"},
		{"standby", "password", StandbyException, "other one"},
		{"panic", "password", YarnException, "server's log"},
		{"", "", AccessControlException, "SIMPLE authentication is not enabled"},
	} {
		_, err := with(test.identifier, test.password)
		wantException(t, err, test.class, test.text)
	}
}

func TestTokenPortHandshakeCannotBeBent(t *testing.T) {
	const initiate, unauthorized = pb.SaslState_SASL_STATE_INITIATE, pb.RpcError_RPC_ERROR_UNAUTHORIZED
	s := startServer(t, ServerConfig{Authenticate: authenticate})
	challenged := func() (peer, *pb.SaslAuth, []byte) {
		p := s.dial(t, negotiateSASL)
		var offer pb.Sasl
		p.expect(new(pb.ResponseHeader), &offer)
		digest, err := sasl.NewClient(offer.GetAuths()[0].GetChallenge(), goodToken.Identifier, goodToken.Password)
		if err != nil {
			t.Fatal(err)
		}
		return p, offer.GetAuths()[0], digest.Response()
	}
	claiming := func(user, realUser string) peer {
		p, auth, response := challenged()
		p.send(saslOf(initiate, response, auth) + contextOf(user, realUser) + callOf(1, "who", wrapperspb.String("")))
		p.expect(new(pb.ResponseHeader), new(pb.Sasl))
		return p
	}
	claiming("attempt-1", "root").expectText("attempt-1/")
	claiming("root", "").expectFatal(unauthorized, "claims to be")

	_, auth, replayed := challenged()
	for text, next := range map[string]string{
		"nonce":    saslOf(initiate, replayed, auth),
		"SIMPLE":   saslOf(initiate, nil, &pb.SaslAuth{Method: new("SIMPLE"), Mechanism: new("")}),
		"0 ways":   saslOf(initiate, replayed),
		"INITIATE": saslOf(pb.SaslState_SASL_STATE_SUCCESS, nil),
	} {
		p, _, _ := challenged()
		p.send(next)
		p.expectFatal(unauthorized, text)
	}
	p, _, _ := challenged()
	p.send(contextOf("attempt-1", ""))
	p.expectFatal(pb.RpcError_RPC_ERROR_INVALID_RPC_HEADER, "-33")
}

func TestPlainPortLetsTokenHolderFallBack(t *testing.T) {
	client := newTestClient(t, ClientConfig{Address: startServer(t, ServerConfig{}).address, Token: func() yarn.Token { return goodToken }})
	if got, err := ask(t.Context(), client, "who", ""); got != "alice/" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCloseAwaitsHandlersAndSendsNoException(t *testing.T) {
	s := startServer(t, ServerConfig{})
	var finished atomic.Bool
	s.Handle(testProtocol, "linger", func(ctx context.Context, _ Caller, _ []byte) (proto.Message, error) {
		s.held.Add(1)
		<-ctx.Done()
		<-s.letGo
		finished.Store(true)
		return nil, ctx.Err()
	})
	lingering, held := askLater(t.Context(), s.client(t), "linger", ""), askLater(t.Context(), s.client(t), "hold", "")
	eventually(t, "both calls run", func() bool { return s.held.Load() == 2 })
	closed := make(chan bool)
	go func() { closed <- s.Close() == nil && finished.Load() }()
	for _, err := range []error{<-lingering, <-held} {
		if !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want a lost connection", err)
		}
	}
	close(s.letGo)
	if !<-closed {
		t.Error("Close returned before its handler")
	}
	if err := s.Serve(listen(t)); err != nil {
		t.Errorf("Serve after Close: %v", err)
	}
}

type failingListener struct {
	net.Listener
	failures int
}

func (l *failingListener) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestServeOutlastsAcceptErrors(t *testing.T) {
	s := newTestServer(ServerConfig{}).serve(t, &failingListener{listen(t), 3})
	wantEcho(t, s.client(t), "served")

	closed := listen(t)
	if err := errors.Join(closed.Close(), s.Serve(closed)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Serve on a closed listener: %v", err)
	}
}
