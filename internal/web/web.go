// Package web is the ResourceManager's HTTP port: its routes, and the client that calls them.
//
// It keeps no state, and asks the ResourceManager for every answer. Each request has a deadline,
// only a few explanations are made at once, and none is under way once Close has returned.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
)

const (
	whyPath = "/api/v1/why/"
	// maxExplaining bounds the reads of the store and of nodes' logs. Other requests wait for a turn.
	maxExplaining = 8
	// whyTimeout covers both that wait and the work.
	whyTimeout = 30 * time.Second
	// maxSubjectBytes allows for a long line of a log.
	maxSubjectBytes = 8 << 10
)

// Why explains a subject, as it was pasted, to a user.
type Why func(ctx context.Context, user, subject string) (explain.Explanation, error)

// Backend answers for a ResourceManager. Why, Unready and Routes are asked only of one that is active.
type Backend struct {
	Why    Why
	Health func() Health
	// Unready says why an active one would not schedule new work.
	Unready func() []string
	// Metrics is served by a standby too.
	Metrics http.Handler
	// Routes makes what serves every other path, which may share the server's turns.
	Routes func(*Server) http.Handler
	// StandbyRoutes are the paths that a standby answers itself.
	StandbyRoutes map[string]http.Handler
	// These are for the port's httpd.Trust.
	Vouch, Open func(*http.Request) bool
	ActFor      func(context.Context, ipc.Caller) error
	IsAdmin     func(context.Context, ipc.Caller) bool
	Delegated   func(token string) (ipc.Caller, error)
}

// Server serves the routes.
type Server struct {
	Routes httpd.Routes

	port  *httpd.Server
	why   Why
	log   *slog.Logger
	turns *semaphore.Weighted
	// closing ends the work that has outlasted its request.
	closing context.Context
	close   context.CancelFunc
}

// New prepares to serve on a listener, which callers may know by any of the names.
func New(listener net.Listener, names []string, keys *httpd.Keys, backend Backend, log *slog.Logger) *Server {
	s := &Server{why: backend.Why, log: log, turns: semaphore.NewWeighted(maxExplaining)}
	s.closing, s.close = context.WithCancel(context.Background())
	routes := new(httpd.Mux)
	routes.HandleFunc("GET "+whyPath+"{subject...}", s.serveWhy)
	if backend.Routes != nil {
		routes.Handle("/", backend.Routes(s))
	}
	s.Routes = whileActive(backend, routes)
	s.port = httpd.New(listener, httpd.Trust{
		Names: names, Keys: keys, Vouch: backend.Vouch, Open: backend.Open,
		ActFor: backend.ActFor, IsAdmin: backend.IsAdmin, Delegated: backend.Delegated, Divert: backend.divert,
	}, s.Routes, log)
	return s
}

// Serve returns after Close.
func (s *Server) Serve() { s.port.Serve() }

// Close stops serving, and waits for the requests and explanations under way to give up. Call it once.
func (s *Server) Close() error {
	s.close()
	return errors.Join(s.port.Close(), s.turns.Acquire(context.Background(), maxExplaining))
}

func (s *Server) serveWhy(w http.ResponseWriter, r *http.Request) {
	explanation, err := s.Explain(r.Context(), httpd.User(r), r.PathValue("subject"))
	if err == nil {
		httpd.WriteJSON(w, http.StatusOK, explanation)
		return
	}
	failure, worded := errors.AsType[*Error](err)
	if !worded {
		failure = Unavailable.Errorf("%v", err)
	}
	httpd.WriteJSON(w, failure.Status(), failure)
}

func checkSubject(subject string) error {
	if subject == "" || len(subject) > maxSubjectBytes {
		return BadSubject.Errorf("Name an application, attempt, container, node or queue, in at most %d KiB.", maxSubjectBytes>>10)
	}
	return nil
}
