package pages

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

//go:embed templates/*.html
var files embed.FS

var assets = []string{"cluster.css", "cluster.js"}

func newKind(name string) ui.Template {
	return ui.NewTemplate(files, template.FuncMap{
		"line": line, "lines": block, "linked": linked, "tone": toneOf, "meaning": meaningOf, "size": sizeText, "percent": percent,
		"queueURL": queueURL, "nodeURL": nodeURL, "quoteURL": quoteURL, "about": about, "reason": reasonOf, "short": shortID,
	}, "templates/_*.html", "templates/"+name+".html")
}

func (s *site) render(kind ui.Template, w http.ResponseWriter, r *http.Request, page ui.Page) error {
	page.Title, page.Assets = line(page.Title), assets
	var made http.HandlerFunc
	s.cluster.Briefly(func() { made = kind.Make(r, page) })
	made(w, r)
	return nil
}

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

var idInText = lazy.Compile(`\b(?:application|appattempt|container)_[0-9_e]*[0-9]\b`)

// linked cuts a sentence into pieces, of which those that are ids have addresses.
func linked(text string) (pieces []ui.Link) {
	text = explain.Inert(text)
	from := 0
	for _, at := range idInText.FindAllStringIndex(text, -1) {
		if id, found := explain.FindID(text[at[0]:at[1]]); found {
			pieces, from = append(pieces, ui.Link{Text: text[from:at[0]]}, ui.Link{Text: text[at[0]:at[1]], URL: idURL(id)}), at[1]
		}
	}
	return append(pieces, ui.Link{Text: text[from:]})
}

func attemptURL(id yarn.AttemptID) string     { return "/cluster/appattempt/" + id.String() }
func containerURL(id yarn.ContainerID) string { return "/cluster/container/" + id.String() }
func queueURL(path string) string             { return "/cluster/queue/" + url.PathEscape(path) }
func nodeURL(id yarn.NodeID) string           { return "/cluster/node/" + url.PathEscape(id.String()) }

func idURL(id explain.ID) string {
	switch id.Kind {
	case explain.KindContainer:
		return containerURL(id.Scope)
	case explain.KindAttempt:
		return attemptURL(id.Scope.Attempt)
	}
	return source.PagePath(id.Scope.Attempt.Application)
}

// about leads to a finding's subject, unless its summary does.
func about(f explain.Finding) []ui.Link {
	if id, found := explain.FindID(f.Subject); found {
		switch address := idURL(id); {
		case id.Kind == explain.KindContainer:
			return []ui.Link{{Text: "Container " + shortID(id.Scope), URL: address}, {Text: "Its logs", URL: address + "/logs"}}
		case !strings.Contains(f.Summary, f.Subject):
			return []ui.Link{{Text: f.Subject, URL: address}}
		}
	} else if id, err := yarn.ParseNodeID(f.Subject); err == nil {
		return []ui.Link{{Text: "Node " + line(f.Subject), URL: nodeURL(id)}}
	}
	return nil
}

func quoteURL(q explain.Quote) string {
	return fmt.Sprintf("/cluster/container/%s/logs/%s?offset=%d", url.PathEscape(q.Container), url.PathEscape(q.File), q.Offset)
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

// percent is a part of a whole, for a length in a drawing: from 0 to 100, to two places.
func percent(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return onScale(float64(part) / float64(whole))
}
