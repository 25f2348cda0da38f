package httpd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/time/rate"
)

func TestMain(m *testing.M) {
	// net/http lingers for half a second on a connection whose body it has refused.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait"))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A port is a Server on loopback.
type port struct {
	*Server
	t       *testing.T
	address string
}

// onNetwork claims an address beyond loopback, and listens on none.
type onNetwork struct{ net.Listener }

func (onNetwork) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

type options struct {
	trust     Trust
	onNetwork bool
	limits    func(*limits)
}

func serve(t *testing.T, o options, routes http.HandlerFunc) port {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address, limits := listener.Addr().String(), usualLimits
	if o.onNetwork {
		listener = onNetwork{listener}
	}
	if o.limits != nil {
		o.limits(&limits)
	}
	server := newServer(listener, o.trust, routes, slog.New(slog.DiscardHandler), limits)
	var serving sync.WaitGroup
	serving.Go(server.Serve)
	t.Cleanup(func() { _ = server.Close(); serving.Wait() })
	return port{server, t, address}
}

// A peer is one connection, on which a test writes what it likes.
type peer struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

// dial comes from 127.0.0.N.
func (p port) dial(n byte) peer {
	p.t.Helper()
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, n)}}).DialContext(p.t.Context(), "tcp", p.address)
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	must(p.t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	return peer{conn, p.t, bufio.NewReader(conn)}
}

// send writes a request's header. If the port has hung up, the next read shows that.
func (p peer) send(method, path string, headers ...string) peer {
	if len(headers) == 0 || !strings.HasPrefix(headers[0], "Host:") {
		headers = append(headers, "Host: localhost")
	}
	_, _ = fmt.Fprintf(p, "%s %s HTTP/1.1\r\n%s\r\n\r\n", method, path, strings.Join(headers, "\r\n"))
	return p
}

// reply is the status and the body, or "dropped".
func (p peer) reply() string {
	p.t.Helper()
	response, err := http.ReadResponse(p.reader, nil)
	if err == nil {
		var body []byte
		body, err = io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err == nil {
			return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatal("the port neither answers nor hangs up")
	}
	return "dropped"
}

func (p peer) want(start string) {
	p.t.Helper()
	if got := p.reply(); !strings.HasPrefix(got, start) {
		p.t.Errorf("got %.200q, want %q", got, start)
	}
}

func TestCloseEndsHandlersOfEveryKindAndAwaitsThem(t *testing.T) {
	var running atomic.Int32
	began := make(chan struct{})
	p := serve(t, options{}, func(w http.ResponseWriter, r *http.Request) {
		running.Add(1)
		defer running.Add(-1)
		defer time.Sleep(50 * time.Millisecond) // a last read of the store
		switch r.URL.Path {
		case "/hijacked":
			conn, _, err := http.NewResponseController(w).Hijack()
			if began <- struct{}{}; err != nil {
				t.Error(err)
				return
			}
			_, _ = conn.Read(make([]byte, 1))
		case "/unread":
			began <- struct{}{}
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		default:
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
			began <- struct{}{}
			<-r.Context().Done()
		}
	})
	var peers []peer
	for _, path := range []string{"/hijacked", "/unread", "/waiting"} {
		peers = append(peers, p.dial(1).send("GET", path))
		<-began
	}
	must(t, p.Close())
	if n := running.Load(); n != 0 {
		t.Errorf("%d handlers run after Close", n)
	}
	for _, peer := range peers {
		peer.want("dropped")
	}
}

func TestAHijackedConnectionEndsWithItsHandler(t *testing.T) {
	p := serve(t, options{}, func(w http.ResponseWriter, _ *http.Request) {
		if _, _, err := http.NewResponseController(w).Hijack(); err != nil {
			t.Error(err)
		}
	})
	p.dial(1).send("GET", "/").want("dropped")
}

func TestFailedHandshakesDoNotFloodTheLog(t *testing.T) {
	var logged strings.Builder
	l := serverLog{slog.New(slog.NewTextHandler(&logged, nil)), &rate.Sometimes{First: 1}}
	for range 3 {
		fmt.Fprintln(l, "http: TLS handshake error from 127.0.0.1:1: EOF")
		fmt.Fprintln(l, "http: panic serving 127.0.0.1:1")
	}
	if text := logged.String(); strings.Count(text, "handshake") != 1 || strings.Count(text, "panic") != 3 {
		t.Errorf("the log has:\n%s", text)
	}
}
