package yarncmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/logprint"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// readReport goes on without a ResourceManager if the store has the application.
func (run *logsRun) readReport(ctx context.Context) error {
	if run.noManager != nil {
		return nil //nolint:nilerr // that has been said
	}
	first := run.report.ID != run.application && !run.ended
	report, err := applicationReport(ctx, run.session, run.application)
	switch {
	case err == nil:
		run.report, run.standing = report.Yarn(), logstore.StandingOf(report)
		run.ended = run.report.State.Ended()
		return run.openStore(ctx)
	case first && (errors.Is(err, peer.ErrUnreachable) || errors.Is(err, peer.ErrNotAuthenticated) && run.self.HasFileToken()):
		run.noManager = err
	case !errors.Is(err, yarn.ErrApplicationNotFound):
		return err
	case !run.ended:
		run.warnf("the ResourceManager does not know %s, or no longer; looking on the nodes and among the aggregated logs", run.application)
	}
	run.report, run.standing, run.ended = yarn.ApplicationReport{}, logstore.StandingOf(nil), true
	if err := run.openStore(ctx); err != nil || run.noManager == nil {
		return err
	}
	if run.store == nil {
		return fmt.Errorf("%w; nor were aggregated logs found: %s", run.noManager, run.noStore.Error())
	}
	run.warnf("%v; reading only the aggregated logs, which lack whatever has not been uploaded", run.noManager)
	return nil
}

// locate gives the containers that are wanted, in order, and whether there will be no more.
func (run *logsRun) locate(ctx context.Context) (containers []logprint.Container, over bool, err error) {
	if err := run.readReport(ctx); err != nil {
		return nil, false, err
	}
	attempts, err := run.attempts(ctx)
	if err != nil {
		return nil, false, err
	}
	sweep := logprint.Sweep{Application: run.application}
	wanted := func(id yarn.ContainerID) bool { return slices.Contains(sweep.Sought, id) }
	switch {
	case run.has("am"):
		if sweep.Sought, over, err = run.chooseMasters(attempts); err != nil {
			return nil, false, err
		}
		containers, err = run.lookUp(ctx, sweep.Sought)
	case run.has("containerId"):
		sweep.Sought = []yarn.ContainerID{run.container}
		containers, err = run.lookUp(ctx, sweep.Sought)
		over = len(containers) == 0 || containers[0].Ended
	default:
		wanted = func(id yarn.ContainerID) bool { return run.attempt.Number == 0 || id.Attempt == run.attempt }
		over = slices.ContainsFunc(attempts, func(a yarn.AttemptReport) bool { return a.ID == run.attempt && attemptIsOver(a) })
		containers, err = run.containersOfAll(ctx, attempts, &sweep)
	}
	if err != nil {
		return nil, false, err
	}
	over = over || run.ended

	sweep.Known = records(containers, func(c logprint.Container) yarn.ContainerID { return c.ID })
	forgotten := sweep.Onward || slices.ContainsFunc(sweep.Sought, func(id yarn.ContainerID) bool { return !slices.Contains(sweep.Known, id) })
	whole := run.wantsAll()
	forgotten = forgotten || whole && run.ended && slices.ContainsFunc(run.standing.Outstanding(), func(node yarn.NodeID) bool {
		return !slices.ContainsFunc(containers, func(c logprint.Container) bool { return c.Node == node })
	})
	// A follower sweeps at the start, and at the end for what came and went between two of its looks.
	if (forgotten || whole && run.ended) && (!run.swept || over) {
		more, err := run.seek(ctx, &sweep, forgotten)
		if err != nil {
			return nil, false, err
		}
		containers = append(containers, slices.DeleteFunc(more, func(c logprint.Container) bool { return !wanted(c.ID) })...)
	}
	containers = run.withUploads(containers, wanted)
	slices.SortFunc(containers, func(a, b logprint.Container) int { return a.ID.Compare(b.ID) })
	containers = slices.DeleteFunc(containers, func(c logprint.Container) bool { return !run.isOn(c.Node) })
	for _, c := range containers {
		run.located[c.Node] = true
	}
	return containers, over, nil
}

// wantsAll is false if the command line picks out containers.
func (run *logsRun) wantsAll() bool { return !run.has("am") && !run.has("containerId") }

// isOn compares as the store names nodes, which is all that is known of some.
func (run *logsRun) isOn(node yarn.NodeID) bool {
	return !run.has("nodeAddress") || strings.EqualFold(nodeFileName(node), strings.ReplaceAll(run.value("nodeAddress"), ":", "_"))
}

func attemptIsOver(a yarn.AttemptReport) bool {
	return a.State == yarn.AttemptFinished || a.State == yarn.AttemptFailed || a.State == yarn.AttemptKilled
}

// attempts are oldest first.
func (run *logsRun) attempts(ctx context.Context) ([]yarn.AttemptReport, error) {
	if run.report.ID != run.application {
		if !run.has("am") {
			return nil, nil
		}
		err := run.readUploads(ctx, true)
		return run.uploadedAttempts(), err
	}
	response, err := ask(ctx, run.session, protocol.GetAttempts, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(run.application)})
	attempts := pb.Map(response.GetApplicationAttempts(), (*pb.AttemptReport).Yarn)
	slices.SortFunc(attempts, func(a, b yarn.AttemptReport) int { return a.ID.Compare(b.ID) })
	return attempts, err
}

// chooseMasters also reports whether all that were named by number have ended.
func (run *logsRun) chooseMasters(attempts []yarn.AttemptReport) (masters []yarn.ContainerID, over bool, _ error) {
	over = !run.allMasters && !slices.Contains(run.masters, latestAttempt)
	for _, number := range run.masters {
		if number > len(attempts) && !run.allMasters && (run.ended || !run.has("follow")) {
			return nil, false, refusedf("ERROR: Specified AM containerId (%d) exceeds the number of AM containers (%d).", number, len(attempts))
		}
		over = over && number <= len(attempts) && attemptIsOver(attempts[number-1])
	}
	for i, attempt := range attempts {
		chosen := run.allMasters || slices.Contains(run.masters, i+1) || i == len(attempts)-1 && slices.Contains(run.masters, latestAttempt)
		if chosen && attempt.AMContainer.Sequence != 0 {
			masters = append(masters, attempt.AMContainer)
		}
	}
	return masters, over, nil
}

// lookUp leaves out those that the ResourceManager does not know.
func (run *logsRun) lookUp(ctx context.Context, ids []yarn.ContainerID) (containers []logprint.Container, _ error) {
	if run.report.ID != run.application {
		return nil, nil
	}
	for _, id := range ids {
		response, err := ask(ctx, run.session, protocol.GetContainer, &pb.ContainerRequest{ContainerId: pb.FromContainerID(id)})
		if errors.Is(err, yarn.ErrContainerNotFound) || errors.Is(err, yarn.ErrAttemptNotFound) || errors.Is(err, yarn.ErrApplicationNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		containers = append(containers, run.place(response.GetContainerReport()))
	}
	return containers, nil
}

// containersOfAll has the sweep go onward unless the ResourceManager's lists can be taken for whole.
func (run *logsRun) containersOfAll(ctx context.Context, attempts []yarn.AttemptReport, sweep *logprint.Sweep) (containers []logprint.Container, _ error) {
	if run.report.ID != run.application {
		sweep.Onward = true
		sweep.Sought = []yarn.ContainerID{{Attempt: yarn.AttemptID{Application: run.application, Number: max(run.attempt.Number, 1)}, Sequence: 1}}
	}
	for _, attempt := range attempts {
		if run.attempt.Number != 0 && attempt.ID != run.attempt {
			continue
		}
		response, err := ask(ctx, run.session, protocol.GetContainers, &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(attempt.ID), WithEnded: new(true)})
		if err != nil {
			return nil, err
		}
		containers = append(containers, pb.Map(response.GetContainers(), run.place)...)
		sweep.Onward = sweep.Onward || !response.GetWithEnded()
		if master := attempt.AMContainer; master.Sequence != 0 {
			sweep.Sought = append(sweep.Sought, master) // if even that is not listed, the history was lost
		} else if !response.GetWithEnded() {
			sweep.Sought = append(sweep.Sought, yarn.ContainerID{Attempt: attempt.ID, Sequence: 1})
		}
	}
	return containers, nil
}

func (run *logsRun) place(wire *pb.ContainerReport) logprint.Container {
	report := wire.Yarn()
	return logprint.Container{ID: report.ID, Node: report.Node, Source: run.source(report.Node, report.NodeHTTPAddress), Ended: report.State == yarn.ContainerComplete}
}

func (run *logsRun) source(node yarn.NodeID, address string) *logread.Node {
	if run.sources[address] == nil {
		run.sources[address] = run.web.Node("node "+node.String(), address, run.self.UserName())
	}
	return run.sources[address]
}

func (run *logsRun) nodes(ctx context.Context) ([]yarn.NodeReport, error) {
	response, err := ask(ctx, run.session, protocol.GetNodes, &pb.NodesRequest{})
	return pb.Map(response.GetNodeReports(), (*pb.NodeReport).Yarn), err
}

// seek looks for containers of which there is no record: on the nodes, if some may be there, and after that in the store, where they go.
func (run *logsRun) seek(ctx context.Context, sweep *logprint.Sweep, onNodes bool) (containers []logprint.Container, _ error) {
	var doubts []error
	if onNodes && run.noManager == nil && !run.standing.Succeeded() {
		nodes, err := run.nodes(ctx)
		if err != nil {
			return nil, err
		}
		for _, node := range nodes {
			if run.isOn(node.ID) && slices.Contains([]yarn.NodeState{yarn.NodeRunning, yarn.NodeUnhealthy, yarn.NodeDecommissioning}, node.State) {
				sweep.Places = append(sweep.Places, logprint.Place{ID: node.ID, Node: run.source(node.ID, node.HTTPAddress)})
			}
		}
		containers, doubts = sweep.Run(ctx)
	}
	if err := run.readUploads(ctx, onNodes); err != nil {
		return nil, err
	}
	for _, doubt := range slices.DeleteFunc(doubts, run.explainedByUploads) {
		run.warnf("the logs of containers that have ended may be missing: %v", doubt)
	}
	run.swept = run.swept || onNodes
	return containers, nil
}

// stateOfSilent adds what the ResourceManager knows of a node that did not answer.
func (run *logsRun) stateOfSilent(ctx context.Context, gap logprint.Gap) string {
	if !errors.Is(gap.Err, logread.ErrNoAnswer) {
		return ""
	}
	if run.nodeReports == nil {
		run.nodeReports, _ = run.nodes(ctx) // the gap says enough without them
	}
	if i := slices.IndexFunc(run.nodeReports, func(node yarn.NodeReport) bool { return node.ID == gap.Node }); i >= 0 {
		return fmt.Sprintf("; the ResourceManager has it as %s", run.nodeReports[i].State)
	}
	return ""
}
