package pages

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	maxLineBytes  = 300
	maxBlockBytes = 64 << 10
)

// line makes anyone's text one short line that cannot hide or reorder what is round it.
func line(text string) string { return explain.Inert(cut(text, maxLineBytes)) }

// block is line for a text that keeps its lines and indents.
func block(text string) string {
	lines := strings.Split(strings.ReplaceAll(cut(strings.TrimSpace(text), maxBlockBytes), "\t", "    "), "\n")
	for i := range lines {
		lines[i] = explain.Inert(lines[i])
	}
	return strings.Join(lines, "\n")
}

func cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	for most > 0 && !utf8.RuneStart(text[most]) {
		most--
	}
	return text[:most] + "…"
}

// shortID tells a container from the others of its application: the attempt, and its number in that.
func shortID(id yarn.ContainerID) string {
	if id.Epoch > 0 {
		return fmt.Sprintf("e%02d_%02d_%06d", id.Epoch, id.Attempt.Number, id.Sequence)
	}
	return fmt.Sprintf("%02d_%06d", id.Attempt.Number, id.Sequence)
}

var meanings = sync.OnceValue(explain.Codes)

func meaningOf(code explain.Code) string { return cmp.Or(meanings()[code], string(code)) }

func sizeText(size yarn.Resources) string {
	if size == (yarn.Resources{}) {
		return "nothing"
	}
	parts := []string{ui.MiB(size.MemoryMiB), ui.Plural(int64(size.VCores), "vcore")}
	for name, amount := range size.Custom.All() {
		parts = append(parts, ui.Count(amount)+" "+line(name))
	}
	return strings.Join(parts, ", ")
}
