package rm

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	queueFile = "capacity-scheduler.xml"
	fairClass = "yarn.resourcemanager.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"
)

// capacities takes keys below the capacity scheduler's prefix.
func capacities(pairs ...string) string {
	return properties(pb.Map(pairs, func(pair string) string { return "yarn.scheduler.capacity." + pair })...)
}

func halves(more ...string) string {
	return capacities(append([]string{"root.queues=default,b", "root.default.capacity=50", "root.b.capacity=50"}, more...)...)
}

func TestChangesSurviveARestart(t *testing.T) {
	m := newManaged(t, map[string]string{queueFile: halves(), "yarn-site.xml": properties("yarn.cluster.max-application-priority=9")})
	id := m.run(yarn.Submission{Name: "job", Unmanaged: true})
	wireID, deadline := pb.FromApplicationID(id), time.Now().Add(time.Hour).Truncate(time.Millisecond)
	call(t, protocol.MoveApplication, m.clients, &pb.MoveRequest{ApplicationId: wireID, TargetQueue: new("b")})
	call(t, protocol.UpdatePriority, m.clients, &pb.PriorityRequest{ApplicationId: wireID, ApplicationPriority: pb.FromPriority(7)})
	extend := func(text string) error {
		_, err := protocol.UpdateTimeouts.Call(t.Context(), m.clients, &pb.TimeoutsRequest{ApplicationId: wireID, ApplicationTimeouts: []*pb.TimeoutChange{{ExpireTime: &text}}})
		return err
	}
	must(t, extend(deadline.Format(pb.TimeoutLayout)))
	wantRefusal(t, extend("tomorrow"), yarn.ErrRefused, "not in ISO8601 format")

	m.start()
	if r := m.report(id).Yarn(); r.Queue != "root.b" || r.Priority != 7 || !r.Deadline.Equal(deadline) {
		t.Errorf("after the restart: %+v", r)
	}
	for queue, want := range map[string]string{"b": "job", "root.b": "job", "root": "job", "default": "", "nowhere": ""} {
		if got := m.list(&pb.ApplicationsRequest{Queues: []string{queue}}); got != want {
			t.Errorf("%s lists %q, want %q", queue, got, want)
		}
	}

	m.write(queueFile, capacities("root.queues=default", "root.default.capacity=100"))
	wantRefusal(t, m.askToRefresh(protocol.RefreshQueues), yarn.ErrRefused, "root.b cannot be deleted")
	m.start()
	m.wantLogged("queue is gone from the settings")
	if r := m.report(id).Yarn(); r.State != yarn.ApplicationAccepted || r.Queue != "root.b" {
		t.Errorf("without its queue: %+v", r)
	}

	m.end(id)
	reply := call(t, protocol.UpdatePriority, m.clients, &pb.PriorityRequest{ApplicationId: wireID, ApplicationPriority: pb.FromPriority(1)})
	if got := reply.GetApplicationPriority().Yarn(); got != 7 {
		t.Errorf("one that has ended now has priority %d", got)
	}
}

func TestApplicationACLsOutlastTheApplication(t *testing.T) {
	m := newManaged(t, map[string]string{
		queueFile: halves("root.acl_administer_queue= ", "root.b.acl_administer_queue= leads"),
		"yarn-site.xml": properties("yarn.acl.enable=true", "yarn.admin.acl=ops",
			"hadoop.user.group.static.mapping.overrides=alice=;bob=;carol=auditors;dave=leads;erin=;ops="),
	})
	s := m.newSubmission(yarn.Submission{Queue: "b", Unmanaged: true})
	s.AmContainerSpec.ApplicationAcls = []*pb.ApplicationACL{
		{AccessType: pb.AccessType_ACCESS_TYPE_VIEW_APP.Enum(), Acl: new(" auditors")},
		{AccessType: pb.AccessType_ACCESS_TYPE_MODIFY_APP.Enum(), Acl: new("erin")},
	}
	must(t, m.send(s))
	id, ctx := s.GetApplicationId(), t.Context()
	first := yarn.AttemptID{Application: id.Yarn(), Number: 1}
	attempt, container := &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(first)}, pb.FromContainerID(yarn.ContainerID{Attempt: first, Sequence: 1})
	failure := func(_ any, err error) error { return err }

	check := func() {
		t.Helper()
		for _, user := range []string{"alice", "bob", "carol", "dave", "erin", "ops"} {
			m.become(user)
			viewer := user != "bob" && user != "erin"
			if shown := m.report(id.Yarn()).GetDiagnostics() != "N/A"; shown != viewer {
				t.Errorf("%s sees the diagnostics: %t", user, shown)
			}
			if listed := m.list(&pb.ApplicationsRequest{Scope: pb.Scope_SCOPE_VIEWABLE.Enum()}) != ""; listed != viewer {
				t.Errorf("%s has it listed: %t", user, listed)
			}
			_, err := protocol.UpdatePriority.Call(ctx, m.clients, &pb.PriorityRequest{ApplicationId: id, ApplicationPriority: pb.FromPriority(0)})
			if modifier := user != "bob" && user != "carol"; (err == nil) != modifier {
				t.Errorf("%s changes the priority: %v", user, err)
			}
		}
		m.become("bob")
		for _, err := range []error{
			failure(protocol.GetAttempt.Call(ctx, m.clients, attempt)),
			failure(protocol.GetAttempts.Call(ctx, m.clients, &pb.ApplicationRequest{ApplicationId: id})),
			failure(protocol.GetContainer.Call(ctx, m.clients, &pb.ContainerRequest{ContainerId: container})),
			failure(protocol.GetContainers.Call(ctx, m.clients, attempt)),
		} {
			wantRefusal(t, err, yarn.ErrRefused, "User bob does not have privilege to see")
		}
		later := []*pb.TimeoutChange{{ExpireTime: new(time.Now().Add(time.Hour).Format(pb.TimeoutLayout))}}
		for _, err := range []error{
			failure(protocol.KillApplication.Call(ctx, m.clients, &pb.KillRequest{ApplicationId: id})),
			failure(protocol.FailAttempt.Call(ctx, m.clients, attempt)),
			failure(protocol.SignalContainer.Call(ctx, m.clients, &pb.SignalRequest{ContainerId: container, Command: pb.FromSignal(yarn.SignalForceful)})),
			failure(protocol.MoveApplication.Call(ctx, m.clients, &pb.MoveRequest{ApplicationId: id, TargetQueue: new("default")})),
			failure(protocol.UpdateTimeouts.Call(ctx, m.clients, &pb.TimeoutsRequest{ApplicationId: id, ApplicationTimeouts: later})),
		} {
			wantRefusal(t, err, yarn.ErrRefused, "User bob cannot perform operation MODIFY_APP")
		}
	}
	m.start()
	check()
	m.become("erin")
	m.end(id.Yarn())
	m.start()
	check()

	s = m.newSubmission(yarn.Submission{Unmanaged: true})
	s.AmContainerSpec.ApplicationAcls = []*pb.ApplicationACL{{Acl: new(strings.Repeat("a,", maxACLBytes))}}
	wantRefusal(t, m.send(s), yarn.ErrRefused, "access list may have 64 KiB")
}

func TestLabelsAndCustomTypesReachTheAM(t *testing.T) {
	m := newManaged(t, map[string]string{
		queueFile: capacities("resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
			"root.queues=default", "root.default.capacity=100", "root.accessible-node-labels.fast.capacity=100", "root.default.accessible-node-labels.fast.capacity=100"),
		"yarn-site.xml": properties("yarn.node-labels.enabled=true", "yarn.resource-types=scratch", "yarn.resource-types.scratch.units=Gi"),
	})
	call(t, protocol.AddLabels, m.admin, &pb.AddLabelsRequest{NodeLabels: []*pb.NodeLabel{{Name: new("fast")}}})
	call(t, protocol.ReplaceLabels, m.admin, &pb.ReplaceLabelsRequest{NodeToLabels: []*pb.LabelledNode{{NodeId: pb.FromNodeID(someNode), NodeLabels: []string{"fast"}}}})
	size := yarn.Resources{MemoryMiB: 1024, VCores: 1, Custom: yarn.Custom(map[string]int64{"scratch": 1 << 30})}
	call(t, protocol.RegisterNode, m.tracker, &pb.RegisterNodeRequest{NodeId: pb.FromNodeID(someNode), Resource: pb.FromResources(size)})

	id := m.run(yarn.Submission{Unmanaged: true, Label: "fast"})
	am := m.dialAsAM(m.report(id).GetAmRmToken().Yarn())
	types := call(t, protocol.RegisterAM, am, &pb.RegisterAMRequest{}).GetResourceTypes()
	if got := pb.Map(types, func(i *pb.ResourceTypeInfo) string { return i.GetName() + "/" + i.GetUnits() }); !slices.Equal(got, []string{"memory-mb/Mi", "vcores/", "scratch/Gi"}) {
		t.Errorf("the types are %v", got)
	}
	ask := pb.FromResourceRequest(yarn.ResourceRequest{Location: yarn.AnyLocation, Size: size, Count: 1})
	granted := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: []*pb.ResourceRequest{ask}}).GetAllocatedContainers()
	if len(granted) != 1 {
		t.Fatalf("granted %v", granted)
	}
	if claim, err := token.ParseContainer(granted[0].GetContainerToken().GetIdentifier()); err != nil || claim.Label != "fast" || claim.Resources != size {
		t.Errorf("the token says %+v, %v", claim, err)
	}
	m.start()
	if got := m.report(id).Yarn().Label; got != "fast" {
		t.Errorf("after a restart the label is %q", got)
	}
}
