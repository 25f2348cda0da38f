package logstore

import (
	"encoding/binary"
	"io"
	"unicode/utf16"
)

// maxText is the most bytes in a string of Java's DataOutput. That is a length of two bytes, and then
// each UTF-16 unit as UTF-8 would have it, but for NUL, which takes two bytes.
const maxText = 1<<16 - 1

// appendText leaves off what does not fit.
func appendText(b []byte, text string) []byte {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case len(encoded) > maxText-3:
		case unit > 0 && unit < 0x80:
			encoded = append(encoded, byte(unit))
		case unit < 0x800:
			encoded = append(encoded, 0xc0|byte(unit>>6), 0x80|byte(unit)&0x3f)
		default:
			encoded = append(encoded, 0xe0|byte(unit>>12), 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
		}
	}
	return append(binary.BigEndian.AppendUint16(b, uint16(len(encoded))), encoded...)
}

// readText returns io.EOF only if there is nothing to read. What it cannot decode becomes U+FFFD.
func readText(r io.Reader) (string, error) {
	var size [2]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return "", err
	}
	b := make([]byte, binary.BigEndian.Uint16(size[:]))
	if _, err := io.ReadFull(r, b); err != nil {
		return "", cutShort(err)
	}
	var units []uint16
	for len(b) > 0 {
		unit, n := uint16(0xfffd), 1
		switch {
		case b[0] < 0x80:
			unit = uint16(b[0])
		case b[0]>>5 == 0b110 && len(b) >= 2:
			unit, n = uint16(b[0]&0x1f)<<6|uint16(b[1]&0x3f), 2
		case b[0]>>4 == 0b1110 && len(b) >= 3:
			unit, n = uint16(b[0]&0x0f)<<12|uint16(b[1]&0x3f)<<6|uint16(b[2]&0x3f), 3
		}
		units, b = append(units, unit), b[n:]
	}
	return string(utf16.Decode(units)), nil
}

// cutShort is for an error in the middle of something.
func cutShort(err error) error {
	if err == io.EOF { //nolint:errorlint // only a value's own end
		return io.ErrUnexpectedEOF
	}
	return err
}
