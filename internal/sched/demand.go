package sched

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// App is an application's demand and holdings.
type App struct {
	ID   yarn.ApplicationID
	User string

	priority int32
	queue    *Queue
	stage    stage
	accounts []*appAccount
	used     yarn.Resources
	// amSize counts toward the ApplicationMasters' share of amLane, which is nil if the application is unmanaged.
	amSize vector
	amLane *lane
	am     *Grant
	gang   *gang

	asks map[AskKey]*ask
	// order caches the asks in the order of service. It is nil after one is added.
	order []*ask
	rows  int
	// warned holds the grants that preemption means to take.
	warned map[*Grant]bool

	blacklist map[string]bool
	amAvoids  map[string]bool
}

// AskKey tells an application's asks apart. Size is as asked, before rounding,
// because that is how Hadoop's clients keep their own counts.
type AskKey struct {
	Priority  int32
	RequestID int64
	Size      yarn.Resources
}

// KeyOf is the ask to which a request belongs.
func KeyOf(request yarn.ResourceRequest) AskKey {
	return AskKey{request.Priority, request.RequestID, request.Size}
}

// ask is a number of like containers, and where they are wanted.
type ask struct {
	app     *App
	key     AskKey
	serial  int64
	rounded yarn.Resources
	size    vector
	isAM    bool
	label   string

	// anywhere is the demand. places holds the hosts and racks that are preferred, or forbidden.
	anywhere row
	places   []place
	placeAt  map[string]int
	// nextPlace is where the next look through places starts.
	nextPlace int

	// While there is demand, an ask has a class and a seat in its label's lane, and perhaps one among the guests.
	class       classes
	home, guest *seat
	// homeSeat is where home points, which saves an allocation.
	homeSeat seat
	claims   []*claim
	// delay is nil until the ask first waits for something.
	delay *delay
}

type row struct {
	count  int32
	strict bool
}

type place struct {
	name string
	row
}

type delay struct {
	// picky is since when the ask has turned down room for being in the wrong place, and relax when it gets less so.
	picky time.Time
	relax timers.Timer
	// patience is how long the next claim may last. No claim is made while rest is set.
	patience time.Duration
	rest     timers.Timer
	// Preemption has tried so many nodes in vain, and goes on from nextNode. If it has tried
	// all, failedIn is one more than the leaf's pass, and the ask is skipped until the next.
	tried, nextNode, failedIn int
}

// NewApp returns an application that is in no queue and wants nothing. A higher priority goes first.
func NewApp(id yarn.ApplicationID, user string, priority int32) *App {
	return &App{ID: id, User: user, priority: priority, asks: map[AskKey]*ask{}, blacklist: map[string]bool{}, amAvoids: map[string]bool{}}
}

// Used is the total of the application's grants.
func (a *App) Used() yarn.Resources { return a.used }

// Queue is the leaf that the application is in, or was last. It is nil before Enqueue.
func (a *App) Queue() *Queue { return a.queue }

// RowsWith is at most how many requests and blacklist entries the
// application would hold with these added, for the owner to bound.
func (a *App) RowsWith(requests []yarn.ResourceRequest, blacklist []string) int {
	rows := a.rows + len(a.blacklist) + len(blacklist)
	for _, request := range requests {
		if held := a.asks[KeyOf(request)]; request.Count > 0 && (held == nil || held.row(request.Location).count == 0) {
			rows++
		}
	}
	return rows
}

// AvoidForAM keeps later ApplicationMasters off a host, within Config.AMAvoidShare.
func (a *App) AvoidForAM(host string) { a.amAvoids[host] = true }

// Ask replaces one row of an application's demand. Its containers will have the given size.
func (s *Scheduler) Ask(app *App, request yarn.ResourceRequest, size yarn.Resources) {
	s.ask(app, request, size, false)
}

// AskForAM is Ask for an ApplicationMaster's container.
func (s *Scheduler) AskForAM(app *App, request yarn.ResourceRequest) {
	s.ask(app, request, request.Size, true)
}

func (s *Scheduler) ask(app *App, request yarn.ResourceRequest, size yarn.Resources, isAM bool) {
	k := s.askFor(app, KeyOf(request))
	label := k.label
	if request.Location == yarn.AnyLocation {
		label = request.Label
	}
	if k.rounded != size || k.label != label || k.isAM != isAM {
		// It is another ask by the same name, and takes its seats afresh.
		demand := k.anywhere
		s.setRow(k, yarn.AnyLocation, row{})
		k.rounded, k.size, k.label, k.isAM = size, s.vector(size), label, isAM
		s.setRow(k, yarn.AnyLocation, demand)
	}
	s.setRow(k, request.Location, row{request.Count, request.Strict})
	s.wake(k)
	s.forgetIfEmpty(k)
}

// Blacklist keeps an application's tasks off some hosts or racks, and lets them back on others.
func (s *Scheduler) Blacklist(app *App, additions, removals []string) {
	for _, name := range additions {
		app.blacklist[name] = true
	}
	for _, name := range removals {
		delete(app.blacklist, name)
	}
	if len(additions)+len(removals) > 0 {
		for _, k := range app.inOrder() {
			s.wake(k)
		}
	}
}

// Cancel drops an application's demand and blacklist. Its grants stay charged.
func (s *Scheduler) Cancel(app *App) {
	for _, k := range app.inOrder() {
		s.setRow(k, yarn.AnyLocation, row{})
	}
	for _, account := range app.accounts {
		s.unbar(account)
	}
	clear(app.asks)
	clear(app.blacklist)
	app.order, app.rows = nil, 0
}

func (s *Scheduler) askFor(app *App, key AskKey) *ask {
	if app.asks[key] == nil {
		app.asks[key], app.order = &ask{app: app, key: key, serial: s.nextSerial()}, nil
	}
	return app.asks[key]
}

func (s *Scheduler) forgetIfEmpty(k *ask) {
	if k.empty() {
		delete(k.app.asks, k.key)
	}
}

func (k *ask) empty() bool { return k.anywhere.count == 0 && len(k.places) == 0 }

func (k *ask) row(location string) row {
	if location == yarn.AnyLocation {
		return k.anywhere
	}
	if at, named := k.placeAt[location]; named {
		return k.places[at].row
	}
	return row{}
}

// setRow is the one place where counts change. A row that wants nothing is dropped.
func (s *Scheduler) setRow(k *ask, location string, to row) {
	if to.count <= 0 {
		to = row{}
	}
	from := k.row(location)
	if from == to {
		return
	}
	k.app.rows += int(min(to.count, 1) - min(from.count, 1))
	switch at := k.placeAt[location]; {
	case location == yarn.AnyLocation:
		for len(k.claims) > int(to.count) {
			s.drop(k.claims[len(k.claims)-1])
		}
		k.anywhere = to
		s.countForGang(k, int64(to.count)-int64(from.count))
		s.reseat(k)
	case from.count > 0 && to.count > 0:
		k.places[at].row = to
	case from.count > 0:
		last := len(k.places) - 1
		k.places[at], k.placeAt[k.places[last].name] = k.places[last], at
		k.places = k.places[:last]
		delete(k.placeAt, location)
	case to.count > 0:
		if k.placeAt == nil {
			k.placeAt = map[string]int{}
		}
		k.placeAt[location], k.places = len(k.places), append(k.places, place{location, to})
	}
}

// rank puts the lowest priority number first.
func (k *ask) rank() rank {
	return rank{int64(k.key.Priority), float64(k.key.RequestID), -k.key.Size.MemoryMiB, k.serial}
}

func (a *App) inOrder() []*ask {
	if a.order == nil {
		a.order = slices.SortedFunc(maps.Values(a.asks), func(x, y *ask) int { return compareRanks(x.rank(), y.rank()) })
	}
	a.order = slices.DeleteFunc(a.order, (*ask).empty)
	return a.order
}

// take lowers by one each row that a container on the node meets.
func (s *Scheduler) take(k *ask, n *Node) *Grant {
	lower := func(location string) row {
		was := k.row(location)
		if was.count > 0 {
			s.setRow(k, location, row{was.count - 1, was.strict})
		}
		return was
	}
	grant := &Grant{App: k.app, Node: n, Size: k.rounded, IsAM: k.isAM, Ask: k.key, label: k.label}
	if len(k.places) > 0 {
		grant.host, grant.rack = lower(n.ID.Host), lower(n.Rack)
		if grant.host.count > 0 && k.delay != nil {
			k.delay.picky = time.Time{}
		}
	}
	grant.anywhere = lower(yarn.AnyLocation)
	s.forgetIfEmpty(k)
	return grant
}

// putBack is the inverse of take.
func (s *Scheduler) putBack(grant *Grant) {
	raise := func(location string, was row) {
		if was.count > 0 {
			request := yarn.ResourceRequest{
				Priority: grant.Ask.Priority, RequestID: grant.Ask.RequestID, Size: grant.Ask.Size,
				Location: location, Count: 1, Strict: was.strict, Label: grant.label,
			}
			if k := grant.App.asks[grant.Ask]; k != nil {
				request.Count += min(k.row(location).count, math.MaxInt32-1)
			}
			s.ask(grant.App, request, grant.Size, grant.IsAM)
		}
	}
	raise(yarn.AnyLocation, grant.anywhere)
	raise(grant.Node.Rack, grant.rack)
	raise(grant.Node.ID.Host, grant.host)
}
