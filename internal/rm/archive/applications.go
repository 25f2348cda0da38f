package archive

import (
	"errors"
	"iter"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	livePrefix        = "live/"
	launchPrefix      = "launch/"
	donePrefix        = "done/"
	diagnosticsPrefix = "diagnostics/"
)

// SaveLaunch saves how to start an application's ApplicationMaster.
func SaveLaunch(id yarn.ApplicationID, launch *pb.LaunchContext) store.Change {
	return put(launchPrefix+applicationKey(id), launch)
}

// Launch reads what SaveLaunch saved, with any fields that only a stock node knows.
func (a *Archive) Launch(id yarn.ApplicationID) (*pb.LaunchContext, error) {
	return get[pb.LaunchContext](a.State, launchPrefix+applicationKey(id))
}

// SaveApplication saves an application. Once it is over, its launch context and the secrets in it go.
func SaveApplication(app cluster.Application) []store.Change {
	key := applicationKey(app.Report.ID)
	var changes []store.Change
	if app.Report.Diagnostics != "" {
		changes = append(changes, store.Put(diagnosticsPrefix+key, []byte(app.Report.Diagnostics)))
	}
	record := &ApplicationRecord{Deadline: pb.Millis(app.Report.Deadline), NoDiagnostics: new(app.Report.Diagnostics == "")}
	app.Report.Diagnostics, app.Attempt.Diagnostics = "", ""
	record.Report = pb.FromApplicationReport(app.Report, app.Report.Submitted)
	record.ViewAcl, record.ModifyAcl = fromList(app.ACLs.View), fromList(app.ACLs.Modify)
	record.Demand, record.Master, record.Preempted = fromDemand(app.Demand), fromMaster(app.Master), fromPreemptions(app.Preempted)
	record.Uploads = fromUploads(app.Uploads)
	if app.Over {
		return append(changes, put(donePrefix+key, record), store.Delete(livePrefix+key), store.Delete(launchPrefix+key))
	}
	record.AmRequests = pb.Map(app.Plan.AMRequests, pb.FromResourceRequest)
	record.AmAsked = pb.FromResources(app.Plan.AMAsked)
	record.MaxAttempts = &app.Plan.MaxAttempts
	record.FailureWindowMillis = new(app.Plan.FailureWindow.Milliseconds())
	record.KeepContainers = &app.Plan.KeepContainers
	if app.Plan.Submitter != "" {
		record.Submitter = &app.Plan.Submitter
	}
	if app.Plan.LogContext != "" {
		record.LogContext = []byte(app.Plan.LogContext)
	}
	record.Failures = pb.Map(app.Failures, time.Time.UnixMilli)
	record.SpentMemoryMibSeconds, record.SpentVcoreSeconds = &app.Spent.MemoryMiBSeconds, &app.Spent.VCoreSeconds
	record.Attempt, record.AmNode = pb.FromAttemptReport(app.Attempt), pb.FromNodeID(app.AMNode)
	return append(changes, put(livePrefix+key, record))
}

func (r *ApplicationRecord) report() yarn.ApplicationReport {
	report := r.GetReport().Yarn()
	report.Deadline = pb.Time(r.GetDeadline())
	return report
}

func fromList(list acl.List) *string {
	if text := list.String(); text != " " {
		return &text
	}
	return nil
}

func (r *ApplicationRecord) acls() acl.Application {
	return acl.Application{View: acl.Parse(r.GetViewAcl()), Modify: acl.Parse(r.GetModifyAcl())}
}

func (r *ApplicationRecord) done() cluster.Application {
	return cluster.Application{
		Report: r.report(), ACLs: r.acls(), Over: true, Uploads: r.GetUploads().uploads(),
		Demand: r.GetDemand().demand(), Master: r.GetMaster().place(), Preempted: r.GetPreempted().preemptions(),
	}
}

func (r *ApplicationRecord) live() cluster.Application {
	app := r.done()
	app.Over = false
	app.Plan = cluster.Plan{
		AMRequests:     pb.Map(r.GetAmRequests(), (*pb.ResourceRequest).Yarn),
		AMAsked:        r.GetAmAsked().Yarn(),
		MaxAttempts:    r.GetMaxAttempts(),
		FailureWindow:  time.Duration(r.GetFailureWindowMillis()) * time.Millisecond,
		KeepContainers: r.GetKeepContainers(),
		Submitter:      r.GetSubmitter(),
		LogContext:     string(r.GetLogContext()),
	}
	app.Failures = pb.Map(r.GetFailures(), time.UnixMilli)
	app.Spent = cluster.Spending{MemoryMiBSeconds: r.GetSpentMemoryMibSeconds(), VCoreSeconds: r.GetSpentVcoreSeconds()}
	app.Attempt, app.AMNode = r.GetAttempt().Yarn(), r.GetAmNode().Yarn()
	return app
}

// Live yields the applications that are not over. Only one that has ended has diagnostics.
func (a *Archive) Live() iter.Seq2[cluster.Application, error] {
	return a.applications(livePrefix, (*ApplicationRecord).live, func(app cluster.Application) bool { return app.Report.State.Ended() })
}

func (a *Archive) applications(prefix string, convert func(*ApplicationRecord) cluster.Application, withDiagnostics func(cluster.Application) bool) iter.Seq2[cluster.Application, error] {
	return func(yield func(cluster.Application, error) bool) {
		for stored, err := range a.State.Scan(prefix) {
			record, err := decode[ApplicationRecord](stored, err)
			app := convert(record)
			if err == nil && !record.GetNoDiagnostics() && withDiagnostics(app) {
				app.Report.Diagnostics, err = a.Diagnostics(app.Report.ID)
			}
			if !yield(app, err) {
				return
			}
		}
	}
}

// Done reads an application that is over, without its diagnostics.
func (a *Archive) Done(id yarn.ApplicationID) (cluster.Application, error) {
	record, err := get[ApplicationRecord](a.State, donePrefix+applicationKey(id))
	return record.done(), err
}

// AllDone yields the applications that are over, oldest first, without their diagnostics.
func (a *Archive) AllDone() iter.Seq2[cluster.Application, error] {
	return scan(a.State, donePrefix, (*ApplicationRecord).done)
}

// AllDoneWithDiagnostics is AllDone, but reads the diagnostics of those for which they are wanted.
func (a *Archive) AllDoneWithDiagnostics(wanted func(cluster.Application) bool) iter.Seq2[cluster.Application, error] {
	return a.applications(donePrefix, (*ApplicationRecord).done, wanted)
}

// Diagnostics reads an application's. If they are damaged, the text says so in their place.
func (a *Archive) Diagnostics(id yarn.ApplicationID) (string, error) {
	text, err := a.State.Get(diagnosticsPrefix + applicationKey(id))
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return "", err
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return "The diagnostics cannot be read: " + err.Error(), nil
	}
	return string(text), nil
}
