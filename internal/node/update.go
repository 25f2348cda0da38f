package node

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A container is resized by a newer token, which an AM brings or, for a decrease, a heartbeat's reply.

func (n *Node) updateContainers(ctx context.Context, caller ipc.Caller, tokens []*pb.Token) (*pb.ContainerOutcomes, error) {
	attempt := caller.Identity.(token.NM).Attempt
	reply := &pb.ContainerOutcomes{}
	for _, signed := range tokens {
		grant, err := n.verify(signed.Yarn())
		if err != nil {
			return nil, err
		}
		id := grant.GetContainerId().Yarn()
		if id.Attempt.Application == attempt.Application {
			err = n.resize(grant)
		} else {
			err = yarn.ErrRefused.Withf("%s attempted to update non-application container : %s", attempt, id)
		}
		if err != nil {
			reply.FailedRequests = append(reply.FailedRequests, protocol.Failure(id, err))
		} else {
			reply.SucceededRequests = append(reply.SucceededRequests, grant.ContainerId)
		}
	}
	if err := n.journal.Wait(ctx, n.journal.Last()); err != nil {
		return nil, errCannotSave(err)
	}
	return reply, nil
}

// resize applies a genuine token to a live container.
func (n *Node) resize(grant *pb.ContainerTokenIdentifier) error {
	n.mu.Lock()
	c, err := n.replaceGrantLocked(grant)
	n.mu.Unlock()
	if err != nil {
		return err
	}
	nudge(n.changed)
	c.log.Info("container resized", "size", grant.GetResource().Yarn(), "version", grant.GetVersion())
	return c.applySize()
}

func (n *Node) replaceGrantLocked(grant *pb.ContainerTokenIdentifier) (*container, error) {
	id := grant.GetContainerId().Yarn()
	c := n.live[id]
	if c == nil || c.record.End != nil {
		return nil, errNotHere(id)
	}
	old := c.record.Grant
	switch now := time.Now().UnixMilli(); {
	case grant.GetExpiryTimeStamp() < now:
		return nil, yarn.ErrRefused.Withf("Unauthorized request to increase container resource.\nThis token is expired. current time is %d found %d", now, grant.GetExpiryTimeStamp())
	case grant.GetRmIdentifier() != n.registration.RmIdentifier:
		return nil, yarn.ErrInvalidContainer.Withf("Container %s rejected as it is allocated by a previous RM", id)
	case grant.GetVersion() <= old.GetVersion():
		return nil, yarn.ErrRefused.Withf("Container %s has update version [%d] <= Current version [%d]", id, grant.GetVersion(), old.GetVersion())
	case grant.GetExecutionType() != pb.ExecutionType_EXECUTION_TYPE_GUARANTEED:
		return nil, yarn.ErrUnsupported.Withf("Opportunistic containers are not supported")
	}
	// Only the size is taken: a stock RM marks an AM's own container as a task when it resizes it.
	resized := proto.CloneOf(old)
	resized.Resource, resized.Version = grant.Resource, grant.Version
	resized.ExpiryTimeStamp = new(max(old.GetExpiryTimeStamp(), grant.GetExpiryTimeStamp()))
	c.record.Grant = resized
	c.increased = c.increased || !resized.GetResource().Yarn().FitsIn(old.GetResource().Yarn())
	n.journal.Append(c.save())
	return c, nil
}

// takeIncreased lists the containers that have grown since the last heartbeat.
func (n *Node) takeIncreased() (increased []*pb.Container) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.live {
		if grant := c.record.Grant; c.increased {
			c.increased = false
			increased = append(increased, &pb.Container{Id: grant.ContainerId, Resource: grant.Resource, Version: grant.Version})
		}
	}
	return increased
}

// obeyUpdates carries out a heartbeat reply's resizes and signals. The RM may repeat a resize, or be too late with either.
func (n *Node) obeyUpdates(reply *pb.HeartbeatResponse) {
	for _, update := range reply.ContainersToUpdate {
		grant, err := n.verify(update.GetContainerToken().Yarn())
		if err == nil {
			err = n.resize(grant)
		}
		if err != nil {
			n.log.Info("not resizing a container", "container", update.GetId().Yarn(), "reason", err)
		}
	}
	for _, request := range reply.ContainersToSignal {
		if err := n.signal(request); err != nil {
			n.log.Info("not signalling a container", "container", request.GetContainerId().Yarn(), "reason", err)
		}
	}
}

func (n *Node) signalContainer(_ context.Context, caller ipc.Caller, request *pb.SignalRequest) (*pb.Empty, error) {
	attempt, id := caller.Identity.(token.NM).Attempt, request.GetContainerId().Yarn()
	if id.Attempt.Application != attempt.Application {
		return nil, yarn.ErrRefused.Withf("%s attempted to signal non-application container : %s", attempt, id)
	}
	return &pb.Empty{}, n.signal(request)
}

// signal does nothing to a container that has just ended.
func (n *Node) signal(request *pb.SignalRequest) error {
	id, signal := request.GetContainerId().Yarn(), request.GetCommand().Yarn()
	n.mu.Lock()
	c, known := n.live[id], n.knownLocked(id)
	n.mu.Unlock()
	switch {
	case !known:
		return errNotHere(id)
	case signal == "":
		return yarn.ErrUnsupported.Withf("The signal %d is not supported", request.GetCommand())
	case c == nil:
		return nil
	}
	c.log.Info("signalling the container", "signal", signal)
	return c.signal(signal)
}
