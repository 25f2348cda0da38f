package rm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/turns"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// locatePatience is less than a node waits for its answer, so that no registration is taken after a newer one.
const locatePatience = 17 * time.Second

func (rm *RM) handleNodes(server *ipc.Server) {
	protocol.RegisterNode.Handle(server, rm.registerNode)
	server.HandleBrief(protocol.Tracker, protocol.Heartbeat.Name, rm.serveHeartbeat)
	protocol.UnregisterNode.Handle(server, rm.unregisterNode)
}

func (rm *RM) registerNode(ctx context.Context, caller ipc.Caller, request *pb.RegisterNodeRequest) (*pb.RegisterNodeResponse, error) {
	if err := rm.policy.CheckNode(ctx, caller, request.GetNodeId().Yarn()); err != nil {
		return nil, err
	}
	registration := cluster.Registration{
		ID:           request.GetNodeId().Yarn(),
		HTTPPort:     request.GetHttpPort(),
		Version:      request.GetNmVersion(),
		Capacity:     request.GetResource().Yarn(),
		Physical:     request.GetPhysicalResource().Yarn(),
		MisnamedAt:   misnamedAt(request.GetNodeId().Yarn(), caller.Addr),
		Health:       health(request.GetNodeStatus().GetNodeHealthStatus()),
		Containers:   pb.Map(request.GetContainerStatuses(), nodeContainer),
		Applications: pb.Map(request.GetRunningApplications(), (*pb.ApplicationID).Yarn),
	}
	registration.Evidence = failureEvidence(request.GetContainerStatuses(), (*pb.NodeContainer).GetContainerExitStatus)
	saveEvidence(rm, request.GetContainerStatuses(), (*pb.NodeContainer).GetContainerState)
	var refusal error
	var report yarn.NodeReport
	response := &pb.RegisterNodeResponse{NodeAction: pb.NodeAction_NODE_ACTION_NORMAL.Enum(), RmIdentifier: &rm.era.Timestamp, RmVersion: &rm.version}
	batch, err := rm.stepLocated(ctx, &registration, func(core *cluster.Cluster) {
		if refusal = core.RegisterNode(registration); refusal == nil {
			response.AreNodeLabelsAcceptedByRm, response.DiagnosticsMessage = takeLabels(core, registration.ID, request.GetNodeLabels())
			report, _ = core.NodeReport(registration.ID)
			rm.takeUploads(core, registration.ID, request.GetLogAggregationReportsForApps())
		}
	})
	if err != nil {
		return nil, rm.later("The ResourceManager cannot locate the node yet: %v", err)
	}
	if refusal != nil {
		return rm.dismiss(refusal), nil //nolint:nilerr // the reply carries it
	}
	// The node has containers to keep, and the roster only says whom to wait for after a restart.
	_ = rm.await(ctx, batch)
	rm.log.Info("node registered", "node", registration.ID, "capacity", report.Capacity.String(), "rack", report.Rack, "containers", len(registration.Containers))
	rm.warnOfNode(registration, report)
	response.ContainerTokenMasterKey, response.NmTokenMasterKey = masterKey(rm.keys.container.current()), masterKey(rm.keys.nm.current())
	// The node keeps the custom resources that this ResourceManager does not count, as the next may.
	if report.Capacity.Custom = registration.Capacity.Custom; report.Capacity != registration.Capacity {
		response.Resource = pb.FromResources(report.Capacity)
	}
	return response, nil
}

// stepLocated finds a registering node's rack, and its addresses if the host lists need them, and then takes
// the step. It does not if the node should try again: a crowd after a restart must not land in the default rack.
func (rm *RM) stepLocated(ctx context.Context, r *cluster.Registration, input func(*cluster.Cluster)) (_ store.Batch, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, locatePatience, turns.ErrBusy)
	defer cancel()
	if r.Rack, err = rm.locator.rack(ctx, r.ID.Host); errors.Is(err, turns.ErrBusy) {
		return 0, err
	} else if err != nil && ctx.Err() == nil {
		rm.log.Warn("cannot find a node's rack, so it is in /default-rack", "node", fmt.Sprintf("%.300s", r.ID), "error", err)
	}
	rm.listing.RLock()
	defer rm.listing.RUnlock()
	if rm.listsByAddress {
		if r.Addresses, err = rm.locator.addresses(ctx, r.ID.Host); err != nil {
			return 0, err
		}
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return rm.step(input), nil
}

// dismiss is an answer and not an exception, which a node would retry.
func (rm *RM) dismiss(reason error) *pb.RegisterNodeResponse {
	rm.log.Warn("node refused", "reason", reason)
	return &pb.RegisterNodeResponse{NodeAction: pb.NodeAction_NODE_ACTION_SHUTDOWN.Enum(), DiagnosticsMessage: new(reason.Error())}
}

func (rm *RM) unregisterNode(ctx context.Context, caller ipc.Caller, request *pb.UnregisterNodeRequest) (*pb.Empty, error) {
	if err := rm.policy.CheckNode(ctx, caller, request.GetNodeId().Yarn()); err != nil {
		return nil, err
	}
	batch := rm.step(func(core *cluster.Cluster) { core.UnregisterNode(request.GetNodeId().Yarn()) })
	_ = rm.await(ctx, batch) // it has gone, whether or not that can be saved yet
	return &pb.Empty{}, nil
}

// health takes a node that says nothing as healthy: before 3.3, Hadoop's registered without saying.
func health(m *pb.NodeHealth) cluster.Health {
	return cluster.Health{Healthy: m == nil || m.GetIsNodeHealthy(), Report: m.GetHealthReport(), Checked: pb.Time(m.GetLastHealthReportTime())}
}

func nodeContainer(m *pb.NodeContainer) cluster.NodeContainer {
	status := &pb.ContainerStatus{
		ContainerId: m.GetContainerId(),
		State:       m.ContainerState,
		Diagnostics: m.Diagnostics,
		ExitStatus:  m.ContainerExitStatus,
		Capability:  m.GetResource(),
	}
	return cluster.NodeContainer{
		ContainerStatus: status.Yarn(),
		Priority:        m.GetPriority().Yarn(),
		RequestID:       m.GetAllocationRequestId(),
		Version:         m.GetVersion(),
		Label:           m.GetNodeLabelExpression(),
		Created:         pb.Time(m.GetCreationTime()),
	}
}

func masterKey(key token.Key) *pb.MasterKey { return &pb.MasterKey{KeyId: &key.ID, Bytes: key.Secret} }
