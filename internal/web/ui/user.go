package ui

import (
	"bytes"
	"html"
	"net/http"
	"net/url"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
)

// maxCarriedBytes bounds a name that is copied into each of a page's links, of which there may be thousands.
const maxCarriedBytes = 255

// userField is what the template "user" leaves in a form.
const userField = `<input type="hidden" name="` + httpd.UserParameter + `">`

// localLink can match only markup, as templates escape every quotation mark in a text.
var localLink = lazy.Compile(`<a [^>]*?\bhref="(?:\?|/[^/"]|/")[^>]*>`)

// carryUser works on the finished page, so that no template can forget a link.
func carryUser(page []byte, user string) []byte {
	if user == "" {
		return bytes.ReplaceAll(page, []byte(userField), nil)
	}
	page = bytes.ReplaceAll(page, []byte(userField), []byte(strings.TrimSuffix(userField, ">")+` value="`+html.EscapeString(user)+`">`))
	return localLink().ReplaceAllFunc(page, func(tag []byte) []byte {
		before, rest, _ := strings.Cut(string(tag), `href="`)
		address, after, _ := strings.Cut(rest, `"`)
		return []byte(before + `href="` + html.EscapeString(withUser(html.UnescapeString(address), user)) + `"` + after)
	})
}

func withUser(address, user string) string {
	address, fragment, hasFragment := strings.Cut(address, "#")
	path, query, _ := strings.Cut(address, "?")
	if given, _ := url.ParseQuery(query); user != "" && !given.Has(httpd.UserParameter) {
		address = path + "?" + strings.TrimPrefix(query+"&"+url.Values{httpd.UserParameter: {user}}.Encode(), "&")
	}
	if hasFragment {
		address += "#" + fragment
	}
	return address
}

// Redirect sends a visitor on to a path of this daemon, under the same name.
func Redirect(w http.ResponseWriter, r *http.Request, path string) {
	http.Redirect(w, r, withUser(path, httpd.ClaimedName(r)), http.StatusFound)
}
