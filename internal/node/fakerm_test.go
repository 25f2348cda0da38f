package node

import (
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// fakeRM is what the ResourceManager holds and has seen. Its interval is an
// hour, so a test that hears of a change has heard of it at once.
type fakeRM struct {
	identifier          int64
	containerKey, nmKey token.Key
	interval            time.Duration
	// onHeartbeat sees each heartbeat first, and may replace the reply.
	onHeartbeat func(*pb.HeartbeatRequest) (*pb.HeartbeatResponse, error)
	orders      *pb.HeartbeatResponse // go out with the next reply
	registerErr error

	registrations []*pb.RegisterNodeRequest
	heartbeats    []*pb.HeartbeatRequest
	ends          map[yarn.ContainerID][]yarn.ContainerStatus
	unregistered  bool
}

func wireKey(key token.Key) *pb.MasterKey { return &pb.MasterKey{KeyId: &key.ID, Bytes: key.Secret} }

func (r *rig) serveTracker() {
	listener, err := net.Listen("tcp", r.settings.TrackerAddresses[0].String())
	must(r, err)
	if address := &r.settings.TrackerAddresses[0]; address.Port == 0 { // a running node reads it
		address.Port = listener.Addr().(*net.TCPAddr).Port
	}
	server := ipc.NewServer(ipc.ServerConfig{Logger: slog.New(slog.DiscardHandler)})
	protocol.RegisterNode.Handle(server, func(_ context.Context, _ ipc.Caller, request *pb.RegisterNodeRequest) (*pb.RegisterNodeResponse, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.rm.registrations = append(r.rm.registrations, request); r.rm.registerErr != nil {
			return nil, r.rm.registerErr
		}
		return &pb.RegisterNodeResponse{
			RmIdentifier: new(r.rm.identifier), ContainerTokenMasterKey: wireKey(r.rm.containerKey), NmTokenMasterKey: wireKey(r.rm.nmKey),
		}, nil
	})
	protocol.Heartbeat.Handle(server, func(_ context.Context, _ ipc.Caller, request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.rm.heartbeat(request)
	})
	protocol.UnregisterNode.Handle(server, func(context.Context, ipc.Caller, *pb.UnregisterNodeRequest) (*pb.Empty, error) {
		r.with(func(rm *fakeRM) { rm.unregistered = true })
		return &pb.Empty{}, nil
	})
	r.server = server
	go server.Serve(listener) //nolint:errcheck // Close awaits it
}

func (rm *fakeRM) heartbeat(request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
	rm.heartbeats = append(rm.heartbeats, request)
	if rm.onHeartbeat != nil {
		if reply, err := rm.onHeartbeat(request); reply != nil || err != nil {
			return reply, err
		}
	}
	for _, status := range pb.Map(request.NodeStatus.ContainersStatuses, (*pb.ContainerStatus).Yarn) {
		if status.State == yarn.ContainerComplete {
			rm.ends[status.ID] = append(rm.ends[status.ID], status)
		}
	}
	reply := &pb.HeartbeatResponse{}
	if rm.orders != nil {
		reply, rm.orders = rm.orders, nil
	}
	reply.ResponseId, reply.NextHeartBeatInterval = new(request.NodeStatus.GetResponseId()+1), new(rm.interval.Milliseconds())
	if request.LastKnownContainerTokenMasterKey.GetKeyId() != rm.containerKey.ID {
		reply.ContainerTokenMasterKey = wireKey(rm.containerKey)
	}
	if request.LastKnownNmTokenMasterKey.GetKeyId() != rm.nmKey.ID {
		reply.NmTokenMasterKey = wireKey(rm.nmKey)
	}
	return reply, nil
}

func (rm *fakeRM) lastHeartbeat() *pb.NodeStatus {
	if len(rm.heartbeats) == 0 {
		return nil
	}
	return rm.heartbeats[len(rm.heartbeats)-1].NodeStatus
}

func (rm *fakeRM) lastRegistration() *pb.RegisterNodeRequest {
	return rm.registrations[len(rm.registrations)-1]
}

func (r *rig) with(do func(*fakeRM)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do(&r.rm)
}

// registration is the node's latest.
func (r *rig) registration() (request *pb.RegisterNodeRequest) {
	r.with(func(rm *fakeRM) { request = rm.lastRegistration() })
	return request
}

func (r *rig) awaitRM(what string, done func(*fakeRM) bool) {
	r.Helper()
	r.await(what, func() (ok bool) {
		r.with(func(rm *fakeRM) { ok = done(rm) })
		return ok
	})
}

// order returns once the node has acted on a reply. It needs a short interval.
func (r *rig) order(orders *pb.HeartbeatResponse) {
	r.Helper()
	var before int
	r.with(func(rm *fakeRM) { rm.orders, before = orders, len(rm.heartbeats) })
	r.awaitRM("two heartbeats", func(rm *fakeRM) bool { return len(rm.heartbeats) >= before+2 })
}

// cleanUpOf is the order that says that applications have finished.
func cleanUpOf(applications ...yarn.ApplicationID) *pb.HeartbeatResponse {
	return &pb.HeartbeatResponse{ApplicationsToCleanup: pb.Map(applications, pb.FromApplicationID)}
}

// resync is the order to register again.
func resync() *pb.HeartbeatResponse {
	return &pb.HeartbeatResponse{NodeAction: pb.NodeAction_NODE_ACTION_RESYNC.Enum()}
}

// lively shortens the heartbeat interval, for a test in which the RM speaks first.
func (r *rig) lively() *rig {
	r.rm.interval = 5 * time.Millisecond
	return r
}
