package sched

import "slices"

// One deadlock is left to break: gangs that each lack the room of the others' ApplicationMasters.
// Those of younger applications, which have done no work yet, give way once nothing else is in the way.

// gatherPastRivals gathers as if the younger gangs' ApplicationMasters were tasks, which end, and notes those that must.
func (s *Scheduler) gatherPastRivals(g *gang, members []*ask) bool {
	var rivals []*Grant
	for other := range s.gangs {
		if am := other.app.am; am != nil && byAge(other.app, g.app) > 0 {
			rivals = append(rivals, am)
		}
	}
	if len(rivals) == 0 {
		return false
	}
	slices.SortFunc(rivals, func(a, b *Grant) int { return byAge(a.App, b.App) })
	s.disband(g)
	for _, am := range rivals {
		s.countAsLasting(am, false)
	}
	fits := s.gather(g, members, true)
	// The oldest are let back in first, and those that then do not fit are the ones to go.
	for _, am := range rivals {
		s.countAsLasting(am, true)
		if n := am.Node; fits && (!n.gathered.fitsIn(n.capacity.less(n.masters)) || !g.fitsBesideMasters()) {
			s.countAsLasting(am, false)
			g.rivals = append(g.rivals, am)
		}
	}
	for _, am := range g.rivals {
		s.countAsLasting(am, true)
	}
	return fits
}

// countAsLasting takes an ApplicationMaster out of the room that is never expected to free up, or puts it back.
func (s *Scheduler) countAsLasting(am *Grant, lasting bool) {
	size := s.vector(am.Size)
	if !lasting {
		size = size.negated()
	}
	am.Node.masters.add(&size)
	am.account.user.leaf.addMasters(size)
	s.remeasure(am.Node)
}

// evictRivals ends the gatherer's rivals if that, with what is leaving anyway, lets it start.
func (s *Scheduler) evictRivals() {
	g := s.gatherer
	if g == nil || len(g.rivals) == 0 {
		return
	}
	g.rivals = slices.DeleteFunc(g.rivals, func(am *Grant) bool { return am.account == nil || am.App.gang == nil })
	freed := map[*Node]vector{}
	for _, am := range g.rivals {
		freed[am.Node] = freed[am.Node].plus(s.vector(am.Size))
	}
	blocked := slices.ContainsFunc(g.claims, func(c *claim) bool {
		return !c.backed && !c.node.gathered.fitsIn(c.node.capacity.plus(freed[c.node]).less(c.node.granted))
	})
	if blocked || !g.eachCap(func(q *queueAccount, total vector) bool {
		others := q.used.minus(total)
		for _, am := range g.rivals {
			if am.account.lane == q.lane && am.App.queue.IsUnder(q.queue) {
				others = others.minus(s.vector(am.Size))
			}
		}
		return total.fitsIn(q.limit.less(others))
	}) {
		return
	}
	for _, am := range g.rivals {
		// The gang may have found other room meanwhile.
		if !am.Node.gathered.fitsIn(am.Node.unused()) || !g.underMaximums() {
			s.evictions = append(s.evictions, Eviction{Grant: am, For: g.app.ID, Queue: g.app.queue.Path, ForGang: true})
		}
	}
	g.rivals = nil
}
