package sched

import (
	"container/heap"
	"math"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Node is a machine's room. It takes grants only between Offer and Withdraw.
type Node struct {
	ID   yarn.NodeID
	Rack string

	capacity, used  yarn.Resources
	offered, silent bool
	// serial breaks ties between equally roomy nodes, and index is the place in the heap.
	serial uint64
	index  int
}

// Used is the room that is taken.
func (n *Node) Used() yarn.Resources { return n.used }

func (n *Node) free() yarn.Resources { return n.capacity.Minus(n.used) }

// spareMemory is what may be granted now. A silent node has less than any size.
func (n *Node) spareMemory() int64 {
	if n.silent {
		return math.MinInt64
	}
	return n.free().MemoryMiB
}

func (n *Node) roomierThan(other *Node) bool {
	if other == nil {
		return true
	}
	mine, theirs := n.spareMemory(), other.spareMemory()
	return mine > theirs || mine == theirs && n.serial < other.serial
}

// Offer makes a node usable, with this capacity.
func (s *Scheduler) Offer(node *Node, capacity yarn.Resources) {
	s.Withdraw(node)
	node.capacity = capacity
	s.nodes.add(node)
	s.roomGrew = true
}

// Withdraw stops grants on a node. Those that it has stay charged.
func (s *Scheduler) Withdraw(node *Node) {
	if node.offered {
		s.nodes.remove(node)
		// With fewer hosts, an ApplicationMaster may stop avoiding some.
		s.roomGrew = true
	}
}

// SetSilent stops or resumes grants on a node that may be dead. Unlike
// Withdraw, it leaves the cluster's capacity and largest size as they are.
func (s *Scheduler) SetSilent(node *Node, silent bool) {
	if node.silent == silent {
		return
	}
	if node.silent = silent; node.offered {
		heap.Fix(&s.nodes.byRoom, node.index)
		s.roomGrew = s.roomGrew || !silent
	}
}

// Occupy takes room on a node for something that no application is charged for,
// such as a container that is still being stopped. A negative amount gives it back.
func (s *Scheduler) Occupy(node *Node, amount yarn.Resources) {
	node.used = node.used.Plus(amount)
	if node.offered {
		heap.Fix(&s.nodes.byRoom, node.index)
	}
	if amount.MemoryMiB < 0 || amount.VCores < 0 {
		s.roomGrew = true
	}
}

// NodeCount is the number of usable nodes.
func (s *Scheduler) NodeCount() int { return len(s.nodes.byRoom) }

// nodeSet indexes the usable nodes.
type nodeSet struct {
	byRoom nodeHeap
	byHost map[string][]*Node
	// shapes and racks count the nodes of each capacity, and in each rack.
	shapes   map[yarn.Resources]int
	racks    map[string]int
	capacity yarn.Resources
	serial   uint64
}

func newNodeSet() nodeSet {
	return nodeSet{byHost: map[string][]*Node{}, shapes: map[yarn.Resources]int{}, racks: map[string]int{}}
}

func (s *nodeSet) add(node *Node) {
	s.serial++
	node.offered, node.serial = true, s.serial
	heap.Push(&s.byRoom, node)
	s.byHost[node.ID.Host] = append(s.byHost[node.ID.Host], node)
	s.shapes[node.capacity]++
	s.racks[node.Rack]++
	s.capacity = s.capacity.Plus(node.capacity)
}

func (s *nodeSet) remove(node *Node) {
	node.offered = false
	heap.Remove(&s.byRoom, node.index)
	host := node.ID.Host
	if s.byHost[host] = slices.DeleteFunc(s.byHost[host], func(n *Node) bool { return n == node }); len(s.byHost[host]) == 0 {
		delete(s.byHost, host)
	}
	countDown(s.shapes, node.capacity)
	countDown(s.racks, node.Rack)
	s.capacity = s.capacity.Minus(node.capacity)
}

func countDown[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}

// largest is the most of each resource that any one node offers.
func (s *nodeSet) largest() (largest yarn.Resources) {
	for shape := range s.shapes {
		largest = largest.Max(shape)
	}
	return largest
}

func (s *nodeSet) hasRoom(memoryMiB int64) bool {
	return len(s.byRoom) > 0 && s.byRoom[0].spareMemory() >= memoryMiB
}

// roomiest finds the node with the most free memory, and at least memoryMiB, among those
// that suit. It looks below a node in the heap only if that node did not suit.
func (s *nodeSet) roomiest(memoryMiB int64, suits func(*Node) bool) *Node {
	return s.roomiestBelow(0, nil, memoryMiB, suits)
}

func (s *nodeSet) roomiestBelow(index int, best *Node, memoryMiB int64, suits func(*Node) bool) *Node {
	if index >= len(s.byRoom) {
		return best
	}
	switch node := s.byRoom[index]; {
	case node.spareMemory() < memoryMiB || !node.roomierThan(best):
		return best
	case suits(node):
		return node
	}
	best = s.roomiestBelow(2*index+1, best, memoryMiB, suits)
	return s.roomiestBelow(2*index+2, best, memoryMiB, suits)
}

// nodeHeap has the roomiest node on top.
type nodeHeap []*Node

func (h nodeHeap) Len() int           { return len(h) }
func (h nodeHeap) Less(i, j int) bool { return h[i].roomierThan(h[j]) }

func (h nodeHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *nodeHeap) Push(x any) {
	node := x.(*Node)
	node.index = len(*h)
	*h = append(*h, node)
}

func (h *nodeHeap) Pop() any {
	last := len(*h) - 1
	node := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return node
}
