package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// amRequestID is the request id of every ApplicationMaster's container.
const amRequestID = -1

// noEndpoint is Hadoop's way to say that there is no ApplicationMaster to call.
var noEndpoint = yarn.Endpoint{Host: "N/A", Port: -1}

// An attempt goes SCHEDULED, ALLOCATED_SAVING, ALLOCATED, LAUNCHED, RUNNING, FINISHING, FINISHED,
// and can be FAILED or KILLED at any point before FINISHING. An unmanaged one starts at LAUNCHED.
type attempt struct {
	yarn.AttemptReport
	// am is the ApplicationMaster's container while there is one, and place outlasts it.
	am           *container
	place        MasterPlace
	lastSequence int64
	silence      timers.Timer
	// launchInDoubt means that the last era ended with no word of the launch.
	launchInDoubt bool

	// session is set once the ApplicationMaster has registered in this era.
	session *session
	// undelivered holds grants that the ApplicationMaster has yet to hear of. Some may have ended.
	undelivered []*container
	gang        gang
	// gaveWay means that the ApplicationMaster was preempted for an older gang, before any task of its own was granted.
	gaveWay bool
}

func (a *attempt) over() bool { return !a.Finished.IsZero() }

// Launch is an ApplicationMaster's container, to be started or stopped.
type Launch struct {
	Grant
	User      string
	Submitted time.Time
}

func (c *Cluster) launch(app *application) Launch {
	return Launch{Grant: c.describe(app.attempt.am), User: app.User, Submitted: app.Submitted}
}

func (c *Cluster) startAttempt(app *application, number int32) {
	c.setAttempt(app, yarn.AttemptReport{ID: yarn.AttemptID{Application: app.ID, Number: number}, AM: noEndpoint, Started: c.now})
	app.State, app.Progress = yarn.ApplicationAccepted, 0
	if app.Unmanaged {
		app.attempt.State, app.Launched = yarn.AttemptLaunched, c.now
		c.heardFrom(app.attempt)
		c.expectGang(app, false)
	} else {
		c.askForAM(app)
	}
	c.save(app)
}

func (c *Cluster) setAttempt(app *application, report yarn.AttemptReport) {
	app.attempt = &attempt{AttemptReport: report}
	app.attempt.silence.Fire = func() {
		c.amGone(app, yarn.ExitInvalid, fmt.Sprintf("ApplicationMaster for attempt %s timed out: it was silent for %s", report.ID, c.config.AMExpiry))
	}
}

func (c *Cluster) heardFrom(a *attempt) {
	c.timers.SetInLine(&c.lines.masters, &a.silence, c.now.Add(c.config.AMExpiry))
}

func (c *Cluster) askForAM(app *application) {
	a := app.attempt
	a.State, a.AMContainer, a.am, a.launchInDoubt = yarn.AttemptScheduled, yarn.ContainerID{}, nil, false
	a.place = MasterPlace{}
	c.timers.Stop(&a.silence)
	c.expectGang(app, false)
	for _, request := range app.plan.AMRequests {
		c.scheduler.AskForAM(app.demand, request)
	}
}

func (c *Cluster) amPlaced(app *application, am *container) {
	a := app.attempt
	a.State, a.AMContainer, a.am = yarn.AttemptAllocatedSaving, am.id, am
	if app.Launched.IsZero() {
		app.Launched = c.now
	}
	// Hosts and racks that were preferred but not taken would otherwise steer the first tasks.
	c.scheduler.Cancel(app.demand)
	// It cannot start until this is saved, however long the store takes, so only then do its timers.
	am.delivered = c.now
	app.visited.add(am.node)
	c.save(app)
}

// AwaitsLaunch reports whether starting this ApplicationMaster's container is still wanted.
func (c *Cluster) AwaitsLaunch(id yarn.ContainerID) bool {
	app := c.current(id.Attempt)
	return app != nil && app.attempt.AMContainer == id && app.attempt.State == yarn.AttemptAllocated
}

// AMLaunched gives the outcome of a Launch.
func (c *Cluster) AMLaunched(id yarn.ContainerID, failure error) {
	if !c.AwaitsLaunch(id) {
		return
	}
	app := c.apps[id.Attempt.Application]
	// The node's own word outweighs an error, which may be only a lost reply.
	if a := app.attempt; failure == nil || a.am.running() {
		a.State = yarn.AttemptLaunched
		c.save(app)
	} else {
		app.demand.AvoidForAM(a.am.node.ID.Host)
		c.amGone(app, yarn.ExitInvalid, fmt.Sprintf("Error launching %s. Got exception: %v", a.ID, failure))
	}
}

// FailAttempt fails an attempt on a user's word. It does nothing to one that has ended.
func (c *Cluster) FailAttempt(id yarn.AttemptID) {
	if app := c.current(id); app != nil && !app.State.Ended() {
		c.amGone(app, yarn.ExitInvalid, "Attempt failed by user.")
	}
}

// AttemptLive reports whether an attempt is the one that its application is running.
func (c *Cluster) AttemptLive(id yarn.AttemptID) bool { return c.current(id) != nil }

// current returns the application whose live attempt this is, or nil.
func (c *Cluster) current(id yarn.AttemptID) *application {
	if app := c.apps[id.Application]; app != nil && !app.over() && app.attempt.ID == id {
		return app
	}
	return nil
}

func (c *Cluster) amExited(app *application, am *container, status yarn.ContainerStatus) {
	if blamesHost(status.ExitStatus) {
		app.demand.AvoidForAM(am.node.ID.Host)
	}
	diagnostics := status.Diagnostics
	if status.ExitStatus == yarn.ExitSuccess {
		diagnostics = strings.TrimSpace("The ApplicationMaster exited without unregistering. " + diagnostics)
	}
	report := am.report()
	report.ContainerStatus, report.Evidence = status, am.master.evidence
	if headline := explain.Headline(report, app.Type, c.SiteSizes()); headline != "" {
		diagnostics = headline + "\n" + diagnostics
	}
	// The two spaces are Hadoop's, and people search for them.
	c.amGone(app, status.ExitStatus, fmt.Sprintf("AM Container for %s exited with  exitCode: %d\nFailing this attempt.Diagnostics: %s",
		am.id.Attempt, status.ExitStatus, diagnostics))
}

// SiteSizes gives the bounds that advice on a container's size must keep to.
func (c *Cluster) SiteSizes() explain.SiteSizes {
	sizes := explain.SiteSizes{SmallestMiB: c.config.Scheduler.Minimum.MemoryMiB, StepMiB: c.config.Scheduler.Minimum.MemoryMiB, LargestMiB: c.MaximumSize().MemoryMiB}
	if c.config.Scheduler.Fair {
		sizes.StepMiB = c.config.Scheduler.Step.MemoryMiB
	}
	return sizes
}

// amGone ends the attempt, and then tries again or gives up.
func (c *Cluster) amGone(app *application, exit yarn.ExitStatus, why string) {
	if app.State.Ended() {
		c.endAttempt(app, yarn.AttemptFinished, app.Diagnostics)
		return
	}
	plan, cause := app.plan, strings.TrimRight(why, ".\n ")
	if plan.FailureWindow > 0 {
		app.failures = slices.DeleteFunc(app.failures, func(at time.Time) bool { return c.now.Sub(at) > plan.FailureWindow })
	}
	if usesUpAttempt(exit) {
		app.failures = append(app.failures, c.now)
	}
	switch {
	case app.Unmanaged:
		c.endApplication(app, yarn.ApplicationFailed, yarn.FinalFailed,
			fmt.Sprintf("Unmanaged application %s failed due to %s. Failing the application.", app.ID, cause))
	// One attempt means one, whoever is to blame: the work may not be safe to repeat. But a gang that gave way has done none.
	case plan.MaxAttempts == 1 && !app.attempt.gaveWay || len(app.failures) >= int(plan.MaxAttempts):
		window := ""
		if plan.FailureWindow > 0 {
			window = fmt.Sprintf(" in previous %d milliseconds", plan.FailureWindow.Milliseconds())
		}
		if exit == yarn.ExitPreempted {
			cause += ". A preempted ApplicationMaster is started again only if its application allows more than one attempt"
		}
		c.endApplication(app, yarn.ApplicationFailed, yarn.FinalFailed,
			fmt.Sprintf("Application %s failed %d times%s due to %s. Failing the application.", app.ID, plan.MaxAttempts, window, cause))
	}
	c.endAttempt(app, yarn.AttemptFailed, why)
	if !app.State.Ended() {
		c.startAttempt(app, app.attempt.ID.Number+1)
	}
}

// endAttempt ends the attempt's containers too, unless the next attempt is to have them.
func (c *Cluster) endAttempt(app *application, state yarn.AttemptState, diagnostics string) {
	a := app.attempt
	if a.am != nil && a.State != yarn.AttemptAllocatedSaving {
		c.effects.Stops = append(c.effects.Stops, c.launch(app))
	}
	a.State, a.Finished, a.Diagnostics = state, c.now, c.clipDiagnostics(diagnostics)
	if state != yarn.AttemptFinished {
		a.AM = noEndpoint
	}
	c.timers.Stop(&a.silence)

	c.setGang(app, gang{})
	handOver := app.plan.KeepContainers && !app.State.Ended()
	for _, held := range inOrder(app.containers) {
		if !handOver || !held.running() || held == a.am {
			c.abort(held, "Container of a completed application")
		} else if held.resizing != nil {
			held.resizing.growth.Abandon()
		}
	}
	if app.untold, app.told = append(app.told, app.untold...), nil; !handOver {
		app.untilSaved, app.untold = append(app.untilSaved, app.untold...), nil
	}
	if c.scheduler.Cancel(app.demand); app.State.Ended() {
		c.scheduler.Dequeue(app.demand)
	}
	c.effects.EndedAttempts = append(c.effects.EndedAttempts, a.AttemptReport)
	c.save(app)
}

// usesUpAttempt is false for the endings that are the cluster's doing.
func usesUpAttempt(exit yarn.ExitStatus) bool {
	switch exit {
	case yarn.ExitAborted, yarn.ExitDisksFailed, yarn.ExitPreempted, yarn.ExitKilledByRM:
		return false
	}
	return true
}

// blamesHost is true for the endings that another host might not repeat.
func blamesHost(exit yarn.ExitStatus) bool { return exit > 0 || exit == yarn.ExitInvalid }
