package ipc

import (
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"time"
)

// call is one frame that a server has admitted, and the memory that it holds
// until its reply is written.
type call struct {
	holdings
	block [blockSize]byte // most requests fit here, and their replies after them
}

// holdings is the part of a call that is cleared between uses.
type holdings struct {
	conn            *serverConn
	room, largeRoom int64 // taken from the connection's semaphores
	shared          claim

	frame   []byte
	header  requestHeader
	method  methodHeader
	request []byte
	// One of these is set.
	route   *route
	unknown *refusal
}

var callPool = sync.Pool{New: func() any { return new(call) }}

// admit waits until the connection has room for a frame of the given size.
func (c *serverConn) admit(size int) (*call, error) {
	room, largeRoom := int64(max(size, blockSize)), int64(0)
	if size > smallFrame {
		room, largeRoom = blockSize, int64(min(size, c.server.config.MaxFrame)) // an envelope may be a little longer
	}
	if err := c.room.Acquire(c.ctx, room); err != nil {
		return nil, err
	}
	if largeRoom > 0 {
		if err := c.largeRoom.Acquire(c.ctx, largeRoom); err != nil {
			return nil, err // the connection has ended, and its room with it
		}
	}
	call := callPool.Get().(*call)
	call.holdings = holdings{conn: c, room: room, largeRoom: largeRoom, header: noHeader}
	return call, nil
}

func (c *call) release() {
	c.conn.server.memory.release(&c.shared)
	if c.largeRoom > 0 {
		c.conn.largeRoom.Release(c.largeRoom)
	}
	c.conn.room.Release(c.room)
	c.holdings = holdings{}
	callPool.Put(c)
}

func (c *call) read(from io.Reader, size int) error {
	c.frame = c.block[:min(size, blockSize)]
	err := c.conn.fill(from, c.frame, false)
	for err == nil && len(c.frame) < size {
		have := len(c.frame)
		want := nextCapacity(have, size)
		if c.largeRoom > 0 {
			if err := c.conn.server.memory.take(c.conn.ctx, &c.shared, want-c.shared.bytes); err != nil {
				return err
			}
		}
		grown := make([]byte, want)
		copy(grown, c.frame)
		c.frame = grown
		err = c.conn.fill(from, grown[have:], c.largeRoom > 0)
	}
	return err
}

func (c *call) parse() error {
	header, rest, err := cutRequestHeader(c.frame)
	if err != nil {
		return badHeader(err)
	}
	c.header = header
	if header.callID == pingCallID {
		return nil
	}
	if header.callID < 0 {
		return refuse(codeBadHeader, RpcServerException, "call id %d is out of place after the handshake", header.callID)
	}
	if c.method, rest, err = cutMethodHeader(rest); err == nil {
		c.request, err = lastMessage(rest)
	}
	if err != nil {
		return refuse(codeBadRequest, RpcServerException, "cannot read the call: %v", err)
	}
	c.route, c.unknown = c.conn.server.find(c.method)
	return nil
}

func badHeader(err error) error {
	return refuse(codeBadHeader, RpcServerException, "bad request header: %v", err)
}

func (c *call) run() {
	conn := c.conn
	frame, failure := c.answer()
	if failure != nil {
		if frame, failure = c.encode(payload{}, failure); failure != nil {
			frame, _ = c.encode(payload{}, failure) // short enough to need no more memory
		}
	}
	conn.send(frame)
	c.release()
	conn.replied.Store(true)
	conn.active.Add(-1)
	conn.calls.Done()
}

// answer runs the handler and encodes a successful reply.
func (c *call) answer() (frame []byte, failure *refusal) {
	server := c.conn.server
	if failure := c.passGate(); failure != nil {
		return nil, failure
	}
	if c.unknown != nil {
		return nil, c.unknown
	}
	defer func() {
		if cause := recover(); cause != nil {
			server.config.Logger.Error("an RPC handler panicked", "method", c.route.method, "panic", cause, "stack", string(debug.Stack()))
			failure = refuse(codeApplication, YarnException, "%s failed inside Bobbin; the server's log has the cause", c.method.method)
		}
	}()
	if authorize := server.config.Authorize; authorize != nil {
		if err := authorize(c.conn.ctx, c.conn.caller, c.route.protocol, c.route.method); err != nil {
			return nil, &refusal{codeApplication, asException(err, AccessControlException)}
		}
	}
	began := time.Now()
	response, err := c.route.handler(c.conn.ctx, c.conn.caller, c.request)
	if observe := server.config.Observe; observe != nil {
		observe(c.route.method, time.Since(began))
	}
	switch closed := c.passGate(); {
	case closed != nil:
		return nil, closed
	case err != nil:
		return nil, &refusal{codeApplication, asException(err, YarnException)}
	case response == nil:
		return nil, refuse(codeApplication, YarnException, "%s gave no response", c.method.method)
	}
	return c.encode(measure(response), nil)
}

func (c *call) passGate() *refusal {
	if gate := c.conn.server.config.Gate; gate != nil {
		if err := gate(c.conn.ctx, string(c.method.protocol), string(c.method.method)); err != nil {
			return &refusal{codeApplication, asException(err, YarnException)}
		}
	}
	return nil
}

// encode builds the reply, if there is memory for it.
func (c *call) encode(response payload, failure *refusal) ([]byte, *refusal) {
	var scratch [64]byte
	header := appendReplyHeader(scratch[:0], c.header, failure)
	if size := frameSize(response, header); size > blockSize && !c.reserve(size) {
		return nil, refuse(codeServer, RetriableException, "the server has no memory for a reply of %d bytes just now", size)
	}
	frame, err := buildFrame(c.block[min(len(c.frame), blockSize):], response, header)
	if err != nil {
		return nil, refuse(codeBadResponse, YarnException, "cannot send the response to %s: %v", c.method.method, err)
	}
	return frame, nil
}

// reserve finds memory for a reply without waiting: the connection's own if
// there is enough, else the server's.
func (c *call) reserve(size int) bool {
	if c.conn.room.TryAcquire(int64(size)) {
		c.room += int64(size)
		return true
	}
	return c.conn.server.memory.takeNow(&c.shared, size)
}

// asException returns the *Error in err, or makes one of the given class.
func asException(err error, class string) *Error {
	if exception, ok := errors.AsType[*Error](err); ok && exception != nil {
		return exception
	}
	return Errorf(class, "%v", err)
}
