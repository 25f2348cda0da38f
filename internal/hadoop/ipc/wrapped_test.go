package ipc

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var allLevels = sasl.Protections{sasl.Authentication, sasl.Integrity, sasl.Privacy}

func withToken(address string, levels ...sasl.Protection) ClientConfig {
	return ClientConfig{Address: address, Protocol: testProtocol, Token: func() yarn.Token { return goodToken }, Protection: levels}
}

func startWrapping(t testing.TB, config ServerConfig) *testServer {
	config.Authenticate, config.Protection = authenticate, allLevels
	return startServer(t, config)
}

// wrappedPeer has finished the handshake. Its peer methods wrap, and those of raw do not.
type wrappedPeer struct {
	peer
	raw   peer
	layer *sasl.Layer
}

func (s *testServer) dialWrapped(t testing.TB, level sasl.Protection) wrappedPeer {
	raw := s.dial(t, "")
	conn, err := Open(t.Context(), raw.Conn, withToken(s.address, level))
	return wrappedPeer{newPeer(t, conn, err), raw, conn.out.(*wrapper).layer}
}

// envelope wraps a piece of any size, as a stock client does.
func (p wrappedPeer) envelope(piece string) string {
	wrapped, err := p.layer.Wrap([]byte(piece))
	if err != nil {
		p.t.Fatal(err)
	}
	return saslOf(pb.SaslState_SASL_STATE_WRAP, wrapped)
}

func echoOf(text string) string { return callOf(1, "echo", wrapperspb.String(text)) }

func TestEachLevelCarriesFramesOfAnySize(t *testing.T) {
	s := startWrapping(t, ServerConfig{})
	for _, level := range allLevels {
		client := newTestClient(t, withToken(s.address, level))
		var calls []<-chan error
		for _, size := range []int{0, 1, blockSize, smallFrame - 200, smallFrame, 3 * smallFrame} {
			wantEcho(t, client, strings.Repeat("x", size))
			calls = append(calls, askLater(t.Context(), client, "echo", strings.Repeat("x", size)))
		}
		for _, done := range calls {
			if err := <-done; err != nil {
				t.Errorf("at %v: %v", level, err)
			}
		}
	}
}

func TestClientTakesItsFirstLevelOnOffer(t *testing.T) {
	s := startServer(t, ServerConfig{Authenticate: authenticate, Protection: sasl.Protections{sasl.Privacy, sasl.Integrity}})
	conn, err := Open(t.Context(), s.dial(t, "").Conn, withToken(s.address, allLevels...))
	if err != nil || conn.Protection != sasl.Integrity || conn.Proof != Token {
		t.Errorf("got %+v, %v", conn, err)
	}
	_, err = ask(t.Context(), newTestClient(t, withToken(s.address)), "echo", "")
	if !errors.Is(err, ErrCannotAuthenticate) || !strings.Contains(err.Error(), "this one has [authentication], and the other [integrity privacy]") {
		t.Errorf("got %v", err)
	}
}

func TestATokenMustNameItsUser(t *testing.T) {
	s := startServer(t, ServerConfig{Authenticate: func([]byte) ([]byte, string, any, error) { return goodToken.Password, "", nil, nil }})
	_, err := ask(t.Context(), newTestClient(t, withToken(s.address)), "who", "")
	wantException(t, err, AccessControlException, "names no user")
}

func TestProtectionLeavesAPortWithoutProofAlone(t *testing.T) {
	s := startServer(t, ServerConfig{Protection: sasl.Protections{sasl.Privacy}})
	wantEcho(t, s.client(t), "plain")
	wantEcho(t, newTestClient(t, withToken(s.address, sasl.Privacy)), "plain")
}

func TestEnvelopesNeedNotEndWithFrames(t *testing.T) {
	p := startWrapping(t, ServerConfig{}).dialWrapped(t, sasl.Privacy)
	stream := frameOf(headerOf(pingCallID)) + echoOf("same") + echoOf("same")
	p.raw.send(p.envelope(stream))
	for i := range len(stream) {
		p.raw.send(p.envelope(stream[i : i+1]))
	}
	for range 4 {
		p.expectText("same")
	}
	long := strings.Repeat("x", 3*smallFrame)
	p.raw.send(p.envelope(echoOf(long)))
	p.expectText(long)
}

func TestServerRefusesBadEnvelopes(t *testing.T) {
	const limit = 4 * smallFrame
	const unauthorized, badRequest = pb.RpcError_RPC_ERROR_UNAUTHORIZED, pb.RpcError_RPC_ERROR_DESERIALIZING_REQUEST
	long, call := strings.Repeat("x", 2*smallFrame), callOf(1, "hold", wrapperspb.String("text"))
	s := startWrapping(t, ServerConfig{MaxFrame: limit})
	for name, test := range map[string]struct {
		send func(wrappedPeer) string
		code pb.RpcError
		want string
	}{
		"not wrapped":    {func(wrappedPeer) string { return call }, unauthorized, "was not wrapped"},
		"a new exchange": {func(wrappedPeer) string { return saslOf(pb.SaslState_SASL_STATE_NEGOTIATE, nil) }, unauthorized, "was not wrapped"},
		"empty":          {func(wrappedPeer) string { return saslOf(pb.SaslState_SASL_STATE_WRAP, nil) }, unauthorized, "altered"},
		"altered": {func(p wrappedPeer) string {
			envelope := []byte(p.envelope(call))
			envelope[len(envelope)-30] ^= 1
			return string(envelope)
		}, unauthorized, "altered"},
		"replayed":               {func(p wrappedPeer) string { return strings.Repeat(p.envelope(frameOf(headerOf(pingCallID))), 2) }, unauthorized, "repeated"},
		"reordered":              {func(p wrappedPeer) string { first := p.envelope(call); return p.envelope(call) + first }, unauthorized, "out of order"},
		"another's":              {func(p wrappedPeer) string { return s.dialWrapped(t, p.layer.Level()).envelope(call) }, unauthorized, "altered"},
		"too long":               {func(wrappedPeer) string { return prefix(limit + envelopeOverhead + 1) }, badRequest, "over the limit"},
		"too long inside":        {func(p wrappedPeer) string { return p.envelope(prefix(limit + 1)) }, badRequest, "over the limit"},
		"just too long":          {func(p wrappedPeer) string { return p.envelope(prefix(limit+1) + strings.Repeat("x", limit+1)) }, badRequest, "over the limit"},
		"large, with two frames": {func(p wrappedPeer) string { return p.envelope(echoOf(long) + call) }, badRequest, "exactly one frame"},
		"large, within a frame":  {func(p wrappedPeer) string { return p.envelope(prefix(limit)) + p.envelope(long) }, badRequest, "over the limit"},
	} {
		for _, level := range allLevels[1:] {
			t.Run(name+" at "+level.String(), func(t *testing.T) {
				p := s.dialWrapped(t, level)
				p.raw.send(test.send(p))
				p.expectFatal(test.code, test.want)
			})
		}
	}
	if ran := s.held.Load(); ran != 0 {
		t.Errorf("%d of the calls ran", ran)
	}
}

func TestClientRefusesAReplyThatIsNotWrapped(t *testing.T) {
	p := startWrapping(t, ServerConfig{}).dialWrapped(t, sasl.Integrity)
	conn := p.Conn.(*Conn)
	conn.reader.Reset(strings.NewReader(frameOf(success(1), wrapperspb.String("forged"))))
	if _, err := readReply(conn, smallFrame); !errors.Is(err, errNotWrapped) {
		t.Errorf("got %v", err)
	}
}

func TestWrappingPeersThatStallAreDropped(t *testing.T) {
	s := startWrapping(t, ServerConfig{StallTimeout: patience})
	long := echoOf(strings.Repeat("x", 4*smallFrame))
	for name, stall := range map[string]func(wrappedPeer){
		"in an envelope":      func(p wrappedPeer) { p.raw.send(p.envelope(echoOf(""))[:20]) },
		"in a large envelope": func(p wrappedPeer) { p.raw.send(p.envelope(long)[:2*smallFrame]) },
		"between envelopes":   func(p wrappedPeer) { p.send(long[:2*smallFrame]) },
		"by sending crumbs": func(p wrappedPeer) {
			for i := range len(long) - 1 {
				if _, err := io.WriteString(p, long[i:i+1]); err != nil {
					return
				}
				time.Sleep(time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := s.dialWrapped(t, sasl.Integrity)
			stall(p)
			p.raw.expectEnd()
		})
	}
}

func TestALargeEnvelopeDrawsOnSharedMemory(t *testing.T) {
	s := startWrapping(t, ServerConfig{})
	p, long := s.dialWrapped(t, sasl.Integrity), strings.Repeat("x", 1<<20)
	envelope := p.envelope(callOf(1, "hold", wrapperspb.String(long)))
	p.raw.send(envelope)
	eventually(t, "the call runs", func() bool { return s.held.Load() == 1 })
	if used := s.sharedUsed(); used != len(envelope)-lengthSize {
		t.Errorf("an envelope of %d bytes holds %d", len(envelope), used)
	}
	close(s.letGo)
	p.expectText(long)
}

// hesitant times out after every few bytes.
type hesitant struct {
	net.Conn
	due bool
}

func (h *hesitant) Read(p []byte) (int, error) {
	if h.due = !h.due; h.due {
		return 0, os.ErrDeadlineExceeded
	}
	return h.Conn.Read(p[:min(len(p), 3)])
}

func (h *hesitant) Write(p []byte) (int, error) {
	n, err := h.Conn.Write(p[:min(len(p), 1000)])
	if err == nil && n < len(p) {
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

type persistent struct{ net.Conn }

func (c persistent) Read(p []byte) (n int, err error) {
	for n, err = c.Conn.Read(p); errors.Is(err, os.ErrDeadlineExceeded); {
		n, err = c.Conn.Read(p)
	}
	return n, err
}

func TestWrappedStreamsResumeAfterATimeOut(t *testing.T) {
	p := startWrapping(t, ServerConfig{}).dialWrapped(t, sasl.Privacy)
	conn, slow := p.Conn.(*Conn), &hesitant{Conn: p.raw.Conn}
	conn.out.(*wrapper).socket = slow
	conn.reader.Reset(slow)
	text := strings.Repeat("x", smallFrame+1)
	for rest := []byte(echoOf(text)); len(rest) > 0; {
		n, err := conn.Write(rest)
		if rest = rest[n:]; err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
	}
	peer{persistent{conn}, t}.expectText(text)
}

func TestOpenEndsWithItsContext(t *testing.T) {
	ours, theirs := net.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.ReadFull(theirs, make([]byte, len(saslOpening)))
		cancel()
	}()
	if _, err := Open(ctx, ours, withToken("")); err == nil {
		t.Error("a server that says nothing was accepted")
	}
	if _, err := theirs.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the socket was left open: %v", err)
	}
}
