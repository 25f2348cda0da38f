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

// A Conn is a service's end of a connection, for one goroutine.
//
// A packet costs more than a small block does. So once a block is sent, the kernel sends only full packets,
// until a Read finds that the peer has asked for nothing more. It holds the rest for 200 ms at most, and not past a close.
type Conn struct {
	// ReadBy is the deadline of reads.
	ReadBy time.Time

	tcp     *net.TCPConn
	socket  syscall.RawConn
	holding bool
}

// NewConn leaves the connection for the caller to close.
func NewConn(tcp *net.TCPConn) *Conn {
	socket, _ := tcp.SyscallConn() // fails only without a connection
	return &Conn{tcp: tcp, socket: socket}
}

// Read sends all that has been written before it waits.
func (c *Conn) Read(into []byte) (n int, fault error) {
	if err := c.tcp.SetReadDeadline(c.ReadBy); err != nil {
		return 0, err
	}
	err := c.socket.Read(func(socket uintptr) (done bool) {
		for fault = unix.EINTR; errors.Is(fault, unix.EINTR); {
			n, fault = syscall.Read(int(socket), into) // not unix.Read, which the race detector does not order after a net.Conn's Write
		}
		if errors.Is(fault, unix.EAGAIN) {
			c.hold(socket, false)
			return false
		}
		return true
	})
	switch {
	case err != nil:
		return 0, err
	case fault != nil:
		return 0, os.NewSyscallError("read", fault)
	case n == 0 && len(into) > 0:
		return 0, io.EOF
	}
	return n, nil
}

// Write is for up to a piece.
func (c *Conn) Write(data []byte) (int, error) {
	if err := c.tcp.SetWriteDeadline(time.Now().Add(Stall)); err != nil {
		return 0, err
	}
	return c.tcp.Write(data)
}

// Send writes a head, and has the kernel copy a part of a file after it.
func (c *Conn) Send(head []byte, file *File, offset, length int64) error {
	if !c.holding {
		_ = c.socket.Control(func(socket uintptr) { c.hold(socket, true) }) // the write meets any fault again
	}
	_, err := c.Write(head)
	for end := offset + length; offset < end && err == nil; {
		if err = c.sendPiece(file, offset, min(offset+piece, end)); err != nil {
			return fmt.Errorf("sending %s: %w", file.Name(), err)
		}
		if offset += piece; offset < end {
			err = c.tcp.SetWriteDeadline(time.Now().Add(Stall))
		}
	}
	return err
}

// sendPiece gives sendfile(2) the offset. io.Copy would use the file's own, which connections share.
func (c *Conn) sendPiece(file *File, offset, end int64) (fault error) {
	err := c.socket.Write(func(socket uintptr) (done bool) {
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

func (c *Conn) hold(socket uintptr, on bool) {
	if c.holding == on {
		return
	}
	c.holding = on
	var cork int
	if on {
		cork = 1
	}
	_ = unix.SetsockoptInt(int(socket), unix.IPPROTO_TCP, unix.TCP_CORK, cork) // fails only if it is not TCP's
}

// Closed reports whether an error says only that one side has closed the connection.
func Closed(err error) bool {
	return errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
