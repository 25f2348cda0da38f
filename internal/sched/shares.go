package sched

import (
	"math"
)

// reshare notes that a lane's nodes, queues or active queues have changed.
func (s *Scheduler) reshare(l *lane) {
	l.stale, s.due = true, true
	if l.shared {
		s.guests.stale = true
	}
}

func (s *Scheduler) reshareAll() {
	for _, l := range s.allLanes() {
		s.reshare(l)
	}
}

// reshareBelow notes that a queue has gained or lost a child, or that one has become active or idle.
func (s *Scheduler) reshareBelow(q *Queue) {
	if !q.unsettled {
		q.unsettled, s.unsettled, s.due = true, append(s.unsettled, q), true
	}
}

// shareWithin leaves out the labels that have no nodes, which are shared afresh when they get one.
func (s *Scheduler) shareWithin(q *Queue) {
	q.unsettled = false
	for _, l := range s.allLanes() {
		if account := q.accounts[l]; account != nil && !q.removed && (l == s.lanes[0] || !l.total.isZero()) {
			s.shareBelow(account, false)
			s.lineUpQueue(account)
		}
	}
}

// share works out every queue's guarantee, maximum and fair share in a lane.
func (s *Scheduler) share(l *lane) {
	l.stale = false
	if l == s.guests {
		l.total = vector{}
		for _, host := range l.hosts {
			l.total.add(&host.total)
		}
	}
	root := l.root
	s.setMaximum(root, l.total)
	root.guarantee, root.fair, root.fraction = root.maximum, root.maximum, 1
	rescaled := drifted(l.scale, l.total)
	if rescaled {
		l.scale = l.total
	}
	s.shareBelow(root, rescaled)
}

func drifted(scale, total vector) bool {
	const tolerance = 32
	for i := range scale {
		if max(scale[i]-total[i], total[i]-scale[i]) > scale[i]/tolerance {
			return true
		}
	}
	return scale.isZero()
}

func (s *Scheduler) shareBelow(q *queueAccount, rescaled bool) {
	children := make([]*queueAccount, len(q.queue.children))
	for i, child := range q.queue.children {
		children[i] = child.accounts[q.lane]
		s.setMaximum(children[i], q.maximum)
	}
	if len(children) > 0 {
		s.divide(q, children)
	}
	for _, child := range children {
		s.shareBelow(child, rescaled)
	}
	if rescaled {
		for app := range q.queue.apps {
			if account := app.account(q.lane); account != nil {
				s.soil(account)
			}
		}
	}
	q.loadLimit = 0
	s.readmitUsers(q)
	s.startSoon(q)
	s.placeQueue(q)
}

func (size Size) of(resource string) Amount {
	if amount, named := size.Each[resource]; named {
		return amount
	}
	return size.All
}

func (q *queueAccount) settings() Share { return q.queue.policy.Shares[q.lane.label] }

func (s *Scheduler) setMaximum(q *queueAccount, above vector) {
	q.maximum, q.capped = above, false
	size := q.settings().Maximum
	if q.lane == s.guests {
		size = Size{}
	}
	for i, resource := range s.types {
		switch amount := size.of(resource); amount.Unit {
		case Absolute:
			q.maximum[i] = min(above[i], whole(amount.Value))
		case OfParent:
			q.maximum[i] = min(above[i], whole(amount.Value*float64(above[i])))
		case OfCluster:
			q.maximum[i] = min(above[i], whole(amount.Value*float64(q.lane.total[i])))
		case Weighted:
		}
		q.limit[i] = boundless
		if q.maximum[i] < above[i] {
			q.limit[i], q.capped = q.maximum[i], true
		}
	}
}

func (s *Scheduler) divide(q *queueAccount, children []*queueAccount) {
	total := q.lane.total
	for i, resource := range s.types {
		for at, part := range s.guarantees(children, resource, float64(q.guarantee[i]), float64(total[i])) {
			children[at].configured[i], children[at].guarantee[i] = whole(part), min(whole(part), children[at].maximum[i])
		}
		if s.config.Fair {
			shareFairly(children, i, q.fair[i])
		}
	}
	all := float64(max(total[memory], 1))
	for at, part := range s.guarantees(children, s.types[memory], q.fraction*all, all) {
		children[at].fraction = part / all
	}
}

// guarantees splits a parent's guarantee of one resource. A queue that was made on demand has no part while it is empty.
func (s *Scheduler) guarantees(children []*queueAccount, resource string, parent, cluster float64) []float64 {
	amounts := make([]Amount, len(children))
	var sums [Weighted + 1]float64
	for at, child := range children {
		if child.queue.origin == declared || child.queue.total > 0 {
			amounts[at] = child.settings().Guarantee.of(resource)
		}
		if amounts[at].Unit == OfCluster {
			amounts[at] = Amount{Absolute, amounts[at].Value * cluster}
		}
		sums[amounts[at].Unit] += amounts[at].Value
	}
	var worth [Weighted + 1]float64
	worth[Absolute] = 1
	if sums[Absolute] > parent && !s.config.Fair {
		worth[Absolute] = parent / sums[Absolute]
	}
	rest := max(parent-sums[Absolute], 0)
	worth[OfParent] = rest / max(sums[OfParent], 1)
	if sums[Weighted] > 0 {
		worth[Weighted] = rest * max(1-sums[OfParent], 0) / sums[Weighted]
	}
	parts := make([]float64, len(children))
	for at, amount := range amounts {
		parts[at] = amount.Value * worth[amount.Unit]
	}
	return parts
}

// shareFairly gives each queue that runs something the same amount for each unit
// of weight, within its guarantee and its maximum, and finds that amount by halving.
func shareFairly(children []*queueAccount, resource int, total int64) {
	partOf := func(q *queueAccount, level float64) float64 {
		if q.queue.running == 0 {
			return 0
		}
		return min(max(q.queue.policy.Weight*level, float64(q.guarantee[resource])), float64(q.maximum[resource]))
	}
	lightest := math.Inf(1)
	var active []*queueAccount
	for _, q := range children {
		if q.queue.running > 0 {
			active = append(active, q)
			if weight := q.queue.policy.Weight; weight > 0 {
				lightest = min(lightest, weight)
			}
		}
	}
	low, high := 0.0, float64(total)/lightest
	for high-low > high*1e-12 && high > slack {
		level, sum := (low+high)/2, 0.0
		for _, q := range active {
			sum += partOf(q, level)
		}
		if sum < float64(total) {
			low = level
		} else {
			high = level
		}
	}
	for _, q := range children {
		q.fair[resource] = whole(partOf(q, high))
	}
}

// measured drops the resources by which a queue is not compared with its siblings.
func (s *Scheduler) measured(q *queueAccount, amount vector) vector {
	if s.config.Fair && q.parent != nil && q.parent.queue.policy.Order != FairByDominant {
		return vector{memory: amount[memory]}
	}
	return amount
}

// full returns the lowest queue, from q up, whose maximum has no room for a size.
func (q *queueAccount) full(size *vector) *queueAccount {
	for ; q != nil; q = q.parent {
		if q.capped && !size.fitsIn(q.limit.less(q.used)) {
			return q
		}
	}
	return nil
}

// admitsClaimed reports whether a size that is already charged, as a claim, is within the queue's own maximum.
func (q *queueAccount) admitsClaimed(size *vector) bool {
	return !q.capped || size.fitsIn(q.limit.less(q.used.minus(*size)))
}

// fullOfGrants is full, without counting any claim.
func (q *queueAccount) fullOfGrants(size *vector) *queueAccount {
	for ; q != nil; q = q.parent {
		if q.capped && !size.fitsIn(q.limit.less(q.granted())) {
			return q
		}
	}
	return nil
}

// available is what the queue could hold if the others kept what they have.
func (q *queueAccount) available() vector {
	room := q.lane.total.less(q.lane.root.used)
	for above := q; above != nil; above = above.parent {
		room = room.min(above.maximum.less(above.used))
	}
	return room.plus(q.used).min(q.maximum)
}
