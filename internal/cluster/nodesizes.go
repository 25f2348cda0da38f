package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// NodeSize is an administrator's word on what a node offers.
type NodeSize struct {
	Capacity yarn.Resources
	// Overcommit is how long the node's containers may hold more than that. If it is negative, they run to their end.
	Overcommit time.Duration
}

// ResizeNodes changes what registered nodes offer, until they say otherwise. If it refuses one, it changes none.
func (c *Cluster) ResizeNodes(sizes map[yarn.NodeID]NodeSize) error {
	ids := slices.SortedFunc(maps.Keys(sizes), yarn.NodeID.Compare)
	for _, id := range ids {
		if n := c.nodes[id]; n == nil || !n.registered() {
			return yarn.ErrRefused.Withf("Resource update get failed on all nodes due to change resource on an unrecognized node: %.300s", id)
		}
		if err := checkCapacity(id, sizes[id].Capacity); err != nil {
			return err
		}
	}
	for _, id := range ids {
		n, size := c.nodes[id], sizes[id]
		c.setCapacity(n, c.counted(size.Capacity))
		n.orders.Capacity = new(n.capacity)
		if c.timers.Stop(&n.overcommit); size.Overcommit >= 0 {
			c.timers.Set(&n.overcommit, c.now.Add(size.Overcommit))
		}
		c.warnOfOverflow(n)
	}
	return nil
}

// SetNodeSizes takes, at the start, the memory and vcores that nodes get when they register, whatever they offer.
func (c *Cluster) SetNodeSizes(sizes map[yarn.NodeID]NodeSize) { c.fleet.sizes = sizes }

// RefreshNodeSizes is SetNodeSizes and ResizeNodes in one.
func (c *Cluster) RefreshNodeSizes(sizes map[yarn.NodeID]NodeSize) error {
	now := maps.Clone(sizes)
	for id, size := range sizes {
		if n := c.nodes[id]; n != nil && n.state == yarn.NodeNew {
			delete(now, id)
		} else if n != nil {
			size.Capacity.Custom = n.capacity.Custom
			now[id] = size
		}
	}
	err := c.ResizeNodes(now)
	if err == nil {
		c.SetNodeSizes(sizes)
	}
	return err
}

// capacityFor is what a node that registers is taken to offer.
func (c *Cluster) capacityFor(r Registration) (yarn.Resources, error) {
	capacity := c.counted(r.Capacity)
	size, fixed := c.fleet.sizes[r.ID]
	if fixed {
		capacity.MemoryMiB, capacity.VCores = size.Capacity.MemoryMiB, size.Capacity.VCores
	}
	// A node repeats the size that an administrator gave it, however small, and must not lose its containers for that.
	n := c.nodes[r.ID]
	given := fixed || n != nil && (n.registered() && n.capacity == capacity || n.state == yarn.NodeNew && len(r.Containers) > 0)
	if least := c.config.Scheduler.Minimum; !given && (capacity.MemoryMiB < least.MemoryMiB || capacity.VCores < least.VCores) {
		return capacity, yarn.ErrRefused.Withf("NodeManager from %s doesn't satisfy minimum allocations: it offers %s, and yarn.scheduler.minimum-allocation-mb and -vcores are %s.",
			r.ID.Host, capacity, least)
	}
	return capacity, checkCapacity(r.ID, capacity)
}

func checkCapacity(id yarn.NodeID, capacity yarn.Resources) error {
	switch capacity.Custom = ""; {
	case !(yarn.Resources{}).FitsIn(capacity):
		return yarn.ErrRefused.Withf("Node %s cannot offer %s, which is less than nothing.", id, capacity)
	case !capacity.FitsIn(maxNodeCapacity):
		return yarn.ErrRefused.Withf("Node %s offers %s, and the most that a node may offer is %s.", id, capacity, maxNodeCapacity)
	}
	return nil
}

// counted drops the custom resources that the cluster does not know, as Hadoop does, and bounds the rest.
func (c *Cluster) counted(size yarn.Resources) yarn.Resources {
	if size.Custom == "" {
		return size
	}
	amounts := map[string]int64{}
	for _, name := range c.config.Scheduler.CustomTypes {
		amounts[name] = min(max(size.Custom.Amount(name), 0), maxCustomAmount)
	}
	size.Custom = yarn.Custom(amounts)
	return size
}

func (c *Cluster) setCapacity(n *node, capacity yarn.Resources) {
	if n.state == yarn.NodeRunning && n.capacity != capacity {
		c.scheduler.Offer(&n.Node, capacity)
	}
	n.capacity = capacity
}

// overflow lists the containers to take from a node so that the rest fit: the newest first, and ApplicationMasters last.
func (c *Cluster) overflow(n *node) (taken []*container) {
	var held yarn.Resources
	for _, k := range n.containers {
		held = held.Plus(k.grant.Size)
	}
	workersFirst := func(k *container) int {
		if k.grant.IsAM {
			return 1
		}
		return 0
	}
	for _, k := range slices.SortedFunc(slices.Values(n.containers), func(a, b *container) int {
		return cmp.Or(workersFirst(a)-workersFirst(b), b.created.Compare(a.created), b.id.Compare(a.id))
	}) {
		excess := held.Minus(n.capacity)
		if !c.config.Scheduler.CountVCores {
			excess = yarn.Resources{MemoryMiB: excess.MemoryMiB}
		}
		// A container that holds none of what is short is no help.
		if excess.Min(k.grant.Size).Max(yarn.Resources{}) != (yarn.Resources{}) {
			taken, held = append(taken, k), held.Minus(k.grant.Size)
		}
	}
	return taken
}

// warnOfOverflow brings up to date what ApplicationMasters are told will be taken from a node.
func (c *Cluster) warnOfOverflow(n *node) {
	for _, k := range n.overflowing {
		delete(k.app.overflowing, k.id)
	}
	if n.overflowing = nil; n.overcommit.IsSet() {
		n.overflowing = c.overflow(n)
	}
	for _, k := range n.overflowing {
		if k.app.overflowing == nil {
			k.app.overflowing = map[yarn.ContainerID]*container{}
		}
		k.app.overflowing[k.id] = k
	}
}

func (c *Cluster) endOvercommit(n *node) {
	c.warnOfOverflow(n)
	why := fmt.Sprintf("An administrator reduced node %s to %s, and its containers held more.", n.ID, n.capacity)
	// An ApplicationMaster, or one of a gang, takes other containers with it, so the choice is made anew after that.
	for taken := c.overflow(n); len(taken) > 0; {
		before := len(n.containers)
		c.preempt(taken[0], why)
		if taken = taken[1:]; len(n.containers) < before-1 {
			taken = c.overflow(n)
		}
	}
}
