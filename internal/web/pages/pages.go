// Package pages is a ResourceManager's web pages, at Hadoop's addresses, and Bobbin's own figures as JSON.
//
// Every page has a bounded size, whatever the cluster's. What costs reads of the history or calls to nodes takes
// one of the web port's turns, and is kept for a while, so that no number of open pages multiplies it.
package pages

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/trend"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	refreshEvery = 5 * time.Second
	// refreshSoon is for a page that lacks a part which is being worked out.
	refreshSoon = time.Second
	// requestTimeout ends a wait for a listing's turn, or for a store that has stalled.
	requestTimeout = 35 * time.Second
	// detailPatience is how long a list waits for details that it can do without.
	detailPatience = time.Second
)

// Cluster is what pages ask of a ResourceManager.
type Cluster interface {
	source.Cluster
	// Briefly runs work in a turn, so that pages leave processors for scheduling. The work must neither wait nor call the Cluster.
	Briefly(work func())
	// OutlinesFor leaves out what the site hides from the caller's lists.
	OutlinesFor(context.Context, source.Caller, source.Query, source.Sink[yarn.ApplicationReport]) error
	// Problems are those of the ResourceManager's own health.
	Problems() []string
	Trend(span time.Duration) (samples []trend.Sample, stretch time.Duration)
	Labels() []cluster.Label
	// SharesOn has every queue by its path, and is empty for a label that is not known.
	SharesOn(label string) map[string]sched.QueueReport
	MayModify(source.Caller, yarn.ApplicationID) bool
	// Placements has, for each node, the containers that the caller may view, in the order of their ids.
	Placements(source.Caller, ...yarn.NodeID) [][]cluster.Placement
	// Measure gives the containers of an application, an attempt or one container, with their evidence.
	// It reads the history and asks nodes, so it needs a turn.
	Measure(ctx context.Context, caller source.Caller, scope yarn.ContainerID, add func(yarn.ContainerReport)) (unknown []string, err error)
}

// Turns bounds costly work. It is the web port's server.
type Turns interface {
	Explain(ctx context.Context, user, subject string) (explain.Explanation, error)
	InTurn(context.Context, func(context.Context) error) error
}

type site struct {
	cluster        Cluster
	turns          Turns
	explanations   memo[explain.Explanation]
	measurements   memo[*measurement]
	readingUploads *semaphore.Weighted
}

// Mount adds the routes.
func Mount(mux *httpd.Mux, c Cluster, turns Turns) {
	s := &site{cluster: c, turns: turns, readingUploads: semaphore.NewWeighted(maxReadingUploads)}
	s.measurements.weigh = func(m *measurement) int { return len(m.Containers) }
	for pattern, serve := range map[string]route{
		"GET /{$}":                     s.overview,
		"GET /cluster":                 s.overview,
		"GET /cluster/{$}":             s.overview,
		"GET /cluster/search":          s.search,
		"GET /cluster/apps":            s.applications,
		"GET /cluster/apps/{$}":        s.applications,
		"GET /cluster/apps/{state}":    s.applications,
		"GET /cluster/app/{id}":        s.application,
		"GET /cluster/app/{id}/{$}":    s.application,
		"GET /cluster/app/{id}/logs":   s.logs,
		"GET /cluster/appattempt/{id}": s.attempt,
		"GET /cluster/container/{id}":  s.container,
		"GET /cluster/scheduler":       s.queues,
		"GET /cluster/queue/{path}":    s.queue,
		"GET /cluster/nodes":           s.nodes,
		"GET /cluster/nodes/{$}":       s.nodes,
		"GET /cluster/nodes/{state}":   s.nodes,
		"GET /cluster/node/{id}":       s.node,
		"GET /cluster/cluster":         movedTo("/cluster"),
		"GET /cluster/nodelabels":      movedTo("/cluster/nodes"),
		"/cluster/":                    noSuchPage,
	} {
		mux.Handle(pattern, serve)
	}
	mux.Handle("GET /api/v1/usage", jsonRoute(s.usageJSON))
	mux.Handle("GET /api/v1/waiting", jsonRoute(s.waitingJSON))
	mux.Handle("GET /api/v1/applications/{id}/usage", jsonRoute(s.applicationUsageJSON))
	mux.Handle("GET /api/v1/applications/{id}/uploads", jsonRoute(s.logsJSON))
	mux.Handle("GET /api/v1/containers/{id}/usage", jsonRoute(s.containerUsageJSON))
	mux.Handle(ui.StaticPattern, ui.Static())
}

// A route returns an error only before it has written anything.
type route func(http.ResponseWriter, *http.Request) error

func (serve route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	if err := serve(w, r.WithContext(ctx)); err != nil {
		failure := failureOf(err)
		page := ui.Page{Status: failure.Status()}
		if failure.Reason == web.Unavailable {
			page.Refresh, page.Assets = refreshEvery, assets // for the page that a refresh will put in its place
		}
		links := []ui.Link{{Text: "Overview", URL: "/cluster"}, ui.ApplicationsLink}
		if gone, is := errors.AsType[forgotten](err); is {
			links = append(links, ui.Link{Text: "Look for its aggregated logs", URL: source.PagePath(gone.id) + "/logs"})
		}
		ui.Message(w, r, page, explain.Inert(failure.Message), links...)
	}
}

func failureOf(err error) *web.Error {
	if failure, worded := errors.AsType[*web.Error](err); worded {
		return failure
	}
	switch source.Status(err) {
	case http.StatusNotFound:
		return web.Unknown.Errorf("%v", err)
	case http.StatusForbidden:
		return web.Forbidden.Errorf("%v", err)
	}
	return web.Unavailable.Errorf("The ResourceManager cannot answer: %v", err)
}

func movedTo(path string) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		ui.Redirect(w, r, path)
		return nil
	}
}

func noSuchPage(_ http.ResponseWriter, r *http.Request) error {
	return web.Unknown.Errorf("There is no page at %.200s.", r.URL.Path)
}

// pathID reads the id in a request's path.
func pathID[ID any](r *http.Request, parse func(string) (ID, error), what string) (ID, error) {
	id, err := parse(r.PathValue("id"))
	if err != nil {
		err = web.BadSubject.Errorf("%.200q is not the id of %s.", r.PathValue("id"), what)
	}
	return id, err
}
