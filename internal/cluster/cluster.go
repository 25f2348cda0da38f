// Package cluster is the ResourceManager's core: applications, their attempts and
// containers, and nodes, on top of package sched.
//
// It is pure: it starts no goroutine, reads no clock and does no I/O, and the order of
// a map never decides anything. Its one owner takes steps. A step is Advance, with the
// time; any inputs; and Drain, which schedules and returns what to save and send.
//
// These hold after every step:
//   - a container is in its application and on its node, and is charged to both, or none of these;
//   - a container that was ended here keeps its room until its node stops listing it;
//   - an ApplicationMaster hears of all of its gang in one reply, or of none of it;
//   - a node is told to forget an ending only once the ApplicationMaster has acknowledged
//     it, or the end of its attempt is saved;
//   - an ApplicationMaster is launched, and an application's files are deleted, only after Saved;
//   - an application that has ended leaves memory once it is saved.
//
// Applications, attempts, labels, and the roster of nodes with their pace survive a crash, through Effects
// and the Restore methods. Running containers come back from their nodes, and demand from the ApplicationMasters.
// Holdings, which are saved behind, tell what to miss if a node does not come back.
package cluster

import (
	"container/list"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/placement"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// grantBudget bounds the containers granted in one step or given in one reply,
// so that no one's demand makes everyone else wait.
const grantBudget = 1000

// Config is the cluster's policy.
type Config struct {
	Scheduler sched.Config
	Policy    sched.Policy
	Placement placement.Rules
	// MaxApplications bounds the applications that have not ended, in all queues together.
	MaxApplications sched.Limit
	// ACLs turns on the queues' lists of who may submit, and with which priority.
	ACLs bool

	// MaxAttempts is for applications that name no number, and GlobalMaxAttempts caps those that do.
	MaxAttempts, GlobalMaxAttempts int32
	MaxPriority                    int32
	MaxTags, MaxTagLength          int
	// DiagnosticsLimit is in bytes.
	DiagnosticsLimit int

	// AMExpiry and NodeExpiry are how long silence may last, and GrantExpiry how long a container may go unstarted.
	AMExpiry, NodeExpiry, GrantExpiry time.Duration
	// NodeQuiet is the least silence after which a node gets no more grants, though it keeps what it has.
	NodeQuiet time.Duration
	Pacing    Pacing
	// AutoUpdate sends an increase to its node, without waiting for the ApplicationMaster to bring it.
	AutoUpdate bool
	// SchedulingWait is how long nodes have to register after a start.
	SchedulingWait time.Duration
	// UploadTimeout is how long nodes have to upload the logs of an application that is over. It is zero if they do not.
	UploadTimeout time.Duration
}

// Era is one run of the ResourceManager. Both parts rise durably at each start, which keeps ids unique.
type Era struct {
	Epoch     int32
	Timestamp int64
}

// Effects is what a step asks of the world.
type Effects struct {
	// These are to be saved in one batch. Call Saved for each application once it is durable.
	Applications  []Application
	EndedAttempts []yarn.AttemptReport
	Roster        []RosterChange
	Labels        []LabelChange
	HostLabels    []HostLabels
	// Stretch, if it has changed, is the longest heartbeat interval that a node may be waiting out, or 0 for the usual one.
	Stretch *time.Duration

	// EndedContainers is history: losing it loses detail, not work. The next step uses its memory again.
	EndedContainers []yarn.ContainerReport
	// Launches are ApplicationMasters to start. Call AMLaunched with each outcome.
	Launches []Launch
	// Stops are ApplicationMasters to stop now. Failing that, their node's next heartbeat does it.
	Stops []Launch
}

// Cluster is the state of a cluster.
type Cluster struct {
	config    Config
	era       Era
	sizing    explain.Sizing
	started   time.Time
	now       time.Time
	timers    timers.Heap
	lines     struct{ quiet, silence, unused, masters timers.Line }
	scheduler *sched.Scheduler

	apps         map[yarn.ApplicationID]*application
	lastSequence int32
	// changed lists the applications to save at the end of the step.
	changed []*application
	// tallies may hold queues that are gone. talliesKept is its size after the last sweep.
	tallies     map[*sched.Queue]Tally
	talliesKept int
	grants      rate

	nodes map[yarn.NodeID]*node
	slots slots
	pace  pace
	// stretch is the Effects.Stretch that was saved last, and the one that this era found.
	stretch struct{ saved, inherited time.Duration }
	// nextSlot is when the heartbeats that have been staggered will have cleared, less their interval.
	nextSlot time.Time
	// nodesByChange has the node whose state changed last at the back, and departed the node that left last.
	nodesByChange, departed list.List
	unhealthy               map[*node]bool
	fleet                   fleet
	// refused has the latest nodes that were turned away, the last at the back.
	refused []explain.NodeFacts
	// awaited counts the nodes of the roster that have not registered in this era.
	awaited  int
	warmUp   timers.Timer
	warmedUp bool
	// stale lists the nodes whose Holdings have changed since they were taken, oldest change first.
	stale []*node

	// tick orders events that may share a time.
	tick uint64

	effects Effects
}

// New returns an empty cluster.
func New(now time.Time, config Config, era Era) *Cluster {
	c := &Cluster{
		config:    config,
		era:       era,
		sizing:    explain.Sizing{Config: config.Scheduler, MinimumSetting: config.Policy.MinimumSetting, CalculatorSetting: config.Policy.CalculatorSetting},
		started:   now,
		now:       now,
		scheduler: sched.New(now, config.Scheduler, config.Policy),
		apps:      map[yarn.ApplicationID]*application{},
		tallies:   map[*sched.Queue]Tally{},
		nodes:     map[yarn.NodeID]*node{},
		unhealthy: map[*node]bool{},
	}
	c.warmUp.Fire = func() {
		if due := now.Add(c.stretchedWait()); c.awaited > 0 && due.After(c.now) {
			c.timers.Set(&c.warmUp, due)
			return
		}
		c.warmedUp = true
		c.scheduler.Pause(false)
	}
	c.timers.Set(&c.warmUp, now.Add(config.SchedulingWait))
	return c
}

// Advance begins a step: it sets the time, and expires whatever was due by then.
func (c *Cluster) Advance(now time.Time) {
	c.now = now
	c.scheduler.Advance(now)
	c.timers.FireDue(now)
}

// Excuse comes before Advance. It holds against nobody a time for which the ResourceManager itself stood still.
func (c *Cluster) Excuse(absence time.Duration) { c.timers.Postpone(absence) }

// Drain ends a step.
func (c *Cluster) Drain() Effects {
	c.schedule()
	for _, app := range c.changed {
		app.changed = false
		app.unsaved++
		c.effects.Applications = append(c.effects.Applications, c.record(app))
	}
	effects := c.effects
	c.changed, c.effects = nil, Effects{EndedContainers: emptied(effects.EndedContainers)}
	return effects
}

// NextStep is when a step is needed even if no input comes. It is zero if none is.
func (c *Cluster) NextStep() time.Time {
	next := c.timers.Next()
	if due := c.scheduler.NextStep(); next.IsZero() || !due.IsZero() && due.Before(next) {
		return due
	}
	return next
}

// NMKeyRolled makes each ApplicationMaster's next container on a node come with a new NM token.
func (c *Cluster) NMKeyRolled() {
	for s := range c.sessions() {
		clear(s.introduced)
	}
}

// SetMaxPriority changes the cap on the priorities that are given from now on.
func (c *Cluster) SetMaxPriority(highest int32) { c.config.MaxPriority = highest }

// MaximumSize is the largest container that any queue may ask for.
func (c *Cluster) MaximumSize() yarn.Resources { return c.scheduler.Maximum(nil, c.knowsItsNodes()) }

// knowsItsNodes is false while a node that is yet to come may be the largest.
func (c *Cluster) knowsItsNodes() bool { return c.warmedUp && c.awaited == 0 }

// NodeCount includes the nodes that are awaited: some ApplicationMasters give up on a cluster of none.
func (c *Cluster) NodeCount() int { return c.scheduler.NodeCount() + c.awaited }

// Gathering reports whether grants still wait for nodes to come back after a restart.
func (c *Cluster) Gathering() bool { return c.awaited > 0 && !c.warmedUp }

func (c *Cluster) schedule() {
	c.scheduler.ScheduleGrowths(c.grow)
	for _, grant := range c.scheduler.Schedule(grantBudget) {
		app := c.apps[grant.App.ID]
		attempt := app.attempt
		attempt.lastSequence++
		c.grants.add(c.now)
		id := yarn.ContainerID{Attempt: attempt.ID, Epoch: c.era.Epoch, Sequence: attempt.lastSequence}
		granted := c.addContainer(app, id, grant, c.now)
		granted.asked = grant.Ask.Size
		if grant.IsAM {
			granted.asked = app.plan.AMAsked
			c.amPlaced(app, granted)
		} else {
			attempt.undelivered = append(attempt.undelivered, granted)
		}
	}
	c.evict()
}

// emptied keeps a list's memory for the next use, unless a rare burst made it large.
func emptied[T any](list []T) []T {
	const usual = 32
	if cap(list) > usual {
		return nil
	}
	return list[:0]
}

func (c *Cluster) nextTick() uint64 {
	c.tick++
	return c.tick
}
