package sched

import (
	"cmp"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Holder is an application that takes up what another waits for.
type Holder struct {
	App         yarn.ApplicationID
	User, Queue string
	// Held is what counts toward the limit. For a limit on applications, it is all that the holder has.
	Held yarn.Resources
	// Reserved counts toward the limit too.
	Reserved yarn.Resources
}

// Holders lists who takes up what a refusal of an application's lacks: the first most, the largest first, and how many there are.
// For a limit on applications they are by age. It looks at every application concerned, so it is for when a person asks.
func (s *Scheduler) Holders(app *App, refusal Refusal, most int) (holders []Holder, count int) {
	if refusal.scope == nil {
		return nil, 0
	}
	ofUser := refusal.Rule == UserRunningLimit || refusal.Rule == UserAMShare || refusal.Rule == UserLimit
	for _, other := range refusal.scope.applications() {
		if other.stage > held && (!ofUser || other.User == app.User) {
			if holder, holds := s.holding(other, refusal); holds {
				holders = append(holders, holder)
			}
		}
	}
	if l := refusal.lane; l != nil {
		share := func(h Holder) float64 { size := s.vector(h.Held); return size.over(l.total) }
		slices.SortStableFunc(holders, func(a, b Holder) int { return cmp.Compare(share(b), share(a)) })
	}
	return holders[:min(most, len(holders))], len(holders)
}

func (s *Scheduler) holding(app *App, refusal Refusal) (holder Holder, holds bool) {
	holder = Holder{App: app.ID, User: app.User, Queue: app.queue.Path}
	var sum tally
	switch account := app.account(refusal.lane); {
	case refusal.Rule == RunningLimit || refusal.Rule == UserRunningLimit:
		holder.Held = app.used
		return holder, true
	case refusal.Rule == AMShare || refusal.Rule == UserAMShare:
		if app.stage == active && app.amLane == refusal.lane {
			sum.used = app.amSize
		}
	case account != nil:
		sum = account.tally
	}
	// Guests take room on nodes, though they count toward no queue's limit.
	if guest := app.account(s.guests); guest != nil && refusal.Rule >= GangGathering && refusal.lane.shared {
		sum.used.add(&guest.used)
	}
	holder.Held, holder.Reserved = s.resources(sum.granted()), s.resources(sum.claimed)
	return holder, !sum.used.isZero()
}

// Ahead lists the applications that wait for the same limit on applications or on
// ApplicationMasters, and will be let past it first: the first most, and how many there are.
func (s *Scheduler) Ahead(app *App, refusal Refusal, most int) (ahead []yarn.ApplicationID, count int) {
	var waiting []*App
	switch {
	case app.stage == held && (refusal.Rule == RunningLimit || refusal.Rule == UserRunningLimit):
		waiting = s.held
	case app.stage == unstarted && (refusal.Rule == AMShare || refusal.Rule == UserAMShare):
		waiting = app.queue.accounts[app.amLane].unstarted
	}
	for _, other := range waiting {
		if other == app {
			break
		}
		if other.queue.IsUnder(refusal.scope) && (other.User == app.User || refusal.Rule == RunningLimit || refusal.Rule == AMShare) {
			count++
			if count <= most {
				ahead = append(ahead, other.ID)
			}
		}
	}
	return ahead, count
}
