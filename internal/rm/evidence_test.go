package rm

import (
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestEvidenceThatComesAfterTheEndIsKeptAsLongAsItsApplication(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.MaxCompletedApplications = 1 })
	f.join(someNode)
	attempt, _, am := f.unmanagedAM()
	asks := askForOne()
	asks[0].Capability.Memory = new(int64(1300))
	id := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: asks}).GetAllocatedContainers()[0].Yarn().ID
	f.end(attempt.Application)

	stranger := yarn.ContainerID{Attempt: yarn.AttemptID{Application: yarn.ApplicationID{ClusterTimestamp: 1, Sequence: 1}, Number: 1}, Sequence: 1}
	endings := pb.Map([]yarn.ContainerID{id, stranger}, func(id yarn.ContainerID) *pb.ContainerStatus {
		status := pb.FromContainerStatus(yarn.ContainerStatus{ID: id, State: yarn.ContainerComplete})
		status.Evidence = pb.FromEvidence(&yarn.Evidence{PeakMemoryBytes: 87 << 20, History: []yarn.Sample{{MemoryBytes: 1}}})
		return status
	})
	call(t, protocol.Heartbeat, f.tracker, &pb.HeartbeatRequest{NodeStatus: &pb.NodeStatus{NodeId: pb.FromNodeID(someNode), ContainersStatuses: endings}})
	f.restart()

	one := call(t, protocol.GetContainer, f.clients, &pb.ContainerRequest{ContainerId: pb.FromContainerID(id)}).GetContainerReport().Yarn()
	if one.Asked.MemoryMiB != 1300 || one.Size.MemoryMiB != 2048 || one.Evidence == nil || len(one.Evidence.History) != 1 {
		t.Errorf("the report is %+v", one)
	}
	listed := call(t, protocol.GetContainers, f.clients, &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(attempt)}).GetContainers()[0].Yarn()
	if e := listed.Evidence; e == nil || e.PeakMemoryBytes != 87<<20 || e.History != nil {
		t.Errorf("the listing has %+v", e)
	}
	if f.archive.Evidence(stranger) != nil {
		t.Error("evidence of no application was saved")
	}

	f.end(f.run(yarn.Submission{Unmanaged: true}))
	stock.Await(t, "the evidence to go with its application", func() bool { return f.archive.Evidence(id) == nil })
}

func TestAnEndingThatComesWithARegistrationIsWordedWithItsEvidence(t *testing.T) {
	f := newFixture(t)
	pad := f.newLaunchPad()
	f.join(pad.id)
	app := f.run(yarn.Submission{AMSize: gibibyte, MaxAttempts: 1, AMLaunch: yarn.LaunchContext{Commands: []string{"java"}}})
	<-pad.starts
	f.restart()

	f.join(pad.id, &pb.NodeContainer{
		ContainerId:    pb.FromContainerID(yarn.ContainerID{Attempt: yarn.AttemptID{Application: app, Number: 1}, Sequence: 1}),
		ContainerState: pb.ContainerState_CONTAINER_STATE_COMPLETE.Enum(), ContainerExitStatus: new(int32(1)), Resource: pb.FromResources(gibibyte),
		Evidence: pb.FromEvidence(&yarn.Evidence{
			EndedBy: yarn.EndedByProgram, Command: "java -Xmx512m org.apache.spark.deploy.yarn.ApplicationMaster",
			Logs: &yarn.LogSearch{Clues: []yarn.Clue{{Kind: yarn.ClueHeap}}},
		}),
	})
	if said := f.report(app).GetDiagnostics(); !strings.Contains(said, "The Spark driver ran out of Java heap") {
		t.Errorf("the diagnostics are %q", said)
	}
}
