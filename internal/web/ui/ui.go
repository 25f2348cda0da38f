// Package ui is the look of both daemons' pages: the layout, the assets under /static/, and the words for amounts and times.
//
// A page is a template named "main", which the layout surrounds. Its policy allows no inline script or style, so
// a page that needs either adds a file to static/ and names it in [Page.Assets]. Nothing is parsed or hashed until first use.
package ui

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
)

// policy takes a nonce. 'self' would also admit what applications serve under /proxy/, and a path needs a host, which a gateway may change.
const policy = "default-src 'none'; script-src 'nonce-%[1]s'; style-src 'nonce-%[1]s'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed *.html
var shared embed.FS

// A Section is one of the links at the top of a ResourceManager's pages.
type Section string

// The sections.
const (
	Overview     Section = "Overview"
	Applications Section = "Applications"
	Queues       Section = "Queues"
	Nodes        Section = "Nodes"
)

// Page is what the layout needs to know.
type Page struct {
	Title string
	// Status is 200 if it is zero.
	Status  int
	Section Section
	// Node is the node that serves the page, which then has no links to a ResourceManager's.
	Node string
	// Trail leads down to the page, which is not part of it.
	Trail []Link
	// Refresh is how often the page fetches itself and patches what has changed, or zero for never.
	// Elements are matched by id or data-key, and one with data-keep is left alone.
	Refresh time.Duration
	// Assets are further .css and .js files of static/.
	Assets []string
	// Wide lets the page fill the window.
	Wide bool
	// Data is the dot of "main".
	Data any
}

// Link is a text that leads to an address.
type Link struct{ Text, URL string }

// ApplicationsLink starts the trail to an application, on a ResourceManager.
var ApplicationsLink = Link{Text: "Applications", URL: "/cluster/apps"}

// A Template is one kind of page.
type Template struct{ parsed func() *template.Template }

// NewTemplate takes files that define "main". They may use funcs, those of format.go, and what parts.html defines.
func NewTemplate(files fs.FS, funcs template.FuncMap, patterns ...string) Template {
	return Template{sync.OnceValue(func() *template.Template {
		layout := template.Must(template.New("layout.html").Funcs(formats()).Funcs(funcs).ParseFS(shared, "layout.html", "parts.html"))
		return template.Must(layout.ParseFS(files, patterns...))
	})}
}

// Render writes a whole page. Each link in it to a path of this daemon carries the request's user.name, if the port goes by that.
func (t Template) Render(w http.ResponseWriter, r *http.Request, page Page) { t.Make(r, page)(w, r) }

// Make is the work of Render, which waits for nothing. What it returns does the writing.
func (t Template) Make(r *http.Request, page Page) http.HandlerFunc {
	carried := httpd.ClaimedName(r)
	if len(carried) > maxCarriedBytes {
		return plainly(http.StatusBadRequest, fmt.Sprintf("On a page, %s may have at most %d bytes.", httpd.UserParameter, maxCarriedBytes))
	}
	var body bytes.Buffer
	nonce := rand.Text()
	if err := t.parsed().Execute(&body, struct {
		Page
		User, Nonce string
		TakesNames  bool
	}{page, httpd.User(r), nonce, httpd.TakesNames(r)}); err != nil {
		return plainly(http.StatusInternalServerError, "The page could not be made: "+err.Error())
	}
	html := carryUser(body.Bytes(), carried)
	return func(w http.ResponseWriter, _ *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Length", strconv.Itoa(len(html)))
		httpd.SetPolicy(header, fmt.Sprintf(policy, nonce))
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		w.WriteHeader(cmp.Or(page.Status, http.StatusOK))
		_, _ = w.Write(html) // the visitor has gone
	}
}

func plainly(status int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, status) }
}

var message = NewTemplate(shared, nil, "message.html")

// Message writes a page that has only its title, a text and links to go on by. Without a title it takes that of its status.
func Message(w http.ResponseWriter, r *http.Request, page Page, text string, links ...Link) {
	page.Title = cmp.Or(page.Title, titles[page.Status], http.StatusText(page.Status))
	page.Data = struct {
		Title, Text string
		Links       []Link
		Forbidden   bool
	}{page.Title, text, links, page.Status == http.StatusForbidden && httpd.TakesNames(r)}
	message.Render(w, r, page)
}

// Error writes a ResourceManager's page that says what went wrong.
func Error(w http.ResponseWriter, r *http.Request, status int, text string, links ...Link) {
	Message(w, r, Page{Status: status}, text, links...)
}

var titles = map[int]string{
	http.StatusBadRequest:          "That address is not right",
	http.StatusForbidden:           "You may not see this",
	http.StatusNotFound:            "Not found",
	http.StatusGone:                "No longer kept",
	http.StatusInternalServerError: "Something went wrong",
	http.StatusBadGateway:          "No answer",
	http.StatusServiceUnavailable:  "Not available just now",
}
