package cluster

import (
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
)

// Every listing makes these, so they look at one ask, and at no more than a few other applications.

// glance is how many applications in line ahead of one its diagnostics may look at.
const glance = 16

// diagnostics says why an application is not running yet, or warns that a running one waits for what will not come by itself.
func (c *Cluster) diagnostics(app *application) string {
	if app.State.Ended() {
		return app.Diagnostics
	}
	w := c.wait(app, 1)
	for _, ask := range w.Asks {
		for i, l := range ask.Limits {
			if l.Rule == sched.AMShare || l.Rule == sched.UserAMShare {
				ask.Limits[i].Enough = c.scheduler.Enough(app.demand, ask.Pending, l.Refusal, glance)
			}
		}
		if ask.LacksNodes() {
			for n := range c.unhealthy {
				c.sample(&w.Fleet.Unhealthy, n)
			}
		}
	}
	return w.Diagnostics()
}

// speakerFor is enough of a Wait to put a refusal into words.
func (c *Cluster) speakerFor(app *application) explain.Wait {
	return explain.Wait{
		Sizing: c.sizing, Now: c.now, App: app.ID, User: app.User, Type: app.Type, Submitted: app.Submitted,
		Fleet: c.fleetInBrief(),
	}
}

// wait has the attempt's phase and its first asks, with their refusals.
func (c *Cluster) wait(app *application, asks int) explain.Wait {
	w, a := c.speakerFor(app), app.attempt
	w.Gang = a.gang.size
	w.Master = explain.MasterFacts{State: a.State, Unmanaged: app.Unmanaged, Container: a.AMContainer, Since: a.Started, Deadline: a.silence.At()}
	if am := a.am; am != nil {
		w.Master.Node, w.Master.Listed, w.Master.Preparing, w.Master.Since = am.node.ID, am.running(), am.master.preparing, am.delivered
		if !am.master.prepared.IsZero() {
			w.Master.Since = am.master.prepared
		}
	}
	if w.Master.Restored = app.Unmanaged && a.Started.Before(c.started) || a.am != nil && a.am.id.Epoch < c.era.Epoch; w.Master.Restored {
		w.Master.Since = c.started
	}
	for _, p := range c.scheduler.Explain(app.demand, asks) {
		ask := explain.WaitingAsk{Pending: p, Asked: p.Ask.Size}
		if p.IsAM {
			ask.Asked = app.plan.AMAsked
		}
		for _, r := range p.Refusals {
			ask.Limits = append(ask.Limits, explain.BindingLimit{Refusal: r})
		}
		w.Asks = append(w.Asks, ask)
	}
	return w
}

// describeGrowth is empty unless an increase waits.
func (c *Cluster) describeGrowth(k *container) string {
	if k.resizing == nil {
		return ""
	}
	growth := &k.resizing.growth
	if refusals := c.scheduler.WhyNotGrown(growth); len(refusals) > 0 {
		return c.speakerFor(k.app).Growth(k.grant.Size, growth.To, refusals)
	}
	return ""
}

// describeRounding is empty unless a container's size is not the one that was asked for.
func (c *Cluster) describeRounding(k *container) string {
	return c.sizing.Rounding(k.asked, k.grant.Size)
}
