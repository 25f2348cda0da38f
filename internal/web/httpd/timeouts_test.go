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
	"testing"
	"testing/synctest"
	"time"
)

// These tests have the usual limits and synctest's clock, which a socket would keep from advancing.

var pipeAddress = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

// A pipeEnd passes for a TCP connection.
type pipeEnd struct{ net.Conn }

func (pipeEnd) RemoteAddr() net.Addr { return pipeAddress }

// pipes is a listener.
type pipes chan net.Conn

func (pipes) Addr() net.Addr { return pipeAddress }
func (p pipes) Close() error { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// overPipe calls a new port. A pipe has no buffer, so a body must be written by another goroutine than reads the reply.
func overPipe(t *testing.T, routes http.HandlerFunc) peer {
	listener := make(pipes)
	server := New(listener, Trust{}, routes, slog.New(slog.DiscardHandler))
	var serving sync.WaitGroup
	serving.Go(server.Serve)
	t.Cleanup(func() { must(t, server.Close()); serving.Wait() })
	near, far := net.Pipe()
	listener <- pipeEnd{far}
	must(t, near.SetDeadline(time.Now().Add(time.Hour)))
	return peer{near, t, bufio.NewReader(near)}
}

func TestABodyMayBeLongButMayNotTrickle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds = 200
		upload := func(perSecond int) string {
			peer := overPipe(t, count).send("POST", "/", fmt.Sprint("Content-Length: ", seconds*perSecond))
			var writing sync.WaitGroup
			defer writing.Wait()
			writing.Go(func() {
				for range seconds {
					time.Sleep(time.Second)
					_, _ = peer.Write(make([]byte, perSecond))
				}
			})
			return peer.reply()
		}
		if got, want := upload(slowestBody), fmt.Sprint("200 ", seconds*slowestBody); got != want {
			t.Errorf("a steady body: got %q, want %q", got, want)
		}
		if got := upload(slowestBody / 2); !strings.HasPrefix(got, "408") {
			t.Errorf("a trickle: got %q", got)
		}
	})
}

func TestASlowHeaderIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer, began := overPipe(t, count), time.Now()
		_, _ = peer.Write([]byte("GET / HTTP/1.1\r\n"))
		if peer.want("dropped"); time.Since(began) != usualLimits.read {
			t.Errorf("it took %v", time.Since(began))
		}
	})
}

func TestALongReplyOutlastsEveryTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/read" {
				_, _ = io.ReadAll(r.Body)
				_, _ = r.Body.Read(make([]byte, 1))
			}
			for _, step := range []func(){func() { fmt.Fprint(w, "one ") }, w.(http.Flusher).Flush, func() { fmt.Fprint(w, r.Context().Err()) }, func() {}} {
				time.Sleep(2 * max(usualLimits.read, usualLimits.stall))
				step()
			}
		}
		overPipe(t, slow).send("GET", "/").want("200 one <nil>")
		for _, path := range []string{"/read", "/ignored"} {
			const size = 16 << 10 // more than the server has buffered with the header
			peer := overPipe(t, slow).send("POST", path, fmt.Sprint("Content-Length: ", size))
			go func() { _, _ = peer.Write(make([]byte, size)) }()
			peer.want("200 one <nil>")
		}
	})
}

func TestAReaderThatStallsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for path, want := range map[string]time.Duration{"/": usualLimits.stall, "/own-deadline": time.Second} {
			failure, began := make(chan error), time.Now()
			overPipe(t, func(w http.ResponseWriter, r *http.Request) {
				var err error
				if r.URL.Path == "/own-deadline" {
					err = http.NewResponseController(w).SetWriteDeadline(began.Add(want))
				}
				for err == nil {
					_, err = w.Write(make([]byte, 1<<20))
				}
				failure <- err
			}).send("GET", path)
			if err := <-failure; !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != want {
				t.Errorf("%s: the write ended with %v after %v", path, err, time.Since(began))
			}
		}
	})
}
