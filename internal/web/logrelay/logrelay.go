// Package logrelay serves containers' logs from the ResourceManager, for a visitor who cannot reach the nodes.
//
// It has the routes of a Bobbin node, whichever kind of node holds the logs. It asks in the visitor's name, and only at
// the address that the node registered. Of a node's reply it passes on the log's bytes, and no header.
// Logs that have been aggregated come from their store, by the same routes.
package logrelay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/logclue"
	"github.com/bobbin-cluster/bobbin/internal/logfind"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/logview"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	maxRelaysToOne = 24
	maxRelays      = 96
	// maxSearches is for the logs on Hadoop's NodeManagers and in the store, which are searched here.
	maxSearches = 2
)

// Cluster is the part of a [source.Cluster] that says where logs are.
type Cluster interface {
	Container(context.Context, source.Caller, yarn.ContainerID) (yarn.ContainerReport, error)
	Node(yarn.NodeID) (yarn.NodeReport, bool)
	Uploaded(ctx context.Context, caller source.Caller, id yarn.ApplicationID, owner string) (source.Uploaded, error)
}

type relay struct {
	cluster  Cluster
	nodes    *logread.Client
	slots    httpd.Slots[yarn.NodeID]
	finder   *logfind.Finder
	searcher *logclue.Searcher
}

// Mount adds the routes and the viewer.
func Mount(mux *httpd.Mux, cluster Cluster, nodes *logread.Client) {
	relay := &relay{cluster, nodes, httpd.Slots[yarn.NodeID]{ToOne: maxRelaysToOne, ToAll: maxRelays}, logfind.New(maxSearches), logclue.NewSearcher(maxSearches)}
	for path, serve := range map[string]route{
		"logs": serveList, "logs/{file}": serveFile, "logs/{file}/search": relay.serveSearch, "clues": relay.serveClues,
	} {
		mux.Handle("GET /api/v1/containers/{container}/"+path, relay.to(serve))
	}
	for _, path := range []string{"", "/{$}", "/{file}"} {
		mux.HandleFunc("GET /cluster/container/{container}/logs"+path, relay.serveViewer)
	}
	relay.mountLinks(mux)
}

// A route returns an error only before it has written anything.
type route func(http.ResponseWriter, *http.Request, target) error

type badRequest struct{ error }

func (relay *relay) to(serve route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		logread.KeepInert(w)
		t, status, err := relay.find(r)
		if status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		if err != nil {
			http.Error(w, err.Error(), status)
			return
		}
		defer t.release()
		if err := relay.slots.Take(t.ID); err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, fmt.Sprintf("Cannot ask node %s now: %v.", t.ID, err), http.StatusServiceUnavailable)
			return
		}
		defer relay.slots.Release(t.ID)
		err = serve(w, r, t)
		if t.withheld != nil && !t.live && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, logread.ErrNoAnswer)) {
			err = yarn.ErrAccessDenied.Withf("%v", t.withheld)
		}
		if errors.Is(err, logread.ErrNoAnswer) && t.state != "" {
			err = fmt.Errorf("%w; the ResourceManager has it as %s", err, t.state)
		}
		if errors.Is(err, logread.ErrDeleted) {
			w.Header().Set(logread.StateHeader, logread.Deleted)
		} else if errors.Is(err, fs.ErrNotExist) && t.live {
			w.Header().Set(logread.StateHeader, logread.Growing)
		}
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
		}
	}
}

func statusOf(err error) int {
	_, bad := errors.AsType[badRequest](err)
	switch {
	case bad:
		return http.StatusBadRequest
	case errors.Is(err, fs.ErrNotExist):
		return http.StatusNotFound
	case errors.Is(err, yarn.ErrAccessDenied):
		return http.StatusForbidden
	case errors.Is(err, yarn.ErrUnsupported):
		return http.StatusNotImplemented
	}
	return http.StatusBadGateway
}

func (relay *relay) serveViewer(w http.ResponseWriter, r *http.Request) {
	t, status, err := relay.find(r)
	if err != nil {
		ui.Error(w, r, status, err.Error(), ui.ApplicationsLink)
		return
	}
	t.release()
	app, page := t.id.Attempt.Application, "/cluster/container/"+t.id.String()
	trail := []ui.Link{ui.ApplicationsLink}
	if t.known {
		trail = append(trail, ui.Link{Text: app.String(), URL: source.PagePath(app)})
	}
	if t.recorded {
		trail = append(trail, ui.Link{Text: fmt.Sprint("Container ", t.id.Sequence), URL: page})
	} else {
		trail = append(trail, ui.Link{Text: "Aggregated logs", URL: source.PagePath(app) + "/logs"})
	}
	view := logview.View{Container: t.id, Node: t.ID, Path: page + "/logs", File: r.PathValue("file")}
	if t.Standing.Amiss(t.ID) {
		view.Trouble = fmt.Sprintf("Node %s %s", t.ID, t.Standing.Of(t.ID))
	}
	logview.Render(w, r, ui.Page{Section: ui.Applications, Trail: trail}, view)
}

func serveList(w http.ResponseWriter, r *http.Request, t target) error {
	listing, err := t.List(r.Context(), t.id)
	if err == nil {
		listing.Serve(w)
	}
	return err
}

func (relay *relay) serveClues(w http.ResponseWriter, r *http.Request, t target) error {
	found, err := relay.clues(r.Context(), t)
	if err == nil {
		httpd.WriteJSON(w, http.StatusOK, found)
	}
	return err
}

func (relay *relay) serveSearch(w http.ResponseWriter, r *http.Request, t target) error {
	query, err := logfind.ParseQuery(r.URL.Query())
	if err != nil {
		return badRequest{err}
	}
	return logfind.Serve(w, func(tell func(logfind.Event) error) error {
		return relay.search(r.Context(), t, r.PathValue("file"), query, tell)
	})
}
