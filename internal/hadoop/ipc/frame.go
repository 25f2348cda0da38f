package ipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// The seven bytes that open a connection.
const (
	magic        = "hrpc"
	ipcVersion   = 9
	serviceClass = 0
	authNone     = 0
	authSASL     = 0xdf
)

// The call ids of frames that are not calls.
const (
	unknownCallID = -1
	contextCallID = -3
	pingCallID    = -4
	saslCallID    = -33
)

const (
	lengthSize = 4

	blockSize      = 4 << 10   // a frame's first buffer
	handshakeFrame = 8 << 10   // the longest frame from a peer that has yet to introduce itself
	smallFrame     = 64 << 10  // the longest request that needs no shared memory
	hadoopMaxFrame = 128 << 20 // the longest that stock clients and servers accept
)

// payload is a message that has been measured, ready to end a frame.
type payload struct {
	message proto.Message // nil in a frame of headers alone
	size    int
}

func measure(m proto.Message) payload { return payload{m, proto.Size(m)} }

// frameSize returns the length of a frame on the wire.
func frameSize(body payload, headers ...[]byte) int {
	size := lengthSize
	for _, h := range headers {
		size += protowire.SizeBytes(len(h))
	}
	if body.message != nil {
		size += protowire.SizeBytes(body.size)
	}
	return size
}

// buildFrame encodes a frame, in scratch if it fits there.
func buildFrame(scratch []byte, body payload, headers ...[]byte) ([]byte, error) {
	size := frameSize(body, headers...)
	if size-lengthSize > hadoopMaxFrame {
		return nil, tooLongError{int64(size - lengthSize), hadoopMaxFrame}
	}
	if size > cap(scratch) {
		scratch = make([]byte, 0, size)
	}
	b := binary.BigEndian.AppendUint32(scratch[:0], uint32(size-lengthSize))
	for _, h := range headers {
		b = protowire.AppendBytes(b, h)
	}
	if body.message == nil {
		return b, nil
	}
	b = protowire.AppendVarint(b, uint64(body.size))
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(b, body.message)
}

// writeFrame sends a frame with one header.
func writeFrame(w io.Writer, header []byte, m proto.Message) error {
	frame, err := buildFrame(nil, measure(m), header)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}

// tooLongError reports a frame that is longer than its limit.
type tooLongError struct{ size, limit int64 }

func (e tooLongError) Error() string {
	return fmt.Sprintf("a frame of %d bytes is over the limit of %d", e.size, e.limit)
}

// frameLength decodes and checks the four bytes that start a frame.
func frameLength(prefix []byte, limit int) (int, error) {
	size := int64(binary.BigEndian.Uint32(prefix))
	if size > int64(limit) {
		return 0, tooLongError{size, int64(limit)}
	}
	return int(size), nil
}

// nextCapacity returns the size of the buffer that replaces a full one of have
// bytes. Doubling keeps memory in proportion to what the peer really sent.
func nextCapacity(have, size int) int { return min(size, max(2*have, blockSize)) }

// readFrame reads the contents of one frame.
func readFrame(r io.Reader, limit int) ([]byte, error) {
	var prefix [lengthSize]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size, err := frameLength(prefix[:], limit)
	if err != nil {
		return nil, err
	}
	var frame []byte
	for len(frame) < size {
		grown := make([]byte, nextCapacity(len(frame), size))
		if _, err := io.ReadFull(r, grown[copy(grown, frame):]); err != nil {
			return nil, err
		}
		frame = grown
	}
	return frame, nil
}

// lastMessage returns the length-delimited message that is all of b.
func lastMessage(b []byte) ([]byte, error) {
	message, n := protowire.ConsumeBytes(b)
	if n != len(b) {
		return nil, errors.New("the message does not end where its frame does")
	}
	return message[:len(message):len(message)], nil
}
