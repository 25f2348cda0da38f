package sched

import "math"

// lineUp moves each account that has changed, and those above it, to its place.
func (s *Scheduler) lineUp() {
	for i, a := range s.dirty {
		a.dirty, s.dirty[i] = false, nil
		if a.user != nil {
			a.user.apps.put(&a.entry, a.rank(), s.offerOfApp(a))
			s.lineUpUser(a.user)
			s.lineUpQueue(a.user.leaf)
		}
	}
	s.dirty = s.dirty[:0]
}

func (a *appAccount) rank() rank {
	at := rank{tie: a.app.ID.ClusterTimestamp, serial: int64(a.app.ID.Sequence)}
	policy := a.app.queue.policy
	switch policy.Order {
	case FIFO:
		at.tier = -int64(a.app.priority)
		return at
	case FairByMemory:
		at.share = float64(a.used[memory])
	case FairByDominant:
		at.share = a.used.over(a.lane.scale)
	}
	if policy.WeighBySize {
		at.share /= math.Log2(2 + float64(max(a.used[memory]+a.wanted[memory], 0)))
	}
	return at
}

func (s *Scheduler) offerOfApp(a *appAccount) wants {
	offer := a.seats.wants().and(wants{^a.barred, ^a.barred})
	switch {
	case a.app.gang.holdsBack() || a.app.gang != nil && a.lane == s.guests:
		return wants{}
	case a.claims >= a.lane.mostClaims():
		offer.claim = 0
	}
	return offer
}

// lineUpUser gives a user the rank of their first application.
func (s *Scheduler) lineUpUser(u *userAccount) {
	s.countIfActive(u)
	leaf, first := u.leaf, u.apps.first(anything)
	switch {
	case first == nil && u.blocked:
		leaf.overLimit.remove(&u.entry)
		u.blocked = false
	case first == nil:
		leaf.users.remove(&u.entry)
	case u.blocked:
		leaf.overLimit.put(&u.entry, rank{share: u.load(), serial: u.serial}, anything)
	default:
		leaf.users.put(&u.entry, first.rank, u.apps.wants())
	}
}

func (s *Scheduler) lineUpQueue(q *queueAccount) {
	s.readmitUsers(q)
	for ; q != nil; q = q.parent {
		s.placeQueue(q)
	}
}

func (s *Scheduler) placeQueue(q *queueAccount) {
	offer := q.queues.wants().or(q.users.wants())
	if q.capped {
		below := offer
		offer.grant = s.classes.fitting(below.grant, new(q.limit.less(q.used)))
		offer.claim &= offer.grant
		if offer.claim != below.claim && offer.grant != 0 && q.waiter == nil {
			// Something smaller is about to use the room under the limit.
			offer.claim = s.classes.fitting(below.claim, new(q.limit.less(q.masters)))
		}
	}
	if c := q.waiter; c != nil && !c.recheck && q.admitsClaimed(&c.ask().size) {
		c.recheck, s.cleared = true, append(s.cleared, c)
	}
	switch {
	case q.parent == nil:
		q.entry.own = offer
	case offer == wants{}:
		q.parent.queues.remove(&q.entry)
	default:
		q.parent.queues.put(&q.entry, s.rankOfQueue(q), offer)
	}
}

// The tiers of a line of queues. Within one, a higher priority goes first.
const (
	tierOwed int64 = iota << 33
	tierBorrowing
	tierUnowed
)

func (s *Scheduler) rankOfQueue(q *queueAccount) rank {
	policy := q.queue.policy
	at := rank{tier: -int64(policy.Priority), tie: -q.guarantee[memory], serial: q.queue.serial}
	owed := q.guarantee
	if s.config.Fair {
		owed = s.measured(q, q.configured.min(q.used.plus(q.wanted)))
	}
	at.share = q.used.over(owed)
	switch {
	case !owed.isZero() && at.share < 1:
		at.tier += tierOwed
	case !owed.isZero() && !s.config.Fair:
		at.tier += tierBorrowing
	case s.config.Fair && policy.Weight > 0:
		at.tier, at.share = at.tier+tierBorrowing, q.used.over(s.measured(q, q.lane.total))/policy.Weight
	default:
		at.tier, at.share = at.tier+tierUnowed, q.used.over(s.measured(q, q.lane.total))
	}
	return at
}

// first finds the ask whose turn it is, among those that meet the filter. The lane must have one.
func (l *lane) first(filter wants) *seat {
	q := l.root
	for filter = filter.and(q.entry.own); q.queues.root != nil; filter = filter.and(q.entry.own) {
		q = q.queues.first(filter).item
	}
	// A user's first application may not meet the filter, so the next user's may come before the one that does.
	var best *entry[*appAccount]
	for u := q.users.first(filter); u != nil && (best == nil || u.rank.before(&best.rank)); u = q.users.next(u.rank, filter) {
		found := u.item.apps.first(filter)
		if best == nil || found.rank.before(&best.rank) {
			best = found
		}
		if found.rank == u.rank {
			break
		}
	}
	return best.item.seats.first(filter.and(best.own)).item
}
