package rm

import (
	"errors"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestWhatIsUnsupportedIsRefusedByName(t *testing.T) {
	f := newFixture(t)
	_, _, am := f.unmanagedAM()
	allocate := func(request *pb.AllocateRequest) error {
		_, err := protocol.Allocate.Call(t.Context(), am, request)
		return err
	}
	ask := func(change func(*pb.ResourceRequest)) error {
		asks := askForOne()
		change(asks[0])
		return allocate(&pb.AllocateRequest{Ask: asks})
	}
	submit := func(change func(*pb.Submission)) error {
		submission := f.newSubmission(yarn.Submission{AMSize: gibibyte})
		change(submission)
		return f.send(submission)
	}
	gpu := []*pb.ResourceAmount{{Key: new("yarn.io/gpu"), Value: new(int64(1))}}

	_, err := protocol.RegisterAM.Call(t.Context(), am, &pb.RegisterAMRequest{PlacementConstraints: []*pb.Empty{{}}})
	wantRefusal(t, err, yarn.ErrUnsupported, "placement constraints")
	wantRefusal(t, allocate(&pb.AllocateRequest{SchedulingRequests: []*pb.Empty{{}}}), yarn.ErrUnsupported, "scheduling requests")
	wantRefusal(t, allocate(&pb.AllocateRequest{UpdateRequests: []*pb.UpdateRequest{{ContainerVersion: new(int32(0)), ContainerId: &pb.ContainerID{}, UpdateType: pb.UpdateType_UPDATE_TYPE_PROMOTE_EXECUTION_TYPE.Enum()}}}), yarn.ErrUnsupported, "container updates")
	wantRefusal(t, ask(func(r *pb.ResourceRequest) {
		r.ExecutionTypeRequest = &pb.ExecutionTypeRequest{ExecutionType: pb.ExecutionType_EXECUTION_TYPE_OPPORTUNISTIC.Enum(), EnforceExecutionType: new(true)}
	}), yarn.ErrUnsupported, "opportunistic")
	wantRefusal(t, ask(func(r *pb.ResourceRequest) { r.NodeLabelExpression = new("ssd") }), yarn.ErrInvalidLabel, "ssd")
	wantRefusal(t, ask(func(r *pb.ResourceRequest) { r.Capability.ResourceValueMap = gpu }), yarn.ErrInvalidResourceRequest, "yarn.io/gpu")

	wantRefusal(t, submit(func(s *pb.Submission) { s.ReservationId = &pb.Empty{} }), yarn.ErrUnsupported, "reservations")
	wantRefusal(t, submit(func(s *pb.Submission) { s.Resource.ResourceValueMap = gpu }), yarn.ErrInvalidResourceRequest, "yarn.io/gpu")
	wantRefusal(t, submit(func(s *pb.Submission) { s.AmContainerSpec = nil }), yarn.ErrRefused, "no launch context")
	wantRefusal(t, submit(func(s *pb.Submission) { s.AmContainerSpec.Tokens = []byte("junk") }), yarn.ErrRefused, "tokens cannot be read")
	wantRefusal(t, submit(func(s *pb.Submission) { s.AmContainerSpec.Command = []string{strings.Repeat("x", 17<<20)} }), yarn.ErrRefused, "larger than 16 MiB")
	wantRefusal(t, f.send(nil), yarn.ErrInvalidResourceRequest, "no resources requested")

	err = f.clients.Call(t.Context(), "submitReservation", &pb.Empty{}, &pb.Empty{})
	if refusal, ok := errors.AsType[*ipc.Error](err); !ok || refusal.Class != ipc.RpcNoSuchMethodException || !strings.Contains(refusal.Message, "submitReservation") {
		t.Errorf("an unknown method gave %v", err)
	}
	if got := f.list(&pb.ApplicationsRequest{}); got != "unmanaged" {
		t.Errorf("refused submissions left %q", got)
	}
}

func TestRepeatedCallsAreHarmlessAfterTheEnd(t *testing.T) {
	f := newFixture(t)
	attempt, _, am := f.unmanagedAM()
	for _, final := range []yarn.FinalStatus{yarn.FinalSucceeded, yarn.FinalFailed} {
		call(t, protocol.FinishAM, am, &pb.FinishAMRequest{FinalApplicationStatus: pb.FromFinalStatus(final)})
	}
	must(t, f.send(pb.FromSubmission(yarn.Submission{ID: attempt.Application, Unmanaged: true})))
	f.end(attempt.Application)
	if report := f.report(attempt.Application).Yarn(); report.State != yarn.ApplicationFinished || report.FinalStatus != yarn.FinalSucceeded {
		t.Errorf("got %s, %s", report.State, report.FinalStatus)
	}
}

func TestContainersCanBeListedAfterTheEnd(t *testing.T) {
	f := newFixture(t)
	f.join(someNode)
	attempt, _, am := f.unmanagedAM()
	released := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: askForOne()}).GetAllocatedContainers()[0].GetId()
	call(t, protocol.Allocate, am, &pb.AllocateRequest{ResponseId: new(int32(1)), Ask: askForOne(), Release: []*pb.ContainerID{released}})
	containers := func() int {
		return len(call(t, protocol.GetContainers, f.clients, &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(attempt)}).GetContainers())
	}
	if got := containers(); got != 1 {
		t.Errorf("a live attempt lists %d containers, want the one that it holds", got)
	}

	f.end(attempt.Application)
	f.restart()
	report := call(t, protocol.GetContainer, f.clients, &pb.ContainerRequest{ContainerId: released}).GetContainerReport().Yarn()
	if got := containers(); got != 2 || report.ExitStatus != yarn.ExitAborted || report.Diagnostics != "Container released by application" {
		t.Errorf("an ended attempt lists %d containers, the first as %+v", got, report)
	}
}

func TestFiltersSpanLiveAndEndedApplications(t *testing.T) {
	f := newFixture(t)
	f.end(f.run(yarn.Submission{Name: "old", Type: "SPARK", Tags: []string{"Nightly"}, Unmanaged: true}))
	f.run(yarn.Submission{Name: "new", Type: "Flink", Unmanaged: true})
	for want, requests := range map[string][]*pb.ApplicationsRequest{
		"new old": {{}, {Queues: []string{"default"}}, {Users: []string{"alice"}}, {Scope: pb.Scope_SCOPE_OWN.Enum()}},
		"old":     {{ApplicationTypes: []string{"spark"}}, {ApplicationTags: []string{"nightly", "x"}}, {Name: new("old")}, {FinishBegin: new(int64(1))}},
		"new":     {{Limit: new(int64(1))}, {ApplicationStates: []pb.ApplicationState{pb.ApplicationState_APPLICATION_STATE_ACCEPTED}}},
		"":        {{Limit: new(int64(0))}, {Users: []string{"bob"}}, {Queues: []string{"batch"}}, {StartEnd: new(int64(1))}},
	} {
		for _, request := range requests {
			if got := f.list(request); got != want {
				t.Errorf("{%v} lists %q, want %q", request, got, want)
			}
		}
	}
}
