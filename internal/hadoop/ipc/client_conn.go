package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
)

// clientConn is one connection of a Client. One goroutine connects and then
// reads. Callers take turns to write, and leave what would block to a goroutine,
// so a caller can leave at any moment without cutting a frame short.
type clientConn struct {
	client *Client
	turn   chan *Conn      // empty until it is open, and while a frame is being written
	eager  eagerWriter     // for whoever has the turn
	ctx    context.Context // its cause is why the connection ended
	cancel context.CancelCauseFunc

	// Changed only under client.mu.
	socket   *net.TCPConn // nil until dialled
	pending  map[int32]chan<- reply
	lastCall time.Time
}

func (c *Client) newConn() *clientConn {
	conn := &clientConn{client: c, turn: make(chan *Conn, 1), pending: make(map[int32]chan<- reply)}
	conn.ctx, conn.cancel = context.WithCancelCause(c.ctx)
	return conn
}

func (c *clientConn) run() {
	conn, err := c.connect()
	if _, old := errors.AsType[oldTicketError](err); old {
		conn, err = c.connect()
	}
	if err != nil {
		c.cancel(err)
		return
	}
	shut := sync.OnceFunc(func() { _ = conn.Close() })
	defer shut()
	context.AfterFunc(c.ctx, shut)

	if conn.Protection == sasl.Authentication {
		c.eager.attach(conn.Conn)
	}
	c.turn <- conn
	for {
		r, err := readReply(conn, hadoopMaxFrame)
		if err != nil {
			c.cancel(err)
			return
		}
		c.client.deliver(c, r)
	}
}

func (c *clientConn) connect() (*Conn, error) {
	config := &c.client.config
	ctx, cancel := context.WithTimeout(c.ctx, config.ConnectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", config.Address)
	if err != nil {
		return nil, err
	}
	c.client.mu.Lock()
	c.socket = socket.(*net.TCPConn)
	c.client.mu.Unlock()
	return open(ctx, socket, config, c.client.id[:])
}

// send uses a turn, and passes it on once the whole frame is written.
func (c *clientConn) send(conn *Conn, frame []byte) {
	if frame = c.eager.try(frame); len(frame) == 0 {
		c.turn <- conn
		return
	}
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	if c.client.ctx.Err() != nil {
		return
	}
	c.client.running.Go(func() {
		if _, err := conn.Write(frame); err != nil {
			// Leave the ending to the reader: the server may have said why.
			_ = conn.SetReadDeadline(time.Now().Add(patience))
			return
		}
		c.turn <- conn
	})
}

// readReply reads a frame. A fatal exception is its error.
func readReply(from io.Reader, limit int) (reply, error) {
	frame, err := readFrame(from, limit)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return reply{}, fmt.Errorf("the server closed the connection: %w", err)
	}
	if _, tooLong := errors.AsType[tooLongError](err); tooLong {
		return reply{}, fmt.Errorf("%w; is this a Hadoop IPC port?", err)
	}
	if err != nil {
		return reply{}, err
	}
	r, err := parseReply(frame)
	if err != nil {
		return reply{}, fmt.Errorf("cannot read the server's reply: %w", err)
	}
	if r.fatal {
		return reply{}, r.exception
	}
	return r, nil
}

// hungUp reports whether the server has closed, or is closing, a connection
// that awaits no reply. The kernel knows before the reading goroutine does, and
// a call sent in between would fail for nothing.
func hungUp(socket *net.TCPConn) bool {
	if socket == nil { // the dial failed
		return true
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	var peeked error
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, _, peeked = syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	})
	return err != nil || !errors.Is(peeked, syscall.EAGAIN)
}
