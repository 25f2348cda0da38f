// Package wire is the server's side of Spark's block transfer protocol. It does no I/O.
//
// A frame is an int64 length that counts itself, a type byte and that type's fields. Numbers are big-endian,
// and a string or list starts with an int32 count. A client first makes a call that lists blocks and gets a
// stream's number, and then asks for each block of the stream in a frame of its own.
package wire

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// LengthSize is the size of the length that starts a frame.
const LengthSize = 8

// The types of frames.
const (
	chunkRequest = iota
	chunkSuccess
	chunkFailure
	callRequest
	callResponse
	callFailure
	streamRequest
	streamResponse
	streamFailure
	oneWayMessage
	uploadStream
	mergedMetaRequest
)

// A Request is a [Call], [Fetch], [Push] or [Notice].
type Request interface{ request() }

// A Call wants one answer. Its body is for [ParseMessage].
type Call struct {
	ID   int64
	Body []byte
}

// A Fetch asks for one block of a stream.
type Fetch struct {
	Stream int64
	Index  int32
	// name is set by a client that will write the block to its disk.
	name string
}

// A Push offers a block for merging. The block's bytes follow the frame.
type Push struct {
	ID    int64
	Block string
	Size  int64
}

// A Notice wants no answer. The only one that Spark sends concerns merged blocks.
type Notice struct{}

func (Call) request()   {}
func (Fetch) request()  {}
func (Push) request()   {}
func (Notice) request() {}

// ParseRequest reads what follows a frame's length. The result may share the frame's memory.
func ParseRequest(frame []byte) (request Request, _ error) {
	d := &decoder{rest: frame}
	switch kind := d.byte(); kind {
	case chunkRequest:
		request = Fetch{Stream: d.int64(), Index: d.int32()}
	case streamRequest:
		request = d.namedFetch()
	case callRequest:
		request = Call{ID: d.int64(), Body: d.bytes()}
	case mergedMetaRequest: // it has a frame type of its own, but fails as a call does
		request = Call{ID: d.int64(), Body: []byte{fetchMergedChunks}}
	case uploadStream:
		request = d.push()
	case oneWayMessage:
		request = Notice{}
	default:
		d.fail(fmt.Errorf("no request has the type %d", kind))
	}
	if d.err != nil {
		return nil, fmt.Errorf("a frame is malformed: %w", d.err)
	}
	return request, nil
}

func (d *decoder) namedFetch() Fetch {
	name := d.text()
	first, second, _ := strings.Cut(name, "_")
	stream, streamErr := strconv.ParseInt(first, 10, 64)
	index, indexErr := strconv.ParseInt(second, 10, 32)
	if streamErr != nil || indexErr != nil {
		d.fail(fmt.Errorf("%.100q does not name a block of a stream", name))
	}
	return Fetch{stream, int32(index), name}
}

func (d *decoder) push() Push {
	id, head, size := d.int64(), &decoder{rest: d.bytes()}, d.int64()
	kind, _, _ := head.byte(), head.text(), head.int32() // the application, and its attempt
	block := fmt.Sprintf("shufflePush_%d_%d_%d_%d", head.int32(), head.int32(), head.int32(), head.int32())
	if kind != pushBlockStream || head.err != nil || size < 0 || size > math.MaxInt32 {
		d.fail(errors.New("it uploads something other than a block to merge"))
	}
	return Push{id, block, size}
}

// frame puts the length and type before the fields. The length also counts bodySize bytes that the caller will send.
func frame(kind byte, fields []byte, bodySize int64) []byte {
	size := LengthSize + 1 + len(fields)
	return append(append(appendInt64(make([]byte, 0, size), int64(size)+bodySize), kind), fields...)
}

// Answer returns the frame of a success.
func (c Call) Answer(body []byte) []byte {
	return frame(callResponse, appendText(appendInt64(nil, c.ID), body), 0)
}

// Refuse returns the frame of a failure. Spark shows its text, and does not try again.
func (c Call) Refuse(why error) []byte {
	return frame(callFailure, appendText(appendInt64(nil, c.ID), why.Error()), 0)
}

// Fits reports whether the client can take a block of this size in the way that it has asked for.
func (f Fetch) Fits(size int64) bool { return f.name != "" || size < math.MaxInt32-32 }

// Answer returns what goes before the block's bytes.
func (f Fetch) Answer(size int64) []byte {
	if f.name != "" {
		return frame(streamResponse, appendInt64(appendText(nil, f.name), size), 0)
	}
	return frame(chunkSuccess, f.position(), size)
}

// Refuse returns the frame of a failure.
func (f Fetch) Refuse(why error) []byte {
	if f.name != "" {
		return frame(streamFailure, appendText(appendText(nil, f.name), why.Error()), 0)
	}
	return frame(chunkFailure, appendText(f.position(), why.Error()), 0)
}

func (f Fetch) position() []byte {
	return appendInt32(appendInt64(make([]byte, 0, 12), f.Stream), f.Index)
}

// Decline says that the push is too late. Of all refusals, that one makes a task stop pushing without complaint.
func (p Push) Decline() []byte {
	const tooLate = 1
	return Call{ID: p.ID}.Answer(appendText([]byte{pushReturnCode, tooLate}, p.Block))
}
