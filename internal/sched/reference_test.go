package sched

import (
	"fmt"
	"math"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// reference works everything out from scratch, from plain lists, with none of the scheduler's accounts,
// lines or masks. It takes only the rows of demand, the applications' stages and the claims on trust.
type reference struct {
	*rig
	nodes    []*Node
	apps     []*App
	occupied map[*Node]vector
}

func (x *reference) eachClaim(visit func(*claim)) {
	for _, app := range x.apps {
		for _, k := range app.inOrder() {
			for _, c := range k.claims {
				visit(c)
			}
		}
	}
}

func (x *reference) grantedOn(n *Node) (sum vector) {
	for _, grant := range x.live {
		if grant.Node == n {
			sum = sum.plus(x.vector(grant.Size))
		}
	}
	return sum
}

func (x *reference) unusedOn(n *Node) vector {
	return x.vector(n.stated).less(x.grantedOn(n).plus(x.occupied[n]))
}

func (x *reference) spareOn(n *Node) vector {
	spare := x.unusedOn(n)
	x.eachClaim(func(c *claim) {
		if c.node == n {
			spare = spare.less(c.ask().size)
		}
	})
	return spare
}

func (x *reference) total(label string) (sum vector) {
	for _, n := range x.nodes {
		if n.Label() == label && n.offered {
			sum = sum.plus(x.vector(n.stated).max(x.grantedOn(n)))
		} else if n.Label() == label {
			sum = sum.plus(x.grantedOn(n))
		}
	}
	return sum
}

// held sums the grants, and apart from them the claims, of the applications that match.
func (x *reference) held(label string, matches func(*App) bool) (granted, claimed vector) {
	for _, grant := range x.live {
		if grant.Node.Label() == label && grant.account.lane != x.guests && matches(grant.App) {
			granted = granted.plus(x.vector(grant.Size))
		}
	}
	x.eachClaim(func(c *claim) {
		if c.ask().label == label && matches(c.ask().app) {
			claimed = claimed.plus(c.ask().size)
		}
	})
	return granted, claimed
}

func (x *reference) used(label string, matches func(*App) bool) vector {
	granted, claimed := x.held(label, matches)
	return granted.plus(claimed)
}

func in(q *Queue) func(*App) bool { return func(app *App) bool { return app.queue.IsUnder(q) } }

func ofUser(like *App) func(*App) bool {
	return func(app *App) bool { return app.queue == like.queue && app.User == like.User }
}

// The random policies use only fractions of the parent.
func (x *reference) maximum(q *Queue, label string) vector {
	if q == nil {
		return x.total(label)
	}
	if most := q.policy.Shares[label].Maximum.All; most.Unit == OfParent {
		return x.maximum(q.parent, label).scaled(most.Value)
	}
	return x.maximum(q.parent, label)
}

func (x *reference) guarantee(q *Queue, label string) vector {
	if q.parent == nil {
		return x.total(label)
	}
	return x.guarantee(q.parent, label).scaled(q.policy.Shares[label].Guarantee.All.Value).min(x.maximum(q, label))
}

// exceeds reports whether a size on top of what is held passes a maximum that the queue itself sets.
func (x *reference) exceeds(q *Queue, label string, held, size vector) bool {
	own, above := x.maximum(q, label), x.maximum(q.parent, label)
	for i := range size {
		if size[i] > 0 && own[i] < above[i] && held[i]+size[i] > own[i] {
			return true
		}
	}
	return false
}

func (x *reference) wants(app *App, label string) bool {
	return app.stage == active && slices.ContainsFunc(app.inOrder(), func(k *ask) bool { return k.label == label && int(k.anywhere.count) > len(k.claims) })
}

// pastUserLimit is Hadoop's formula, in shares of the cluster.
func (x *reference) pastUserLimit(app *App, label string) bool {
	q, scale := app.queue, x.byLabel[label].scale
	policy := q.policy
	if policy.UserShare == 1 && policy.UserFactor < 0 {
		return false
	}
	weightOf := func(user string) float64 { return max(policy.UserWeights[user], 1) }
	var activeUsed vector
	weights, seen := 0.0, map[string]bool{}
	for _, other := range x.apps {
		if other.queue == q && x.wants(other, label) && !seen[other.User] {
			seen[other.User], weights, activeUsed = true, weights+weightOf(other.User), activeUsed.plus(x.used(label, ofUser(other)))
		}
	}
	guarantee, used := x.guarantee(q, label), x.used(label, in(q))
	size := guarantee.max(x.minimum)
	if used.over(size) >= 1 {
		size = used.plus(x.minimum)
	}
	var even, most vector
	for i, step := range x.minimum {
		part := max(float64(activeUsed[i]+step)/max(weights, 0.001), float64(size[i])*policy.UserShare)
		even[i], most[i] = roundUp(int64(math.Ceil(part)), step), roundUp(int64(float64(max(guarantee[i], step))*policy.UserFactor), step)
	}
	if policy.UserFactor < 0 || guarantee.isZero() {
		most = x.maximum(q, label)
	}
	own := x.used(label, ofUser(app))
	return own.over(scale)/weightOf(app.User) > min(even.over(scale), most.over(scale))+1e-6
}

func (x *reference) countApps(matches func(*App) bool) (count int) {
	for _, app := range x.apps {
		if matches(app) {
			count++
		}
	}
	return count
}

func (x *reference) wouldTake(k *ask, n *Node) bool {
	host, rack := k.row(n.ID.Host), k.row(n.Rack)
	var claimedHere, claimedInRack int32
	for _, c := range k.claims {
		if c.node == n {
			claimedHere++
		}
		if c.node != nil && c.node.Rack == n.Rack {
			claimedInRack++
		}
	}
	switch {
	case !k.isAM && (k.app.blacklist[n.ID.Host] || k.app.blacklist[n.Rack]):
		return false
	case host.count > claimedHere:
		return true
	case rack.count > 0:
		return !rack.strict && (!k.anywhere.strict || rack.count > claimedInRack)
	}
	return !k.anywhere.strict
}

func (x *reference) hasNodeFor(k *ask, label string, suits func(*Node) bool) bool {
	return slices.ContainsFunc(x.nodes, func(n *Node) bool {
		return n.offered && !n.silent && n.Label() == label && k.size.fitsIn(x.spareOn(n)) && suits(n)
	})
}

// binding lists the limits that keep an active application's unclaimed ask from a grant. "room" stands for all that concerns nodes.
func (x *reference) binding(k *ask) (limits []string) {
	if x.pastUserLimit(k.app, k.label) {
		limits = append(limits, "user")
	}
	for q := k.app.queue; q != nil; q = q.parent {
		if x.exceeds(q, k.label, x.used(k.label, in(q)), k.size) {
			limits = append(limits, "maximum of "+q.Path)
		}
	}
	if !x.hasNodeFor(k, k.label, func(n *Node) bool { return x.wouldTake(k, n) }) {
		limits = append(limits, "room")
	}
	return limits
}

// checkWaiting holds one ask of a scheduler that has come to rest against the reference.
func (x *reference) checkWaiting(k *ask, pending Pending) error {
	if len(pending.Refusals) == 0 {
		return fmt.Errorf("it waits for no reason")
	}
	var listed []string
	for _, refusal := range pending.Refusals {
		if !x.agrees(k, refusal) {
			return fmt.Errorf("the reference disagrees with %+v", refusal)
		}
		switch {
		case refusal.Rule == UserLimit:
			listed = append(listed, "user")
		case refusal.Rule == QueueMaximum:
			listed = append(listed, "maximum of "+refusal.Queue)
		case refusal.Rule >= NoNodes && refusal.Rule != LocalityWait:
			listed = append(listed, "room")
		}
	}
	last := pending.Refusals[len(pending.Refusals)-1].Rule
	if k.app.stage != active || k.app.gang != nil && !k.isAM || pending.Reserved == int(pending.Count) || last == NoNodes {
		return nil
	}
	if want := x.binding(k); !slices.Equal(listed, want) {
		return fmt.Errorf("it is said to wait for %q, but waits for %q", listed, want)
	}
	if k.label == "" && !k.isAM && x.hasNodeFor(k, "shared", func(n *Node) bool { return x.wouldTake(k, n) }) && !k.guest.parked && k.app.gang == nil {
		return fmt.Errorf("a shared node has room for it")
	}
	return nil
}

func (x *reference) agrees(k *ask, r Refusal) bool {
	app, q := k.app, x.byPath[r.Queue]
	runs := func(other *App) bool { return other.stage > held }
	onNode := func(n *Node) bool { return n.offered && n.Label() == k.label }
	named := slices.IndexFunc(x.nodes, func(n *Node) bool { return n.ID == r.Node })
	anyRoom := x.hasNodeFor(k, k.label, func(*Node) bool { return true })
	switch r.Rule {
	case RunningLimit:
		return r.Count >= q.policy.MaxRunning && r.Count == x.countApps(func(other *App) bool { return runs(other) && in(q)(other) })
	case UserRunningLimit:
		return r.Count >= x.policy.UserRunning[""].Most && r.Count == x.countApps(func(other *App) bool { return runs(other) && other.User == app.User })
	case AMShare, UserAMShare:
		var charged vector
		for _, other := range x.apps {
			if other.stage == active && other.queue == q && (r.Rule == AMShare || other.User == app.User) {
				charged = charged.plus(other.amSize)
			}
		}
		least := x.vector(r.Base).scaled(q.policy.Shares[""].AMShare)
		return charged == x.vector(r.Held) && !app.amSize.fitsIn(x.vector(r.Limit).less(charged)) && least.fitsIn(x.vector(r.Limit))
	case UserLimit:
		if r.Most > 0 {
			return x.passesCeiling(app, r.Label())
		}
		return x.pastUserLimit(app, k.label) && x.vector(r.Held) == x.used(k.label, ofUser(app))
	case QueueMaximum:
		used := x.used(r.Label(), in(q))
		return used == x.vector(r.Held) && x.maximum(q, r.Label()) == x.vector(r.Limit) && (app.gang != nil || x.exceeds(q, k.label, used, k.size))
	case GangIncomplete:
		return r.Count < app.gang.size
	case GangGathering, GangBehind, GangTooLarge:
		return !x.gangFitsNow(app)
	case NoNodes:
		return !slices.ContainsFunc(x.nodes, onNode)
	case LargerThanAnyNode:
		return !slices.ContainsFunc(x.nodes, func(n *Node) bool { return onNode(n) && k.size.fitsIn(x.vector(n.stated)) })
	case NoRoom:
		return !anyRoom && x.unusedOn(x.nodes[named]) == x.vector(r.Limit)
	case RoomReserved, NodeSilent:
		return !anyRoom && k.size.fitsIn(x.unusedOn(x.nodes[named])) && x.nodes[named].silent == (r.Rule == NodeSilent)
	case Blacklisted, StrictLocality:
		return anyRoom && !x.hasNodeFor(k, k.label, func(n *Node) bool { return x.wouldTake(k, n) })
	case LocalityWait:
		return r.Until.After(x.now) && r.Until.Sub(x.now) <= x.policy.Locality.Round && len(k.places) > 0
	default:
		return false
	}
}

// gangFitsNow decides only for a gang of one ask that will go anywhere, where packing is mere counting.
func (x *reference) gangFitsNow(app *App) bool {
	asks := app.inOrder()
	if len(asks) != 1 || len(asks[0].places)+len(app.blacklist) > 0 || asks[0].anywhere.strict || len(asks[0].claims) > 0 {
		return false
	}
	k, places := asks[0], 0
	for _, n := range x.nodes {
		for spare := x.spareOn(n); n.offered && !n.silent && n.Label() == k.label && k.size.fitsIn(spare); spare = spare.minus(k.size) {
			places++
		}
	}
	for q := app.queue; q != nil; q = q.parent {
		if x.exceeds(q, k.label, x.used(k.label, in(q)), k.size.times(int32(app.gang.size))) {
			return false
		}
	}
	return places >= app.gang.size && !x.pastUserLimit(app, k.label) && !x.passesCeiling(app, k.label)
}

// passesCeiling reports whether a user would be past the user-limit-factor before the last member of a gang was granted.
func (x *reference) passesCeiling(app *App, label string) bool {
	members := slices.DeleteFunc(app.gang.members(), func(k *ask) bool { return k.label != label })
	policy, guarantee, held := app.queue.policy, x.guarantee(app.queue, label), x.used(label, ofUser(app))
	for _, k := range members[1:] {
		held = held.plus(k.size)
	}
	scale := x.byLabel[label].scale
	ceiling := guarantee.max(x.minimum).scaled(policy.UserFactor * max(policy.UserWeights[app.User], 1))
	return policy.UserFactor >= 0 && !guarantee.isZero() && held.over(scale) > ceiling.over(scale)
}

// checkBooks holds every total against a fresh sum.
func (x *reference) checkBooks() error {
	var all yarn.Resources
	for _, grant := range x.live {
		all = all.Plus(grant.Size)
	}
	if all != x.Used() {
		return fmt.Errorf("%s is granted, and the scheduler says %s", all, x.Used())
	}
	for _, n := range x.nodes {
		if x.vector(n.Used()) != x.grantedOn(n).plus(x.occupied[n]) || n.offered && n.spare != x.spareOn(n) {
			return fmt.Errorf("%s has %v to spare, and says %v", n.ID, x.spareOn(n), n.spare)
		}
	}
	var err error
	for label := range x.byLabel {
		x.root.walk(func(q *Queue) {
			report, _ := x.Report(q, label)
			granted, claimed := x.held(label, in(q))
			if x.vector(report.Used) != granted || x.vector(report.Reserved) != claimed || report.Applications != x.countApps(in(q)) ||
				x.vector(report.Maximum) != x.maximum(q, label) || x.vector(report.Guarantee) != x.guarantee(q, label) && !x.config.Fair {
				err = fmt.Errorf("%s holds %v and has claimed %v on label %q, but reports %+v", q.Path, granted, claimed, label, report)
			}
		})
	}
	return err
}
