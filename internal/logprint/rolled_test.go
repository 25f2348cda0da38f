package logprint

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A moment is how one log stands: in uploads, of which "" has been deleted, and on its node, unless that is "".
type moment struct {
	pieces []string
	local  string
	sent   int64
}

// files names them as logstore does.
func (m moment) files() (files []logread.File, texts map[string]string) {
	texts = map[string]string{}
	for i, text := range m.pieces {
		file := logread.File{Name: "out", Size: int64(len(text)), Upload: fmt.Sprint("n_1_", i)}
		if m.local != "" || i < len(m.pieces)-1 {
			file.Name, file.Original = fmt.Sprint("out@", i), "out"
		}
		if text != "" {
			files, texts[file.Name] = append(files, file), text
		}
	}
	if m.local != "" {
		files, texts["out"] = append(files, logread.File{Name: "out", Size: int64(len(m.local)), Sent: m.sent}), m.local
	}
	return files, texts
}

// A story is a Source that moves on by a moment at each listing.
type story struct {
	moments []moment
	texts   map[string]string
}

func (s *story) List(context.Context, yarn.ContainerID) (listing logread.Listing, _ error) {
	listing.Files, s.texts = s.moments[0].files()
	s.moments = s.moments[1:]
	listing.Growing = len(s.moments) > 0
	return listing, nil
}

func (s *story) Open(_ context.Context, _ yarn.ContainerID, name string, span logread.Span) (*logread.Reader, error) {
	offset, length := span.Within(int64(len(s.texts[name])))
	return &logread.Reader{ReadCloser: io.NopCloser(strings.NewReader(s.texts[name][offset : offset+length]))}, nil
}

func rawPrinter(out io.Writer) *Printer {
	return &Printer{Out: out, Format: Raw, Part: Whole, Wanted: func(string) bool { return true }}
}

func TestARolledLogIsPrintedOnce(t *testing.T) {
	for want, m := range map[string]moment{
		"grown":        {[]string{"gr", "ow"}, "grown", 4},
		"old, grown":   {[]string{"old, ", "gr"}, "grown", 2},
		"old, new":     {[]string{"old, "}, "new", 0},
		"partly swept": {[]string{"", "sw"}, "partly swept", 9},
	} {
		var out strings.Builder
		p := rawPrinter(&out)
		for _, found := range p.Survey(t.Context(), []Container{{Source: &story{moments: []moment{m}}}}) {
			if err := p.Print(t.Context(), &out, found); err != nil {
				t.Fatal(err)
			}
		}
		if out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
}

func TestARolledLogIsFollowedOnce(t *testing.T) {
	for name, moments := range map[string][]moment{
		"uploaded at its end":      {{nil, "abc", 0}, {[]string{"abcdefghij"}, "", 0}},
		"open all along":           {{nil, "abc", 0}, {[]string{"ab"}, "abcd", 2}, {[]string{"ab", "cde"}, "abcdef", 5}, {[]string{"ab", "cde", "fghij"}, "", 0}},
		"met after an upload":      {{[]string{"ab"}, "abc", 2}, {[]string{"ab", "cdefghij"}, "", 0}},
		"quiet after an upload":    {{nil, "ab", 0}, {[]string{"abc"}, "", 0}, {[]string{"abc"}, "abcde", 3}, {[]string{"abc", "defghij"}, "", 0}},
		"replaced after an upload": {{nil, "ab", 0}, {[]string{"abc"}, "defg", 0}, {[]string{"abc", "de"}, "defgh", 2}, {[]string{"abc", "de", "fghij"}, "", 0}},
		"replaced unseen":          {{nil, "ab", 0}, {[]string{"abc", "de"}, "defg", 2}, {[]string{"abc", "de", "fghij"}, "", 0}},
		"its oldest piece swept":   {{[]string{"ab"}, "abc", 2}, {[]string{"", "cd"}, "abcde", 4}, {[]string{"", "", "efghij"}, "", 0}},
		"with no store to read":    {{nil, "abc", 2}, {nil, "abcdefghij", 5}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			locate := func(context.Context) ([]Container, bool, error) {
				return []Container{{Source: &story{moments: moments}}}, true, nil
			}
			if err := rawPrinter(&out).Follow(t.Context(), locate, func() error { return nil }, t.Errorf); err != nil || out.String() != "abcdefghij" {
				t.Errorf("got %q, %v", &out, err)
			}
		})
	}
}
