package pages

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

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

func attemptURL(id yarn.AttemptID) string { return "/cluster/appattempt/" + id.String() }

func containerURL(id yarn.ContainerID) string { return "/cluster/container/" + id.String() }

func queueURL(path string) string { return "/cluster/queue/" + url.PathEscape(path) }

func nodeURL(id yarn.NodeID) string { return "/cluster/node/" + url.PathEscape(id.String()) }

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
