package rm

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/web/proxy"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (rm *RM) newProxy() *proxy.Proxy {
	settings, bound := rm.settings.Proxy, rm.addresses
	reach := proxy.Reach{OnLoopback: true, Ports: slices.Clone(settings.ClusterPorts), Drivers: settings.Drivers}
	reach.Host, _, _ = net.SplitHostPort(bound.PublicWeb)
	// The settings have 0 for a port that was left to the kernel.
	for _, text := range []string{bound.Client, bound.Scheduler, bound.Tracker, bound.Admin, bound.Web} {
		address, _ := netip.ParseAddrPort(text)
		reach.Ports = append(reach.Ports, int(address.Port()))
		reach.OnLoopback = reach.OnLoopback && address.Addr().IsLoopback()
	}
	return proxy.New(view{rm}.master, reach, settings.Silence, rm.settings.Security.Kerberos())
}

func (v view) master(_ context.Context, caller source.Caller, id yarn.ApplicationID) (_ proxy.Master, err error) {
	var app cluster.Application
	var where cluster.Whereabouts
	var live bool
	v.rm.step(func(core *cluster.Cluster) {
		app, live = liveApplication(core, id)
		where = core.Whereabouts(id)
	})
	if !live {
		if app, err = v.rm.done(id); err != nil {
			return proxy.Master{}, err
		}
	}
	visitor := v.rm.visitor(caller)
	return proxy.Master{
		TrackingURL: app.Report.AM.TrackingURL, Ended: app.Report.State.Ended(),
		Node: where.Node, NodeWeb: where.NodeWeb, Submitter: where.Submitter,
		MayView: visitor.mayView(app), MayModify: visitor.may(app.Report.User, app.Report.Queue, app.ACLs.Modify),
	}, nil
}
