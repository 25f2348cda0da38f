package cluster

import (
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Plan is how an application is to be run.
type Plan struct {
	// AMRequests ask for the ApplicationMaster's container, already rounded. An unmanaged one has none.
	AMRequests []yarn.ResourceRequest
	// AMAsked is its size before rounding.
	AMAsked        yarn.Resources
	MaxAttempts    int32
	FailureWindow  time.Duration
	KeepContainers bool
	// Submitter is the IP address of the client that submitted it, where its driver may run, or "".
	Submitter string
	// LogContext chooses the logs to upload. It goes unread into each Grant.
	LogContext string
}

type application struct {
	// The report's Attempt, AM and Usage are filled in on demand.
	yarn.ApplicationReport
	plan Plan
	acls acl.Application
	// attempt is the latest. It is nil only if the queue turned the application down.
	attempt *attempt
	// failures are the times of those that count toward MaxAttempts.
	failures []time.Time
	lifetime timers.Timer

	demand     *sched.App
	containers map[localID]*container
	meter      meter
	preempted  Preemptions
	peak       explain.Demand
	// visited holds the nodes that may have the application's files, and hosts those on which it is known to have run.
	visited, hosts nodeSet
	uploads        Uploads
	// overflowing holds the containers that nodes which are shrinking will take. Some may have ended.
	overflowing map[yarn.ContainerID]*container

	// untold endings wait for the ApplicationMaster's next call, and told ones for the call after, which proves receipt.
	untold, told []ending
	// untilSaved has the endings of an attempt that is over, and its ApplicationMaster's own. A crash before the save brings the attempt back.
	untilSaved []ending
	// disowned holds the containers of earlier eras that were said to have ended, so that none is taken back or ended twice.
	disowned map[yarn.ContainerID]bool

	changed bool
	// unsaved counts the records that are on their way to the store.
	unsaved int
}

// over reports whether nothing of the application runs any more. It may have
// ended earlier, since an ApplicationMaster unregisters before it exits.
func (app *application) over() bool {
	return app.State.Ended() && (app.attempt == nil || app.attempt.over())
}

func (c *Cluster) addApplication(report yarn.ApplicationReport, plan Plan, acls acl.Application) *application {
	app := &application{
		ApplicationReport: report,
		plan:              plan,
		acls:              acls,
		meter:             meter{origin: report.Submitted},
		demand:            sched.NewApp(report.ID, report.User, report.Priority),
		containers:        map[localID]*container{},
		uploads:           Uploads{Enabled: c.config.UploadTimeout > 0},
	}
	c.apps[app.ID] = app
	app.lifetime.Fixed = true
	app.lifetime.Fire = func() {
		lifetime, queue := max(app.Deadline.Sub(app.Submitted).Round(time.Second), time.Second), app.demand.Queue().Policy()
		why := fmt.Sprintf("Application is killed by ResourceManager as it has exceeded the lifetime period of %s.", lifetime)
		switch lifetime {
		case queue.MaxLifetime:
			why += see(queue.Settings[sched.KnobMaxLifetime])
		case queue.DefaultLifetime:
			why += " That is the default-application-lifetime of " + app.Queue + "."
		}
		c.Kill(app.ID, why)
	}
	if !app.Deadline.IsZero() && !app.State.Ended() {
		c.timers.Set(&app.lifetime, app.Deadline)
	}
	return app
}

func (c *Cluster) enqueue(app *application, queue *sched.Queue) {
	var am yarn.ResourceRequest
	if !app.Unmanaged {
		am = app.plan.AMRequests[0]
	}
	c.noteVCores(app, app.plan.AMAsked)
	c.scheduler.Enqueue(app.demand, queue, am.Size, am.Label)
	c.tally(app, func(t *Tally) { t.Submitted++ })
}

// Live reports whether an application is in memory. If not, it is in the store or nowhere.
func (c *Cluster) Live(id yarn.ApplicationID) bool { return c.apps[id] != nil }

// Kill ends an application. It does nothing to one that has ended.
func (c *Cluster) Kill(id yarn.ApplicationID, reason string) {
	if app := c.apps[id]; app != nil && !app.State.Ended() {
		c.endApplication(app, yarn.ApplicationKilled, yarn.FinalKilled, reason)
		c.endAttempt(app, yarn.AttemptKilled, reason)
	}
}

// endApplication settles the outcome. The attempt ends apart.
func (c *Cluster) endApplication(app *application, state yarn.ApplicationState, final yarn.FinalStatus, diagnostics string) {
	app.State, app.FinalStatus, app.Finished = state, final, c.now
	app.Diagnostics = c.clipDiagnostics(diagnostics)
	c.timers.Stop(&app.lifetime)
	if app.attempt != nil {
		c.setGang(app, gang{})
		c.tally(app, func(t *Tally) { t.end(state) })
		for _, granted := range app.attempt.undelivered {
			c.abort(granted, "")
		}
	}
	c.scheduler.Cancel(app.demand)
	c.save(app)
}

func (c *Cluster) clipDiagnostics(text string) string { return clip(text, c.config.DiagnosticsLimit) }

func (c *Cluster) save(app *application) {
	if !app.changed {
		app.changed = true
		c.changed = append(c.changed, app)
	}
}

// Saved says that one record of an application is durable, and does what waited for the latest.
func (c *Cluster) Saved(id yarn.ApplicationID) {
	app := c.apps[id]
	if app.unsaved--; app.unsaved > 0 || app.changed {
		return
	}
	c.settle(&app.untilSaved)
	if app.over() {
		for n := range c.slots.in(app.visited) {
			n.finish(id)
		}
		for n := range c.slots.in(app.hosts) {
			n.hosted--
		}
		delete(c.apps, id)
	} else if attempt := app.attempt; attempt.State == yarn.AttemptAllocatedSaving {
		attempt.State = yarn.AttemptAllocated
		c.deliver(attempt.am)
		c.heardFrom(attempt)
		c.effects.Launches = append(c.effects.Launches, c.launch(app))
	}
}
