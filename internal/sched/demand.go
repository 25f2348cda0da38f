package sched

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// App is an application's demand and holdings.
type App struct {
	ID       yarn.ApplicationID
	priority int32
	used     yarn.Resources

	asks map[AskKey]*ask
	// order caches the asks in the order of service. It is nil after one is added.
	order []*ask
	rows  int
	// changed means that the demand has grown or moved since it was last served.
	changed bool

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
	key  AskKey
	size yarn.Resources
	isAM bool
	// anywhere is the demand. places holds the hosts and racks that are preferred, or forbidden.
	anywhere row
	places   map[string]row
}

type row struct {
	count  int32
	strict bool
}

// NewApp returns an application that wants nothing. A higher priority goes first.
func NewApp(id yarn.ApplicationID, priority int32) *App {
	return &App{ID: id, priority: priority, asks: map[AskKey]*ask{}, blacklist: map[string]bool{}, amAvoids: map[string]bool{}}
}

// Used is the total of the application's grants.
func (a *App) Used() yarn.Resources { return a.used }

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
	app.set(app.ask(KeyOf(request), size, false), request.Location, row{request.Count, request.Strict})
	s.wake(app)
}

// AskForAM is Ask for an ApplicationMaster's container.
func (s *Scheduler) AskForAM(app *App, request yarn.ResourceRequest) {
	app.set(app.ask(KeyOf(request), request.Size, true), request.Location, row{request.Count, request.Strict})
	s.wake(app)
}

// Blacklist keeps an application's tasks off some hosts or racks, and lets them back on others.
func (s *Scheduler) Blacklist(app *App, additions, removals []string) {
	for _, name := range additions {
		app.blacklist[name] = true
	}
	for _, name := range removals {
		delete(app.blacklist, name)
		s.wake(app)
	}
}

// Cancel drops an application's demand and blacklist. Its grants stay charged.
func (s *Scheduler) Cancel(app *App) {
	clear(app.asks)
	clear(app.blacklist)
	app.order, app.rows = nil, 0
	if at, found := s.placeInLine(app); found {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
}

func (a *App) ask(key AskKey, size yarn.Resources, isAM bool) *ask {
	found := a.asks[key]
	if found == nil {
		found = &ask{key: key}
		a.asks[key], a.order = found, nil
	}
	found.size, found.isAM = size, isAM
	return found
}

func (k *ask) row(location string) row {
	if location == yarn.AnyLocation {
		return k.anywhere
	}
	return k.places[location]
}

// set is the one place where counts change. A row or an ask that wants nothing is dropped.
func (a *App) set(k *ask, location string, to row) {
	if to.count <= 0 {
		to = row{}
	}
	a.rows += int(min(to.count, 1) - min(k.row(location).count, 1))
	switch {
	case location == yarn.AnyLocation:
		k.anywhere = to
	case to.count == 0:
		delete(k.places, location)
	case k.places == nil:
		k.places = map[string]row{location: to}
	default:
		k.places[location] = to
	}
	if k.empty() {
		delete(a.asks, k.key)
	}
}

func (k *ask) empty() bool { return k.anywhere.count == 0 && len(k.places) == 0 }

// inOrder lists the asks, the lowest priority number first.
func (a *App) inOrder() []*ask {
	if a.order == nil {
		a.order = slices.SortedFunc(maps.Values(a.asks), func(x, y *ask) int {
			return cmp.Or(
				cmp.Compare(x.key.Priority, y.key.Priority),
				cmp.Compare(x.key.RequestID, y.key.RequestID),
				cmp.Compare(y.key.Size.MemoryMiB, x.key.Size.MemoryMiB),
				cmp.Compare(y.key.Size.VCores, x.key.Size.VCores))
		})
	}
	a.order = slices.DeleteFunc(a.order, (*ask).empty)
	return a.order
}

// take lowers by one each row that a container on the node meets.
func (a *App) take(k *ask, node *Node) Grant {
	lower := func(location string) row {
		was := k.row(location)
		if was.count > 0 {
			a.set(k, location, row{was.count - 1, was.strict})
		}
		return was
	}
	return Grant{
		App: a, Node: node, Size: k.size, IsAM: k.isAM, Ask: k.key,
		host: lower(node.ID.Host), rack: lower(node.Rack), anywhere: lower(yarn.AnyLocation),
	}
}

// putBack is the inverse of take.
func (a *App) putBack(grant Grant) {
	raise := func(location string, was row) {
		if was.count > 0 {
			k := a.ask(grant.Ask, grant.Size, grant.IsAM)
			a.set(k, location, row{min(k.row(location).count, math.MaxInt32-1) + 1, was.strict})
		}
	}
	raise(yarn.AnyLocation, grant.anywhere)
	raise(grant.Node.Rack, grant.rack)
	raise(grant.Node.ID.Host, grant.host)
}
