package cluster

import (
	"iter"
	"math/bits"
)

// A nodeSet has a bit for each node's slot. An application that runs for long enough
// comes to every node, and a map of them for each would outweigh all the containers.
type nodeSet []uint64

// add reports whether the node is new to the set.
func (s *nodeSet) add(n *node) bool {
	word, bit := n.slot/64, uint64(1)<<(n.slot%64)
	if word >= len(*s) {
		*s = append(*s, make([]uint64, word+1-len(*s))...)
	}
	absent := (*s)[word]&bit == 0
	(*s)[word] |= bit
	return absent
}

func (s nodeSet) remove(n *node) {
	if word := n.slot / 64; word < len(s) {
		s[word] &^= 1 << (n.slot % 64)
	}
}

// slots number the nodes from 0, and use a number again once its node has been forgotten.
type slots struct {
	nodes []*node
	free  []int
}

func (s *slots) assign(n *node) {
	if last := len(s.free) - 1; last >= 0 {
		n.slot, s.free = s.free[last], s.free[:last]
	} else {
		n.slot, s.nodes = len(s.nodes), append(s.nodes, nil)
	}
	s.nodes[n.slot] = n
}

func (s *slots) in(set nodeSet) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for i, word := range set {
			for ; word != 0; word &= word - 1 {
				if !yield(s.nodes[64*i+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}

// freeSlot takes a node out of every set first, so that its successor is in none.
func (c *Cluster) freeSlot(n *node) {
	for _, app := range c.apps {
		app.visited.remove(n)
		app.hosts.remove(n)
	}
	c.reintroduce(n)
	c.slots.nodes[n.slot], c.slots.free = nil, append(c.slots.free, n.slot)
}
