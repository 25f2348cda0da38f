package cluster

import (
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Application is what is saved of an application.
type Application struct {
	Report yarn.ApplicationReport
	ACLs   acl.Application
	// Over means that nothing of it runs any more. Only the Report and the ACLs are needed from then on.
	Over bool
	// These are kept even then. Master is the latest attempt's.
	Demand    explain.Demand
	Master    MasterPlace
	Preempted Preemptions
	Uploads   Uploads
	// Standing is never saved. It is here for the reports that ask for it.
	Standing *sched.Standing

	Plan     Plan
	Failures []time.Time
	// Spent leaves out the containers that still run, which bring their own start times back.
	Spent Spending
	// Attempt is the latest, and AMNode where its AMContainer was placed.
	Attempt yarn.AttemptReport
	AMNode  yarn.NodeID
}

func (c *Cluster) record(app *application) Application {
	record := Application{Report: c.report(app), ACLs: app.acls, Over: app.over(), Demand: app.peak, Master: app.master(), Preempted: app.preempted}
	if record.Uploads = c.uploadsToSave(app); !record.Over {
		record.Plan, record.Failures, record.Spent = app.plan, slices.Clone(app.failures), app.meter.ended
		record.Attempt = app.attempt.AttemptReport
		if am := app.attempt.am; am != nil {
			record.AMNode = am.node.ID
		}
	}
	return record
}

// RestoreNode expects a node of the roster. Nothing is granted until all such nodes
// are back or the scheduling wait is over, since their containers count too.
func (c *Cluster) RestoreNode(id yarn.NodeID) {
	if c.nodes[id] != nil {
		return
	}
	n := c.addNode(id)
	n.state = yarn.NodeNew
	c.heardFromNode(n)
	c.awaited++
	c.scheduler.Pause(true)
}

// RestoreApplication takes back an application that was not Over. Restore everything
// before the first other input. Its ApplicationMaster, if one runs, will register again.
func (c *Cluster) RestoreApplication(record Application) {
	app := c.addApplication(record.Report, record.Plan, record.ACLs)
	app.failures, app.meter.ended, app.peak = record.Failures, record.Spent, record.Demand
	app.meter.preempted = Spending{float64(app.Usage.PreemptedMiBSeconds), float64(app.Usage.PreemptedVCoreSeconds)}
	if app.uploads.Enabled && record.Uploads.Enabled {
		app.uploads = record.Uploads.clone()
	}
	c.enqueue(app, c.scheduler.Shelter(app.Queue))
	c.setAttempt(app, record.Attempt)
	a := app.attempt
	a.place, app.preempted = record.Master, record.Preempted

	if app.State.Ended() {
		a.Diagnostics = app.Diagnostics
	} else {
		a.launchInDoubt = a.State == yarn.AttemptAllocatedSaving
		app.State, a.State = yarn.ApplicationAccepted, yarn.AttemptLaunched
		c.expectGang(app, true)
	}
	switch {
	case app.Unmanaged:
		c.heardFrom(a)
	case a.AMContainer == yarn.ContainerID{}:
		c.askForAM(app)
	default:
		c.RestoreNode(record.AMNode)
		ask := sched.KeyOf(app.plan.AMRequests[0])
		a.am = c.addContainer(app, a.AMContainer, c.scheduler.Adopt(app.demand, &c.nodes[record.AMNode].Node, ask, app.AMLabel, true), a.Started)
		a.am.asked = app.plan.AMAsked
		if !a.launchInDoubt {
			app.uploads.expect(record.AMNode)
		}
		c.deliver(a.am)
		c.heardFrom(a)
	}
}

// reconcileAMs compares the ApplicationMasters that were saved with those that their node has.
// If one is missing and was never known to be launched, the crash came first, and its attempt is still good.
// It returns those that are to be ended.
func (c *Cluster) reconcileAMs(n *node, statuses []yarn.ContainerStatus) (vanished []*container) {
	for _, k := range slices.Clone(n.containers) {
		if !k.grant.IsAM {
			continue
		}
		app := k.app
		switch present := slices.ContainsFunc(statuses, func(s yarn.ContainerStatus) bool { return s.ID == k.id }); {
		case present && app.attempt.launchInDoubt:
			app.attempt.launchInDoubt = false
			c.save(app)
		case app.attempt.launchInDoubt:
			c.removeContainer(k)
			c.scheduler.Release(k.grant)
			c.askForAM(app)
			c.save(app)
		case !present && app.attempt.session != nil:
			// It has called, so it may be newer than this list. The heartbeat that follows decides.
			k.listed = c.nextTick()
		case !present:
			vanished = append(vanished, k)
		}
	}
	return vanished
}

func absentWords(n *node) string { return "Node " + n.ID.String() + " came back without the container" }
