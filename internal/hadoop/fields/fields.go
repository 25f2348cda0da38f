// Package fields reads and writes protobuf a field at a time. Generated code allocates for every field,
// which is most of what a call costs, so the few messages that are sent for each call or container use this.
package fields

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// A tag is a field's number, shifted left by three, and one of these types.
const (
	Varint  = uint64(protowire.VarintType)
	Bytes   = uint64(protowire.BytesType)
	Fixed32 = uint64(protowire.Fixed32Type)
)

// A Reader is at one field of a message. Its slices point into the message.
type Reader struct {
	Tag, Varint uint64
	Fixed32     uint32
	Bytes       []byte
	// Rest follows the field. Set it to the message to begin. If it is not empty after the last field, it is malformed.
	Rest []byte
}

// Next moves to the next field, if there is a sound one. A group is not: no message has one, and skipping it would recurse.
func (r *Reader) Next() bool { return len(r.Rest) > 0 && r.next() }

func (r *Reader) next() bool {
	// Most fields have a tag of one byte, and then one of value or length.
	if b := r.Rest; len(b) >= 2 && b[0] >= 1<<3 && b[0]|b[1] < 0x80 {
		switch tag, size := uint64(b[0]), 2+int(b[1]); {
		case tag&7 == Varint:
			r.Tag, r.Varint, r.Rest = tag, uint64(b[1]), b[2:]
			return true
		case tag&7 == Bytes && size <= len(b):
			r.Tag, r.Bytes, r.Rest = tag, b[2:size], b[size:]
			return true
		}
	}
	tag, n := protowire.ConsumeVarint(r.Rest)
	if number := tag >> 3; n < 0 || number < 1 || number > uint64(protowire.MaxValidNumber) {
		return false
	}
	rest := r.Rest[n:]
	switch protowire.Type(tag & 7) {
	case protowire.VarintType:
		r.Varint, n = protowire.ConsumeVarint(rest)
	case protowire.BytesType:
		r.Bytes, n = protowire.ConsumeBytes(rest)
	case protowire.Fixed32Type:
		r.Fixed32, n = protowire.ConsumeFixed32(rest)
	case protowire.Fixed64Type:
		_, n = protowire.ConsumeFixed64(rest)
	default:
		return false
	}
	if n < 0 {
		return false
	}
	r.Tag, r.Rest = tag, rest[n:]
	return true
}

// A Writer is a message so far. Like append, each method returns the longer one.
type Writer []byte

// Int writes a field of any type that is a plain varint. An int32 is widened with its sign.
func (w Writer) Int(number protowire.Number, value int64) Writer {
	return binary.AppendUvarint(w.tag(number, Varint), uint64(value))
}

// Bytes writes a field of bytes, or a message that is encoded already.
func (w Writer) Bytes(number protowire.Number, value []byte) Writer {
	return append(binary.AppendUvarint(w.tag(number, Bytes), uint64(len(value))), value...)
}

// String writes a field of text.
func (w Writer) String(number protowire.Number, value string) Writer {
	return append(binary.AppendUvarint(w.tag(number, Bytes), uint64(len(value))), value...)
}

// Generated writes a field with generated code, for the parts of a message that are rare.
func (w Writer) Generated(number protowire.Number, m proto.Message) Writer {
	encoded, _ := proto.MarshalOptions{AllowPartial: true}.Marshal(m) // which allows the only error
	return w.Bytes(number, encoded)
}

// Begin opens a field that holds a message. End needs to be told where that starts.
func (w Writer) Begin(number protowire.Number) (_ Writer, start int) {
	w = append(w.tag(number, Bytes), 0)
	return w, len(w)
}

// End puts a message's length before it.
func (w Writer) End(start int) Writer {
	size := len(w) - start
	if size < 0x80 {
		w[start-1] = byte(size)
		return w
	}
	var scratch [binary.MaxVarintLen64]byte
	return slices.Replace(w, start-1, start, binary.AppendUvarint(scratch[:0], uint64(size))...)
}

func (w Writer) tag(number protowire.Number, kind uint64) Writer {
	return binary.AppendUvarint(w, uint64(number)<<3|kind)
}
