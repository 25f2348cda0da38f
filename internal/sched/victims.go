package sched

import (
	"cmp"
	"slices"
)

// sample is how many nodes on which room can be made are compared before the cheapest is taken.
// In a larger cluster, the first will do on which no more is taken than is needed.
const sample = 16

// need is one container that may be preempted for.
type need struct {
	ask  *ask
	leaf *queueAccount
	// If maximums are in the way, only containers below scope help, and shortfall must go from there.
	scope     *queueAccount
	shortfall vector
}

// plan is a way to make room for one container.
type plan struct {
	need
	node    *Node
	victims []victim
}

type victim struct {
	*Grant
	size vector
	// owed is the queue to which its room is due.
	owed *queueAccount
}

// cost is compared field by field. Containers that are warned already are free.
type cost struct {
	masters, gangMembers int
	// owners is 1 if any is not a guest.
	owners int
	share  float64
	count  int
}

func (c cost) compare(other cost) int {
	return cmp.Or(cmp.Compare(c.masters, other.masters), cmp.Compare(c.gangMembers, other.gangMembers), cmp.Compare(c.owners, other.owners),
		cmp.Compare(c.share, other.share), cmp.Compare(c.count, other.count))
}

func (lk *look) costOf(victims ...victim) (total cost) {
	var size vector
	for _, v := range victims {
		if v.warning != nil {
			continue
		}
		total.count++
		if v.account.lane != lk.guests {
			total.owners = 1
		}
		size.add(&v.size)
		if v.IsAM {
			total.masters++
		} else if v.inGang {
			total.gangMembers++
		}
	}
	total.share = size.over(lk.lane.total)
	return total
}

// needOf returns nil if nothing may be taken for an ask.
func (lk *look) needOf(k *ask) *need {
	n := &need{ask: k, leaf: k.home.account.user.leaf}
	if lk.owedAbove(n.leaf, k.size) == nil {
		return nil
	}
	for q := n.leaf; q != nil; q = q.parent {
		if short := k.size.less(q.limit.minus(lk.holding(q))); q.capped && !k.size.fitsIn(q.limit.less(lk.holding(q))) {
			n.scope, n.shortfall = cmp.Or(n.scope, q), n.shortfall.max(short)
		}
	}
	if n.scope == n.leaf {
		return nil
	}
	return n
}

// plan finds the cheapest way to make room for one container of an ask. A claim's own node will do if nobody new must be warned.
func (lk *look) plan(k *ask, own *claim) *plan {
	wanted := lk.needOf(k)
	if wanted == nil || k.delay != nil && k.delay.failedIn > wanted.leaf.pass {
		return nil
	}
	if own != nil && own.node != nil {
		if p := lk.planOn(wanted, own.node); p != nil && lk.costOf(p.victims...).count == 0 {
			return p
		}
	}
	var best *plan
	var least cost
	enough := cost{owners: 1, share: k.size.over(lk.lane.total), count: Unlimited}
	if lk.lane.shared {
		enough.owners = 0
	}
	nodes, search := lk.lane.pool.nodes, lk.delayOf(k)
	for found := 0; search.tried < len(nodes) && found < sample && lk.effort > 0; {
		n := nodes[search.nextNode%len(nodes)]
		search.nextNode++
		search.tried++
		lk.effort--
		if !n.usable() || !k.size.fitsIn(n.capacity) || !lk.accepts(k, n, anyNode, own) {
			continue
		}
		p := lk.planOn(wanted, n)
		if p == nil {
			continue
		}
		price := lk.costOf(p.victims...)
		if price.masters == 0 {
			found++
		}
		if best == nil || cmp.Or(price.compare(least), cmp.Compare(best.age(), p.age())) < 0 {
			best, least = p, price
		}
		if len(nodes) > sample && least.compare(enough) <= 0 {
			break
		}
	}
	if best == nil && search.tried >= len(nodes) {
		search.failedIn = wanted.leaf.pass + 1
	}
	if best != nil || search.tried >= len(nodes) {
		search.tried = 0
	}
	return best
}

// age is the serial of the oldest victim. A higher one means that less work is lost.
func (p *plan) age() int64 {
	oldest := int64(boundless)
	for _, v := range p.victims {
		oldest = min(oldest, v.serial)
	}
	return oldest
}

func (lk *look) planOn(wanted *need, n *Node) *plan {
	if wanted == nil {
		return nil
	}
	p := &plan{need: *wanted, node: n}
	size := wanted.ask.size
	// What is leaving counts as free, or each look would take more while the last one's victims stop.
	lack := size.less(n.capacity.minus(n.granted).minus(lk.owing[n]))
	for i := range lack {
		if size[i] == 0 {
			lack[i] = 0
		}
	}
	// Most plans were made at an earlier look, and their victims are the ones that have been warned.
	if !lack.isZero() && !lk.choose(p, lk.candidates(p, n, nil, true), lack) && !lk.choose(p, lk.candidates(p, n, nil, false), lack) {
		return nil
	}
	lack = wanted.shortfall
	for _, v := range p.victims {
		lack = lack.less(v.size)
	}
	if !lack.isZero() && !lk.chooseAnywhere(p, lack) {
		return nil
	}
	return p
}

// chooseAnywhere makes room under a maximum, for which the node does not matter.
func (lk *look) chooseAnywhere(p *plan, lack vector) bool {
	// Those warned already come first, so that they stay the victims.
	var candidates []victim
	seen := map[*Node]bool{}
	add := func(n *Node) {
		if !seen[n] {
			seen[n], candidates = true, lk.candidates(p, n, candidates, false)
		}
	}
	add(p.node)
	for _, grant := range lk.earlier {
		if grant.warning != nil && grant.warning.node == p.node && grant.Node.lane == lk.lane {
			add(grant.Node)
		}
	}
	for _, n := range lk.lane.pool.nodes {
		var tasks vector
		for _, v := range candidates {
			if !v.IsAM {
				tasks.add(&v.size)
			}
		}
		if len(candidates) >= sample && lack.fitsIn(tasks) {
			break
		}
		add(n)
	}
	lk.effort -= len(seen) / sample
	return lk.choose(p, candidates, lack)
}

// candidates adds the containers of a node that may be taken for a plan.
func (lk *look) candidates(p *plan, n *Node, list []victim, onlyWarned bool) []victim {
	for _, grant := range n.grants {
		if onlyWarned && grant.warning == nil || lk.doomed[grant] || slices.ContainsFunc(p.victims, func(v victim) bool { return v.Grant == grant }) {
			continue
		}
		if owed := lk.owedBy(p, grant, nil); owed != nil {
			list = append(list, victim{grant, lk.vector(grant.Size), owed})
		}
	}
	return list
}

// owedBy returns the queue to which a container's room is due once some others are gone, or nil if it is not.
// Room passes between siblings: from one that has more than its share, at every level down to
// the container, to one that would have no more than its own. So it is never taken back again.
func (lk *look) owedBy(p *plan, grant *Grant, gone []victim) *queueAccount {
	from := grant.account.user.leaf
	switch {
	case from.queue.policy.Protected || from == p.leaf || p.scope != nil && (from.lane != lk.lane || !from.queue.IsUnder(p.scope.queue)):
		return nil
	case from.lane == lk.guests:
		return lk.owedAbove(p.leaf, p.ask.size)
	}
	for ; !p.leaf.queue.IsUnder(from.queue); from = from.parent {
		holding, share := from.granted().minus(lk.taken[from]), from.guarantee
		if lk.config.Fair {
			share = lk.measured(from, from.fair)
		}
		for _, v := range gone {
			if v.account.lane == lk.lane && v.App.queue.IsUnder(from.queue) {
				holding = holding.minus(v.size)
			}
		}
		if holding.over(share) <= 1 && !lk.unentitled(from, share, lk.vector(grant.Size)) {
			return nil
		}
	}
	to := p.leaf
	for !lk.config.Fair && to.parent != from {
		to = to.parent
	}
	if !lk.owed(to, p.ask.size) {
		return nil
	}
	return to
}

// unentitled reports whether a size has some of a custom type of which a queue's share has none.
func (lk *look) unentitled(q *queueAccount, share, size vector) bool {
	size = lk.measured(q, size)
	for i := firstCustom; i < len(lk.types); i++ {
		if size[i] > 0 && share[i] == 0 {
			return true
		}
	}
	return false
}

// choose adds to a plan's victims enough candidates to make up a lack, and none that could be left out.
// It takes one that is enough by itself if there is such, and ApplicationMasters only when tasks are not enough.
func (lk *look) choose(p *plan, candidates []victim, lack vector) bool {
	if len(candidates) == 0 {
		return false
	}
	class := func(v victim) int {
		switch {
		case v.warning != nil:
			return 0
		case v.IsAM:
			return 4
		case v.inGang:
			return 3
		case v.account.lane == lk.guests:
			return 1
		}
		return 2
	}
	slices.SortFunc(candidates, func(a, b victim) int {
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(b.Ask.Priority, a.Ask.Priority), cmp.Compare(b.serial, a.serial))
	})
	// Taking them in that order may be beaten by taking the smallest first, or by one alone.
	bySize := slices.Clone(candidates)
	slices.SortStableFunc(bySize, func(a, b victim) int {
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(a.size.over(lk.lane.total), b.size.over(lk.lane.total)))
	})
	options := [][]victim{candidates, bySize}
	if at := slices.IndexFunc(bySize, func(v victim) bool { return lack.fitsIn(v.size) }); at >= 0 {
		options = append(options, bySize[at:at+1])
	}
	var best []victim
	for _, order := range options {
		if chosen := lk.takeInOrder(p, order, lack); chosen != nil && (best == nil || lk.costOf(chosen...).compare(lk.costOf(best...)) < 0) {
			best = chosen
		}
	}
	p.victims = append(p.victims, best...)
	return best != nil
}

func (lk *look) takeInOrder(p *plan, order []victim, lack vector) []victim {
	gone := slices.Clone(p.victims)
	var freed vector
	for _, v := range order {
		if lack.fitsIn(freed) {
			break
		}
		if helps := v.size.min(lack.less(freed)); !helps.isZero() && lk.owedBy(p, v.Grant, gone) != nil {
			gone, freed = append(gone, v), freed.plus(v.size)
		}
	}
	if !lack.fitsIn(freed) {
		return nil
	}
	chosen := gone[len(p.victims):]
	for i, v := range slices.Backward(chosen) {
		if rest := freed.minus(v.size); lack.fitsIn(rest) {
			chosen, freed = slices.Delete(chosen, i, i+1), rest
		}
	}
	return chosen
}
