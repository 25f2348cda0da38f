package sched

import (
	"time"

	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Scheduler holds the nodes, the queues, the demand and what has been granted.
type Scheduler struct {
	config Config
	policy Policy
	// types names the parts of a vector that are counted.
	types   []string
	minimum vector
	classes classTable

	now    time.Time
	timers timers.Heap
	serial int64
	paused bool
	// due means that something has changed since Schedule last ran out of things to do.
	due bool

	// lanes starts with that of the nodes with no label. guests is nil until a label is shared.
	lanes    []*lane
	byLabel  map[string]*lane
	guests   *lane
	labelled map[*Node]bool
	offered  int
	shapes   map[yarn.Resources]int
	used     yarn.Resources

	root   *Queue
	byPath map[string]*Queue
	byName map[string][]*Queue
	made   int

	// held is by age. Its first checkedHeld applications are known to have to wait.
	held        []*App
	checkedHeld int
	userRunning map[string]int

	// These wait for the next Schedule.
	dirty     []*appAccount
	touched   []*Node
	starting  []*queueAccount
	cleared   []*claim
	unsettled []*Queue
	growths   []*Growth

	// These wait for the next review.
	review        timers.Timer
	waitingLeaves map[*queueAccount]bool
	waitingGangs  map[*gang]bool
	doubtful      map[*seat]bool
	staying       map[*claim]bool

	// gangs have yet to be granted. Only the gatherer may hold claims.
	gangs     map[*gang]bool
	gatherer  *gang
	rivalsDue bool

	nextLook timers.Timer
	lookDue  bool
	// lacking means that the last look left one of the fair scheduler's clocks running.
	lacking   bool
	warned    []*Grant
	evictions []Eviction

	// granted is the result of the Schedule under way, and budget what it may grow to.
	granted      []*Grant
	budget, work int
}

// New returns a scheduler with no nodes.
func New(now time.Time, config Config, policy Policy) *Scheduler {
	s := &Scheduler{
		config: config, policy: policy, now: now, types: []string{yarn.MemoryResource},
		classes: classTable{defined: anySize},
		byLabel: map[string]*lane{}, labelled: map[*Node]bool{}, shapes: map[yarn.Resources]int{},
		byPath: map[string]*Queue{}, byName: map[string][]*Queue{}, userRunning: map[string]int{},
		waitingLeaves: map[*queueAccount]bool{}, waitingGangs: map[*gang]bool{}, doubtful: map[*seat]bool{}, staying: map[*claim]bool{},
		gangs: map[*gang]bool{},
	}
	if config.CountVCores {
		s.types = append(append(s.types, yarn.VCoresResource), config.CustomTypes...)
	}
	s.minimum = s.vector(config.Minimum)
	s.review.Fire = s.reviewNow
	s.nextLook.Fire = func() { s.lookDue, s.due = true, true }
	s.root = s.addQueue(nil, RootPath, policy.Root, declared)
	s.declare(s.root)
	s.lane("")
	return s
}

// Advance sets the time, and ends the waits that were due by then.
func (s *Scheduler) Advance(now time.Time) {
	s.now = now
	s.timers.FireDue(now)
}

// NextStep is when Schedule is needed even if nothing else changes. It is zero if never.
func (s *Scheduler) NextStep() time.Time {
	if s.due {
		return s.now
	}
	return s.timers.Next()
}

// Pause stops or resumes all granting.
func (s *Scheduler) Pause(paused bool) { s.paused, s.due = paused, true }

// Work is counted in looks at a node or a place. It bounds a Schedule that turns many asks down.
const (
	stepWork     = 8
	workPerGrant = 64
)

// Schedule grants what fits, up to budget containers, which only a gang may pass. If that was not all, NextStep is now.
func (s *Scheduler) Schedule(budget int) []*Grant {
	if s.paused || !s.due {
		s.due = false
		return nil
	}
	s.budget, s.work = budget, 0
	finished := false
	for ; s.work < budget*workPerGrant && !s.spent() && !finished; s.work += stepWork {
		finished = !s.step()
	}
	s.due = !finished
	if finished {
		s.planNextLook()
	}
	granted := s.granted
	s.granted = nil
	return granted
}

func (s *Scheduler) spent() bool { return len(s.granted) >= s.budget }

// update makes the masks, shares and lines true.
func (s *Scheduler) update() {
	s.measureFreshClasses()
	for _, l := range s.lanes {
		if l.stale {
			s.share(l)
		}
	}
	if s.guests != nil && s.guests.stale {
		s.share(s.guests)
	}
	for len(s.unsettled) > 0 {
		s.shareWithin(pop(&s.unsettled))
	}
	s.lineUp()
}

// step does the most urgent thing, and reports whether there was any. Those whose turn has already come go first.
func (s *Scheduler) step() bool {
	s.update()
	if len(s.starting) > 0 || s.checkedHeld < len(s.held) {
		s.admit()
		return true
	}
	if len(s.touched) > 0 {
		n := pop(&s.touched)
		n.touched = false
		if n.usable() {
			s.tend(n)
		}
		return true
	}
	if len(s.cleared) > 0 {
		s.clear(pop(&s.cleared))
		return true
	}
	if s.rivalsDue {
		s.rivalsDue = false
		s.evictRivals()
	}
	if s.gatherer != nil && s.advanceGang(s.gatherer) {
		return true
	}
	for _, l := range s.lanes {
		if s.moveClaim(l, l) || s.serveFirst(l) {
			return true
		}
	}
	if s.guests != nil && s.serveGuests() {
		return true
	}
	if s.lookDue {
		s.lookDue = false
		s.preempt()
		return true
	}
	return false
}

// serveFirst does nothing unless someone could be granted, so no claim is made while nobody overtakes.
func (s *Scheduler) serveFirst(l *lane) bool {
	room := wants{l.room(free), l.room(contested)}
	if l.root.entry.own.grant&room.grant == 0 {
		return false
	}
	s.serve(l.first(room))
	return true
}

// serveGuests lends the room of shared labels. Their own asks may claim it first, as from anyone who would overtake.
func (s *Scheduler) serveGuests() bool {
	wanted := s.guests.root.entry.own.grant | s.lanes[0].claims.wants().grant
	for _, host := range s.guests.hosts {
		if room := (wants{host.room(free), host.room(contested)}); wanted&room.grant != 0 && host.root.entry.own.meets(room) {
			s.serve(host.first(room))
			return true
		}
	}
	return s.moveClaim(s.lanes[0], s.guests) || s.serveFirst(s.guests)
}

// serve gives an ask its turn. The ask gets a grant or a claim, or leaves the line.
func (s *Scheduler) serve(st *seat) {
	k, user, l := st.ask, st.account.user, st.account.lane
	if s.pastLimit(user) {
		if !user.blocked {
			s.block(user)
		}
		return
	}
	if g := k.app.gang; g != nil && !k.isAM {
		s.tryGang(g, s.gatherer == nil && !g.rest.IsSet())
		return
	}
	if full := user.leaf.full(&k.size); full != nil {
		if s.mayClaim(st) && full.waiter == nil && k.size.fitsIn(full.limit.less(full.masters)) {
			full.waiter = s.claimPatiently(k)
			full.waiter.under = full
		} else {
			s.parkForReview(st)
		}
		return
	}

	within, until := s.reachOf(k)
	if n := s.place(k, l, free, within); n != nil {
		s.grant(st, n)
		return
	}
	if within < anyNode && s.place(k, l, free, anyNode) != nil {
		waited := s.delayOf(k)
		if waited.picky.IsZero() {
			waited.picky = s.now
		}
		s.timers.Set(&waited.relax, until)
		s.park(st, within)
		return
	}
	if s.mayClaim(st) {
		if n := s.place(k, l, contested, anyNode); n != nil {
			s.pin(s.claimPatiently(k), n)
			return
		}
	}
	if !s.bar(st) {
		s.park(st, anyNode)
	}
}

func (s *Scheduler) nextSerial() int64 {
	s.serial++
	return s.serial
}
