package sim

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Node stands for a NodeManager. It costs a listener and a connection, unless it is in a crowd.
type Node struct {
	id           yarn.NodeID
	size         yarn.Resources
	tracker      *ipc.Client
	responseID   int32
	containerKey *pb.MasterKey

	mu      sync.Mutex
	nmKeys  token.Ring
	running map[yarn.ContainerID]*pb.ContainerStatus
	ended   []*pb.ContainerStatus // for the next heartbeat
}

// NewNode returns a node that listens on a loopback address of its own, from 127.1.0.1 up, so that
// the ResourceManager takes each for another host. It has not registered yet.
func (c *Cluster) NewNode(size yarn.Resources) (_ *Node, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	number := 1<<16 + len(c.nodes) + 1
	host := netip.AddrFrom4([4]byte{127, byte(number >> 16), byte(number >> 8), byte(number)})
	port := c.crowdPort
	if port == 0 {
		if port, err = c.listen(host); err != nil {
			return nil, err
		}
	}
	if len(c.trackers) < c.maxTrackers {
		c.trackers = append(c.trackers, ipc.NewClient(ipc.ClientConfig{Address: c.rm.Nodes, Protocol: protocol.Tracker, User: "yarn"}))
	}
	n := &Node{
		id:      yarn.NodeID{Host: host.String(), Port: int32(port)},
		size:    size,
		tracker: c.trackers[len(c.nodes)%c.maxTrackers],
		running: map[yarn.ContainerID]*pb.ContainerStatus{},
	}
	c.nodes[n.id] = n
	return n, nil
}

// ID is the address at which the node takes ApplicationMasters.
func (n *Node) ID() yarn.NodeID { return n.id }

// Register offers the node to the ResourceManager.
func (n *Node) Register(ctx context.Context) error {
	response, err := protocol.RegisterNode.Call(ctx, n.tracker, &pb.RegisterNodeRequest{
		NodeId:     pb.FromNodeID(n.id),
		HttpPort:   new(int32(0)),
		Resource:   pb.FromResources(n.size),
		NmVersion:  new("3.4.2"),
		NodeStatus: n.status(),
	})
	if err != nil {
		return fmt.Errorf("node %s: %w", n.id, err)
	}
	n.takeKeys(response.GetContainerTokenMasterKey(), response.GetNmTokenMasterKey())
	return n.refusal(response.GetNodeAction(), response.GetDiagnosticsMessage())
}

// Heartbeat lists the node's containers, and ends those that the ResourceManager names.
// It returns how long a real node would wait before the next.
func (n *Node) Heartbeat(ctx context.Context) (time.Duration, error) {
	response, err := protocol.Heartbeat.Call(ctx, n.tracker, &pb.HeartbeatRequest{
		NodeStatus:                       n.status(),
		LastKnownContainerTokenMasterKey: n.containerKey,
		LastKnownNmTokenMasterKey:        &pb.MasterKey{KeyId: new(n.nmKeys.Current.ID), Bytes: n.nmKeys.Current.Secret},
	})
	if err != nil {
		return 0, fmt.Errorf("node %s: %w", n.id, err)
	}
	n.responseID = response.GetResponseId()
	n.takeKeys(response.GetContainerTokenMasterKey(), response.GetNmTokenMasterKey())
	for _, id := range response.GetContainersToCleanup() {
		n.end(id.Yarn(), yarn.ExitKilledByRM)
	}
	for _, id := range response.GetApplicationsToCleanup() {
		n.endApplication(id.Yarn())
	}
	next := time.Duration(response.GetNextHeartBeatInterval()) * time.Millisecond
	return next, n.refusal(response.GetNodeAction(), response.GetDiagnosticsMessage())
}

func (n *Node) refusal(action pb.NodeAction, reason string) error {
	if action == pb.NodeAction_NODE_ACTION_NORMAL {
		return nil
	}
	return fmt.Errorf("node %s was told %s: %s", n.id, action, reason)
}

// status gives each ending once.
func (n *Node) status() *pb.NodeStatus {
	n.mu.Lock()
	defer n.mu.Unlock()
	containers := append(make([]*pb.ContainerStatus, 0, len(n.ended)+len(n.running)), n.ended...)
	n.ended = nil
	for _, status := range n.running {
		containers = append(containers, status)
	}
	return &pb.NodeStatus{
		NodeId:             pb.FromNodeID(n.id),
		ResponseId:         new(n.responseID),
		ContainersStatuses: containers,
		NodeHealthStatus:   &pb.NodeHealth{IsNodeHealthy: new(true), HealthReport: new(""), LastHealthReportTime: pb.Millis(time.Now())},
	}
}

func (n *Node) takeKeys(container, nm *pb.MasterKey) {
	if container != nil {
		n.containerKey = container
	}
	if nm != nil && (n.nmKeys.Current.IsZero() || nm.GetKeyId() != n.nmKeys.Current.ID) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.nmKeys = token.Ring{Previous: n.nmKeys.Current, Current: token.Key{ID: nm.GetKeyId(), Secret: nm.GetBytes()}}
	}
}

func (n *Node) start(id yarn.ContainerID, size yarn.Resources) {
	status := pb.FromContainerStatus(yarn.ContainerStatus{ID: id, State: yarn.ContainerRunning, Size: size, ExitStatus: yarn.ExitInvalid})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.running[id] = status
}

func (n *Node) end(id yarn.ContainerID, exit yarn.ExitStatus) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.endLocked(id, exit)
}

func (n *Node) endApplication(app yarn.ApplicationID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id := range n.running {
		if id.Attempt.Application == app {
			n.endLocked(id, yarn.ExitApplicationEnded)
		}
	}
}

// endLocked leaves the running status as it is, since a heartbeat may be encoding it.
func (n *Node) endLocked(id yarn.ContainerID, exit yarn.ExitStatus) {
	if running, ok := n.running[id]; ok {
		delete(n.running, id)
		status := running.Yarn()
		status.State, status.ExitStatus = yarn.ContainerComplete, exit
		n.ended = append(n.ended, pb.FromContainerStatus(status))
	}
}
