package shuffle

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Stall is how long a peer may take to accept each piece of a reply.
	Stall = 2 * time.Minute
	piece = 4 << 20
)

// A Sender writes a connection's replies, for one goroutine.
//
// A packet costs more than a small block does, so from the first block until a Flush, the kernel sends only full ones.
// It holds the rest for 200 ms at most.
type Sender struct {
	conn    *net.TCPConn
	socket  syscall.RawConn
	holding bool
}

// NewSender leaves the connection for the caller to close.
func NewSender(conn *net.TCPConn) *Sender {
	socket, _ := conn.SyscallConn() // fails only without a connection
	return &Sender{conn: conn, socket: socket}
}

// Write is for up to a piece.
func (s *Sender) Write(data []byte) (int, error) {
	if err := s.conn.SetWriteDeadline(time.Now().Add(Stall)); err != nil {
		return 0, err
	}
	return s.conn.Write(data)
}

// Send writes a head, and has the kernel copy a part of a file after it.
func (s *Sender) Send(head []byte, file *File, offset, length int64) error {
	s.hold(true)
	if _, err := s.Write(head); err != nil {
		return err
	}
	for end := offset + length; offset < end; offset += piece {
		if err := s.sendPiece(file, offset, min(offset+piece, end)); err != nil {
			return fmt.Errorf("sending %s: %w", file.Name(), err)
		}
	}
	return nil
}

// sendPiece gives sendfile(2) the offset. io.Copy would use the file's own, which connections share.
func (s *Sender) sendPiece(file *File, offset, end int64) (fault error) {
	if err := s.conn.SetWriteDeadline(time.Now().Add(Stall)); err != nil {
		return err
	}
	err := s.socket.Write(func(socket uintptr) (done bool) {
		for offset < end && fault == nil {
			switch sent, err := unix.Sendfile(int(socket), file.fd, &offset, int(end-offset)); {
			case errors.Is(err, unix.EAGAIN):
				return false
			case errors.Is(err, unix.EINTR):
			case err != nil:
				fault = os.NewSyscallError("sendfile", err)
			case sent == 0:
				fault = io.ErrUnexpectedEOF
			}
		}
		return true
	})
	return errors.Join(err, fault)
}

// Flush sends all that has been written. It is due before any wait for the peer.
func (s *Sender) Flush() { s.hold(false) }

func (s *Sender) hold(on bool) {
	if s.holding == on {
		return
	}
	s.holding = on
	var cork int
	if on {
		cork = 1
	}
	// The next read or write meets any fault again.
	_ = s.socket.Control(func(socket uintptr) { _ = unix.SetsockoptInt(int(socket), unix.IPPROTO_TCP, unix.TCP_CORK, cork) })
}

// Closed reports whether an error says only that one side has closed the connection.
func Closed(err error) bool {
	return errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
