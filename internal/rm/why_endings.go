package rm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// explainEndings adds how the containers in scope ended, and what they used. It reads the history one record at a time.
func (rm *RM) explainEndings(ctx context.Context, caller string, scope yarn.ContainerID, e *explain.Explanation) error {
	id := scope.Attempt.Application
	app, err := rm.application(ctx, id)
	if err != nil {
		return err
	}
	if app.Over {
		if app.Report.Diagnostics, err = rm.archive.Diagnostics(id); err != nil {
			return err
		}
	}
	// The live ones are read first, so one that ends meanwhile is in both lists and not in neither.
	live := rm.liveContainers(id)
	var latest yarn.AttemptReport
	var running bool
	var sizes explain.SiteSizes
	if err := rm.stepDurably(ctx, id, func(core *cluster.Cluster) error {
		latest, running = core.AttemptReport(id)
		sizes = core.SiteSizes()
		return nil
	}); err != nil {
		return err
	}
	attempts, err := rm.attempts(id, latest, running)
	if err != nil {
		return err
	}

	endings := explain.NewEndings(app.Report, scope, sizes)
	for _, attempt := range attempts {
		if scope.Attempt.Number == 0 || attempt.ID == scope.Attempt {
			endings.AddAttempt(attempt)
		}
	}
	if i, found := findContainer(live, latest.AMContainer); found {
		e.AddMasterClues(live[i].ID, func() (yarn.LogSearch, error) { return rm.searchLogs(ctx, caller, live[i]) })
	}
	unknown, err := rm.eachWithEvidence(ctx, app.Report.User, scope, attempts, live, endings.AddContainer)
	if err != nil {
		return err
	}
	e.Unknown = append(e.Unknown, unknown...)
	rm.searchFailures(ctx, caller, &app, endings)
	endings.Explain(e)
	if scope.Sequence == 0 {
		rm.explainGaps(app.Report, attempts, e)
		rm.explainUploads(&app, e)
	}
	return nil
}

// eachWithEvidence gives the containers in scope that have ended, and then those of live that have not. It returns what it could not learn.
func (rm *RM) eachWithEvidence(
	ctx context.Context, owner string, scope yarn.ContainerID, attempts []yarn.AttemptReport, live []yarn.ContainerReport, add func(yarn.ContainerReport),
) (unknown []string, err error) {
	rm.awaitHistory(ctx)
	inScope := func(c yarn.ContainerID) bool {
		return scope.Attempt.Number == 0 || c.Attempt == scope.Attempt && (scope.Sequence == 0 || c == scope)
	}
	ended := make([]bool, len(live))
	for _, attempt := range attempts {
		if scope.Attempt.Number != 0 && attempt.ID != scope.Attempt {
			continue
		}
		for report := range sound(rm.log, rm.archive.Containers(attempt.ID)) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if i, found := findContainer(live, report.ID); found {
				ended[i] = true
			}
			if inScope(report.ID) {
				report.Evidence = rm.archive.Evidence(report.ID)
				add(report)
			}
		}
	}
	var unended []yarn.ContainerReport
	for i, report := range live {
		if !ended[i] && inScope(report.ID) {
			unended = append(unended, report)
		}
	}
	unknown = rm.addLiveEvidence(ctx, owner, unended)
	for _, report := range unended {
		add(report)
	}
	return unknown, nil
}

// searchFailures asks the nodes at once, and tells endings in order.
func (rm *RM) searchFailures(ctx context.Context, caller string, app *cluster.Application, endings *explain.Endings) {
	containers := endings.ToSearch()
	for _, container := range endings.ToSearchOnceUploaded() {
		if hasUploaded(app, container.Node) && rm.maySearchUploads(caller, app) {
			containers = append(containers, container)
		}
	}
	found, failures := make([]yarn.LogSearch, len(containers)), make([]error, len(containers))
	var searches sync.WaitGroup
	for i, container := range containers {
		searches.Go(func() { found[i], failures[i] = rm.searchAnywhere(ctx, caller, app, container) })
	}
	searches.Wait()
	for i, container := range containers {
		endings.Searched(container.ID, found[i], failures[i])
	}
}

// searchLogs asks in the caller's name, so that the node applies its own ACLs.
func (rm *RM) searchLogs(ctx context.Context, caller string, container yarn.ContainerReport) (yarn.LogSearch, error) {
	found, err := logread.ForDaemon(rm.settings.Web).Node("node "+container.Node.String(), container.NodeHTTPAddress, caller).Clues(ctx, container.ID)
	switch {
	case errors.Is(err, yarn.ErrUnsupported):
		err = fmt.Errorf("node %s is Hadoop's NodeManager, which cannot search", container.Node)
	case errors.Is(err, fs.ErrNotExist) && !errors.Is(err, logread.ErrDeleted):
		err = fmt.Errorf("they are gone from node %s", container.Node)
	}
	return found, err
}
