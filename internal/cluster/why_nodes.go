package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxRefused bounds the refused nodes that are remembered.
const maxRefused = 100

// noteRefusal keeps a node's latest refusal until it is admitted.
func (c *Cluster) noteRefusal(id yarn.NodeID, refusal error) {
	id.Host = clip(id.Host, maxText)
	c.refused = slices.DeleteFunc(c.refused, func(n explain.NodeFacts) bool { return n.ID == id })
	if refusal != nil {
		n := explain.NodeFacts{NodeReport: yarn.NodeReport{ID: id}, Since: c.now, Why: clip(refusal.Error(), maxText)}
		c.refused = append(c.refused[max(len(c.refused)+1-maxRefused, 0):], n)
	}
}

// RefusedNodes lists the latest nodes that were turned away and that the cluster knows nothing else of.
func (c *Cluster) RefusedNodes() (reports []yarn.NodeReport) {
	for _, n := range c.refused {
		if c.nodes[n.ID] == nil {
			reports = append(reports, n.NodeReport)
		}
	}
	return reports
}

// notePreparing takes a node's list of the containers whose commands it has yet to start.
func (c *Cluster) notePreparing(n *node, ids []yarn.ContainerID) {
	for _, k := range n.preparing {
		k.master.preparing, k.master.prepared = false, c.now
	}
	n.preparing = nil
	for _, id := range ids {
		if k := n.containers.find(id); k != nil && k.grant.IsAM && !k.master.preparing {
			k.master.preparing, k.master.prepared, n.preparing = true, k.delivered, append(n.preparing, k)
		}
	}
}

func (c *Cluster) nodeFacts(n *node) explain.NodeFacts {
	return explain.NodeFacts{
		NodeReport: n.report(), Spare: c.scheduler.Spare(&n.Node), Physical: n.physical, From: n.misnamedAt,
		Silent: n.Silent(), Since: n.changed, Why: n.whyLeft,
	}
}

func (c *Cluster) sample(some *explain.SomeNodes, n *node) {
	if some.Count++; len(some.First) < fewShown || n.ID.Compare(some.First[fewShown-1].ID) < 0 {
		some.First = keepFirst(some.First, c.nodeFacts(n), func(a, b explain.NodeFacts) int { return a.ID.Compare(b.ID) })
	}
}

func (c *Cluster) fleetInBrief() explain.Fleet {
	return explain.Fleet{Known: len(c.nodes), Restarted: c.era.Epoch > 0, Labelled: len(c.fleet.labels.exclusive) > 0}
}

// census walks every node.
func (c *Cluster) census() explain.Fleet {
	fleet := c.fleetInBrief()
	fleet.Refused = explain.SomeNodes{First: slices.Clone(c.refused[max(len(c.refused)-fewShown, 0):]), Count: len(c.refused)}
	for _, n := range c.nodes {
		switch n.state {
		case yarn.NodeNew:
		case yarn.NodeUnhealthy:
			c.sample(&fleet.Unhealthy, n)
		case yarn.NodeLost:
			c.sample(&fleet.Lost, n)
		case yarn.NodeShutdown, yarn.NodeDecommissioned:
			c.sample(&fleet.Left, n)
		default:
			if n.misnamedAt != "" {
				c.sample(&fleet.Misnamed, n)
			}
			if explain.Overstated(n.capacity, n.physical) {
				c.sample(&fleet.Overstated, n)
			}
		}
	}
	return fleet
}

// NodeView gathers how a node stands. It is false for one that is neither known nor lately refused.
func (c *Cluster) NodeView(id yarn.NodeID) (explain.NodeView, bool) {
	view := explain.NodeView{Sizing: c.sizing, Now: c.now}
	if at := slices.IndexFunc(c.refused, func(n explain.NodeFacts) bool { return n.ID == id }); at >= 0 {
		view.Refused = new(c.refused[at])
	}
	n := c.nodes[id]
	if n == nil {
		return view, view.Refused != nil
	}
	held := map[yarn.ApplicationID]yarn.Resources{}
	for _, k := range n.containers {
		held[k.app.ID] = held[k.app.ID].Plus(k.grant.Size)
	}
	largestFirst := slices.SortedFunc(maps.Keys(held), func(a, b yarn.ApplicationID) int {
		return cmp.Or(cmp.Compare(held[b].MemoryMiB, held[a].MemoryMiB), a.Compare(b))
	})
	view.NodeFacts, view.HolderCount = c.nodeFacts(n), len(held)
	for _, app := range largestFirst[:min(len(held), fewShown)] {
		view.Holders = append(view.Holders, c.neighbour(sched.Holder{App: app, Held: held[app]}))
	}
	return view, true
}
