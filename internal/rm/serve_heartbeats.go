package rm

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxReused bounds the heartbeats whose memory is used again.
const maxReused = 64 << 10

var spareHeartbeats = sync.Pool{New: func() any { return new(pb.Heartbeat) }}

func (rm *RM) serveHeartbeat(ctx context.Context, caller ipc.Caller, encoded []byte) (proto.Message, error) {
	request := spareHeartbeats.Get().(*pb.Heartbeat)
	if len(encoded) <= maxReused {
		defer spareHeartbeats.Put(request)
	}
	if err := protocol.Heartbeat.Read(encoded, request.Read); err != nil {
		return nil, err
	}
	if err := rm.policy.CheckNode(ctx, caller, request.Node); err != nil {
		return nil, protocol.Exception(err)
	}
	return rm.heartbeat(request), nil
}

func (rm *RM) heartbeat(request *pb.Heartbeat) *pb.HeartbeatResponse {
	rest := request.Rest
	detailed := rest.GetNodeStatus().GetContainersStatuses()
	heartbeat := cluster.Heartbeat{
		ID:         request.Node,
		ResponseID: request.ResponseID,
		Health:     cluster.Health{Healthy: !request.Unhealthy, Report: request.HealthReport, Checked: pb.Time(request.HealthChecked)},
		Containers: request.Statuses,
		Preparing:  preparing(detailed),
		Measured:   cluster.Measured{Containers: cluster.Use(request.Containers), Machine: cluster.Use(request.Machine)},
		Leaving:    rest.GetLeaving(),
	}
	heartbeat.Evidence = failureEvidence(detailed, (*pb.ContainerStatus).GetExitStatus)
	saveEvidence(rm, detailed, (*pb.ContainerStatus).GetState)
	var orders cluster.Orders
	var lostTrack error
	response := &pb.HeartbeatResponse{NodeAction: pb.NodeAction_NODE_ACTION_NORMAL.Enum()}
	rm.step(func(core *cluster.Cluster) {
		if orders, lostTrack = core.Heartbeat(heartbeat); lostTrack == nil && orders.Shutdown == "" {
			response.AreNodeLabelsAcceptedByRm, response.DiagnosticsMessage = takeLabels(core, heartbeat.ID, rest.GetNodeLabels())
		}
		// One that is told to leave has sent these for the last time.
		if lostTrack == nil {
			rm.takeUploads(core, heartbeat.ID, rest.GetLogAggregationReportsForApps())
		}
	})

	switch {
	case lostTrack != nil:
		response.NodeAction, response.DiagnosticsMessage = pb.NodeAction_NODE_ACTION_RESYNC.Enum(), new(lostTrack.Error())
	case orders.Shutdown != "":
		response.NodeAction, response.DiagnosticsMessage = pb.NodeAction_NODE_ACTION_SHUTDOWN.Enum(), new(orders.Shutdown)
	default:
		if orders.Capacity != nil {
			response.Resource = pb.FromResources(*orders.Capacity)
		}
		response.ResponseId = new(orders.ResponseID)
		response.NextHeartBeatInterval = new(orders.Interval.Milliseconds())
		response.ContainersToCleanup = pb.Map(orders.Kill, pb.FromContainerID)
		response.AddContainersToForget(orders.Forget)
		response.ApplicationsToCleanup = pb.Map(orders.Finish, pb.FromApplicationID)
		response.ContainersToUpdate = pb.Map(orders.Resize, func(r cluster.Resize) *pb.Container { return rm.sign(r.Grant, r.User) })
		response.ContainersToSignal = pb.Map(orders.Signals, func(s cluster.Signal) *pb.SignalRequest {
			return &pb.SignalRequest{ContainerId: pb.FromContainerID(s.ID), Command: pb.FromSignal(s.Signal)}
		})
		response.ContainerTokenMasterKey = newerKey(&rm.keys.container, request.ContainerKey)
		response.NmTokenMasterKey = newerKey(&rm.keys.nm, request.NMKey)
		rm.exchangeTokens(request.Node, rest, response)
	}
	return response
}

// preparing lists the containers whose commands a node has yet to start.
func preparing(statuses []*pb.ContainerStatus) (ids []yarn.ContainerID) {
	for _, status := range statuses {
		if status.ContainerSubState != nil && status.GetContainerSubState() == pb.ContainerSubState_CONTAINER_SUB_STATE_SCHEDULED {
			ids = append(ids, status.GetContainerId().Yarn())
		}
	}
	return ids
}

// newerKey is the newest key, unless the node has it.
func newerKey(ring *keyring, key pb.KnownKey) *pb.MasterKey {
	if newest := ring.newest(); !key.Known || key.ID != newest.ID {
		return masterKey(newest)
	}
	return nil
}
