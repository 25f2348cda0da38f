package sched

import (
	"math"
	"slices"
)

// pool indexes the nodes of one lane that take grants.
type pool struct {
	nodes []*Node
	// cells is a binary tree in an array, with the root at 1 and the nodes' own cells in its second half.
	cells          []cell
	byHost, byRack map[string][]*Node
	// shapes counts the nodes of each capacity.
	shapes map[vector]int
}

// cell sums up some nodes.
type cell struct {
	masks [3]classes
	// spare is the most memory that any has to give. It is negative on a node that owes more than it has.
	spare int64
}

// A roomKind picks one of a cell's masks.
type roomKind uint8

const (
	// free room can be granted now.
	free roomKind = iota
	// eventual room is what a node would have once all but its ApplicationMasters had ended.
	eventual
	// contested room is eventual room on a node that has something to give to others meanwhile.
	contested
)

var emptyCell = cell{spare: math.MinInt64}

func newPool() pool {
	return pool{cells: []cell{emptyCell, emptyCell}, byHost: map[string][]*Node{}, byRack: map[string][]*Node{}, shapes: map[vector]int{}}
}

func (p *pool) room(kind roomKind) classes { return p.cells[1].masks[kind] }

func (p *pool) add(n *Node) {
	if leaves := len(p.cells) / 2; len(p.nodes) == leaves {
		grown := slices.Repeat([]cell{emptyCell}, 4*leaves)
		copy(grown[2*leaves:], p.cells[leaves:])
		p.cells = grown
		p.sumAll()
	}
	n.slot, p.nodes = len(p.nodes), append(p.nodes, n)
	p.byHost[n.ID.Host] = append(p.byHost[n.ID.Host], n)
	p.byRack[n.Rack] = append(p.byRack[n.Rack], n)
	p.shapes[n.capacity]++
}

func (p *pool) remove(n *Node) {
	last := p.nodes[len(p.nodes)-1]
	p.set(n.slot, *p.cell(last.slot))
	p.set(last.slot, emptyCell)
	last.slot, p.nodes[n.slot] = n.slot, last
	p.nodes = slices.Delete(p.nodes, len(p.nodes)-1, len(p.nodes))
	unlist(p.byHost, n.ID.Host, n)
	unlist(p.byRack, n.Rack, n)
	countDown(p.shapes, n.capacity)
}

func unlist(index map[string][]*Node, name string, n *Node) {
	index[name] = without(index[name], n)
	if len(index[name]) == 0 {
		delete(index, name)
	}
}

func (p *pool) cell(slot int) *cell { return &p.cells[len(p.cells)/2+slot] }

func (p *pool) set(slot int, to cell) {
	for at := len(p.cells)/2 + slot; p.cells[at] != to; to = p.sum(at) {
		p.cells[at] = to
		if at == 1 {
			return
		}
		at /= 2
	}
}

func (p *pool) sum(at int) cell {
	a, b := &p.cells[2*at], &p.cells[2*at+1]
	return cell{[3]classes{a.masks[0] | b.masks[0], a.masks[1] | b.masks[1], a.masks[2] | b.masks[2]}, max(a.spare, b.spare)}
}

func (p *pool) sumAll() {
	for at := len(p.cells)/2 - 1; at > 0; at-- {
		p.cells[at] = p.sum(at)
	}
}

// find returns a node with room for a class that suits. It tries the roomier half of the pool first,
// at every level, which spreads the load. A caller that has seen enough makes suits return true.
func (p *pool) find(kind roomKind, class classes, suits func(*Node) bool) *Node {
	return p.findBelow(1, kind, class, suits)
}

func (p *pool) findBelow(at int, kind roomKind, class classes, suits func(*Node) bool) *Node {
	if p.cells[at].masks[kind]&class == 0 {
		return nil
	}
	if slot := at - len(p.cells)/2; slot >= 0 {
		if n := p.nodes[slot]; suits(n) {
			return n
		}
		return nil
	}
	roomier := 2 * at
	if p.cells[roomier+1].spare > p.cells[roomier].spare {
		roomier++
	}
	if n := p.findBelow(roomier, kind, class, suits); n != nil {
		return n
	}
	return p.findBelow(roomier^1, kind, class, suits)
}

// couldHold reports whether any node is large enough for a size.
func (p *pool) couldHold(size vector) bool {
	for shape := range p.shapes {
		if size.fitsIn(shape) {
			return true
		}
	}
	return false
}

// largest is the most of each resource that any one node has.
func (p *pool) largest() (largest vector) {
	for shape := range p.shapes {
		largest = largest.max(shape)
	}
	return largest
}
