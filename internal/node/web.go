package node

import (
	"context"
	"net"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
)

func (n *Node) serveWeb(listener net.Listener, keys *httpd.Keys) {
	routes, diskUse := new(httpd.Mux), n.diskUseHandler()
	keeper := logs.Keeper{Node: n.id, Guard: n.logGuard(), Live: n.isLive, Fate: n.fateOfLogs, Moved: n.aggregation.hasMoved, Trouble: n.aggregation.trouble}
	keeper.Sent, keeper.LogServers = n.sentBytes, n.settings.LogServers
	n.dirs.logs.Mount(routes, keeper)
	services := services{n, keeper, time.Now()}
	services.mount(routes)
	for _, path := range []string{"/{$}", "/node", "/node/{$}", "/node/node", "/node/allApplications", "/node/allContainers"} {
		routes.HandleFunc("GET "+path, services.serveHome)
	}
	routes.Handle(ui.StaticPattern, ui.Static())
	routes.Handle("GET /api/v1/applications", diskUse)
	routes.Handle("GET /api/v1/applications/{application}", diskUse)
	n.serveMonitoring(routes)
	n.routes = routes
	n.web = httpd.New(listener, httpd.Trust{Names: n.settings.WebNames, Keys: keys, ActFor: n.actFor, IsAdmin: n.policy.IsAdmin}, routes, n.log)
	n.workers.Go(n.web.Serve)
}

// actFor lets the ResourceManager read logs in its visitors' names, and others as hadoop.proxyuser says.
func (n *Node) actFor(ctx context.Context, caller ipc.Caller) error {
	if caller.Proof == ipc.Kerberos && n.policy.IsResourceManager(caller.Principal) {
		return nil
	}
	return n.policy.CheckProxy(ctx, caller.RealUser, caller.User, caller.Addr)
}

// Routes are the patterns of the web port.
func (n *Node) Routes() []string { return n.routes.Patterns() }
