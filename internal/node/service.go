package node

import (
	"context"
	"errors"
	"net"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// serveContainers serves the container-management protocol. Which failures end a
// whole call, their exception classes and their first words are those of
// Hadoop's ContainerManagerImpl.
func (n *Node) serveContainers(listener net.Listener) {
	n.rpc = ipc.NewServer(ipc.ServerConfig{
		Authenticate: n.authenticate, Authorize: n.policy.Authorize, Protection: n.settings.Security.Protection,
		Observe: n.meters.Call, Logger: n.log, MaxFrame: n.settings.MaxFrameBytes,
	})
	protocol.StartContainers.Handle(n.rpc, n.startContainers)
	protocol.StopContainers.Handle(n.rpc, n.stopContainers)
	protocol.GetContainerStatuses.Handle(n.rpc, n.getContainerStatuses)
	protocol.UpdateContainers.Handle(n.rpc, func(ctx context.Context, caller ipc.Caller, request *pb.UpdateContainersRequest) (*pb.ContainerOutcomes, error) {
		return n.updateContainers(ctx, caller, request.UpdateContainerToken)
	})
	protocol.IncreaseContainers.Handle(n.rpc, func(ctx context.Context, caller ipc.Caller, request *pb.IncreaseContainersRequest) (*pb.ContainerOutcomes, error) {
		return n.updateContainers(ctx, caller, request.IncreaseContainers)
	})
	protocol.SignalOnNode.Handle(n.rpc, n.signalContainer)
	n.workers.Go(func() {
		if err := n.rpc.Serve(listener); err != nil {
			n.log.Error("the container port has stopped", "error", err)
		}
	})
}

func (n *Node) startContainers(ctx context.Context, caller ipc.Caller, request *pb.StartContainersRequest) (*pb.StartContainersResponse, error) {
	reply := &pb.StartContainersResponse{ServicesMetaData: n.auxiliary.metadata}
	admitted, err := n.admitAll(caller.Identity.(token.NM), request.StartContainerRequest, reply)
	if err != nil {
		n.log.Warn("refused a call to start containers", "caller", caller.User, "from", caller.Addr, "error", err)
		return nil, err
	}
	for _, l := range admitted {
		if err := n.journal.Wait(ctx, l.saved); err == nil {
			reply.SucceededRequests = append(reply.SucceededRequests, pb.FromContainerID(l.id))
		} else if ctx.Err() == nil {
			// The commit may yet succeed, but what is refused must not run.
			n.mu.Lock()
			n.stopLocked(l.container, stopReason{yarn.ExitAborted, "store-failed", errCannotSave(err).Error()})
			n.mu.Unlock()
			reply.FailedRequests = append(reply.FailedRequests, protocol.Failure(l.id, errCannotSave(err)))
		}
	}
	return reply, ctx.Err()
}

func (n *Node) stopContainers(ctx context.Context, caller ipc.Caller, request *pb.ContainerIDs) (*pb.ContainerOutcomes, error) {
	attempt := caller.Identity.(token.NM).Attempt
	reply := &pb.ContainerOutcomes{}
	for _, wireID := range request.ContainerId {
		if err := n.stopForAM(attempt, wireID.Yarn()); err != nil {
			reply.FailedRequests = append(reply.FailedRequests, protocol.Failure(wireID.Yarn(), err))
		} else {
			reply.SucceededRequests = append(reply.SucceededRequests, wireID)
		}
	}
	_ = n.journal.Wait(ctx, n.journal.Last()) // the containers stop even if the store is failing
	return reply, nil
}

func (n *Node) stopForAM(attempt yarn.AttemptID, id yarn.ContainerID) error {
	if id.Attempt.Application != attempt.Application {
		return yarn.ErrRefused.Withf("%s attempted to stop non-application container : %s", attempt, id)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.knownLocked(id) {
		return errNotHere(id)
	}
	if c := n.live[id]; c != nil {
		n.stopLocked(c, stoppedByAM)
	}
	return nil
}

func (n *Node) getContainerStatuses(_ context.Context, caller ipc.Caller, request *pb.ContainerIDs) (*pb.ContainerStatusesResponse, error) {
	attempt := caller.Identity.(token.NM).Attempt
	reply := &pb.ContainerStatusesResponse{}
	seen := map[yarn.ContainerID]bool{} // or a small call could ask for a huge reply
	for _, id := range pb.Map(request.ContainerId, (*pb.ContainerID).Yarn) {
		if seen[id] {
			continue
		}
		seen[id] = true
		if status, err := n.statusForAM(attempt, id); err != nil {
			reply.FailedRequests = append(reply.FailedRequests, protocol.Failure(id, err))
		} else {
			reply.Status = append(reply.Status, status)
		}
	}
	return reply, nil
}

func (n *Node) statusForAM(attempt yarn.AttemptID, id yarn.ContainerID) (*pb.ContainerStatus, error) {
	if id.Attempt.Application != attempt.Application {
		return nil, yarn.ErrRefused.Withf("%s attempted to get status for non-application container : %s", attempt, id)
	}
	n.mu.Lock()
	c, known := n.live[id], n.knownLocked(id)
	ended, hasEnded := n.ended[id]
	n.mu.Unlock()
	switch {
	case c != nil:
		status := pb.FromContainerStatus(yarn.ContainerStatus{ID: id, State: yarn.ContainerRunning, Size: c.size(), ExitStatus: yarn.ExitInvalid})
		status.Evidence = c.evidence()
		return status, nil
	case !known:
		return nil, errNotHere(id)
	case hasEnded:
		if record, err := n.read(id, ended); !errors.Is(err, store.ErrNotFound) { // else forgotten just now
			return containerStatus(record), nil
		}
	}
	return nil, yarn.ErrRefused.Withf("Container %s was recently stopped on node manager.", id)
}

func errNotHere(id yarn.ContainerID) error {
	return yarn.ErrRefused.Withf("Container %s is not handled by this NodeManager", id)
}
