package pages

import (
	"embed"
	"html/template"
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/web/ui"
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
