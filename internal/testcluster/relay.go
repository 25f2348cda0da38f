package testcluster

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A Relay passes TCP connections on to one port of the ResourceManager.
type Relay struct {
	listener net.Listener
	target   atomic.Value // an address, or "" to hang up
	lose     atomic.Pointer[func([]byte) bool]
}

func newRelay(t *testing.T) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &Relay{listener: listener}
	r.target.Store("")
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.carry(ctx, conn) })
		}
	})
	t.Cleanup(func() {
		must(t, listener.Close())
		stop()
		running.Wait()
	})
	return r
}

func (r *Relay) address() string { return r.listener.Addr().String() }

// LoseReplies cuts the connection in place of each reply for which lose returns true.
func (r *Relay) LoseReplies(lose func(reply []byte) bool) { r.lose.Store(&lose) }

func (r *Relay) carry(ctx context.Context, caller net.Conn) {
	server, err := net.Dial("tcp", r.target.Load().(string))
	if err != nil {
		_ = caller.Close()
		return
	}
	hangUp := func() { _, _ = caller.Close(), server.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var requests sync.WaitGroup
	defer requests.Wait()
	defer hangUp()
	requests.Go(func() {
		_, _ = io.Copy(server, caller)
		hangUp()
	})
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if lose := r.lose.Load(); err != nil || lose != nil && (*lose)(buffer[:n]) {
			return
		}
		if _, err := caller.Write(buffer[:n]); err != nil {
			return
		}
	}
}
