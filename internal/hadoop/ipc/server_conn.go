package ipc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	readAhead = 1 << 10        // takes a typical heartbeat in one read; all that an idle connection buffers
	connRoom  = 32 * blockSize // a call takes at least a block, so this also bounds their number

	stride   = 1 << 20     // how much of a frame must move within the stall time-out
	patience = time.Second // what is left of that time-out while memory is scarce
)

// serverConn is one client's connection. One goroutine reads it, and each call runs in
// another, which writes its own reply. The reader waits only for a call that is brief.
type serverConn struct {
	server *Server
	socket net.Conn
	reader *bufio.Reader
	caller Caller

	// Frames come from in and go to out. Those are reader and socket, unless there is a layer between.
	in        io.Reader
	out       io.Writer
	unwrapper *unwrapper // nil without one

	ctx    context.Context
	cancel context.CancelFunc

	room      *semaphore.Weighted // the connection's own memory
	largeRoom *semaphore.Weighted // its part of the shared memory, for requests
	calls     sync.WaitGroup
	active    atomic.Int32 // calls in progress
	replied   atomic.Bool  // since the idle time-out last passed
	idling    bool         // the socket's read deadline is the idle time-out

	writing chan struct{} // full while a frame is being written
	eager   eagerWriter
}

func (s *Server) serveConn(socket net.Conn) {
	c := &serverConn{
		server:    s,
		socket:    socket,
		reader:    bufio.NewReaderSize(socket, readAhead),
		caller:    Caller{Addr: socket.RemoteAddr()},
		room:      semaphore.NewWeighted(connRoom),
		largeRoom: semaphore.NewWeighted(int64(s.config.MaxFrame)),
		writing:   make(chan struct{}, 1),
	}
	c.in, c.out = c.reader, socket
	c.eager.attach(socket)
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	shut := sync.OnceFunc(func() { _ = socket.Close() })
	context.AfterFunc(c.ctx, shut)

	last, err := c.handshake()
	for err == nil {
		last, err = c.receive()
	}
	c.explain(last, err)
	c.cancel()
	shut()
	c.calls.Wait()
}

// receive reads a frame and starts the call in it, if it has one.
func (c *serverConn) receive() (requestHeader, error) {
	read := c.readPlain
	if c.unwrapper != nil {
		read = c.readWrapped
	}
	call, err := read()
	if err != nil {
		return noHeader, err
	}
	err = call.parse()
	header := call.header
	if err != nil || header.callID == pingCallID {
		header.clientID = slices.Clone(header.clientID)
		call.release()
		return header, err
	}
	c.active.Add(1)
	c.calls.Add(1)
	if call.route != nil && call.route.brief {
		c.server.stacks.run(call)
	} else {
		go call.run()
	}
	return noHeader, nil
}

// readPlain waits for the next frame, and reads it.
func (c *serverConn) readPlain() (*call, error) {
	size, err := c.awaitFrame(c.server.config.MaxFrame)
	if err != nil {
		return nil, err
	}
	_, _ = c.reader.Discard(lengthSize) // just peeked
	return c.readCall(c.reader, size)
}

// readCall reads the contents of a frame, once there is room for them.
func (c *serverConn) readCall(from io.Reader, size int) (*call, error) {
	call, err := c.admit(size)
	if err != nil {
		return nil, err
	}
	if err := call.read(from, size); err != nil {
		call.release()
		return nil, err
	}
	return call, nil
}

// errIdle ends a connection that has not been used for a long time.
var errIdle = errors.New("idle")

// awaitFrame waits for the next frame on the socket, and peeks at its length.
func (c *serverConn) awaitFrame(limit int) (int, error) {
	for c.reader.Buffered() == 0 {
		if !c.idling {
			_ = c.socket.SetReadDeadline(time.Now().Add(c.server.config.IdleTimeout)) // fails only if the read will
			c.idling = true
		}
		if _, err := c.reader.Peek(1); err != nil {
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				return 0, err
			}
			if c.idling = false; c.active.Load() == 0 && !c.replied.Swap(false) {
				return 0, errIdle
			}
		}
	}
	if c.reader.Buffered() < lengthSize {
		_ = c.awaitUntil(time.Now().Add(c.server.config.StallTimeout))
	}
	prefix, err := c.reader.Peek(lengthSize)
	if err != nil {
		return 0, err
	}
	return frameLength(prefix, limit)
}

// awaitUntil sets the deadline for the rest of a frame.
func (c *serverConn) awaitUntil(deadline time.Time) error {
	c.idling = false
	return c.socket.SetReadDeadline(deadline)
}

// fill reads the next len(p) bytes of a frame.
func (c *serverConn) fill(from io.Reader, p []byte, shared bool) error {
	if c.unwrapper == nil && c.reader.Buffered() >= len(p) || c.unwrapper != nil && len(c.unwrapper.piece) >= len(p) {
		_, err := io.ReadFull(from, p)
		return err
	}
	return c.transfer(p, shared, c.awaitUntil, func(p []byte) (int, error) { return io.ReadFull(from, p) })
}

// send writes a whole frame, or ends the connection.
func (c *serverConn) send(frame []byte) {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	// A handler that was cancelled has probably failed for that reason. A stock
	// client would take the exception as final, but survives a lost connection.
	if c.ctx.Err() != nil {
		return
	}
	if c.unwrapper == nil {
		frame = c.eager.try(frame)
	}
	// Even a small reply counts as shared, since large ones may be queued behind it.
	if err := c.transfer(frame, true, c.socket.SetWriteDeadline, c.out.Write); err != nil {
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.server.warn("dropped an RPC client that does not read its replies", "peer", c.caller.Addr, "user", c.caller.User)
		}
		c.cancel()
	}
}

// transfer moves all of p, unless the peer stalls. A transfer that ties up
// shared memory gives up early when others need it.
func (c *serverConn) transfer(p []byte, shared bool, setDeadline func(time.Time) error, move func([]byte) (int, error)) error {
	timeout := c.server.config.StallTimeout
	tick := min(patience, timeout)
	for part := range slices.Chunk(p, stride) {
		for waited := tick; len(part) > 0; waited += tick {
			_ = setDeadline(time.Now().Add(tick)) // fails only if move will
			n, err := move(part)
			part = part[n:]
			if err != nil && (!errors.Is(err, os.ErrDeadlineExceeded) || waited >= timeout || shared && c.server.memory.scarce()) {
				return err
			}
		}
	}
	return nil
}

// explain tells the log, and if it can the peer, why the connection ends.
func (c *serverConn) explain(last requestHeader, err error) {
	if tooLong, ok := errors.AsType[tooLongError](err); ok {
		err = refuse(codeBadRequest, RpcServerException, "%v", tooLong)
	}
	if r, ok := errors.AsType[*refusal](err); ok {
		c.server.warn("refused an RPC client", "peer", c.caller.Addr, "reason", r)
		frame, _ := buildFrame(nil, payload{}, appendReplyHeader(nil, last, r)) // a header alone always encodes
		c.farewell(frame)
	} else if errors.Is(err, errHTTP) {
		c.farewell([]byte(httpAnswer))
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		c.server.warn("dropped an RPC client that stalled", "peer", c.caller.Addr, "user", c.caller.User)
	}
}

// farewell sends a connection's last bytes. Closing a socket with unread input
// resets it, which can destroy them, so it waits briefly for the peer to close.
func (c *serverConn) farewell(last []byte) {
	c.send(last)
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && socket.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(patience))
		_, _ = io.Copy(io.Discard, c.reader)
	}
}
