package logprint

import (
	"io"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/bobbin-cluster/bobbin/internal/explain"
)

// Harmless passes text on to a terminal with nothing in it that the terminal would obey. A control character becomes its picture, such as ␛.
func Harmless(terminal io.Writer) io.WriteCloser {
	return transform.NewWriter(terminal, runes.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t', r >= ' ' && r < unicode.MaxASCII:
			return r
		case r < ' ':
			return '␀' + r
		}
		inert, _ := utf8.DecodeRuneInString(explain.Inert(string(r)))
		return inert
	}))
}
