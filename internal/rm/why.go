package rm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// why explains a subject as it was pasted. It holds the lock only for short steps.
func (rm *RM) why(ctx context.Context, caller, subject string) (explain.Explanation, error) {
	id, found := explain.FindID(subject)
	if !found {
		return rm.whyNamed(subject)
	}
	app, err := rm.application(ctx, id.Scope.Attempt.Application)
	if errors.Is(err, yarn.ErrApplicationNotFound) {
		err = rm.missing(id.Scope.Attempt.Application)
	} else if archive.Damaged(err) {
		err = web.NotKept.Errorf("%v.", err)
	}
	if err != nil {
		return explain.Explanation{}, err
	}
	visitor := rm.visitor(ipc.Caller{User: caller})
	if !visitor.mayView(app) {
		if archive.WrittenOff(app.Report) {
			return explain.Explanation{}, web.Forbidden.Errorf("%s failed because its record was damaged. Its owner is no longer known, so only administrators may see more.", app.Report.ID)
		}
		return explain.Explanation{}, web.Forbidden.Errorf("User %.100q may not view %s. "+
			"That is for its owner, those in its view ACL, and the administrators of its queue or of the cluster.", caller, app.Report.ID)
	}
	task := id.Task
	if task != "" {
		id = explain.WholeApplication(app.Report.ID)
		if container, found := rm.containerOfTask(ctx, app.Report, task); found {
			id = explain.ID{Kind: explain.KindContainer, Scope: container}
		}
	}
	e, err := rm.whyID(ctx, caller, id, app.Report)
	if err == nil && id.Kind == explain.KindApplication {
		if task != "" {
			e.Unknown = append(e.Unknown, fmt.Sprintf("No container is known to have run %s, so this is about its application.", task))
		}
		rm.addWorkflow(ctx, visitor, app.Report, &e)
	}
	return e, err
}

// missing tells an application that may have been pruned from one that cannot have been.
func (rm *RM) missing(id yarn.ApplicationID) error {
	var ended int64
	rm.step(func(*cluster.Cluster) { ended = rm.saver.Ended() })
	const setting = "yarn.resourcemanager.max-completed-applications"
	switch newest := (yarn.ApplicationID{ClusterTimestamp: rm.era.Timestamp, Sequence: rm.newestSequence.Load()}); {
	case id.Compare(newest) > 0:
	case ended > int64(rm.settings.MaxCompletedApplications):
		return web.NotKept.Errorf("%s is no longer kept, if it ran on this cluster: only the last %d to end are (%s).", id, rm.settings.MaxCompletedApplications, setting)
	case rm.archive.HasDropped():
		return web.NotKept.Errorf("%s is no longer kept, if it ran on this cluster: the oldest to end were dropped, as etcd was close to its quota or %s was lower.", id, setting)
	}
	return web.Unknown.Errorf("%s is not known here: it was never submitted, or belongs to another cluster.", id)
}

func (rm *RM) whyID(ctx context.Context, caller string, id explain.ID, app yarn.ApplicationReport) (explain.Explanation, error) {
	e := explain.Explanation{Subject: id.String(), Kind: id.Kind, State: string(app.State)}
	outline, current := outlineOf(app), !app.State.Ended()
	if id.Kind == explain.KindApplication && app.State == yarn.ApplicationFinished {
		e.FinalStatus = string(app.FinalStatus)
	}
	if id.Kind != explain.KindApplication {
		attempt, err := rm.attempt(ctx, id.Scope.Attempt)
		if errors.Is(err, yarn.ErrAttemptNotFound) {
			err = web.Unknown.Errorf("%s has no attempt %d on record. Its latest is number %d.", app.ID, id.Scope.Attempt.Number, app.Attempt.Number)
		}
		if err != nil {
			return e, err
		}
		e.State, current = string(attempt.State), current && attempt.Finished.IsZero()
		outline = fmt.Sprintf("The attempt is %s, and nothing is known to be wrong with it.", attempt.State)
	}
	if id.Kind == explain.KindContainer {
		container, err := rm.containerToExplain(ctx, id.Scope)
		if err != nil {
			return e, err
		}
		e.State, current = string(container.State), false
		outline = fmt.Sprintf("The container is on %s, and nothing is known to be wrong with it.", container.Node)
		if container.State == yarn.ContainerComplete {
			outline = fmt.Sprintf("The container ended on %s with status %d: %s.", container.Node, container.ExitStatus, container.ExitStatus.Meaning())
		}
	}

	// What holds it up now comes before what went wrong earlier.
	if current {
		rm.explainWaiting(ctx, app.ID, &e)
	}
	err := rm.explainEndings(ctx, caller, id.Scope, &e)
	if id.Kind == explain.KindApplication {
		rm.explainRefusals(ctx, caller, app, &e)
		rm.explainTokens(app.ID, &e)
		rm.explainDemand(app, &e)
	}
	e.Conclude(outline)
	return e, err
}

func (rm *RM) containerToExplain(ctx context.Context, id yarn.ContainerID) (report yarn.ContainerReport, err error) {
	var live bool
	rm.step(func(core *cluster.Cluster) { report, live = core.ContainerReport(id) })
	if live {
		return report, nil
	}
	rm.awaitHistory(ctx)
	if report, err = rm.archive.Container(id); errors.Is(err, store.ErrNotFound) {
		err = web.Unknown.Errorf("There is no record of %s. Ask about its application, %s.", id, id.Attempt.Application)
	}
	return report, err
}

// outlineOf says how an application stands, from its report alone.
func outlineOf(app yarn.ApplicationReport) string {
	took := app.Finished.Sub(app.Submitted).Round(time.Second / 10)
	switch {
	case app.State == yarn.ApplicationRunning:
		return "The application is running."
	case !app.State.Ended():
		return "The application is waiting for its ApplicationMaster."
	case app.State == yarn.ApplicationKilled:
		return fmt.Sprintf("The application was killed after %v.", took)
	case hasFailed(app):
		return fmt.Sprintf("The application failed after %v.", took)
	case app.FinalStatus == yarn.FinalSucceeded:
		return fmt.Sprintf("The application succeeded in %v.", took)
	}
	return fmt.Sprintf("The application ended as %s after %v.", app.FinalStatus, took)
}

func hasFailed(app yarn.ApplicationReport) bool {
	return app.State == yarn.ApplicationFailed || app.FinalStatus == yarn.FinalFailed
}

// whyNamed explains a queue or else a node. As in Hadoop, anyone may see those.
func (rm *RM) whyNamed(name string) (e explain.Explanation, err error) {
	var paths []string
	var refused []yarn.NodeReport
	rm.step(func(core *cluster.Cluster) {
		refused = core.RefusedNodes()
		for _, rights := range core.QueueRights(acl.User{}) {
			paths = append(paths, rights.Queue)
		}
	})
	switch paths = explain.FindQueues(name, paths); len(paths) {
	case 0:
	case 1:
		e = explain.Explanation{Subject: paths[0], Kind: explain.KindQueue}
		err = rm.explainQueue(paths[0], &e)
		e.Conclude("Nothing is held up in this queue.")
		return e, err
	default:
		return e, ambiguous(name, paths)
	}

	switch nodes := explain.FindNodes(name, append(rm.nodes(), refused...)); len(nodes) {
	case 0:
		return e, web.Unknown.Errorf("%.200q holds no id of an application, attempt or container, and names no queue or node of this cluster.", name)
	case 1:
		e = explain.Explanation{Subject: nodes[0].String(), Kind: explain.KindNode}
		err = rm.explainNode(nodes[0], &e)
		e.Conclude("Nothing is known to be wrong with this node.")
		return e, err
	default:
		return e, ambiguous(name, nodes)
	}
}

func ambiguous[T any](name string, candidates []T) error {
	const most = 10
	var names []string
	for _, candidate := range candidates[:min(len(candidates), most)] {
		names = append(names, fmt.Sprint(candidate))
	}
	if len(candidates) > most {
		names = append(names, fmt.Sprintf("and %d more", len(candidates)-most))
	}
	return web.BadSubject.Errorf("%.200q could mean any of these, so name one: %s.", name, strings.Join(names, ", "))
}
