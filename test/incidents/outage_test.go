package incidents

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const schedulingWait = "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms"

// An AM and a client call a restarted ResourceManager before its nodes have. Older Sparks give up on a
// count of no nodes, and every framework on a maximum below what it needs.
func TestCallsBeforeTheNodesAreBack(t *testing.T) {
	t.Parallel()
	s := startOutageSite(t, stock.Settings{schedulingWait: "3600000"})
	small, large := s.deafNode("127.0.0.1"), s.deafNode("127.0.0.2")
	s.join(small, 2048)
	s.join(large, 6144)
	am, big := s.startAM(), yarn.Resources{MemoryMiB: 6144, VCores: 1}

	onlyRunning := &pb.NodesRequest{NodeStates: []pb.NodeState{pb.NodeState_NODE_STATE_RUNNING}}
	wantWholeCluster := func(when string) {
		t.Helper()
		ofAM := am.register().GetMaximumCapability().Yarn()
		ofClient := invoke(t, protocol.NewApplication, s.clients, &pb.Empty{}).GetMaximumCapability().Yarn()
		if !big.FitsIn(ofAM) || !big.FitsIn(ofClient) {
			t.Errorf("%s, the maximum is %v for an AM and %v for a client", when, ofAM, ofClient)
		}
		reply, metrics := am.allocate(nil, big), invoke(t, protocol.GetMetrics, s.clients, &pb.Empty{}).GetClusterMetrics()
		listed := invoke(t, protocol.GetNodes, s.clients, &pb.NodesRequest{}).GetNodeReports()
		if reply.GetNumClusterNodes() != 2 || metrics.GetNumNodeManagers() != 2 || metrics.GetNumActiveNms() != 2 || len(listed) != 2 {
			t.Errorf("%s, an AM hears of %d nodes, and a client of %d, with the metrics %v", when, reply.GetNumClusterNodes(), len(listed), metrics)
		}
	}

	s.stop()
	s.start(nil)
	wantWholeCluster("with no node back")
	s.join(small, 2048)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if part, err := protocol.GetNodes.Call(ctx, s.clients, onlyRunning); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a list of the running nodes did not wait for them: %v, %v", part, err)
	}

	s.stop()
	s.start(stock.Settings{schedulingWait: "100"})
	s.join(small, 2048)
	if back := invoke(t, protocol.GetNodes, s.clients, onlyRunning).GetNodeReports(); len(back) != 1 {
		t.Errorf("once the wait is over, the running nodes are %v", back)
	}
	wantWholeCluster("with the wait over and only a small node back")
	s.join(large, 6144)
	if granted := am.allocate(nil).GetAllocatedContainers(); len(granted) != 1 || granted[0].GetNodeId().Yarn() != large {
		t.Errorf("once the large node is back, the AM is granted %v", granted)
	}
}

// Nodes vanish with many AMs placed on them. Hadoop's pool of launchers would be full of those.
func TestNodesVanishDuringLaunches(t *testing.T) {
	t.Parallel()
	const each = 30
	s := startOutageSite(t, nil)
	silent, err := net.Listen("tcp", "127.0.0.2:0") // the kernel accepts, and nobody reads
	must(t, err)
	defer silent.Close() //nolint:errcheck // never used
	hangs, err := yarn.ParseNodeID(silent.Addr().String())
	must(t, err)

	stuck := map[yarn.NodeID][]yarn.ApplicationID{}
	attemptOf := func(id yarn.ApplicationID) yarn.AttemptReport {
		request := &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(yarn.AttemptID{Application: id, Number: 1})}
		return invoke(t, protocol.GetAttempt, s.clients, request).GetApplicationAttemptReport().Yarn()
	}
	for _, node := range []yarn.NodeID{hangs, s.deafNode("127.0.0.3")} {
		s.join(node, each*1024)
		for range each {
			stuck[node] = append(stuck[node], s.submitScript("exit 7"))
		}
	}
	s.startNode()
	check.Contains(t, s.awaitEnd(s.submitScript("exit 8")).Diagnostics, "exitCode: 8")

	for node, ids := range stuck {
		for _, id := range ids {
			if attempt := attemptOf(id); attempt.State != yarn.AttemptAllocated {
				t.Fatalf("a launch on %s should still be under way, and its attempt is %+v", node, attempt)
			}
		}
	}
	// Once the node is given up, the next attempt does not wait for the call to it either.
	for node, ids := range stuck {
		for _, id := range ids[1:] {
			invoke(t, protocol.KillApplication, s.clients, &pb.KillRequest{ApplicationId: pb.FromApplicationID(id)})
		}
		invoke(t, protocol.UnregisterNode, s.tracker, &pb.UnregisterNodeRequest{NodeId: pb.FromNodeID(node)})
	}
	for _, ids := range stuck {
		check.Contains(t, s.awaitEnd(ids[0]).Diagnostics, "exitCode: 7")
	}
}

func TestANodeIsLostDuringAnOutage(t *testing.T) {
	t.Parallel()
	s := startOutageSite(t, nil)
	node, am := s.deafNode("127.0.0.1"), s.startAM()
	s.join(node, 4096)
	container := am.obtain()
	s.heartbeat(node, container)
	stock.Await(t, "the holdings to be written", func() bool {
		file, err := os.ReadFile(s.stateFile())
		return err == nil && strings.Contains(string(file), "holdings/"+node.String())
	})
	s.startAM() // which is saved after them

	s.stop()
	s.start(stock.Settings{"yarn.nm.liveness-monitor.expiry-interval-ms": "300", "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100"})
	am.register()
	var ended []*pb.ContainerStatus
	stock.Await(t, "the AM to hear of its container", func() bool {
		ended = am.allocate(nil).GetCompletedContainerStatuses()
		return len(ended) > 0
	})
	if status := ended[0].Yarn(); len(ended) != 1 || status.ID != container.GetId().Yarn() || status.ExitStatus != yarn.ExitAborted {
		t.Errorf("it hears %v", ended)
	}
	check.Contains(t, ended[0].GetDiagnostics(), "*lost* node", node.String())
	if again := am.allocate(nil).GetCompletedContainerStatuses(); len(again) > 0 {
		t.Errorf("and then %v", again)
	}
}

// A new state directory is all that tells another ResourceManager on the same etcd from the first.
func TestWhyAfterAnOutage(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, settings stock.Settings) {
		s := startOutageSite(t, settings)
		s.startNode()
		id := s.submitScript("exit 7")
		s.awaitEnd(id)
		before := s.why(id)
		if len(before.Findings) == 0 || !strings.Contains(before.Answer, "7") {
			t.Fatalf("at first, why gives %+v", before)
		}

		s.stop()
		s.start(nil)
		if after := s.why(id); after.Answer != before.Answer || fmt.Sprint(after.Findings[0].Evidence) != fmt.Sprint(before.Findings[0].Evidence) {
			t.Errorf("a restart turns\n%+v\ninto\n%+v", before, after)
		}

		s.stop()
		gap, changes := "any container that ended under another", stock.Settings{"bobbin.state.dir": t.TempDir()}
		if settings == nil {
			gap, changes = "history.db lacks container_", nil
			must(t, os.Remove(filepath.Join(filepath.Dir(s.stateFile()), archive.HistoryFile)))
		}
		s.start(changes)
		e := s.why(id)
		check.Contains(t, e.Answer, "ApplicationMaster ended with 7")
		check.Contains(t, fmt.Sprint(e.Unknown), gap)
	})
}
