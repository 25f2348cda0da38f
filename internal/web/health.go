package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/metrics"
)

// Health is how a ResourceManager is. Its JSON is kept from release to release.
type Health struct {
	State State `json:"state"`
	// ID is its yarn.resourcemanager.ha.id, if it has one.
	ID string `json:"id,omitempty"`
	// Leader is the web address of the active one, if this is a standby and knows it.
	Leader string `json:"leader,omitempty"`
	// Problems are empty if it is healthy.
	Problems []string `json:"problems"`
}

// State says whether a ResourceManager is the one that serves.
type State string

// The states.
const (
	Active  State = "active"
	Standby State = "standby"
)

// whileActive says how the ResourceManager is, and otherwise has a standby send callers on.
func whileActive(backend Backend, routes httpd.Routes) httpd.Routes {
	mux, health := new(httpd.Mux), backend.Health
	if backend.Metrics != nil {
		mux.Handle("GET /metrics", backend.Metrics)
	}
	mux.Handle("GET /api/v1/ready", metrics.Verdict(func() []string {
		if h := health(); h.State != Active {
			return append([]string{"This ResourceManager is a standby."}, h.Problems...)
		}
		return backend.Unready()
	}))
	mux.HandleFunc("GET /api/v1/health", func(w http.ResponseWriter, _ *http.Request) {
		h, status := health(), http.StatusServiceUnavailable
		if len(h.Problems) == 0 {
			h.Problems, status = []string{}, http.StatusOK
		}
		httpd.WriteJSON(w, status, h)
	})
	// Load balancers in front of Hadoop ask this, and go by these statuses.
	mux.HandleFunc("GET /isActive", func(w http.ResponseWriter, _ *http.Request) {
		if health().State == Active {
			fmt.Fprint(w, "I am Active!")
		} else {
			http.Error(w, "I am not Active!", http.StatusMethodNotAllowed)
		}
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		switch h := health(); {
		case h.State == Active:
			routes.ServeHTTP(w, r)
		case backend.StandbyRoutes[r.URL.Path] != nil:
			backend.StandbyRoutes[r.URL.Path].ServeHTTP(w, r)
		default:
			sendOn(w, r, h)
		}
	})
	return httpd.Listed(mux, append(mux.Patterns(), routes.Patterns()...))
}

// divert sends on a caller whom only the active ResourceManager could know. Health tells anyone as much.
func (b Backend) divert(w http.ResponseWriter, r *http.Request) bool {
	h := b.Health()
	if h.State == Active || b.StandbyRoutes[r.URL.Path] != nil || r.URL.Path == "/metrics" {
		return false
	}
	sendOn(w, r, h)
	return true
}

func sendOn(w http.ResponseWriter, r *http.Request, h Health) {
	if h.Leader == "" {
		w.Header().Set("Retry-After", "1")
		httpd.WriteJSON(w, http.StatusServiceUnavailable, Unavailable.Errorf("%s", strings.Join(append([]string{"There is no active RM right now."}, h.Problems...), " ")))
		return
	}
	there := url.URL{Scheme: httpd.Scheme(r), Host: h.Leader, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	w.Header().Set("Location", there.String())
	if r.URL.Query().Has(httpd.TokenParameter) {
		there.RawQuery = ""
	}
	// The words are Hadoop's.
	http.Error(w, "This is standby RM. The redirect url is: "+there.RequestURI(), http.StatusTemporaryRedirect)
}
