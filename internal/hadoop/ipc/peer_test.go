package ipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
)

// This file speaks the wire through the generated messages, so that it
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

func success(callID int32) *pb.ResponseHeader {
	return &pb.ResponseHeader{CallId: new(uint32(callID)), Status: pb.RpcStatus_RPC_STATUS_SUCCESS.Enum()}
}
