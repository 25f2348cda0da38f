package shuffle

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// greeter says "hi", and then waits for a byte. It panics on '!'.
type greeter struct{ Service }

func (greeter) Serve(_ context.Context, conn *net.TCPConn) {
	_, _ = conn.Write([]byte("hi"))
	var b [1]byte
	if _, _ = conn.Read(b[:]); b[0] == '!' {
		panic("a fault in the service")
	}
}

func TestSurplusPeersWaitForAPlace(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	server := NewServer(greeter{}, listener, 1, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { server.Run(ctx) })
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		t.Cleanup(func() { must(t, conn.Close()) })
		return conn
	}
	awaitGreeting := func(conn net.Conn) {
		_, err := io.ReadFull(conn, make([]byte, 2))
		must(t, err)
	}

	first := dial()
	awaitGreeting(first)
	second := dial()
	stock.Await(t, "the second to queue", func() bool { _, surplus := server.Connections(); return surplus > 0 })
	if open, _ := server.Connections(); open != 1 {
		t.Errorf("%d connections are served", open)
	}
	_, err = first.Write([]byte("!"))
	must(t, err)
	awaitGreeting(second)

	stop()
	running.Wait()
	if rest, _ := io.ReadAll(second); len(rest) > 0 {
		t.Errorf("after the stop came %q", rest)
	}
}
