package node

import (
	"cmp"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	maxVariables = 1 << 16
	// maxBacklog is how much may be waiting for the disk before starts are refused.
	maxBacklog = 128 << 20

	runtimeVariable = "YARN_CONTAINER_RUNTIME_TYPE"
)

// admitAll sets containers on their way, and adds those that it refuses to the
// reply. A token that is not genuine, or credentials that do not parse, end the
// call; the containers before them go on.
func (n *Node) admitAll(nm token.NM, starts []*pb.ContainerStart, reply *pb.StartContainersResponse) (admitted []*launch, err error) {
	n.registering.RLock()
	defer n.registering.RUnlock()
	if n.unanswered {
		return nil, yarn.ErrNodeNotReady.Withf("Node %s starts nothing until the ResourceManager has answered its registration.", n.id)
	}
	for _, start := range starts {
		grant, err := n.verify(start.ContainerToken.Yarn())
		if err != nil {
			return nil, err
		}
		id := grant.GetContainerId().Yarn()
		credentials, err := token.ParseCredentials(start.ContainerLaunchContext.GetTokens())
		if err != nil {
			return nil, yarn.ErrRefused.Withf("The tokens in the launch context of %s cannot be read: %v", id, err)
		}
		l, err := n.admit(nm, grant, start.ContainerLaunchContext, credentials)
		switch {
		case errors.Is(err, yarn.ErrInvalidToken):
			return nil, err
		case err != nil:
			n.log.Warn("refused to start a container", "container", id, "error", err)
			reply.FailedRequests = append(reply.FailedRequests, protocol.Failure(id, err))
		default:
			admitted = append(admitted, l)
		}
	}
	return admitted, nil
}

func (n *Node) admit(nm token.NM, grant *pb.ContainerTokenIdentifier, wire *pb.LaunchContext, credentials token.Credentials) (*launch, error) {
	context := wire.Yarn()
	context.Credentials = credentials.Marshal()
	unfit := cmp.Or(checkLaunch(grant, wire), n.checkOwner(nm.Attempt.Application, grant.GetAppSubmitter()))
	var secrets map[string][]byte
	if unfit == nil {
		secrets, unfit = n.auxiliary.secrets(wire.ServiceData)
	}
	var payload store.Change
	if unfit == nil {
		payload = put(launchKeys+grant.GetContainerId().Yarn().String(), wire)
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.authorizeLocked(nm, grant); err != nil {
		return nil, err
	}
	nmKey := n.nmKeyLocked(nm) // the connection may have outlived it
	backlog, failure := n.journal.Backlog()
	switch {
	case nmKey == nil:
		return nil, yarn.ErrInvalidToken.Withf("Older NMToken should not be used while starting the container.")
	case unfit != nil:
		return nil, unfit
	case n.finished[nm.Attempt.Application] != 0:
		return nil, yarn.ErrRefused.Withf("Application %s has finished, so it can start no more containers", nm.Attempt.Application)
	case failure != nil:
		return nil, errCannotSave(failure)
	case backlog > maxBacklog:
		return nil, errCannotSave(errors.New("its disk is not keeping up"))
	}

	record := &records.Container{Grant: grant, BootId: n.boot}
	n.health.place(record)
	c := n.addContainerLocked(record)
	if c.app.record.AttemptKeys == nil {
		if n.settings.Access.ACLs {
			n.journal.Append(saveViewers(c.app, wire))
		}
		c.app.record.AttemptKeys = map[int32]*pb.MasterKey{}
	}
	c.app.record.AttemptKeys[nm.Attempt.Number] = nmKey
	c.app.entrustLocked(secrets)
	changes := n.aggregation.admit(grant, wire, context.Credentials)
	l := &launch{container: c, context: context, saved: n.journal.Append(append(changes, c.app.save(), c.save(), payload)...)}
	n.walk(c, l.run)
	return l, nil
}

// checkOwner keeps an application from the account, tokens and logs of an earlier one with its id.
// An RM lets anybody use an id again once it has forgotten it, which a node may not have.
func (n *Node) checkOwner(id yarn.ApplicationID, user string) error {
	if owner, _ := n.viewersOf(id); owner != "" && owner != user || n.aggregation.belongsToAnother(id, user) {
		return yarn.ErrRefused.Withf("This node still has another user's %s. Submit again, with an id from getNewApplication", id)
	}
	return nil
}

// authorizeLocked checks that a genuine container token may be used now, by this caller.
func (n *Node) authorizeLocked(nm token.NM, grant *pb.ContainerTokenIdentifier) error {
	const unauthorized = "Unauthorized request to start container.\n"
	id, now := grant.GetContainerId().Yarn(), time.Now().UnixMilli()
	switch {
	case id.Attempt.Application != nm.Attempt.Application:
		return yarn.ErrRefused.Withf(unauthorized+"NMToken for application attempt : %s was used for starting container with container token issued for application attempt : %s", nm.Attempt, id.Attempt)
	case n.knownLocked(id):
		return yarn.ErrRefused.Withf(unauthorized+" Attempt to relaunch the same container with id %s.", id)
	case grant.GetExpiryTimeStamp() < now:
		return yarn.ErrRefused.Withf(unauthorized+"This token is expired. current time is %d found %d\nIf it is not old, the clocks of this node and the ResourceManager differ.", now, grant.GetExpiryTimeStamp())
	case grant.GetRmIdentifier() != n.registration.RmIdentifier:
		return yarn.ErrInvalidContainer.Withf("Container %s rejected as it is allocated by a previous RM", id)
	}
	return nil
}

// checkLaunch refuses what this node could not run as it was asked to.
func checkLaunch(grant *pb.ContainerTokenIdentifier, launch *pb.LaunchContext) error {
	runtime, policy := launch.GetEnvironment()[runtimeVariable], launch.GetContainerRetryContext().GetRetryPolicy()
	switch {
	case launch == nil:
		return yarn.ErrRefused.Withf("The request has no launch context")
	case grant.GetExecutionType() != pb.ExecutionType_EXECUTION_TYPE_GUARANTEED:
		return yarn.ErrUnsupported.Withf("Opportunistic containers are not supported")
	case runtime != "" && runtime != "default":
		return yarn.ErrUnsupported.Withf("The container runtime %.100q (%s) is not supported: this node runs plain processes only", runtime, runtimeVariable)
	case policy != pb.RetryPolicy_RETRY_POLICY_NEVER_RETRY:
		return yarn.ErrUnsupported.Withf("A container retry policy (%s) is not supported: ask for a new container instead", policy)
	case proto.Size(launch) > protocol.MaxLaunchBytes:
		return yarn.ErrRefused.Withf("The launch context is larger than %d MiB", protocol.MaxLaunchBytes>>20)
	case len(launch.Environment) > maxVariables:
		return yarn.ErrRefused.Withf("The launch context sets more than %d variables", maxVariables)
	}
	for name, resource := range launch.LocalResources {
		switch {
		case resource.GetResource() == nil:
			return yarn.ErrRefused.Withf("Null resource URL for local resource %.300q", name)
		case resource.Type == nil:
			return yarn.ErrRefused.Withf("Null resource type for local resource %.300q", name)
		case resource.Visibility == nil:
			return yarn.ErrRefused.Withf("Null resource visibility for local resource %.300q", name)
		}
	}
	return checkUserName(grant.GetAppSubmitter())
}

func errCannotSave(cause error) error {
	return yarn.ErrRefused.Withf("The node cannot save the container: %v", cause)
}
