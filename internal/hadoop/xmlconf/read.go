// Package xmlconf reads and writes Hadoop's XML configuration format, and
// expands and parses values as Hadoop's Configuration class does. It also
// reads Hadoop's other XML files, as plain trees.
//
// It knows no key and keeps no state. A file that Hadoop reads gives the same
// properties here, or is refused by name: one that declares DTD entities,
// includes itself or a remote URL, or passes a limit below. Errors and notes
// give file and line and never quote a value, which may be a password.
package xmlconf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	maxBytes    = 64 << 20 // a file and all that it includes
	maxIncludes = 1000     // likewise
	maxDepth    = 64       // elements within elements
	maxNotes    = 100      // later ones are dropped
	maxElements = 500_000  // in a tree
)

// A Position is a line of a file, counted from 1.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// A Property is one <property> element.
type Property struct {
	Name  string
	Value string
	// NoValue marks a missing or empty <value>. Such a property sets nothing,
	// but can still make its name final.
	NoValue bool
	// Final makes later properties of this name count for nothing.
	Final bool
	// Position is where the name stands.
	Position Position
}

// A Note points at something that Hadoop accepts in silence, though its author
// probably meant something else.
type Note struct {
	Position Position
	Message  string
}

// A File is the content of a file, with its includes in their places.
type File struct {
	Properties []Property // in order, with repeats
	Notes      []Note
}

// An Error says where and why a file is broken.
type Error struct {
	Position Position
	Cause    string
}

func (e *Error) Error() string { return e.Position.String() + ": " + e.Cause }

// ReadFile reads a file and those that it includes. A fault in their content
// is an *Error.
func ReadFile(path string) (File, error) {
	l := loader{dir: filepath.Dir(path)}
	if err := l.load(path, l.properties); err != nil {
		return File{}, err
	}
	return l.File, nil
}

// A loader gathers one top-level file.
type loader struct {
	File
	dir      string        // Hadoop resolves even a nested include against the top file
	reading  []os.FileInfo // the chain of includes that led here
	bytes    int
	includes int
}

// load hands a file to parse, as UTF-8.
func (l *loader) load(path string, parse func(path string, source []byte) error) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	case slices.ContainsFunc(l.reading, func(outer os.FileInfo) bool { return os.SameFile(outer, info) }):
		return fmt.Errorf("include loop: %s is already being read", path)
	}
	data, err := l.read(path)
	if err != nil {
		return err
	}
	text, err := decode(data)
	if err != nil {
		return &Error{Position{path, 1}, err.Error()}
	}
	l.reading = append(l.reading, info)
	defer func() { l.reading = l.reading[:len(l.reading)-1] }()
	return parse(path, text)
}

func (l *loader) read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // opened only to read
	data, err := io.ReadAll(io.LimitReader(f, int64(maxBytes-l.bytes)+1))
	if l.bytes += len(data); l.bytes > maxBytes {
		return nil, fmt.Errorf("%s: a file and its includes may hold at most %d MiB", path, maxBytes>>20)
	}
	return data, err
}

var (
	declaration      = lazy.Compile(`^<\?xml\s[^<>]*\?>`)
	declaredEncoding = lazy.Compile(`\sencoding\s*=\s*["']([^"']*)`)
)

// decode returns the document in UTF-8, going by its byte order mark or else
// its declaration. Of the declaration only the line breaks are left.
func decode(data []byte) ([]byte, error) {
	var declared transform.Transformer = transform.Nop
	if match := declaredEncoding.FindSubmatch(declaration.Find(data)); match != nil {
		label := strings.ToLower(string(match[1]))
		encoding, err := htmlindex.Get(label)
		switch {
		case err != nil:
			return nil, fmt.Errorf("unknown encoding %q; save the file as UTF-8", label)
		case strings.HasPrefix(label, "utf-16"):
			return nil, errors.New("the file declares UTF-16 but is not saved that way")
		case encoding != unicode.UTF8: // whose decoder would paper over bad bytes
			declared = encoding.NewDecoder()
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(declared), data)
	if err != nil {
		return nil, err
	}
	// XML counts all three line endings alike; Go's decoder counts only "\n".
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	head := declaration.Find(text)
	return append(bytes.Repeat([]byte("\n"), bytes.Count(head, []byte("\n"))), text[len(head):]...), nil
}
