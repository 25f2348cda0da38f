package sched

import (
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Used is the total of the grants.
func (s *Scheduler) Used() yarn.Resources { return s.used }

// Capacity is the total of the nodes on offer.
func (s *Scheduler) Capacity() (total yarn.Resources) {
	for _, l := range s.lanes {
		total = total.Plus(l.stated)
	}
	return total
}

// CapacityOf is the total of the nodes on offer that have a label, in resources that are not counted too.
func (s *Scheduler) CapacityOf(label string) (total yarn.Resources) {
	if l := s.byLabel[label]; l != nil {
		total = l.stated
	}
	return total
}

// Share is the fraction of the cluster that an amount takes, in its scarcest counted resource.
func (s *Scheduler) Share(amount yarn.Resources) float32 {
	total, counted := s.vector(s.Capacity()), s.vector(amount)
	if total.isZero() {
		return 0
	}
	return float32(counted.over(total))
}

// Headroom is how much more an application could be granted on the nodes with a label.
func (s *Scheduler) Headroom(app *App, label string) yarn.Resources {
	l := s.byLabel[label]
	if l == nil || app.stage == outside {
		return yarn.Resources{}
	}
	s.update()
	leaf := app.queue.accounts[l]
	room := leaf.available().less(leaf.used)
	switch {
	case s.config.Fair:
		fair := leaf.fair.less(leaf.used)
		room[memory] = min(room[memory], fair[memory])
		if leaf.queue.policy.Order == FairByDominant {
			room[vcores] = min(room[vcores], fair[vcores])
		}
	case s.limitsUsers(leaf):
		limit, _ := s.userLimit(leaf)
		if user := leaf.byUser[app.User]; user != nil {
			limit = limit.scaled(user.weight()).less(user.used)
		}
		room = room.min(limit)
	}
	headroom := s.resources(room)
	if !s.config.CountVCores {
		headroom.VCores = max(l.stated.VCores-int32(l.root.containers), 0)
	}
	return headroom
}

// Usage is what a queue or an application holds and wants. Where vcores are not counted, each container has one.
type Usage struct {
	Used, Reserved, Wanted   yarn.Resources
	Containers, Reservations int
	Waiting                  int64
}

func (s *Scheduler) usage(t *tally) Usage {
	usage := Usage{s.resources(t.granted()), s.resources(t.claimed), s.resources(t.wanted), t.containers, t.claims, t.waiting}
	if !s.config.CountVCores {
		usage.Used.VCores, usage.Reserved.VCores, usage.Wanted.VCores = int32(t.containers), int32(t.claims), int32(min(t.waiting, Unlimited))
	}
	return usage
}

// UsageOf sums an application over all labels. queueShare is what it holds as a fraction of its queue's guarantee, or fair share.
func (s *Scheduler) UsageOf(app *App) (usage Usage, queueShare float32) {
	s.update()
	var sum tally
	var share vector
	for _, account := range app.accounts {
		own := account.tally
		if leaf := account.user.leaf; account.lane == s.guests {
			own.wanted, own.waiting = vector{}, 0
		} else if s.config.Fair {
			share.add(&leaf.fair)
		} else {
			share.add(&leaf.guarantee)
		}
		sum.add(&own, len(s.types))
	}
	if granted := sum.granted(); !share.isZero() {
		queueShare = float32(granted.over(share))
	}
	return s.usage(&sum), queueShare
}

// QueueReport describes a queue on the nodes with one label. Resources that are not counted are zero in its limits.
type QueueReport struct {
	Usage
	Guarantee, Maximum, FairShare yarn.Resources
	// Total is what all the nodes with the label have, and Available what the queue could still be granted of it.
	Total, Available yarn.Resources
	// Fraction is the guarantee as a part of Total, even while that is zero.
	Fraction float64
	// AMs is what a leaf's applications count toward AMLimit, which is zero if there is none.
	AMs, AMLimit yarn.Resources
	// Applications counts those here and below, whatever their label. Running have passed MaxRunning, and Active the AMLimit too.
	Applications, Running, Active int
	ActiveUsers                   int
	// Made means that the queue is not in the settings.
	Made bool
}

// Report describes a queue. It is false for a label that is not known.
func (s *Scheduler) Report(q *Queue, label string) (QueueReport, bool) {
	s.update()
	account := q.accounts[s.byLabel[label]]
	if account == nil {
		return QueueReport{}, false
	}
	report := QueueReport{
		Usage: s.usage(&account.tally), Fraction: account.fraction,
		Guarantee: s.resources(account.guarantee), Maximum: s.resources(account.maximum), FairShare: s.resources(account.fair),
		Total: s.resources(account.lane.total), Available: s.resources(account.available().less(account.used)), AMs: s.resources(account.amCharged),
		Applications: q.total, Running: q.running, Active: q.running, ActiveUsers: int(account.activeUsers), Made: q.origin != declared,
	}
	if q.policy.Leaf {
		if limit, limited := s.amLimit(account); limited {
			report.AMLimit = s.resources(limit)
		}
	}
	q.walk(func(below *Queue) {
		for _, l := range s.lanes {
			report.Active -= len(below.accounts[l].unstarted)
		}
	})
	return report, true
}
