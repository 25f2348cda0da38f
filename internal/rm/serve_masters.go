package rm

import (
	"context"
	"errors"
	"math"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (rm *RM) handleMasters(server *ipc.Server) {
	protocol.RegisterAM.Handle(server, rm.registerAM)
	server.HandleBrief(protocol.Master, protocol.Allocate.Name, protocol.Allocate.Handler(rm.allocate))
	protocol.FinishAM.Handle(server, rm.finishAM)
}

// claimOf is the token under which an ApplicationMaster connected.
func claimOf(caller ipc.Caller) token.AMRM { return caller.Identity.(token.AMRM) }

func (rm *RM) registerAM(ctx context.Context, caller ipc.Caller, request *pb.RegisterAMRequest) (*pb.RegisterAMResponse, error) {
	if len(request.GetPlacementConstraints()) > 0 {
		return nil, unsupported("placement constraints")
	}
	id := claimOf(caller).Attempt
	endpoint := yarn.Endpoint{Host: request.GetHost(), Port: request.GetRpcPort(), TrackingURL: request.GetTrackingUrl()}
	var welcome cluster.Welcome
	var err error
	var launchSaved store.Batch
	var acls acl.Application
	batch := rm.step(func(core *cluster.Cluster) {
		launchSaved = rm.saver.Latest(id.Application)
		welcome, err = core.RegisterAM(id, endpoint)
		_, _, acls, _ = core.Access(id.Application)
	})
	if err != nil {
		return nil, err
	}
	// A second registration would be refused, so a failing store must not make it try again.
	_ = rm.await(ctx, max(launchSaved, batch))
	rm.log.Info("ApplicationMaster registered", "attempt", id, "inherited", len(welcome.Inherited))

	scheduled := []pb.ScheduledResource{pb.ScheduledResource_SCHEDULED_RESOURCE_MEMORY}
	if rm.site.Load().Config.CountVCores {
		scheduled = append(scheduled, pb.ScheduledResource_SCHEDULED_RESOURCE_CPU)
	}
	return &pb.RegisterAMResponse{
		MaximumCapability:              pb.FromResources(welcome.MaximumSize),
		ClientToAmTokenMasterKey:       rm.clientKey(id).Secret,
		ApplicationAcls:                pb.FromACLs(acls.View.String(), acls.Modify.String()),
		Queue:                          &welcome.Queue,
		ContainersFromPreviousAttempts: rm.signed(welcome.Inherited, welcome.User),
		NmTokensFromPreviousAttempts:   rm.nodeTokens(id, welcome.Introduce, welcome.User),
		SchedulerResourceTypes:         scheduled,
		ResourceTypes:                  rm.resourceTypes(),
	}, nil
}

func (rm *RM) allocate(_ context.Context, caller ipc.Caller, request *pb.AllocateRequest) (*pb.AllocateResponse, error) {
	if err := checkAllocate(request); err != nil {
		return nil, err
	}
	claim := claimOf(caller)
	input := cluster.AllocateRequest{
		ResponseID:  request.GetResponseId(),
		Progress:    request.GetProgress(),
		Asks:        pb.Map(request.GetAsk(), (*pb.ResourceRequest).Yarn),
		Releases:    pb.Map(request.GetRelease(), (*pb.ContainerID).Yarn),
		Resizes:     pb.Map(request.GetUpdateRequests(), resizeRequest),
		Blacklist:   request.GetBlacklistRequest().GetBlacklistAdditions(),
		Unblacklist: request.GetBlacklistRequest().GetBlacklistRemovals(),
		TrackingURL: request.GetTrackingUrl(),
	}
	var reply cluster.Allocation
	var err error
	rm.step(func(core *cluster.Cluster) { reply, err = core.Allocate(claim.Attempt, input) })
	if err != nil {
		return nil, err
	}

	response := &pb.AllocateResponse{
		ResponseId:                     &reply.ResponseID,
		ContainersFromPreviousAttempts: rm.signed(reply.Inherited, reply.User),
		UpdatedNodes:                   pb.Map(reply.ChangedNodes, nodeUpdate),
		Limit:                          pb.FromResources(reply.Headroom),
		NumClusterNodes:                new(int32(reply.NodeCount)),
		ApplicationPriority:            pb.FromPriority(reply.Priority),
		Preempt:                        rm.preemption(reply.Warning),
		UpdateErrors:                   pb.Map(reply.NotResized, updateError),
		UpdatedContainers: pb.Map(reply.Resized, func(r cluster.Resized) *pb.UpdatedContainer {
			return &pb.UpdatedContainer{UpdateType: updateType(r.Increased), Container: rm.sign(r.Grant, reply.User)}
		}),
	}
	bulk := pb.NewAllocateBulk(len(reply.Granted), len(reply.Completed))
	for _, grant := range reply.Granted {
		grant.Token = rm.containerToken(grant, reply.User)
		bulk.Granted(grant.Container)
	}
	for _, status := range reply.Completed {
		bulk.Completed(status)
	}
	for _, node := range reply.Introduce {
		bulk.NodeToken(node, rm.nmToken(claim.Attempt, node, reply.User))
	}
	bulk.AddTo(response)
	if next := rm.keys.amrm.ring().Next; !next.IsZero() && next.ID != claim.KeyID {
		response.AmRmToken = pb.FromToken(rm.amrmToken(claim.Attempt))
	}
	return response, nil
}

func (rm *RM) finishAM(ctx context.Context, caller ipc.Caller, request *pb.FinishAMRequest) (*pb.FinishAMResponse, error) {
	id := claimOf(caller).Attempt
	err := rm.stepDurably(ctx, id.Application, func(core *cluster.Cluster) error {
		return core.FinishAM(id, request.GetFinalApplicationStatus().Yarn(), request.GetDiagnostics(), request.GetTrackingUrl())
	})
	// The call may be a repeat, from after the application has left memory.
	if errors.Is(err, yarn.ErrAttemptNotFound) && rm.findDone(id.Application) == nil {
		err = nil
	}
	rm.noteFinishing(id, err)
	return &pb.FinishAMResponse{IsUnregistered: new(true)}, err
}

// maxFinishing bounds the attempts that never come back.
const maxFinishing = 100_000

func (rm *RM) noteFinishing(id yarn.AttemptID, outcome error) {
	exception, _ := errors.AsType[*ipc.Error](outcome)
	putOff := exception != nil && (exception.Class == ipc.RetriableException || exception.Class == ipc.StandbyException)
	rm.mu.Lock()
	defer rm.mu.Unlock()
	if len(rm.finishing) == maxFinishing {
		clear(rm.finishing)
	}
	if delete(rm.finishing, id); putOff {
		rm.finishing[id] = true
	}
}

func (rm *RM) signed(grants []cluster.Grant, user string) []*pb.Container {
	return pb.Map(grants, func(grant cluster.Grant) *pb.Container { return rm.sign(grant, user) })
}

func (rm *RM) sign(grant cluster.Grant, user string) *pb.Container {
	grant.Token = rm.containerToken(grant, user)
	return pb.FromContainer(grant.Container)
}

func resizeRequest(m *pb.UpdateRequest) cluster.ResizeRequest {
	return cluster.ResizeRequest{
		ID:       m.GetContainerId().Yarn(),
		Version:  m.GetContainerVersion(),
		Size:     m.GetCapability().Yarn(),
		Increase: m.GetUpdateType() == pb.UpdateType_UPDATE_TYPE_INCREASE_RESOURCE,
	}
}

func updateType(increase bool) *pb.UpdateType {
	if increase {
		return pb.UpdateType_UPDATE_TYPE_INCREASE_RESOURCE.Enum()
	}
	return pb.UpdateType_UPDATE_TYPE_DECREASE_RESOURCE.Enum()
}

func updateError(r cluster.ResizeRefusal) *pb.UpdateError {
	return &pb.UpdateError{
		Reason:                  new(string(r.Reason)),
		CurrentContainerVersion: &r.CurrentVersion,
		UpdateRequest: &pb.UpdateRequest{
			ContainerId:      pb.FromContainerID(r.ID),
			ContainerVersion: &r.Version,
			Capability:       pb.FromResources(r.Size),
			UpdateType:       updateType(r.Increase),
		},
	}
}

func (rm *RM) nodeTokens(id yarn.AttemptID, nodes []yarn.NodeID, user string) []*pb.NodeToken {
	return pb.Map(nodes, func(node yarn.NodeID) *pb.NodeToken {
		return &pb.NodeToken{NodeId: pb.FromNodeID(node), Token: pb.FromToken(rm.nmToken(id, node, user))}
	})
}

func nodeUpdate(report yarn.NodeReport) *pb.NodeReport {
	m := pb.FromNodeReport(report)
	switch report.State {
	case yarn.NodeRunning:
		m.NodeUpdateType = pb.NodeUpdate_NODE_UPDATE_USABLE.Enum()
	case yarn.NodeDecommissioning:
		m.NodeUpdateType = pb.NodeUpdate_NODE_UPDATE_DECOMMISSIONING.Enum()
	default:
		m.NodeUpdateType = pb.NodeUpdate_NODE_UPDATE_UNUSABLE.Enum()
	}
	return m
}

// preemption words a warning as the site's scheduler would in Hadoop.
func (rm *RM) preemption(w cluster.Warning) *pb.Preemption {
	config := &rm.site.Load().Config
	if config.Fair {
		return pb.StrictPreemption(w.Containers)
	}
	// The capacity scheduler counts in the smallest containers, whose memory and vcores are above zero.
	least := config.Minimum
	count := math.Ceil(float64(w.Total.MemoryMiB) / float64(least.MemoryMiB))
	if config.CountVCores {
		count = max(count, math.Ceil(float64(w.Total.VCores)/float64(least.VCores)))
	}
	return pb.NegotiablePreemption(w.Containers, least, int32(min(count, math.MaxInt32)))
}
