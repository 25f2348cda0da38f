package sched

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Node is a machine's room. It takes grants only between Offer and Withdraw, and its Rack may change only outside them.
type Node struct {
	ID   yarn.NodeID
	Rack string

	lane            *lane
	offered, silent bool
	// touched means that the node is among those whose claims and parked asks need a look.
	touched bool
	slot    int

	// stated and inUse are capacity and granted plus leaving, with the resources that are not counted.
	stated, inUse yarn.Resources
	capacity      vector
	// leaving is held by containers that are on their way out. masters is part of granted, and gathered of claimed.
	granted, leaving, masters, claimed, gathered vector
	// spare is what may be granted to an ask that has no claim here.
	spare vector
	// counted is what the node adds to its lane's total.
	counted vector

	grants []*Grant
	// claims are in the order in which they get the node's room.
	claims []*claim
}

// Used is the room that is taken.
func (n *Node) Used() yarn.Resources { return n.inUse }

// Label is "" for a node that has none.
func (n *Node) Label() string {
	if n.lane == nil {
		return ""
	}
	return n.lane.label
}

// Spare is what a node could still be granted, were none of it reserved.
func (s *Scheduler) Spare(n *Node) yarn.Resources { return s.resources(n.unused()) }

// Silent reports whether the node gets no grants for having missed its heartbeats.
func (n *Node) Silent() bool { return n.silent }

func (n *Node) usable() bool { return n.offered && !n.silent }

func (n *Node) unused() vector { return n.capacity.less(n.granted.plus(n.leaving)) }

// has is the exact check behind a cell's masks.
func (n *Node) has(kind roomKind, size *vector) bool {
	switch {
	case !n.usable():
		return false
	case kind == free:
		return size.fitsIn(n.spare)
	case kind == eventual:
		return size.fitsIn(n.capacity.less(n.masters.plus(n.gathered)))
	}
	return n.lane.pool.cell(n.slot).masks[contested] != 0 && size.fitsIn(n.capacity.less(n.masters.plus(n.claimed)))
}

// Offer makes a node usable, with this capacity.
func (s *Scheduler) Offer(n *Node, capacity yarn.Resources) {
	s.Withdraw(n)
	n.offered, n.stated, n.capacity = true, capacity, s.vector(capacity)
	s.laneOf(n).pool.add(n)
	n.lane.stated = n.lane.stated.Plus(capacity)
	s.shapes[capacity]++
	s.offered++
	s.remeasure(n)
	s.touch(n)
}

// Withdraw stops grants on a node. Those that it has stay charged.
func (s *Scheduler) Withdraw(n *Node) {
	if !n.offered {
		return
	}
	s.dropClaimsOn(n)
	n.lane.pool.remove(n)
	n.offered, n.lane.stated = false, n.lane.stated.Minus(n.stated)
	countDown(s.shapes, n.stated)
	s.offered--
	s.remeasure(n)
	// With fewer hosts, an ApplicationMaster may stop avoiding some.
	s.reviewNow()
}

// SetSilent stops or resumes grants on a node that may be dead. Unlike
// Withdraw, it leaves the cluster's capacity and largest size as they are.
func (s *Scheduler) SetSilent(n *Node, silent bool) {
	if n.silent == silent {
		return
	}
	n.silent = silent
	if silent {
		s.dropClaimsOn(n)
	}
	s.remeasure(n)
	s.touch(n)
}

// Occupy takes room on a node for something that no application is charged for and that will
// end by itself, such as a container that is still being stopped. A negative amount gives it back.
func (s *Scheduler) Occupy(n *Node, amount yarn.Resources) {
	if amount == (yarn.Resources{}) {
		return
	}
	n.inUse, n.leaving = n.inUse.Plus(amount), n.leaving.plus(s.vector(amount))
	s.remeasure(n)
	s.touch(n)
}

// NodeCount is the number of nodes on offer.
func (s *Scheduler) NodeCount() int { return s.offered }

func (s *Scheduler) laneOf(n *Node) *lane {
	if n.lane == nil {
		n.lane = s.lanes[0]
	}
	return n.lane
}

// remeasure brings the lane's total and index up to date with a node.
func (s *Scheduler) remeasure(n *Node) {
	// What runs on a node that is draining or has shrunk counts as capacity, or it would use up the share of room elsewhere.
	l := s.laneOf(n)
	for i := range s.types {
		counted := n.granted[i]
		if n.offered {
			counted = max(counted, n.capacity[i])
		}
		if counted != n.counted[i] {
			l.total[i] += counted - n.counted[i]
			n.counted[i] = counted
			s.reshare(l)
		}
		n.spare[i] = max(n.capacity[i]-n.granted[i]-n.leaving[i]-n.claimed[i], 0)
	}
	if n.offered {
		n.lane.pool.set(n.slot, s.measure(n))
	}
	if n.offered && n.silent {
		n.lane.silent[n] = true
	} else if len(n.lane.silent) > 0 {
		delete(n.lane.silent, n)
	}
}

func (s *Scheduler) measure(n *Node) cell {
	if n.silent {
		return emptyCell
	}
	var spare, lasting vector
	for i := range s.types {
		spare[i], lasting[i] = n.spare[i], max(n.capacity[i]-n.masters[i]-n.gathered[i], 0)
	}
	measured := cell{spare: n.capacity[memory] - n.granted[memory] - n.leaving[memory] - n.claimed[memory]}
	measured.masks[free] = s.classes.fitting(allClasses, &spare)
	measured.masks[eventual] = s.classes.fitting(allClasses, &lasting)
	if measured.masks[free] > anySize && len(n.claims) == 0 {
		measured.masks[contested] = measured.masks[eventual]
	}
	return measured
}

// measureFreshClasses is the one walk over all nodes. It follows the first ask of a size.
func (s *Scheduler) measureFreshClasses() {
	if s.classes.fresh == 0 {
		return
	}
	s.classes.fresh = 0
	for _, l := range s.lanes {
		for _, n := range l.pool.nodes {
			*l.pool.cell(n.slot) = s.measure(n)
		}
		l.pool.sumAll()
	}
}

// touch notes that a node may have more room.
func (s *Scheduler) touch(n *Node) {
	s.tendSoon(n)
	s.reviewSoon()
}

func (s *Scheduler) tendSoon(n *Node) {
	s.due = true
	if !n.touched && n.offered {
		n.touched, s.touched = true, append(s.touched, n)
	}
}

func (s *Scheduler) dropClaimsOn(n *Node) {
	for _, c := range slices.Clone(n.claims) {
		s.drop(c)
	}
}
