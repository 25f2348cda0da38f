package shuffle

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

func connect(t *testing.T) (_ *Conn, peer net.Conn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	peer, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	conn, err := listener.AcceptTCP()
	must(t, err, listener.Close())
	t.Cleanup(func() { must(t, conn.Close(), peer.Close()) })
	return NewConn(conn), peer
}

func TestBlocksAreHeldUntilTheServiceWouldWait(t *testing.T) {
	out, peer := connect(t)
	corked := func() bool {
		var cork int
		var err error
		must(t, out.socket.Control(func(socket uintptr) { cork, err = unix.GetsockoptInt(int(socket), unix.IPPROTO_TCP, unix.TCP_CORK) }), err)
		return cork != 0
	}
	file := newShelf(t, "0123456789").get("0123456789")
	defer file.Release()
	must(t, out.Send([]byte("a"), file, 7, 3), out.Send([]byte("b"), file, 5, 0), out.Send([]byte("c"), file, 0, 2))
	if !corked() {
		t.Error("the socket is not corked")
	}
	ended := make(chan error)
	go func() {
		_, err := out.Read(make([]byte, 1))
		ended <- err
	}()
	stock.Await(t, "a read to uncork it", func() bool { return !corked() })
	const want = "a789bc01"
	got := make([]byte, len(want))
	if _, err := io.ReadFull(peer, got); string(got) != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	must(t, peer.(*net.TCPConn).CloseWrite())
	if err := <-ended; !errors.Is(err, io.EOF) {
		t.Errorf("the read ended with %v", err)
	}
}

func TestAFileThatShrinksFailsItsSending(t *testing.T) {
	out, _ := connect(t)
	s := newShelf(t, "0123456789")
	file := s.get("0123456789")
	defer file.Release()
	must(t, os.Truncate(file.Name(), 4))
	if err := out.Send(nil, file, 0, file.Size()); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
