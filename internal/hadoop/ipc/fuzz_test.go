package ipc

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
)

// scriptedConn plays some bytes to a server, and then ends.
type scriptedConn struct {
	net.Conn
	input  io.Reader
	output bytes.Buffer
}

func (c *scriptedConn) Read(p []byte) (int, error)     { return c.input.Read(p) }
func (c *scriptedConn) Write(p []byte) (int, error)    { return c.output.Write(p) }
func (*scriptedConn) Close() error                     { return nil }
func (*scriptedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*scriptedConn) SetDeadline(time.Time) error      { return nil }
func (*scriptedConn) SetReadDeadline(time.Time) error  { return nil }
func (*scriptedConn) SetWriteDeadline(time.Time) error { return nil }

// Whatever arrives, the connection ends, says only well-formed things, gives
// its memory back, and runs no handler without proof of a token.
func FuzzServerConn(f *testing.F) {
	calls := callOf(1, "echo", text(5)) + frameOf(headerOf(-4)) + callOf(2, "missing", text(0))
	initiate := saslOf(pb.SaslState_SASL_STATE_INITIATE, []byte(`username="YXR0ZW1wdC0x",nc=00000001`), &pb.SaslAuth{Method: new("TOKEN"), Mechanism: new("DIGEST-MD5")})
	for _, seed := range []string{
		hello + calls,
		hello + prefix(smallFrame+1),
		negotiateSASL + contextOf("alice", "") + calls,
		negotiateSASL + initiate + contextOf("", "") + calls,
		"GET / HTTP/1.1\r\n\r\n",
	} {
		f.Add([]byte(seed), false, uint16(0))
		f.Add([]byte(seed), true, uint16(0))
		f.Add([]byte(seed), false, uint16(smallFrame-1))
	}
	f.Fuzz(func(t *testing.T, input []byte, tokenPort bool, zeros uint16) {
		s := newTestServer(ServerConfig{MaxConns: 1})
		delete(s.handlers[testProtocol], "blob")
		close(s.letGo)
		if tokenPort {
			s.config.Authenticate = authenticate
			s.handlers[testProtocol]["echo"].handler = func(context.Context, Caller, []byte) (proto.Message, error) {
				t.Error("a handler ran without a token")
				return nil, nil
			}
		}
		socket := &scriptedConn{input: io.MultiReader(bytes.NewReader(input), bytes.NewReader(blob[:2*int(zeros)]))}
		s.serveConn(socket)
		if s.sharedUsed() != 0 {
			t.Errorf("%d bytes of shared memory were never given back", s.sharedUsed())
		}
		for socket.output.Len() > 0 && socket.output.String() != httpAnswer {
			frame, err := readFrame(&socket.output, hadoopMaxFrame)
			header, _ := protowire.ConsumeBytes(frame)
			if err != nil || proto.Unmarshal(header, new(pb.ResponseHeader)) != nil {
				t.Fatalf("the server sent %q: %v", frame, err)
			}
		}
	})
}

// Whatever a peer with a token sends, in envelopes or not, the connection ends and gives its memory back.
func FuzzWrappedConn(f *testing.F) {
	calls := callOf(1, "echo", text(5)) + frameOf(headerOf(-4))
	f.Add([]byte(calls), uint32(7), []byte{})
	f.Add([]byte(prefix(2*smallFrame)), uint32(3*smallFrame), []byte(calls))
	s := startWrapping(f, ServerConfig{})
	delete(s.handlers[testProtocol], "blob")
	close(s.letGo)
	f.Fuzz(func(t *testing.T, stream []byte, pieceSize uint32, raw []byte) {
		p, size := s.dialWrapped(t, sasl.Integrity), 1+int(pieceSize%(4*smallFrame))
		var sent []byte
		for piece := range slices.Chunk(slices.Concat(stream, blob[:size/smallFrame*smallFrame]), size) {
			sent = append(sent, p.envelope(string(piece))...)
		}
		_, _ = p.raw.Write(append(sent, raw...)) // the server may have had enough
		_ = p.raw.Conn.(*net.TCPConn).CloseWrite()
		p.raw.expectEnd()
		eventually(t, "the connection has ended", func() bool { return len(s.places) == 0 })
		if used := s.sharedUsed(); used != 0 {
			t.Errorf("%d bytes of shared memory were never given back", used)
		}
	})
}

// The package's own decoding of a reply agrees with the generated code's.
func FuzzParseReply(f *testing.F) {
	failure := &pb.ResponseHeader{CallId: new(uint32(4)), Status: pb.RpcStatus_RPC_STATUS_FATAL.Enum(), ExceptionClassName: new("C"), ErrorMsg: new("m")}
	f.Add([]byte(frameOf(success(-33), text(3))[lengthSize:]))
	f.Add([]byte(frameOf(failure)[lengthSize:]))
	f.Fuzz(func(t *testing.T, frame []byte) {
		got, err := parseReply(frame)
		header, _ := protowire.ConsumeBytes(frame)
		var want pb.ResponseHeader
		if err != nil || proto.Unmarshal(header, &want) != nil {
			return
		}
		if uint32(got.callID) != want.GetCallId() || (got.exception == nil) != (want.GetStatus() == pb.RpcStatus_RPC_STATUS_SUCCESS) ||
			got.exception != nil && *got.exception != (Error{want.GetExceptionClassName(), want.GetErrorMsg()}) {
			t.Errorf("got %+v, want %v", got, &want)
		}
	})
}
