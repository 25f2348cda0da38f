package cluster

import (
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// preempted starts the diagnostics of every container that ends with ExitPreempted. The words are Hadoop's.
const preempted = "Container preempted by scheduler. "

// evict ends the containers that the scheduler has chosen.
func (c *Cluster) evict() {
	for _, eviction := range c.scheduler.Evictions() {
		// It may have gone with its ApplicationMaster, earlier in this list.
		if k := c.container(eviction.Grant.Container); k != nil {
			a := k.app.attempt
			a.gaveWay = eviction.ForGang && !a.gang.inDoubt
			c.preempt(k, c.describeEviction(eviction))
		}
	}
}

func (c *Cluster) preempt(k *container, why string) {
	if k.delivered.IsZero() {
		c.revoke(k)
		return
	}
	k.app.meter.preempted = k.app.meter.preempted.plus(k.grant.Size, c.now.Sub(k.created))
	k.app.preempted.add(k)
	c.save(k.app)
	c.cutShort(k, yarn.ExitPreempted, preempted+why)
}

func (c *Cluster) describeEviction(e sched.Eviction) string {
	text := fmt.Sprintf("Its room goes to %s in queue %s. ", e.For, e.Queue)
	if e.ForGang {
		return text + "That older application's gang could not fit beside this ApplicationMaster, whose own gang was still waiting."
	}
	label := e.Grant.Node.Label()
	if e.Guest {
		text += "It had borrowed a node with a shared label. "
	}
	// A share says nothing of a resource in which it is zero.
	types := slices.DeleteFunc(c.countedTypes(), func(name string) bool { return name != yarn.MemoryResource && amountOf(e.Due, name) == 0 })
	text += fmt.Sprintf("Queue %s held %s%s, and ", e.Owed, amountIn(types, e.Held), onLabel(label))
	if e.FairShare {
		return text + fmt.Sprintf("may preempt for its fair share up to %s.", amountIn(types, e.Due))
	}
	return text + fmt.Sprintf("is guaranteed %s.%s", amountIn(types, e.Due), seeShare(label, e.Setting))
}

// Warning tells an ApplicationMaster what will be taken unless room appears first.
type Warning struct {
	Containers []yarn.ContainerID
	// Total is what they hold.
	Total yarn.Resources
}

// warning leaves out the containers that the ApplicationMaster has not heard of, and any beyond a reply's budget.
func (app *application) warning() (w Warning) {
	warned := inOrder(app.overflowing)
	for _, grant := range app.demand.Warned() {
		if app.overflowing[grant.Container] == nil {
			warned = append(warned, app.container(grant.Container))
		}
	}
	for _, k := range warned {
		if len(w.Containers) < grantBudget && k.live() && !k.delivered.IsZero() {
			w.Containers, w.Total = append(w.Containers, k.id), w.Total.Plus(k.grant.Size)
		}
	}
	return w
}
