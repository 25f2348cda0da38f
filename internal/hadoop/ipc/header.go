package ipc

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
)

// The three headers in this file travel with every call, so they are coded directly. Parsed byte slices point into the frame.

const (
	kindProtobuf    = 2 // rpcKind; the others are Hadoop's older serializations
	opFinalPacket   = 0 // rpcOp; Hadoop implements no other
	protocolVersion = 1 // of every YARN protocol

	statusSuccess = 0
	statusError   = 1
	statusFatal   = 2

	noRetryCount = -1
	maxClientID  = 16
)

var errMalformed = errors.New("malformed protobuf")

// requestHeader starts every frame from a client.
type requestHeader struct {
	callID     int32
	clientID   []byte
	retryCount int32
}

func (h requestHeader) append(b fields.Writer) []byte {
	b = b.Int(1, kindProtobuf)
	b = b.Int(2, opFinalPacket)
	b = b.Int(3, zigzag(h.callID))
	b = b.Bytes(4, h.clientID)
	return b.Int(5, zigzag(h.retryCount))
}

// cutRequestHeader splits the request header from the front of a frame.
func cutRequestHeader(frame []byte) (h requestHeader, rest []byte, err error) {
	h.retryCount = noRetryCount
	var protobuf, final, numbered bool
	rest, err = cutFields(frame, func(f fields.Reader) {
		switch f.Tag {
		case 1<<3 | fields.Varint:
			protobuf = f.Varint == kindProtobuf
		case 2<<3 | fields.Varint:
			final = f.Varint == opFinalPacket
		case 3<<3 | fields.Varint:
			h.callID, numbered = sint32(f), true
		case 4<<3 | fields.Bytes:
			h.clientID = f.Bytes
		case 5<<3 | fields.Varint:
			h.retryCount = sint32(f)
		}
	})
	switch {
	case err != nil:
	case !protobuf:
		err = errors.New("rpcKind is not RPC_PROTOCOL_BUFFER")
	case !final:
		err = errors.New("rpcOp is not RPC_FINAL_PACKET")
	case !numbered:
		err = errors.New("no callId")
	case len(h.clientID) > maxClientID:
		err = errors.New("clientId is longer than 16 bytes")
	}
	return h, rest, err
}

// methodHeader follows the request header in a call.
type methodHeader struct {
	method, protocol []byte
	version          uint64
}

func appendMethodHeader(b fields.Writer, protocol, method string) []byte {
	b = b.String(1, method)
	b = b.String(2, protocol)
	return b.Int(3, protocolVersion)
}

func cutMethodHeader(b []byte) (h methodHeader, rest []byte, err error) {
	rest, err = cutFields(b, func(f fields.Reader) {
		switch f.Tag {
		case 1<<3 | fields.Bytes:
			h.method = f.Bytes
		case 2<<3 | fields.Bytes:
			h.protocol = f.Bytes
		case 3<<3 | fields.Varint:
			h.version = f.Varint
		}
	})
	return h, rest, err
}

// appendReplyHeader encodes the header that answers to: a success if r is nil.
func appendReplyHeader(b fields.Writer, to requestHeader, r *refusal) []byte {
	b = b.Int(1, int64(uint32(to.callID))) // unlike the request's, not zigzag
	switch {
	case r == nil:
		b = b.Int(2, statusSuccess)
	case r.code < firstFatalCode:
		b = b.Int(2, statusError)
	default:
		b = b.Int(2, statusFatal)
	}
	b = b.Int(3, ipcVersion)
	if r != nil {
		b = b.String(4, r.exception.Class)
		b = b.String(5, r.exception.Message[:min(len(r.exception.Message), smallFrame)])
		b = b.Int(6, int64(r.code))
	}
	b = b.Bytes(7, to.clientID)
	return b.Int(8, zigzag(to.retryCount))
}

// reply is a frame from a server.
type reply struct {
	callID    int32
	exception *Error // nil on success
	fatal     bool   // the exception ends the connection and every call on it
	response  []byte
}

func parseReply(frame []byte) (reply, error) {
	r, rest, err := cutReplyHeader(frame)
	if err == nil && r.exception == nil {
		r.response, err = lastMessage(rest)
	}
	return r, err
}

func cutReplyHeader(frame []byte) (r reply, rest []byte, err error) {
	var (
		status         uint64
		class, message []byte
	)
	rest, err = cutFields(frame, func(f fields.Reader) {
		switch f.Tag {
		case 1<<3 | fields.Varint:
			r.callID = int32(f.Varint)
		case 2<<3 | fields.Varint:
			status = f.Varint
		case 4<<3 | fields.Bytes:
			class = f.Bytes
		case 5<<3 | fields.Bytes:
			message = f.Bytes
		}
	})
	if status != statusSuccess {
		r.exception, r.fatal = &Error{string(class), string(message)}, status != statusError
	}
	return r, rest, err
}

func sint32(f fields.Reader) int32 { return int32(protowire.DecodeZigZag(uint64(uint32(f.Varint)))) }

func zigzag(value int32) int64 { return int64(protowire.EncodeZigZag(int64(value))) }

// cutFields visits each field of the length-delimited message that starts b.
func cutFields(b []byte, visit func(fields.Reader)) (rest []byte, err error) {
	message, n := protowire.ConsumeBytes(b)
	f := fields.Reader{Rest: message}
	for f.Next() {
		visit(f)
	}
	if n < 0 || len(f.Rest) > 0 {
		return nil, errMalformed
	}
	return b[n:], nil
}
