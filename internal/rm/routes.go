package rm

import (
	"context"
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/access"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/logrelay"
	"github.com/bobbin-cluster/bobbin/internal/web/pages"
	"github.com/bobbin-cluster/bobbin/internal/web/proxy"
	"github.com/bobbin-cluster/bobbin/internal/web/rest"
)

func (rm *RM) webBackend() web.Backend {
	backend := web.Backend{
		Why: rm.why, Health: rm.health, Unready: rm.unready, Metrics: rm.meters.Handler(rm.version, rm.scrape),
		Routes: rm.routes, Vouch: rm.proxy.Vouches, Open: rm.proxy.Admits,
		ActFor: actFor(rm.policy), IsAdmin: rm.policy.IsAdmin, Delegated: rm.verifyDelegation,
	}
	if rm.local {
		backend.Why = rm.whyLocally
	}
	return backend
}

// actFor is the web port's check of doAs.
func actFor(policy *access.Policy) func(context.Context, ipc.Caller) error {
	return func(ctx context.Context, caller ipc.Caller) error {
		return policy.CheckProxy(ctx, caller.RealUser, caller.User, caller.Addr)
	}
}

// Routes are the patterns of the web port.
func (rm *RM) Routes() []string { return rm.serving.web.Routes.Patterns() }

// routes are those of the web port that only an active ResourceManager serves, apart from why.
func (rm *RM) routes(server *web.Server) http.Handler {
	mux := new(httpd.Mux)
	mux.Handle(proxy.Pattern, rm.proxy)
	api := rest.New(view{rm})
	mux.Handle(rest.Prefix, api)
	mux.Handle(rest.Prefix+"/", api)
	pages.Mount(mux, view{rm}, server)
	logrelay.Mount(mux, view{rm}, logread.ForDaemon(rm.settings.Web))
	return mux
}
