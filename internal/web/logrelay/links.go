package logrelay

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/logview"
)

// mountLinks answers where a node sends the links to logs that it has uploaded, as Hadoop's history server does.
// A browser gets the viewer, and any other caller the listing or the file's bytes.
func (relay *relay) mountLinks(mux *httpd.Mux) {
	for path, serve := range map[string]route{"": serveList, "/{file}": serveFromStart} {
		plain := relay.to(serve)
		either := func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Vary", "Accept"); logview.Wanted(r) {
				relay.serveViewer(w, r)
			} else {
				plain(w, r)
			}
		}
		pattern := "GET " + config.LogServerPath + "/{node}/{container}/{entity}/{owner}" + path
		mux.HandleFunc(pattern, either)
		mux.HandleFunc(pattern+"/{$}", either)
	}
}

func serveFromStart(w http.ResponseWriter, r *http.Request, t target) error {
	start, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("start"), "0"), 10, 64)
	if err != nil {
		return badRequest{errors.New("start must be a byte offset, negative to count from the end")}
	}
	log, err := t.Open(r.Context(), t.id, r.PathValue("file"), logread.Span{From: start, Length: logread.Rest})
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // only read
	sendText(w, r, http.StatusOK, log, log.Length)
	return nil
}
