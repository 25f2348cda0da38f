package pages

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A tab is one of several ways to see a page.
type tab struct {
	Text, URL string
	// Count is empty if it has none.
	Count   string
	Current bool
}

// A pager says which rows of how many are shown, counting from 1. An address is empty at the end that it would lead past.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// here is a request's address with some parameters, given in pairs, replaced. An empty value drops one.
func here(r *http.Request, pairs ...string) string { return at(r.URL.EscapedPath(), r, pairs...) }

// at is here with another path.
func at(path string, r *http.Request, pairs ...string) string {
	query := r.URL.Query()
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return withQuery(path, query)
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// pageOf cuts out the page that a request names. One past the end gives the last, as a list may shrink while it is open.
func pageOf[T any](r *http.Request, rows []T, size int, anchor string) ([]T, pager) {
	asked, _ := strconv.Atoi(r.FormValue("page"))
	page := max(min(asked, (len(rows)+size-1)/size), 1)
	p := pager{First: (page-1)*size + 1, Last: min(page*size, len(rows)), Total: len(rows)}
	if page > 1 {
		p.Previous = here(r, "page", strconv.Itoa(page-1)) + anchor
	}
	if p.Last < p.Total {
		p.Next = here(r, "page", strconv.Itoa(page+1)) + anchor
	}
	return rows[p.First-1 : p.Last], p
}

// A window takes applications, newest first, and keeps one page of them.
// That starts at an id and not at a count, so it stays still while new ones arrive.
type window struct {
	// from is zero for the first page.
	from         yarn.ApplicationID
	rows         []yarn.ApplicationReport
	newer, total int
	// lastNewer is a ring of the ids just before the page, and next is the first after it.
	lastNewer [applicationsPerPage]yarn.ApplicationID
	next      yarn.ApplicationID
}

func (w *window) add(app yarn.ApplicationReport) {
	switch w.total++; {
	case w.from != yarn.ApplicationID{} && app.ID.Compare(w.from) > 0:
		w.lastNewer[w.newer%applicationsPerPage] = app.ID
		w.newer++
	case len(w.rows) < applicationsPerPage:
		w.rows = append(w.rows, app)
	case w.next == yarn.ApplicationID{}:
		w.next = app.ID
	}
}

func (w *window) pager(r *http.Request) pager {
	p := pager{First: w.newer + 1, Last: w.newer + len(w.rows), Total: w.total}
	if w.newer > applicationsPerPage {
		p.Previous = here(r, "from", w.lastNewer[w.newer%applicationsPerPage].String())
	} else if w.newer > 0 {
		p.Previous = here(r, "from", "")
	}
	if p.Last < p.Total {
		p.Next = here(r, "from", w.next.String())
	}
	return p
}
