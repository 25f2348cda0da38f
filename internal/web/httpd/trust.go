package httpd

import (
	"context"
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
)

// Trust is what a port's guard and gate let through.
type Trust struct {
	// Names are those by which callers know the port, apart from its address.
	Names []string
	// Vouch, if set, may admit a request from another origin. It is for a route that gives its own pages one.
	Vouch func(*http.Request) bool

	// Keys are nil for plain HTTP, with names taken on trust.
	Keys *Keys
	// ActFor decides whether the caller's RealUser may act for its User. Unset, nobody may with Kerberos, and anybody without.
	ActFor func(context.Context, ipc.Caller) error
	// IsAdmin is for a site that keeps its metrics to administrators. Unset, nobody is one.
	IsAdmin func(context.Context, ipc.Caller) bool
	// Delegated, if set, says whose a delegation token is.
	Delegated func(token string) (ipc.Caller, error)
	// Open, if set, may admit a request from nobody. It is for a route that has proofs of its own.
	Open func(*http.Request) bool
	// Divert, if set, may answer a request that is about to be refused. It is for a standby, which knows neither tokens nor passes.
	Divert func(http.ResponseWriter, *http.Request) bool
}
