package config

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// maxListBytes bounds a file that is read as words.
const maxListBytes = 16 << 20

// beforeHash is a line of a list of hosts or a table of racks, without its comment.
func beforeHash(line string) string {
	line, _, _ = strings.Cut(line, "#")
	return line
}

// readWords passes on the words of each line that has any besides a comment.
func readWords(path string, uncommented func(line string) string, take func(at xmlconf.Position, words []string) error) error {
	// Opening anything else, such as a FIFO, may never return.
	if info, err := os.Stat(path); err != nil {
		return err
	} else if !info.Mode().IsRegular() || info.Size() > maxListBytes {
		return fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxListBytes>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // opened only to read
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxListBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	at := xmlconf.Position{File: path}
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		at.Line++
		if line = uncommented(line); !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return &xmlconf.Error{Position: at, Cause: "the text is not UTF-8; save it as UTF-8"}
		}
		if words := strings.Fields(line); len(words) > 0 {
			if err := take(at, words); err != nil {
				return err
			}
		}
	}
	return nil
}
