package rm

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (rm *RM) getApplication(ctx context.Context, caller ipc.Caller, request *pb.ApplicationRequest) (*pb.ApplicationResponse, error) {
	app, awaitsAM, err := rm.wholeApplication(ctx, request.GetApplicationId().Yarn())
	if err != nil {
		return nil, err
	}
	viewable, now := rm.visitor(caller).mayView(app), time.Now()
	m := rm.shown(&app, viewable, now)
	if viewable {
		m.Uploads, m.ClientToAmToken = rm.shownUploads(app.Uploads, now), rm.clientToken(caller, app.Report)
	}
	if awaitsAM && caller.User == app.Report.User {
		m.AmRmToken = pb.FromToken(rm.amrmToken(app.Report.Attempt))
	}
	return &pb.ApplicationResponse{ApplicationReport: m}, nil
}

// wholeApplication reads one with its diagnostics, and says whether it awaits an unmanaged ApplicationMaster.
func (rm *RM) wholeApplication(ctx context.Context, id yarn.ApplicationID) (app cluster.Application, awaitsAM bool, err error) {
	var live bool
	err = rm.stepDurably(ctx, id, func(core *cluster.Cluster) error {
		app, live = liveApplication(core, id)
		awaitsAM = core.AwaitsUnmanagedAM(app.Report.Attempt)
		return nil
	})
	// One that runs has been saved before. Spark stops its work if it cannot get a report for long.
	if live && app.Report.State == yarn.ApplicationRunning {
		err = nil
	}
	if err == nil && !live {
		if app, err = rm.done(id); err == nil {
			app.Report.Diagnostics, err = rm.archive.Diagnostics(id)
		}
	}
	return app, awaitsAM, rm.orLater(err)
}

// liveApplication has only what is kept of one that is over.
func liveApplication(core *cluster.Cluster, id yarn.ApplicationID) (app cluster.Application, live bool) {
	app.Report, live = core.ApplicationReport(id)
	_, _, app.ACLs, _ = core.Access(id)
	app.Master, app.Preempted = core.Course(id)
	app.Uploads = core.Uploads(id)
	return app, live
}

func (rm *RM) getApplications(ctx context.Context, caller ipc.Caller, request *pb.ApplicationsRequest) (*pb.ApplicationsResponse, error) {
	reply := &pb.ApplicationsResponse{}
	return reply, rm.listApplications(ctx, caller, request, reply)
}

func (rm *RM) listApplications(ctx context.Context, caller ipc.Caller, request *pb.ApplicationsRequest, reply proto.Message) error {
	filter, visitor, scope := rm.newFilter(queryOf(request)), rm.lister(caller), request.GetScope()
	onlyViewable := scope == pb.Scope_SCOPE_VIEWABLE || rm.settings.Access.OnlyViewable
	return rm.list(ctx, reply, "applications", *cmp.Or(request.Limit, new(int64(unlimited))), func(list *listing) error {
		return rm.eachApplication(list.pace, filter, func(app *cluster.Application) bool {
			viewable := visitor.mayView(*app)
			if onlyViewable && !viewable || scope == pb.Scope_SCOPE_OWN && app.Report.User != caller.User {
				return list.pass()
			}
			m := rm.shown(app, viewable, time.Now())
			if viewable {
				m.ClientToAmToken = rm.clientToken(caller, app.Report)
			}
			return list.add(m)
		})
	})
}

func (rm *RM) getAttempt(ctx context.Context, caller ipc.Caller, request *pb.AttemptRequest) (*pb.AttemptResponse, error) {
	id := request.GetApplicationAttemptId().Yarn()
	if err := rm.checkView(caller, id.Application, "attempt "+id.String()); err != nil {
		return nil, err
	}
	report, err := rm.attempt(ctx, id)
	return &pb.AttemptResponse{ApplicationAttemptReport: rm.shownAttempt(report)}, err
}

func (rm *RM) attempt(ctx context.Context, id yarn.AttemptID) (yarn.AttemptReport, error) {
	report, live, err := rm.liveAttempt(ctx, id.Application)
	if err != nil || live && report.ID == id {
		return report, err
	}
	report, err = rm.archive.Attempt(id)
	if errors.Is(err, store.ErrNotFound) {
		err = yarn.ErrAttemptNotFound.Withf("ApplicationAttempt with id '%s' doesn't exist in RM.", id)
	}
	return report, rm.orLater(err)
}

// liveAttempt returns once all the attempts before it are in the store.
func (rm *RM) liveAttempt(ctx context.Context, id yarn.ApplicationID) (report yarn.AttemptReport, live bool, err error) {
	err = rm.withApplication(ctx, id, func(core *cluster.Cluster) { report, live = core.AttemptReport(id) })
	return report, live, err
}

func (rm *RM) getAttempts(ctx context.Context, caller ipc.Caller, request *pb.ApplicationRequest) (*pb.AttemptsResponse, error) {
	reports, err := view{rm}.Attempts(ctx, caller, request.GetApplicationId().Yarn())
	return &pb.AttemptsResponse{ApplicationAttempts: pb.Map(reports, rm.shownAttempt)}, err
}

// attempts lists those in the store, and then the latest if it was live a moment ago and has not joined them.
func (rm *RM) attempts(id yarn.ApplicationID, latest yarn.AttemptReport, live bool) (reports []yarn.AttemptReport, err error) {
	err = archive.Each(rm.archive.Attempts(id), rm.skipRecord, func(report yarn.AttemptReport) { reports = append(reports, report) })
	if live && (len(reports) == 0 || reports[len(reports)-1].ID.Number < latest.ID.Number) {
		reports = append(reports, latest)
	}
	return reports, rm.orLater(err)
}

func (rm *RM) viewableAttempt(ctx context.Context, caller ipc.Caller, id yarn.AttemptID) (yarn.AttemptReport, error) {
	if err := rm.checkView(caller, id.Application, "application "+id.Application.String()); err != nil {
		return yarn.AttemptReport{}, err
	}
	return rm.attempt(ctx, id)
}

func (rm *RM) getContainer(ctx context.Context, caller ipc.Caller, request *pb.ContainerRequest) (*pb.ContainerResponse, error) {
	report, err := view{rm}.Container(ctx, caller, request.GetContainerId().Yarn())
	return &pb.ContainerResponse{ContainerReport: rm.shownContainer(report)}, err
}

func (rm *RM) container(ctx context.Context, id yarn.ContainerID) (report yarn.ContainerReport, err error) {
	var live bool
	rm.step(func(core *cluster.Cluster) { report, live = core.ContainerReport(id) })
	if !live {
		rm.awaitHistory(ctx)
		report, err = rm.archive.Container(id)
		report.Evidence = rm.archive.Evidence(id)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = yarn.ErrContainerNotFound.Withf("Container with id '%s' doesn't exist in RM.", id)
	}
	return report, err
}

// getContainers lists what a live attempt holds now, as Hadoop does, and all that an ended one had.
func (rm *RM) getContainers(ctx context.Context, caller ipc.Caller, request *pb.AttemptRequest) (*pb.ContainersResponse, error) {
	id := request.GetApplicationAttemptId().Yarn()
	attempt, err := rm.viewableAttempt(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	if request.GetWithEnded() {
		return rm.allContainers(ctx, caller, id)
	}
	var reports iter.Seq[yarn.ContainerReport]
	if attempt.Finished.IsZero() {
		ids := func(core *cluster.Cluster) []yarn.ContainerID { return core.ContainerIDs(id.Application) }
		reports = inSteps(rm, ids, yarn.ContainerID.Compare, (*cluster.Cluster).ContainerReport)
	} else {
		rm.awaitHistory(ctx)
		reports = sound(rm.log, rm.archive.Containers(id))
	}
	reply := &pb.ContainersResponse{}
	return reply, rm.list(ctx, reply, "containers", unlimited, func(list *listing) error {
		for report := range reports {
			if report.State == yarn.ContainerComplete {
				report.Evidence = summary(rm.archive.Evidence(report.ID))
			}
			if !list.add(rm.shownContainer(report)) {
				break
			}
		}
		return nil
	})
}

// allContainers is getContainers for `bobbin logs`, which needs to know only where each container is or was.
func (rm *RM) allContainers(ctx context.Context, caller ipc.Caller, id yarn.AttemptID) (*pb.ContainersResponse, error) {
	reply := &pb.ContainersResponse{WithEnded: new(true)}
	return reply, view{rm}.Containers(ctx, caller, id, source.Each[yarn.ContainerReport](func(report yarn.ContainerReport) bool {
		report.Diagnostics, report.LogURL = "", ""
		reply.Containers = append(reply.Containers, rm.shownContainer(report))
		return true
	}))
}

// awaitHistory lets a container that has just ended be found. If that store is failing, what it has will do.
func (rm *RM) awaitHistory(ctx context.Context) {
	_ = waitUnlessSlow(ctx, rm.history, rm.history.Last())
}
