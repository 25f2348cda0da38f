package rm

import (
	"context"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (rm *RM) whyLocally(ctx context.Context, caller, subject string) (explain.Explanation, error) {
	e, err := rm.why(ctx, caller, subject)
	e.ForLocalCluster()
	return e, err
}

// explainWaiting adds what an application waits for.
func (rm *RM) explainWaiting(_ context.Context, id yarn.ApplicationID, e *explain.Explanation) {
	var wait explain.Wait
	var waits bool
	rm.step(func(core *cluster.Cluster) { wait, waits = core.Wait(id) })
	if waits {
		wait.Fleet.Dial = rm.dialAddress()
		e.Findings = append(e.Findings, wait.Findings()...)
	}
}

// explainDemand adds what is remarkable in what an application has asked for, even once it has ended.
func (rm *RM) explainDemand(app yarn.ApplicationReport, e *explain.Explanation) {
	var demand explain.Demand
	var sizing explain.Sizing
	var live bool
	rm.step(func(core *cluster.Cluster) {
		sizing = core.Sizing()
		demand, live = core.Demand(app.ID)
	})
	if !live {
		stored, err := rm.archive.Done(app.ID)
		if err != nil {
			e.Unknown = append(e.Unknown, "How much it asked for at its peak: "+err.Error())
		}
		demand = stored.Demand
	}
	e.Findings = append(e.Findings, demand.Findings(sizing, app)...)
}

// explainNode adds how a node stands.
func (rm *RM) explainNode(id yarn.NodeID, e *explain.Explanation) error {
	var view explain.NodeView
	var known bool
	rm.step(func(core *cluster.Cluster) { view, known = core.NodeView(id) })
	if !known {
		return web.Unknown.Errorf("This cluster has no node %.300s.", id)
	}
	view.Dial = rm.dialAddress()
	e.State, e.Findings = string(view.State), append(e.Findings, view.Findings()...)
	return nil
}

// explainQueue adds how a queue stands.
func (rm *RM) explainQueue(name string, e *explain.Explanation) error {
	var view explain.QueueView
	var found bool
	rm.step(func(core *cluster.Cluster) { view, found = core.QueueView(name) })
	if !found {
		return web.Unknown.Errorf("This cluster has no queue %.200q.", name)
	}
	if e.State = "RUNNING"; view.StoppedAt != "" {
		e.State = "STOPPED"
	}
	view.Fleet.Dial = rm.dialAddress()
	e.Findings = append(e.Findings, view.Findings()...)
	return nil
}

// dialAddress is where nodes must register. It is the address that is bound, unless that is every interface.
func (rm *RM) dialAddress() string {
	bound, err := netip.ParseAddrPort(rm.addresses.Tracker)
	if err != nil || !bound.Addr().IsUnspecified() {
		return rm.addresses.Tracker
	}
	host, err := os.Hostname()
	if err != nil {
		return rm.addresses.Tracker
	}
	return net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))
}

// misnamedAt is the address of a node that calls from another host under a name for the loopback, and otherwise empty.
func misnamedAt(id yarn.NodeID, from net.Addr) string {
	peer, isTCP := from.(*net.TCPAddr)
	first, _, _ := strings.Cut(id.Host, ".")
	if isTCP && !peer.IP.IsLoopback() && (strings.EqualFold(first, "localhost") || net.ParseIP(id.Host).IsLoopback()) {
		return peer.IP.String()
	}
	return ""
}

// warnOfNode logs what is wrong with a node that has registered, before it hurts.
func (rm *RM) warnOfNode(r cluster.Registration, report yarn.NodeReport) {
	facts := explain.NodeFacts{NodeReport: report, Physical: r.Physical, From: r.MisnamedAt}
	for _, f := range facts.Faults() {
		rm.log.Warn(f.Summary, "set", f.Advice[0].Setting+"="+f.Advice[0].Try)
	}
}
