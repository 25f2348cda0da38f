package sched

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// These reports go by label and by user, which the others sum over.

// maxStandingRequests bounds the rows in a Standing.
const maxStandingRequests = 1000

// A Portion is what a queue, user or application has of the nodes with one label.
type Portion struct {
	Label string
	// Usage, unlike the others, counts as wanted what is asked for by applications that wait to be activated.
	Usage
	// AMs is what it counts toward its leaf's AMLimit, and toward the UserAMLimit within that. A limit is zero if there is none, and for an application.
	AMs, AMLimit, UserAMLimit yarn.Resources
}

// unbooked is what the accounts lack, and Hadoop's reports have. Autoscalers go by its pending figures.
type unbooked struct {
	// gated is the demand of applications that are not active yet.
	gated tally
	// masters counts the active applications.
	masters int
}

func (s *Scheduler) addUnbooked(u *unbooked, app *App, l *lane) {
	if app.stage == active {
		if app.amLane == l {
			u.masters++
		}
		return
	}
	for _, k := range app.inOrder() {
		if count := k.anywhere.count; k.label == l.label {
			u.gated.add(&tally{waiting: int64(count), wanted: k.size.scaled(float64(count))}, len(s.types))
		}
	}
}

func (s *Scheduler) unbookedBelow(q *Queue, l *lane) (u unbooked) {
	q.walk(func(below *Queue) {
		for app := range below.apps {
			s.addUnbooked(&u, app, l)
		}
	})
	return u
}

// portion has no limits.
func (s *Scheduler) portion(l *lane, booked tally, ams vector, u unbooked) Portion {
	booked.add(&u.gated, len(s.types))
	p := Portion{Label: l.label, Usage: s.usage(&booked), AMs: s.resources(ams)}
	if !s.config.CountVCores {
		p.AMs.VCores = int32(u.masters)
	}
	return p
}

// Unlabelled is what all applications have of the nodes with no label. It looks at each of them.
func (s *Scheduler) Unlabelled() Portion {
	l := s.byLabel[""]
	return s.portion(l, l.root.tally, l.root.amCharged, s.unbookedBelow(s.root, l))
}

func (s *Scheduler) withLimits(p Portion, account *queueAccount, user string) Portion {
	if !account.queue.policy.Leaf {
		return p
	}
	if limit, limited := s.amLimit(account); limited {
		p.AMLimit = s.resources(limit)
		p.UserAMLimit = s.resources(limit.min(s.partOf(account.userAMBase(user, account.activeUsers), account.amShare())))
	}
	return p
}

// Standing is what an application holds and wants now.
type Standing struct {
	Portions []Portion
	// Requests are the first of those that are not yet met, in the order of service, with sizes as they will be granted.
	Requests []yarn.ResourceRequest
}

// Standing is nil for an application that is in no queue.
func (s *Scheduler) Standing(app *App) *Standing {
	if app.stage == outside {
		return nil
	}
	standing := &Standing{}
	for _, l := range s.lanes {
		var own tally
		var am vector
		var rest unbooked
		if s.addUnbooked(&rest, app, l); app.amLane == l {
			am, rest.masters = app.amSize, 1
		}
		if account := app.account(l); account != nil {
			own = account.tally
		} else if l.label != "" && rest == (unbooked{}) {
			continue
		}
		standing.Portions = append(standing.Portions, s.portion(l, own, am, rest))
	}
	add := func(k *ask, location string, r row) bool {
		if r.count > 0 {
			standing.Requests = append(standing.Requests, yarn.ResourceRequest{
				Priority: k.key.Priority, RequestID: k.key.RequestID, Size: k.rounded, Location: location, Count: r.count, Strict: r.strict, Label: k.label,
			})
		}
		return len(standing.Requests) < maxStandingRequests
	}
	for _, k := range app.inOrder() {
		if !add(k, yarn.AnyLocation, k.anywhere) || slices.ContainsFunc(k.places, func(p place) bool { return !add(k, p.name, p.row) }) {
			break
		}
	}
	return standing
}

// Shunned gives an application's blacklist, and the hosts where its ApplicationMasters have failed, in no order.
func (a *App) Shunned() (blacklisted, avoided []string) {
	return slices.Collect(maps.Keys(a.blacklist)), slices.Collect(maps.Keys(a.amAvoids))
}

// QueueDetail adds to a queue's QueueReports.
type QueueDetail struct {
	// Portions start with the one that has no label, here and in Users.
	Portions []Portion
	// ClusterParts is what it uses and has reserved, as a fraction of the nodes with each label.
	ClusterParts map[string]float32
	// Capacities is CapacityOf each label.
	Capacities map[string]yarn.Resources
	// Largest is the largest container that may be asked for.
	Largest yarn.Resources

	// The rest is a leaf's.
	MaxApplications, UserApplications int
	// Users are in the order of their names.
	Users []UserReport
}

// UserReport describes a user who has applications in a leaf.
type UserReport struct {
	Name   string
	Weight float64
	// Active have passed the limits on applications and on ApplicationMasters.
	Applications, Active int
	// Wants means that an active one waits for a container.
	Wants bool
	// Limit is on the nodes that have no label.
	Limit    yarn.Resources
	Portions []Portion
}

// Detail looks at each application in the queue or below it. toNodes is as for Maximum.
func (s *Scheduler) Detail(q *Queue, toNodes bool) QueueDetail {
	s.update()
	detail := QueueDetail{Largest: s.Maximum(q, toNodes), ClusterParts: map[string]float32{}, Capacities: map[string]yarn.Resources{}}
	for _, l := range s.lanes {
		account := q.accounts[l]
		if _, hasShare := q.policy.Shares[l.label]; hasShare || l.label == "" || account.tally != (tally{}) {
			detail.Portions = append(detail.Portions, s.withLimits(s.portion(l, account.tally, account.amCharged, s.unbookedBelow(q, l)), account, ""))
		}
		if detail.Capacities[l.label] = l.stated; !l.total.isZero() {
			detail.ClusterParts[l.label] = float32(account.used.over(l.total))
		}
	}
	if !q.policy.Leaf {
		return detail
	}
	detail.MaxApplications, detail.UserApplications = s.applicationLimits(q)
	byUser := map[string][]*App{}
	for app := range q.apps {
		byUser[app.User] = append(byUser[app.User], app)
	}
	for _, name := range slices.Sorted(maps.Keys(byUser)) {
		detail.Users = append(detail.Users, s.userReport(q, name, byUser[name]))
	}
	return detail
}

func (s *Scheduler) userReport(q *Queue, name string, apps []*App) UserReport {
	unlabelled := q.accounts[s.byLabel[""]]
	absent := &userAccount{name: name, leaf: unlabelled}
	report := UserReport{Name: name, Weight: absent.weight(), Applications: len(apps), Limit: s.resources(unlabelled.maximum)}
	if s.limitsUsers(unlabelled) {
		limit, _ := s.userLimit(unlabelled)
		report.Limit = s.resources(limit.scaled(report.Weight))
	}
	for _, app := range apps {
		if app.stage == active {
			report.Active++
		}
	}
	for _, l := range s.lanes {
		user := q.accounts[l].byUser[name]
		if user == nil && l.label != "" {
			continue
		}
		user = cmp.Or(user, absent)
		var rest unbooked
		for _, app := range apps {
			s.addUnbooked(&rest, app, l)
		}
		report.Wants = report.Wants || user.waiting > 0
		report.Portions = append(report.Portions, s.withLimits(s.portion(l, user.tally, user.amCharged, rest), user.leaf, name))
	}
	return report
}
