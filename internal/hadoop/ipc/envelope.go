package ipc

import (
	"bufio"
	"errors"
	"io"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
)

// An envelope is a SASL frame that holds a wrapped piece of the stream of frames. The pieces need not end where frames do.
const (
	envelopeOverhead = 256 // covers the headers and the wrapping
	smallEnvelope    = sasl.MaxWrapped + envelopeOverhead
)

var errNotWrapped = errors.New("a frame was not wrapped, though the two sides agreed on that")

// An unwrapper reads the stream that is in a peer's envelopes. A read that has timed out can be repeated.
type unwrapper struct {
	source *bufio.Reader
	limit  int                                   // on an envelope
	open   func(envelope []byte) ([]byte, error) // returns its piece, in the same memory

	size     int    // of the envelope that is arriving, or zero
	envelope []byte // as much of it as has
	piece    []byte // what is left of the last one's
	broken   error
}

func (u *unwrapper) Read(p []byte) (int, error) {
	for len(u.piece) == 0 && u.broken == nil {
		if err := u.receive(); err != nil {
			return 0, err
		}
		u.piece, u.broken = u.open(u.envelope)
		u.size, u.envelope = 0, nil
	}
	if u.broken != nil {
		return 0, u.broken
	}
	n := copy(p, u.piece)
	if u.piece = u.piece[n:]; len(u.piece) == 0 {
		u.piece = nil // an idle connection holds no envelope
	}
	return n, nil
}

// receive reads the rest of an envelope.
func (u *unwrapper) receive() error {
	if u.size == 0 {
		prefix, err := u.source.Peek(lengthSize)
		if err != nil {
			return err
		}
		if u.size, err = frameLength(prefix, u.limit); err != nil {
			return err
		}
		_, _ = u.source.Discard(lengthSize) // just peeked
	}
	for have := len(u.envelope); have < u.size; have = len(u.envelope) {
		if have == cap(u.envelope) {
			u.envelope = append(make([]byte, 0, nextCapacity(have, u.size)), u.envelope...)
		}
		n, err := u.source.Read(u.envelope[have:cap(u.envelope)])
		if u.envelope = u.envelope[:have+n]; err != nil {
			return err
		}
	}
	return nil
}

// unwrap returns the piece in an envelope, given what follows its header. Generated code would copy it.
func unwrap(layer *sasl.Layer, callID int32, body []byte) ([]byte, error) {
	var (
		state   pb.SaslState
		wrapped []byte
	)
	rest, err := cutFields(body, func(f fields.Reader) {
		switch f.Tag {
		case 2<<3 | fields.Varint:
			state = pb.SaslState(f.Varint)
		case 3<<3 | fields.Bytes:
			wrapped = f.Bytes
		}
	})
	if err != nil || len(rest) > 0 || callID != saslCallID || state != pb.SaslState_SASL_STATE_WRAP {
		return nil, errNotWrapped
	}
	return layer.Unwrap(wrapped)
}

// A wrapper writes a stream in envelopes that the peer has room for.
// A write that has timed out can be repeated, with the bytes that it did not count.
type wrapper struct {
	socket io.Writer
	layer  *sasl.Layer
	header []byte

	unsent []byte // the rest of an envelope
}

func (w *wrapper) Write(p []byte) (done int, _ error) {
	for done < len(p) {
		piece := p[done:min(done+w.layer.MaxMessage, len(p))]
		if w.unsent == nil {
			wrapped, err := w.layer.Wrap(piece)
			if err != nil {
				return done, err
			}
			message := &pb.Sasl{State: pb.SaslState_SASL_STATE_WRAP.Enum(), Token: wrapped}
			if w.unsent, err = buildFrame(nil, measure(message), w.header); err != nil {
				return done, err
			}
		}
		n, err := w.socket.Write(w.unsent)
		if err != nil {
			w.unsent = w.unsent[n:]
			return done, err
		}
		w.unsent, done = nil, done+len(piece)
	}
	return done, nil
}
