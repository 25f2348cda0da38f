package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The facts for when a person asks. Each limit that binds costs a walk of the applications, and each kind of ask one of the nodes.

const (
	// An application's first maxAsks are examined, as far as they are of maxKinds.
	maxAsks, maxKinds = 256, 4
	// maxExamined bounds the applications of a queue that are examined.
	maxExamined = 500
	// fewShown is how many applications or nodes are named in one place.
	fewShown = 5
)

// Sizing is how the scheduler counts and rounds.
func (c *Cluster) Sizing() explain.Sizing { return c.sizing }

// Wait gathers what holds back an application. It is false for one that has ended.
func (c *Cluster) Wait(id yarn.ApplicationID) (explain.Wait, bool) {
	app := c.apps[id]
	if app == nil || app.State.Ended() {
		return explain.Wait{}, false
	}
	w := c.waitInFull(app, maxAsks)
	w.Fleet = c.census()
	return w, true
}

func (c *Cluster) waitInFull(app *application, asks int) explain.Wait {
	w := c.wait(app, asks)
	w.Tasks, w.Waiting = c.progressOf(app)
	var kinds []explain.WaitingAsk
	for _, ask := range w.Asks {
		if at := slices.IndexFunc(kinds, ask.Like); at >= 0 {
			kinds[at].Count += min(ask.Count, sched.Unlimited-kinds[at].Count)
		} else if len(kinds) < maxKinds {
			kinds = append(kinds, ask)
		}
	}
	for i, ask := range kinds {
		for j := range ask.Limits {
			c.addNeighbours(app, ask.Pending, &ask.Limits[j])
		}
		kinds[i].Room = c.roomFor(app, ask)
	}
	w.Asks = kinds
	return w
}

// Holdup says in brief what a Live application waits for. It is false if that is nothing.
func (c *Cluster) Holdup(id yarn.ApplicationID) (explain.Holdup, bool) {
	app := c.apps[id]
	if app == nil || app.State.Ended() {
		return explain.Holdup{}, false
	}
	wait := c.wait(app, 1)
	holdup, waits := wait.Holdup()
	// The scheduler does not count what an application wants until it may run.
	if len(wait.Asks) > 0 && wait.Asks[0].IsAM {
		holdup.Containers, holdup.Wanted = 1, wait.Asks[0].Need
		return holdup, waits
	}
	usage, _ := c.scheduler.UsageOf(app.demand)
	_, holdup.Containers = c.progressOf(app)
	holdup.Wanted = usage.Wanted.Plus(usage.Reserved)
	return holdup, waits
}

func (c *Cluster) progressOf(app *application) (tasks int, waiting int64) {
	usage, _ := c.scheduler.UsageOf(app.demand)
	if tasks = len(app.containers); app.attempt.am != nil {
		tasks--
	}
	return tasks, usage.Waiting + int64(usage.Reservations)
}

func (c *Cluster) addNeighbours(app *application, p sched.Pending, l *explain.BindingLimit) {
	var holders []sched.Holder
	var ahead []yarn.ApplicationID
	l.Enough = c.scheduler.Enough(app.demand, p, l.Refusal, sched.Unlimited)
	holders, l.HolderCount = c.scheduler.Holders(app.demand, l.Refusal, fewShown)
	ahead, l.AheadCount = c.scheduler.Ahead(app.demand, l.Refusal, fewShown)
	for _, holder := range holders {
		l.Holders = append(l.Holders, c.neighbour(holder))
	}
	for _, id := range ahead {
		l.Ahead = append(l.Ahead, c.neighbour(sched.Holder{App: id}))
	}
}

func (c *Cluster) neighbour(holder sched.Holder) explain.Neighbour {
	app := c.apps[holder.App]
	holder.User, holder.Queue = app.User, app.Queue
	n := explain.Neighbour{Holder: holder, Submitted: app.Submitted}
	n.Tasks, n.Waiting = c.progressOf(app)
	return n
}

func (c *Cluster) roomFor(app *application, ask explain.WaitingAsk) *explain.Room {
	var room explain.Room
	need, asked := ask.Need.MemoryMiB, cmp.Or(ask.Asked.MemoryMiB, ask.Need.MemoryMiB)
	like := map[*node]int64{}
	for _, k := range app.containers {
		if k.asked == ask.Asked && k.grant.Size == ask.Need {
			like[k.node]++
		}
	}
	for _, n := range c.nodes {
		if n.state != yarn.NodeRunning || n.Silent() || n.Label() != ask.Label {
			continue
		}
		facts := c.nodeFacts(n)
		room.Roomiest = keepFirst(room.Roomiest, facts, func(a, b explain.NodeFacts) int {
			return cmp.Or(cmp.Compare(b.Spare.MemoryMiB, a.Spare.MemoryMiB), a.ID.Compare(b.ID))
		})
		if room.Nodes++; room.Nodes == 1 || cmp.Or(cmp.Compare(room.Largest.Capacity.MemoryMiB, n.capacity.MemoryMiB), n.ID.Compare(room.Largest.ID)) < 0 {
			room.Largest = facts
		}
		for _, held := range n.strays {
			room.Leaving = room.Leaving.Plus(held.size)
		}
		room.FitRounded += n.capacity.MemoryMiB / need
		room.FitAsked += n.capacity.MemoryMiB / asked
		room.MoreAsAsked += (facts.Spare.MemoryMiB + like[n]*(need-asked)) / asked
	}
	return &room
}

// keepFirst adds to a sorted list, and keeps it to fewShown.
func keepFirst[T any](list []T, item T, order func(a, b T) int) []T {
	at, _ := slices.BinarySearchFunc(list, item, order)
	if at == fewShown {
		return list
	}
	list = slices.Insert(list, at, item)
	return list[:min(len(list), fewShown)]
}

// QueueView gathers how a queue stands. It is false if there is none of that name.
func (c *Cluster) QueueView(name string) (explain.QueueView, bool) {
	q := c.scheduler.Queue(name)
	if q == nil {
		return explain.QueueView{}, false
	}
	view := explain.QueueView{Sizing: c.sizing, Path: q.Path, Fleet: c.census()}
	for _, label := range slices.Compact(append([]string{""}, slices.Sorted(maps.Keys(q.Policy().Shares))...)) {
		if report, known := c.scheduler.Report(q, label); known {
			view.Shares = append(view.Shares, explain.QueueShare{QueueReport: report, Label: label})
		}
	}
	for above := q; above != nil; above = above.Parent() {
		if above.Policy().Stopped {
			view.StoppedAt, view.StoppedBy = above.Path, above.Policy().Settings[sched.KnobState]
		}
	}
	if r, crowded := c.scheduler.Crowded(q, ""); crowded && r.Rule == sched.TooManyApplications && q.Policy().Leaf {
		view.Crowded = &r
	}
	ids := q.Applications()
	view.Examined = min(len(ids), maxExamined)
	byRule := map[sched.Rule]int{}
	for _, id := range ids[:view.Examined] {
		app := c.apps[id]
		pending := c.scheduler.Explain(app.demand, 1)
		if len(pending) == 0 || len(pending[0].Refusals) == 0 {
			continue
		}
		rule := pending[0].Refusals[0].Rule
		if _, seen := byRule[rule]; !seen {
			byRule[rule] = len(view.Waits)
			view.Waits = append(view.Waits, explain.QueueWait{Wait: c.waitInFull(app, 1)})
		}
		view.Waits[byRule[rule]].Count++
	}
	return view, true
}

// Demand is the most that a Live application has asked for.
func (c *Cluster) Demand(id yarn.ApplicationID) (explain.Demand, bool) {
	if app := c.apps[id]; app != nil {
		return app.peak, true
	}
	return explain.Demand{}, false
}

// noteDemand is for when asks have been scheduled. While nodes are awaited, the cluster's size is not known.
func (c *Cluster) noteDemand(app *application) {
	usage, _ := c.scheduler.UsageOf(app.demand)
	peak, n := &app.peak, usage.Waiting
	if n > 0 && !c.Gathering() && usage.Wanted.MemoryMiB > peak.Containers*peak.Each.MemoryMiB {
		peak.Containers, peak.Cluster = n, c.scheduler.Capacity()
		peak.Each = yarn.Resources{MemoryMiB: usage.Wanted.MemoryMiB / n, VCores: int32(int64(usage.Wanted.VCores) / n)}
	}
}

func (c *Cluster) noteVCores(app *application, asked yarn.Resources) {
	if !c.sizing.CountVCores && asked.VCores > 1 {
		app.peak.UncountedVCores = max(app.peak.UncountedVCores, asked.VCores)
	}
}
