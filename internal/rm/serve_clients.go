package rm

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
)

func (rm *RM) handleClients(server *ipc.Server) {
	protocol.NewApplication.Handle(server, rm.newApplication)
	protocol.SubmitApplication.Handle(server, rm.submit)
	protocol.KillApplication.Handle(server, rm.kill)
	protocol.FailAttempt.Handle(server, rm.failAttempt)
	protocol.SignalContainer.Handle(server, rm.signal)
	protocol.MoveApplication.Handle(server, rm.move)
	protocol.UpdatePriority.Handle(server, rm.updatePriority)
	protocol.UpdateTimeouts.Handle(server, rm.updateTimeouts)
	rm.handleDelegation(server)

	protocol.GetApplication.Handle(server, rm.getApplication)
	protocol.GetApplications.Handle(server, rm.getApplications)
	protocol.GetAttempt.Handle(server, rm.getAttempt)
	protocol.GetAttempts.Handle(server, rm.getAttempts)
	protocol.GetContainer.Handle(server, rm.getContainer)
	protocol.GetContainers.Handle(server, rm.getContainers)

	protocol.GetNodes.Handle(server, rm.getNodes)
	protocol.GetMetrics.Handle(server, rm.getMetrics)
	rm.handleLabelQueries(server)
	protocol.GetQueue.Handle(server, rm.getQueue)
	protocol.GetQueueRights.Handle(server, rm.getQueueRights)
	protocol.GetResourceTypes.Handle(server, rm.getResourceTypes)
}

func (rm *RM) kill(ctx context.Context, caller ipc.Caller, request *pb.KillRequest) (_ *pb.KillResponse, err error) {
	id := request.GetApplicationId().Yarn()
	defer func() {
		rm.audit(caller, protocol.KillApplication.Name, details{"application": id, "message": request.GetDiagnostics()}, err)
	}()
	if err := rm.checkModify(caller, id); err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(caller.Addr.String())
	reason := fmt.Sprintf("Application %s was killed by user %s at %s", id, caller.User, host)
	if message := strings.TrimSpace(request.GetDiagnostics()); message != "" {
		reason += " with diagnostic message: " + message
	}
	err = rm.withApplication(ctx, id, func(core *cluster.Cluster) { core.Kill(id, reason) })
	return &pb.KillResponse{IsKillCompleted: new(true)}, err
}

func (rm *RM) failAttempt(ctx context.Context, caller ipc.Caller, request *pb.AttemptRequest) (_ *pb.Empty, err error) {
	id := request.GetApplicationAttemptId().Yarn()
	defer func() {
		rm.audit(caller, protocol.FailAttempt.Name, details{"application": id.Application, "attempt": id}, err)
	}()
	if err := rm.checkModify(caller, id.Application); err != nil {
		return nil, err
	}
	if _, err := rm.attempt(ctx, id); err != nil {
		return nil, err
	}
	return &pb.Empty{}, rm.withApplication(ctx, id.Application, func(core *cluster.Cluster) { core.FailAttempt(id) })
}

func (rm *RM) signal(_ context.Context, caller ipc.Caller, request *pb.SignalRequest) (_ *pb.Empty, err error) {
	signal := cluster.Signal{ID: request.GetContainerId().Yarn(), Signal: request.GetCommand().Yarn()}
	defer func() {
		rm.audit(caller, protocol.SignalContainer.Name, details{"application": signal.ID.Attempt.Application, "container": signal.ID, "signal": signal.Signal}, err)
	}()
	if signal.Signal == "" {
		return nil, unsupported(fmt.Sprint("the signal ", request.GetCommand()))
	}
	if err := rm.checkModify(caller, signal.ID.Attempt.Application); err != nil {
		return nil, err
	}
	rm.step(func(core *cluster.Cluster) { err = core.Signal(signal) })
	if err == nil {
		rm.log.Info("container to be signalled", "container", signal.ID, "signal", signal.Signal, "user", caller.User)
	}
	return &pb.Empty{}, err
}
