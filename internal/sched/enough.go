package sched

import (
	"math"
	"slices"
)

// Enough is a value of a refusal's Setting, in the unit of the policy, at which that limit would let an ask through.
// It allows for whoever would be let through first. It is zero if no value would do, or
// none is known, or more than most applications would have to be looked at.
func (s *Scheduler) Enough(app *App, p Pending, r Refusal, most int) float64 {
	if r.scope == nil || r.Label() != "" {
		return 0
	}
	switch r.Rule {
	case RunningLimit, UserRunningLimit:
		if len(s.held) <= most {
			_, ahead := s.Ahead(app, r, 0)
			return float64(r.Count + ahead + 1)
		}
	case AMShare, UserAMShare:
		return s.enoughForAMs(app, most)
	case UserLimit:
		if r.scope.total <= most {
			return s.enoughForUser(app, s.vector(p.Need), r)
		}
	case QueueMaximum, GangTooLarge:
		queue := r.scope
		if r.Rule == GangTooLarge { // whose holders are anywhere
			queue = app.queue
		}
		if queue.total <= most {
			return s.enoughForQueue(app, queue.accounts[r.lane], s.vector(p.Need))
		}
	default:
	}
	return 0
}

// enoughForAMs is the least share, in hundredths, that has room for an ApplicationMaster and for those ahead of it.
func (s *Scheduler) enoughForAMs(app *App, most int) float64 {
	leaf := app.queue.accounts[app.amLane]
	all, own, ownBase := leaf.amCharged.plus(app.amSize), app.amSize, leaf.userAMBase(app.User, leaf.activeUsers)
	if user := leaf.byUser[app.User]; user != nil {
		own.add(&user.amCharged)
	}
	line := leaf.unstarted
	if app.stage == held { // Those that are held ahead of it will want the share first.
		if len(line)+len(s.held) > most {
			return 0
		}
		line = slices.Concat(line, s.held)
	}
	for at, other := range line {
		if other == app {
			break
		}
		if at == most {
			return 0
		}
		if other.queue != app.queue || other.amLane != app.amLane {
			continue
		}
		if all.add(&other.amSize); other.User == app.User {
			own.add(&other.amSize)
		}
		ownBase = leaf.userAMBase(app.User, leaf.activeUsers+int64(at)+1)
	}
	base := s.amBase(leaf)
	for hundredths := 1.0; hundredths <= 100; hundredths++ {
		limit, ownLimit := s.partOf(base, hundredths/100), s.partOf(ownBase, hundredths/100)
		if all.fitsIn(limit) && (s.config.Fair || limit.fitsIn(ownLimit) || own.fitsIn(ownLimit)) {
			return hundredths / 100
		}
	}
	return 0
}

// enoughForUser is a UserFactor, in tenths, that covers all that the user wants and the queue may hold, or else the whole UserShare.
func (s *Scheduler) enoughForUser(app *App, need vector, r Refusal) float64 {
	u := r.scope.accounts[r.lane].byUser[app.User]
	leaf, policy := u.leaf, u.leaf.queue.policy
	if _, by := s.userLimit(leaf); by == KnobUserShare && r.Most == 0 {
		if len(policy.UserWeights) > 0 {
			return 0
		}
		return 1
	}
	if policy.UserFactor < 0 || leaf.guarantee.isZero() {
		return 0
	}
	target := leaf.foreseen(&u.tally, app, need, func(other *App) bool { return other.User == app.User })
	if r.Most == 0 {
		// A reservation counts toward the user, and may take them past the queue's maximum.
		target = target.min(leaf.maximum.plus(leaf.lane.pool.largest())).max(u.used.plus(need))
	}
	return math.Ceil(10*target.over(leaf.guarantee.max(s.minimum))/u.weight()-slack) / 10
}

// enoughForQueue is a maximum, in hundredths, for all that a queue wants: of the cluster under the fair scheduler, and else of its parent's.
func (s *Scheduler) enoughForQueue(app *App, q *queueAccount, need vector) float64 {
	if !q.capped || q.parent == nil || !s.config.Fair && q.settings().Maximum.All.Unit != OfParent {
		return 0
	}
	target := q.foreseen(&q.tally, app, need, func(*App) bool { return true })
	base := q.parent.maximum
	if s.config.Fair {
		base = q.lane.total
	}
	return min(math.Ceil(100*target.over(base)-slack)/100, 1)
}

// foreseen is what a tally of the queue would hold if all were granted that it wants. That takes
// in the ApplicationMasters that wait for their share, since a higher limit may raise the share too.
func (q *queueAccount) foreseen(t *tally, app *App, need vector, counts func(*App) bool) vector {
	all := t.used.plus(t.wanted)
	if app.stage == held {
		all.add(&need)
	}
	q.queue.walk(func(below *Queue) {
		for _, other := range below.accounts[q.lane].unstarted {
			if counts(other) {
				all.add(&other.amSize)
			}
		}
	})
	return all.max(t.used.plus(need))
}
