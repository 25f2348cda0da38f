package token

import (
	"bytes"
	"errors"
	"math/bits"
)

// Hadoop's Writable format gives counts and lengths as "vints". One up to 127 is
// a single byte. A larger one is the byte 0x90-n and then n bytes, big-endian.
// Every other first byte starts a negative number, which no length is.
const (
	maxShortVint = 0x7f
	longVint     = 0x90
	maxVintWidth = 8
)

var (
	errCutShort = errors.New("they are cut short")
	errNegative = errors.New("they hold a negative length")
)

// writableReader keeps its first error, and reads zeros from then on.
type writableReader struct {
	rest []byte
	err  error
}

// length reads a count or a length. Neither can exceed the bytes that are left.
func (r *writableReader) length() int {
	first := r.next(1)
	if r.err != nil {
		return 0
	}
	n := uint64(first[0])
	if n > maxShortVint {
		width := longVint - int(n)
		if width < 1 || width > maxVintWidth {
			r.err = errNegative
			return 0
		}
		n = 0
		for _, b := range r.next(width) {
			n = n<<8 | uint64(b)
		}
	}
	if n > uint64(len(r.rest)) {
		r.err = errCutShort
		return 0
	}
	return int(n)
}

// bytes reads a string into memory of its own.
func (r *writableReader) bytes() []byte { return bytes.Clone(r.next(r.length())) }

func (r *writableReader) next(n int) []byte {
	if r.err == nil && n > len(r.rest) {
		r.err = errCutShort
	}
	if r.err != nil {
		return nil
	}
	next := r.rest[:n]
	r.rest = r.rest[n:]
	return next
}

func appendLength(b []byte, n int) []byte {
	if n <= maxShortVint {
		return append(b, byte(n))
	}
	width := (bits.Len(uint(n)) + 7) / 8
	b = append(b, byte(longVint-width))
	for i := width - 1; i >= 0; i-- {
		b = append(b, byte(n>>(8*i)))
	}
	return b
}

func appendStrings(b []byte, values ...[]byte) []byte {
	for _, value := range values {
		b = append(appendLength(b, len(value)), value...)
	}
	return b
}
