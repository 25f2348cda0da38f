package sched

import "cmp"

// rank is a place in a line. The lowest goes first, field by field, and no two in a line are equal.
type rank struct {
	tier   int64
	share  float64
	tie    int64
	serial int64
}

func (r *rank) before(other *rank) bool {
	switch {
	case r.tier != other.tier:
		return r.tier < other.tier
	case r.share != other.share:
		return r.share < other.share
	case r.tie != other.tie:
		return r.tie < other.tie
	}
	return r.serial < other.serial
}

func compareRanks(a, b rank) int {
	return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.share, b.share), cmp.Compare(a.tie, b.tie), cmp.Compare(a.serial, b.serial))
}

// wants holds the classes of the asks that may be granted, and of those that may make a claim.
// As a filter, it holds the classes for which there is room, and those for which room could be kept.
type wants struct{ grant, claim classes }

var anything = wants{allClasses, allClasses}

func (w wants) and(other wants) wants { return wants{w.grant & other.grant, w.claim & other.claim} }
func (w wants) or(other wants) wants  { return wants{w.grant | other.grant, w.claim | other.claim} }
func (w wants) meets(other wants) bool {
	return w.grant&other.grant|w.claim&other.claim != 0
}

// line is a treap whose every subtree knows what is wanted in it. No library's tree keeps such a summary.
type line[T any] struct {
	root *entry[T]
	// drawn seeds the heights, which are therefore the same on every run.
	drawn uint64
}

// entry lives inside its item. It is in a line exactly while it wants something.
type entry[T any] struct {
	rank        rank
	left, right *entry[T]
	height      uint64
	// It holds its subtrees' summaries itself, so that a walk down one path touches no other.
	own, onLeft, onRight wants
	item                 T
}

// put adds, moves or removes an entry.
func (l *line[T]) put(e *entry[T], at rank, own wants) {
	present := e.own != wants{}
	switch {
	case present && e.rank == at && own != wants{}:
		if e.own != own {
			e.own = own
			l.root.sumDownTo(e)
		}
		return
	case present:
		l.root = l.root.without(e)
	}
	e.rank, e.own = at, own
	if own != (wants{}) {
		l.drawn += 0x9e3779b97f4a7c15
		e.height = (l.drawn ^ l.drawn>>31) * 0xbf58476d1ce4e5b9
		l.root = l.root.with(e)
	}
}

func (l *line[T]) remove(e *entry[T]) { l.put(e, e.rank, wants{}) }

func (l *line[T]) wants() wants { return l.root.summary() }

// first returns the first entry that meets the filter, or nil.
func (l *line[T]) first(filter wants) *entry[T] { return l.root.first(filter) }

// next returns the first entry behind a rank that meets the filter, or nil.
func (l *line[T]) next(behind rank, filter wants) *entry[T] { return l.root.next(&behind, filter) }

func (e *entry[T]) summary() wants {
	if e == nil {
		return wants{}
	}
	return e.own.or(e.onLeft).or(e.onRight)
}

func (e *entry[T]) setLeft(to *entry[T]) *entry[T] {
	e.left, e.onLeft = to, to.summary()
	return e
}

func (e *entry[T]) setRight(to *entry[T]) *entry[T] {
	e.right, e.onRight = to, to.summary()
	return e
}

func (e *entry[T]) sumDownTo(target *entry[T]) *entry[T] {
	switch {
	case e == target:
		return e
	case target.rank.before(&e.rank):
		return e.setLeft(e.left.sumDownTo(target))
	}
	return e.setRight(e.right.sumDownTo(target))
}

func (e *entry[T]) with(added *entry[T]) *entry[T] {
	switch {
	case e == nil || added.height > e.height:
		ahead, behind := e.split(&added.rank)
		return added.setLeft(ahead).setRight(behind)
	case added.rank.before(&e.rank):
		return e.setLeft(e.left.with(added))
	}
	return e.setRight(e.right.with(added))
}

func (e *entry[T]) without(removed *entry[T]) *entry[T] {
	switch {
	case e == removed:
		rest := e.left.join(e.right)
		e.left, e.right = nil, nil
		return rest
	case removed.rank.before(&e.rank):
		return e.setLeft(e.left.without(removed))
	}
	return e.setRight(e.right.without(removed))
}

func (e *entry[T]) split(at *rank) (ahead, behind *entry[T]) {
	switch {
	case e == nil:
		return nil, nil
	case e.rank.before(at):
		ahead, behind = e.right.split(at)
		return e.setRight(ahead), behind
	}
	ahead, behind = e.left.split(at)
	return ahead, e.setLeft(behind)
}

func (e *entry[T]) join(behind *entry[T]) *entry[T] {
	switch {
	case e == nil:
		return behind
	case behind == nil:
		return e
	case e.height > behind.height:
		return e.setRight(e.right.join(behind))
	}
	return behind.setLeft(e.join(behind.left))
}

func (e *entry[T]) first(filter wants) *entry[T] {
	for e != nil {
		switch {
		case e.onLeft.meets(filter):
			e = e.left
		case e.own.meets(filter):
			return e
		case e.onRight.meets(filter):
			e = e.right
		default:
			return nil
		}
	}
	return nil
}

func (e *entry[T]) next(behind *rank, filter wants) *entry[T] {
	switch {
	case !e.summary().meets(filter):
		return nil
	case !behind.before(&e.rank):
		return e.right.next(behind, filter)
	}
	if found := e.left.next(behind, filter); found != nil {
		return found
	}
	if e.own.meets(filter) {
		return e
	}
	return e.right.first(filter)
}
