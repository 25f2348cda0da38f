package rm

import (
	"context"
	"errors"
	"fmt"
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (rm *RM) newApplication(context.Context, ipc.Caller, *pb.Empty) (*pb.NewApplicationResponse, error) {
	id, maximum := view{rm}.NewApplication()
	return &pb.NewApplicationResponse{ApplicationId: pb.FromApplicationID(id), MaximumCapability: pb.FromResources(maximum)}, nil
}

func (rm *RM) submit(ctx context.Context, caller ipc.Caller, request *pb.SubmitRequest) (*pb.Empty, error) {
	var submitter string
	if from, known := caller.Addr.(*net.TCPAddr); known {
		submitter = from.IP.String()
	}
	return rm.submitFrom(ctx, caller, submitter, request)
}

// submitFrom takes the address at which the application may have a driver. Over HTTP there is none: the caller may be a gateway.
func (rm *RM) submitFrom(ctx context.Context, caller ipc.Caller, submitter string, request *pb.SubmitRequest) (_ *pb.Empty, err error) {
	submission := request.GetApplicationSubmissionContext()
	defer func() {
		rm.audit(caller, protocol.SubmitApplication.Name, details{
			"application": submission.GetApplicationId().Yarn(), "name": submission.GetApplicationName(), "queue": submission.GetQueue(),
		}, err)
	}()
	if err := checkSubmission(submission); err != nil {
		return nil, err
	}
	if proto.Size(submission.GetAmContainerSpec()) > protocol.MaxLaunchBytes {
		return nil, yarn.ErrRefused.Withf("The launch context is larger than %d MiB.", protocol.MaxLaunchBytes>>20)
	}
	batch, err := rm.admit(ctx, caller, submitter, submission)
	if err != nil {
		return nil, err
	}
	return &pb.Empty{}, rm.await(ctx, batch)
}

// submission adds the groups that the core may need.
func (rm *RM) submission(caller ipc.Caller, m *pb.Submission) (s cluster.Submission, err error) {
	user := caller.User
	s = cluster.Submission{
		Submission:  m.Yarn(),
		User:        acl.User{Name: user},
		HasPriority: m.GetPriority() != nil,
		AMRequests:  pb.Map(m.GetAmContainerResourceRequest(), (*pb.ResourceRequest).Yarn),
	}
	site := rm.site.Load()
	root, byGroup := site.Policy.Root, site.Placement.NeedGroups()
	tagged := site.Placement.TaggedUser(user, cluster.NormalTags(s.Tags))
	if byGroup || tagged != "" || rm.settings.Access.ACLs || site.Config.Fair && !root.Submit.Everyone && !root.Administer.Everyone {
		s.User = rm.visitor(caller).User()
	}
	if byGroup && tagged != "" {
		s.TaggedGroups = rm.user(tagged).Groups
	}
	if s.LogContext, err = encodeLogContext(m.GetLogAggregationContext()); err != nil {
		return s, err
	}
	s.ACLs, err = applicationACLs(m.GetAmContainerSpec())
	return s, err
}

// admit returns the batch after which the application is durable. Clients repeat a submission, and that changes nothing.
func (rm *RM) admit(ctx context.Context, caller ipc.Caller, submitter string, m *pb.Submission) (batch store.Batch, err error) {
	credentials, err := token.ParseCredentials(m.GetAmContainerSpec().GetTokens())
	if err != nil {
		return 0, yarn.ErrRefused.Withf("The launch context's tokens cannot be read: %v", err)
	}
	submission, err := rm.submission(caller, m)
	if err != nil {
		return 0, err
	}
	id := submission.ID
	submission.Submitter = submitter
	saveLaunch := archive.SaveLaunch(id, m.GetAmContainerSpec())
	tokens, err := rm.prepareTokens(ctx, &submission, m, credentials)
	if err != nil {
		return 0, err
	}

	rm.admission.Lock()
	defer rm.admission.Unlock()
	if exists, batch, err := rm.submitted(id); exists || err != nil {
		return batch, err
	}
	// It has been pruned, but nodes may still hold its user's tokens under this id.
	if keeper := rm.delegation.keeper; keeper != nil && keeper.Has(id) {
		return 0, yarn.ErrRefused.Withf("%s has been used. Call getNewApplication for an id.", id)
	}
	if err := rm.checkStore(); err != nil {
		return 0, err
	}
	batch = rm.step(func(core *cluster.Cluster) {
		if err = core.Submit(submission); err == nil {
			rm.staged = append(rm.staged, saveLaunch)
			if tokens != nil {
				rm.staged = append(rm.staged, archive.SaveTokens(rm.delegation.keeper.Add(*tokens)))
			}
		}
	})
	if err == nil {
		if id.ClusterTimestamp == rm.era.Timestamp {
			rm.newestSequence.Store(max(rm.newestSequence.Load(), id.Sequence))
		}
		rm.log.Info("application submitted", "application", id, "user", caller.User, "name", fmt.Sprintf("%.100s", submission.Name))
	}
	return batch, err
}

// submitted reports whether an application exists, and the batch after which it is durable.
func (rm *RM) submitted(id yarn.ApplicationID) (exists bool, batch store.Batch, err error) {
	rm.step(func(core *cluster.Cluster) { exists, batch = core.Live(id), rm.saver.Latest(id) })
	if isNew := id.ClusterTimestamp == rm.era.Timestamp && id.Sequence > rm.newestSequence.Load(); exists || isNew {
		return exists, batch, nil
	}
	if err = rm.findDone(id); errors.Is(err, yarn.ErrApplicationNotFound) {
		return false, 0, nil
	}
	return err == nil, 0, err
}
