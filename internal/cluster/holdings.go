package cluster

import (
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Holdings are the containers of a node whose ApplicationMasters have yet to hear of their end.
// Nothing waits for them to be saved. They matter only if the node, or its memory, is lost during a restart.
type Holdings struct {
	Node yarn.NodeID
	// Containers are in order. If there are none, the record can go.
	Containers []yarn.ContainerID
}

// TakeHoldings returns those of at most limit nodes that have changed since they were last taken.
func (c *Cluster) TakeHoldings(limit int) []Holdings {
	var taken []Holdings
	for _, n := range c.stale[:min(limit, len(c.stale))] {
		n.stale = false
		ids := slices.Collect(maps.Keys(n.holdings))
		for _, k := range n.containers {
			if k.held {
				ids = append(ids, k.id)
			}
		}
		slices.SortFunc(ids, yarn.ContainerID.Compare)
		taken = append(taken, Holdings{n.ID, ids})
	}
	c.stale = slices.Delete(c.stale, 0, len(taken))
	return taken
}

// RestoreHoldings comes after the roster and the applications.
func (c *Cluster) RestoreHoldings(h Holdings) {
	n := c.nodes[h.Node]
	hadLeft := n == nil
	if hadLeft {
		n = c.addNode(h.Node)
	}
	for _, id := range h.Containers {
		n.holdings[id] = true
		if app := c.current(id.Attempt); app != nil {
			c.setGang(app, gang{}) // It was granted before the restart.
		}
	}
	if hadLeft {
		c.depart(n, yarn.NodeLost, "it had left before the ResourceManager restarted")
	}
}

func (c *Cluster) hold(k *container) {
	if k.grant.IsAM || k.held {
		return
	}
	n := k.node
	if _, saved := n.holdings[k.id]; saved {
		delete(n.holdings, k.id)
	} else {
		c.markStale(n)
	}
	k.held = true
}

// holdEnded keeps a container among the holdings as it leaves its node. It may never have been listed as running.
func (c *Cluster) holdEnded(k *container) {
	if c.hold(k); k.held {
		k.node.holdings[k.id] = false
	}
}

func (c *Cluster) letGo(n *node, id yarn.ContainerID) {
	if _, held := n.holdings[id]; held {
		delete(n.holdings, id)
		c.markStale(n)
	}
}

func (c *Cluster) markStale(n *node) {
	if !n.stale {
		n.stale, c.stale = true, append(c.stale, n)
	}
}

// missHoldings ends the saved containers that a node has not brought back. But if it remembers
// a container's application, it forgot the container on an order, so its end has been told.
func (c *Cluster) missHoldings(n *node, remembered []yarn.ApplicationID, why string) {
	var missing []yarn.ContainerID
	for id, onlySaved := range n.holdings {
		if onlySaved {
			missing = append(missing, id)
		}
	}
	slices.SortFunc(missing, yarn.ContainerID.Compare)
	for _, id := range missing {
		n.holdings[id] = false
		app := c.apps[id.Attempt.Application]
		if app != nil && !n.present() {
			app.uploads.expect(n.ID) // it will not be back to say that it has logs
		}
		if app == nil || slices.Contains(remembered, app.ID) || !c.disown(app, n, id, why) {
			c.letGo(n, id)
		}
	}
}

// disown tells an ApplicationMaster that a container of an earlier era, which has not come back, has ended.
// It reports whether there was anyone to tell.
func (c *Cluster) disown(app *application, n *node, id yarn.ContainerID, why string) bool {
	itsOwn := !app.over() && (id.Attempt == app.attempt.ID || app.plan.KeepContainers && id.Attempt.Application == app.ID)
	if !itsOwn || !c.noteDisowned(app, id) {
		return false
	}
	status := yarn.ContainerStatus{ID: id, State: yarn.ContainerComplete, ExitStatus: yarn.ExitAborted, Diagnostics: why}
	app.untold = append(app.untold, ending{status, n})
	if n != nil {
		n.unsettled[id] = false // it may yet come back
	}
	return true
}

// noteDisowned reports whether this is news about a container of an earlier era.
func (c *Cluster) noteDisowned(app *application, id yarn.ContainerID) bool {
	if id.Epoch >= c.era.Epoch || app.disowned[id] {
		return false
	}
	if app.disowned == nil {
		app.disowned = map[yarn.ContainerID]bool{}
	}
	app.disowned[id] = true
	return true
}
