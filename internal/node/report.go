package node

import (
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxEndedPerCall bounds a call's size. The rest follow at once, in more heartbeats.
const maxEndedPerCall = 500

// containersToReport returns every live container, and as many of the ended
// ones that the RM has not heard of as fit in a call.
func (n *Node) containersToReport() (containers []*records.Container) {
	ended := map[yarn.ContainerID]endedContainer{}
	n.mu.Lock()
	for _, c := range n.live {
		containers = append(containers, &records.Container{Grant: c.record.Grant})
	}
	for id, e := range n.ended {
		if e.reported {
			continue
		}
		if len(ended) == maxEndedPerCall {
			nudge(n.changed)
			break
		}
		ended[id] = e
	}
	n.mu.Unlock()
	for id, e := range ended {
		record, err := n.read(id, e)
		if err != nil {
			n.log.Error("cannot read how a container ended", "container", id, "error", err)
		}
		containers = append(containers, record)
	}
	return containers
}

func (n *Node) hasUnreported() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, ended := range n.ended {
		if !ended.reported {
			return true
		}
	}
	return false
}

// inventory lists what a registration tells an RM that may know nothing. Every
// end that is not yet forgotten is news again.
func (n *Node) inventory() (containers []*pb.NodeContainer, applications []*pb.ApplicationID) {
	n.mu.Lock()
	for id, ended := range n.ended {
		ended.reported = false
		n.ended[id] = ended
	}
	for id := range n.applications {
		applications = append(applications, pb.FromApplicationID(id))
	}
	n.mu.Unlock()
	for _, record := range n.containersToReport() {
		grant, status := record.Grant, statusOf(record.Grant, record.End)
		containers = append(containers, &pb.NodeContainer{
			ContainerId:         pb.FromContainerID(status.ID),
			ContainerState:      pb.FromContainerState(status.State),
			Resource:            pb.FromResources(status.Size),
			Priority:            pb.FromPriority(grant.GetPriority().Yarn()),
			Diagnostics:         &status.Diagnostics,
			ContainerExitStatus: new(int32(status.ExitStatus)),
			CreationTime:        grant.CreationTime,
			NodeLabelExpression: grant.NodeLabelExpression,
			Version:             grant.Version,
			AllocationRequestId: grant.AllocationRequestId,
			Evidence:            record.End.GetEvidence(),
		})
	}
	return containers, applications
}

func (n *Node) status(responseID int32, containers []*records.Container) *pb.NodeStatus {
	return &pb.NodeStatus{
		NodeId:     pb.FromNodeID(n.id),
		ResponseId: &responseID,
		ContainersStatuses: pb.Map(containers, func(record *records.Container) *pb.ContainerStatus {
			status := pb.FromContainerStatus(statusOf(record.Grant, record.End))
			status.Evidence = record.End.GetEvidence()
			return status
		}),
		NodeHealthStatus: n.health.status(),
	}
}

func (n *Node) heartbeatRequest(responseID int32) *pb.HeartbeatRequest {
	status := n.status(responseID, n.containersToReport())
	status.IncreasedContainers = n.takeIncreased()
	n.mu.Lock()
	defer n.mu.Unlock()
	return &pb.HeartbeatRequest{
		NodeStatus:                       status,
		LastKnownContainerTokenMasterKey: n.registration.ContainerKeys[0],
		LastKnownNmTokenMasterKey:        n.registration.NmKeys[0],
	}
}

// obey acts on the RM's reply to a heartbeat that delivered these statuses.
func (n *Node) obey(delivered []*pb.ContainerStatus, reply *pb.HeartbeatResponse) {
	n.mu.Lock()
	for _, status := range delivered {
		id := status.GetContainerId().Yarn()
		if ended, ok := n.ended[id]; ok && status.GetState() == pb.ContainerState_CONTAINER_STATE_COMPLETE {
			ended.reported = true
			n.ended[id] = ended
		}
	}
	for _, id := range pb.Map(reply.ContainersToBeRemovedFromNm, (*pb.ContainerID).Yarn) {
		if c := n.live[id]; c != nil {
			c.forget = true
		} else if ended, ok := n.ended[id]; ok {
			ended.forget = true
			n.ended[id] = ended
		}
	}
	for _, id := range reply.ContainersToCleanup {
		if c := n.live[id.Yarn()]; c != nil {
			n.stopLocked(c, stoppedByRM)
		}
	}
	for _, id := range reply.ApplicationsToCleanup {
		n.finishApplicationLocked(id.Yarn())
	}
	n.mu.Unlock()
	n.obeyUpdates(reply)
	n.forgetSettled()
}
