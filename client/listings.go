package client

import (
	"context"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Filter selects applications. One must match some entry of each list that is not empty.
type Filter struct {
	States []yarn.ApplicationState
	Types  []string
	Users  []string
	Tags   []string
}

// Applications lists the applications that pass the filter, oldest first.
func (c *Client) Applications(ctx context.Context, filter Filter) ([]yarn.ApplicationReport, error) {
	states, err := wireStates(filter.States, pb.FromApplicationState)
	if err != nil {
		return nil, err
	}
	response, err := peer.Ask(ctx, c.rm, protocol.GetApplications, &pb.ApplicationsRequest{
		ApplicationStates: states, ApplicationTypes: filter.Types, Users: filter.Users, ApplicationTags: filter.Tags,
	})
	reports := pb.Map(response.GetApplications(), (*pb.ApplicationReport).Yarn)
	slices.SortFunc(reports, func(a, b yarn.ApplicationReport) int { return a.ID.Compare(b.ID) })
	return reports, err
}

// Attempts lists an application's attempts, oldest first.
func (c *Client) Attempts(ctx context.Context, id yarn.ApplicationID) ([]yarn.AttemptReport, error) {
	response, err := peer.Ask(ctx, c.rm, protocol.GetAttempts, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(id)})
	reports := pb.Map(response.GetApplicationAttempts(), (*pb.AttemptReport).Yarn)
	slices.SortFunc(reports, func(a, b yarn.AttemptReport) int { return a.ID.Compare(b.ID) })
	return reports, err
}

// Containers lists an attempt's containers, oldest first. Those that have ended may be missing.
// Their Evidence leaves out its History, Processes, Command, EmptyVariables and Logs, which Container gives.
func (c *Client) Containers(ctx context.Context, id yarn.AttemptID) ([]yarn.ContainerReport, error) {
	response, err := peer.Ask(ctx, c.rm, protocol.GetContainers, &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(id)})
	reports := pb.Map(response.GetContainers(), (*pb.ContainerReport).Yarn)
	slices.SortFunc(reports, func(a, b yarn.ContainerReport) int { return a.ID.Compare(b.ID) })
	return reports, err
}

// Container reports on one container, which may have ended.
func (c *Client) Container(ctx context.Context, id yarn.ContainerID) (yarn.ContainerReport, error) {
	response, err := peer.Ask(ctx, c.rm, protocol.GetContainer, &pb.ContainerRequest{ContainerId: pb.FromContainerID(id)})
	if err != nil {
		return yarn.ContainerReport{}, err
	}
	return response.GetContainerReport().Yarn(), nil
}

// Nodes lists the nodes that are in one of the states, or all if none is given, by id.
func (c *Client) Nodes(ctx context.Context, states ...yarn.NodeState) ([]yarn.NodeReport, error) {
	wanted, err := wireStates(states, pb.FromNodeState)
	if err != nil {
		return nil, err
	}
	response, err := peer.Ask(ctx, c.rm, protocol.GetNodes, &pb.NodesRequest{NodeStates: wanted})
	reports := pb.Map(response.GetNodeReports(), (*pb.NodeReport).Yarn)
	slices.SortFunc(reports, func(a, b yarn.NodeReport) int { return a.ID.Compare(b.ID) })
	return reports, err
}

func wireStates[State ~string, Wire any](states []State, convert func(State) *Wire) ([]Wire, error) {
	var wire []Wire
	for _, state := range states {
		number := convert(state)
		if number == nil {
			return nil, yarn.ErrUnsupported.Withf("there is no state %q", state)
		}
		wire = append(wire, *number)
	}
	return wire, nil
}
