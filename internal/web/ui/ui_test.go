package ui

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Count(999), "999"}, {Count(1000), "1,000"}, {Count(-123456), "-123,456"}, {Plural(1, "node"), "1 node"}, {Plural(2000, "node"), "2,000 nodes"},
		{Bytes(0), "0 B"}, {Bytes(1536), "1.5 KiB"}, {Bytes(1<<30 - 1), "1 GiB"}, {MiB(0), "0"}, {MiB(1000), "1000 MiB"}, {MiB(1152), "1.13 GiB"}, {MiB(1 << 42), "4 EiB"},
		{Duration(-time.Second), "0 s"}, {Duration(1340 * time.Millisecond), "1.3 s"}, {Duration(185 * time.Second), "3 min 5 s"},
		{Duration(2 * time.Hour), "2 h"}, {Duration(76 * time.Hour), "3 d 4 h"}, {ago(-time.Hour), "just now"}, {ago(47 * time.Hour), "47 h ago"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestOnlyOurOwnLinksCarryTheUser(t *testing.T) {
	page := NewTemplate(fstest.MapFS{"p.html": {Data: []byte(`{{define "main"}}
		<a href="/">1</a><a class="x" href="/a?b={{"c d"}}#e">2</a><a href="?page=2">3</a><a href="/a?user.name=bob">4</a>
		<a href="//elsewhere/">5</a><a href="http://elsewhere/">6</a><a href="#top">7</a><p>{{.}}</p><form>{{template "user"}}</form>{{end}}`)}}, nil, "p.html")
	w := httptest.NewRecorder()
	page.Render(w, httptest.NewRequest(http.MethodGet, "/?user.name=a%22%3E%26", nil), Page{Data: `<a href="/text">`})
	const user = "user.name=a%22%3E%26"
	for _, want := range []string{
		`href="/?` + user + `">1`, `href="/a?b=c%20d&amp;` + user + `#e">2`, `href="?page=2&amp;` + user + `">3`, `href="/a?user.name=bob">4`,
		`href="//elsewhere/">5`, `href="http://elsewhere/">6`, `href="#top">7`, `<p>&lt;a href=&#34;/text&#34;&gt;</p>`,
		`<form><input type="hidden" name="user.name" value="a&#34;&gt;&amp;"></form>`,
	} {
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("no %s in:\n%s", want, w.Body)
		}
	}
}

func TestAnErrorIsAPageUnderThePolicy(t *testing.T) {
	w := httptest.NewRecorder()
	Error(w, httptest.NewRequest(http.MethodGet, "/", nil), http.StatusNotFound, "<script>", Link{"Go", "javascript:alert(1)"})
	body := w.Body.String()
	if w.Code != http.StatusNotFound || !strings.Contains(body, "<p>&lt;script&gt;</p>") || strings.Contains(body, "javascript:") || strings.Contains(body, userField) {
		t.Errorf("status %d:\n%s", w.Code, body)
	}
	if got := w.Header().Get("Content-Security-Policy"); !strings.Contains(got, "frame-ancestors 'none'") || strings.Contains(got, "unsafe") {
		t.Errorf("the policy is %q", got)
	}
}

func TestOnlyThisVersionsAssetsAreKept(t *testing.T) {
	for address, want := range map[string]string{assetURL("bobbin.css"): "max-age=31536000, immutable", "/static/bobbin.css?v=old": "no-cache"} {
		w := httptest.NewRecorder()
		Static().ServeHTTP(w, httptest.NewRequest(http.MethodGet, address, nil))
		if got := w.Header().Get("Cache-Control"); w.Code != http.StatusOK || got != want {
			t.Errorf("%s: status %d, Cache-Control %q", address, w.Code, got)
		}
	}
}

func TestALongNameIsNotCopiedIntoEveryLink(t *testing.T) {
	for length, want := range map[int]int{255: http.StatusOK, 256: http.StatusBadRequest} {
		w := httptest.NewRecorder()
		Message(w, httptest.NewRequest(http.MethodGet, "/?user.name="+strings.Repeat("x", length), nil), Page{}, "")
		if w.Code != want {
			t.Errorf("%d bytes: status %d, want %d", length, w.Code, want)
		}
	}
}
