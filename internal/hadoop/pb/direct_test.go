package pb

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func marshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	encoded, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

var (
	someID   = yarn.ContainerID{Attempt: yarn.AttemptID{Application: yarn.ApplicationID{ClusterTimestamp: 1700000000000, Sequence: 42}, Number: 2}, Epoch: 3, Sequence: 5}
	someNode = yarn.NodeID{Host: "worker", Port: 8041}
	someSize = yarn.Resources{MemoryMiB: 2048, VCores: 2}
)

// The lengths cross each size of the varint that goes before a message.
func FuzzWritesAreThoseOfGeneratedCode(f *testing.F) {
	for _, length := range []int{0, 1, 100, 127, 128, 16383, 16384} {
		f.Add(int64(length), strings.Repeat("x", length))
		f.Add(-int64(length), "")
	}
	f.Add(int64(math.MinInt64), "\xff")
	f.Fuzz(func(t *testing.T, number int64, text string) {
		id, node, size := someID, yarn.NodeID{Host: text, Port: int32(number)}, yarn.Resources{MemoryMiB: number, VCores: int32(number)}
		id.Attempt.Application.Sequence, id.Attempt.Number = int32(number), int32(number>>1)
		container := yarn.Container{ID: id, Node: node, NodeHTTPAddress: text, Size: size, Priority: int32(number), RequestID: number, Version: int32(number)}
		status := yarn.ContainerStatus{ID: id, Size: size, ExitStatus: yarn.ExitStatus(number), Diagnostics: text}
		report := yarn.ContainerReport{Node: node, NodeHTTPAddress: text, LogURL: text, Priority: int32(number), Finished: time.UnixMilli(number), Asked: someSize}
		if text != "" {
			container.Token, status.State = yarn.Token{Identifier: []byte(text), Kind: "kind", Service: text}, yarn.ContainerComplete
		}
		if number%2 != 0 {
			container.Size.Custom, report.Evidence = yarn.Custom(map[string]int64{"yarn.io/gpu": 2}), &yarn.Evidence{Command: text}
		}
		report.ContainerStatus = status

		allocation, bulk := &AllocateResponse{}, NewAllocateBulk(0, 0)
		bulk.Granted(container)
		bulk.Completed(status)
		bulk.NodeToken(node, container.Token)
		bulk.AddTo(allocation)
		orders := &HeartbeatResponse{}
		orders.AddContainersToForget([]yarn.ContainerID{id, someID})

		for _, c := range []struct {
			direct    []byte
			generated proto.Message
		}{
			{AppendContainerReport(nil, report), FromContainerReport(report)},
			{marshal(t, orders), &HeartbeatResponse{ContainersToBeRemovedFromNm: []*ContainerID{FromContainerID(id), FromContainerID(someID)}}},
			{marshal(t, allocation), &AllocateResponse{
				AllocatedContainers:        []*Container{FromContainer(container)},
				CompletedContainerStatuses: []*ContainerStatus{FromContainerStatus(status)},
				NmTokens:                   []*NodeToken{{NodeId: FromNodeID(node), Token: FromToken(container.Token)}},
			}},
		} {
			if want := marshal(t, c.generated); !bytes.Equal(c.direct, want) {
				t.Errorf("%T is\n%x, want\n%x", c.generated, c.direct, want)
			}
		}
	})
}

// stockStatus lists every type of resource, as Hadoop's nodes do.
func stockStatus(state yarn.ContainerState, gpus int64) *ContainerStatus {
	status := FromContainerStatus(yarn.ContainerStatus{ID: someID, State: state, Size: someSize, ExitStatus: yarn.ExitInvalid})
	status.ContainerSubState = ContainerSubState_CONTAINER_SUB_STATE_RUNNING.Enum()
	status.Capability.ResourceValueMap = []*ResourceAmount{
		{Key: new(yarn.MemoryResource), Value: new(int64(2048)), Units: new("Mi")}, {Key: new(yarn.VCoresResource), Value: new(int64(2))}, {Key: new("yarn.io/gpu"), Value: &gpus},
	}
	return status
}

func heartbeatOf(statuses ...*ContainerStatus) *HeartbeatRequest {
	return &HeartbeatRequest{
		NodeStatus: &NodeStatus{
			NodeId: FromNodeID(someNode), ResponseId: new(int32(7)), ContainersStatuses: statuses,
			NodeHealthStatus:      &NodeHealth{IsNodeHealthy: new(true), LastHealthReportTime: new(int64(9))},
			ContainersUtilization: &Utilization{Pmem: new(int32(1)), Vmem: new(int32(2)), Cpu: new(float32(0.5))}, NodeUtilization: &Utilization{Pmem: new(int32(3))},
		},
		LastKnownContainerTokenMasterKey: &MasterKey{KeyId: new(int32(-4)), Bytes: []byte("secret")},
	}
}

func TestAnOrdinaryHeartbeatAllocatesOnlyItsHost(t *testing.T) {
	encoded := marshal(t, heartbeatOf(slices.Repeat([]*ContainerStatus{stockStatus(yarn.ContainerRunning, 0), stockStatus(yarn.ContainerComplete, 0)}, 20)...))
	var h Heartbeat
	if got := testing.AllocsPerRun(10, func() { _ = h.Read(encoded) }); got != 1 || len(h.Statuses) != 40 {
		t.Errorf("%d statuses took %v allocations", len(h.Statuses), got)
	}
}

func FuzzHeartbeatIsReadAsGeneratedCodeDoes(f *testing.F) {
	failed, preparing, bare := stockStatus(yarn.ContainerComplete, 0), stockStatus(yarn.ContainerRunning, 0), stockStatus(yarn.ContainerRunning, 0)
	failed.Diagnostics, failed.Evidence = new("it failed"), FromEvidence(&yarn.Evidence{Command: "false"})
	preparing.ContainerSubState = ContainerSubState_CONTAINER_SUB_STATE_SCHEDULED.Enum()
	bare.Diagnostics, bare.ExitStatus, bare.Capability.Memory = nil, nil, nil
	full := heartbeatOf(failed, stockStatus(yarn.ContainerRunning, 0), preparing, stockStatus(yarn.ContainerRunning, 2), bare, &ContainerStatus{State: FromContainerState(yarn.ContainerRunning)})
	full.NodeStatus.NodeHealthStatus = &NodeHealth{HealthReport: new("disks are full")}
	full.NodeStatus.KeepAliveApplications, full.Leaving, full.LastKnownNmTokenMasterKey = []*ApplicationID{FromApplicationID(someID.Attempt.Application)}, new(true), &MasterKey{}
	encoded := marshal(f, full)
	for _, seed := range [][]byte{nil, encoded, slices.Concat(encoded, marshal(f, heartbeatOf())), encoded[:len(encoded)/2], fields.Writer(nil).Bytes(1, []byte{0xff})} {
		f.Add(seed)
	}
	var h Heartbeat // which is used again, as in a server
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var m HeartbeatRequest
		wantErr := proto.Unmarshal(encoded, &m)
		if err := h.Read(encoded); err != nil {
			// Generated code skips groups, which no peer sends.
			if wantErr == nil && !slices.ContainsFunc(encoded, func(b byte) bool { return b&7 == 3 }) {
				t.Fatal(err)
			}
			return
		} else if wantErr != nil {
			t.Fatalf("it was read, and should be refused with %v", wantErr)
		}

		status := m.GetNodeStatus()
		use := func(u *Utilization) Use { return Use{u.GetPmem(), u.GetVmem(), u.GetCpu()} }
		key := func(k *MasterKey) KnownKey { return KnownKey{k.GetKeyId(), k != nil} }
		health := status.GetNodeHealthStatus()
		want := []any{
			status.GetNodeId().Yarn(), status.GetResponseId(), health != nil && !health.GetIsNodeHealthy(), health.GetHealthReport(), health.GetLastHealthReportTime(),
			use(status.GetContainersUtilization()), use(status.GetNodeUtilization()), key(m.GetLastKnownContainerTokenMasterKey()), key(m.GetLastKnownNmTokenMasterKey()),
			m.GetLeaving(), m.GetNodeLabels(), m.GetLogAggregationReportsForApps(), status.GetKeepAliveApplications(), withMoreToSay(status),
		}
		rest := h.Rest.GetNodeStatus()
		got := []any{
			h.Node, h.ResponseID, h.Unhealthy, h.HealthReport, h.HealthChecked, h.Containers, h.Machine, h.ContainerKey, h.NMKey,
			h.Rest.GetLeaving(), h.Rest.GetNodeLabels(), h.Rest.GetLogAggregationReportsForApps(), rest.GetKeepAliveApplications(), withMoreToSay(rest),
		}

		if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateNaNs()); diff != "" {
			t.Error(diff)
		}
		surplus := map[yarn.ContainerStatus]int{}
		for _, s := range h.Statuses {
			surplus[s]++
		}
		for _, s := range status.GetContainersStatuses() {
			surplus[s.Yarn()]--
		}
		for s, count := range surplus {
			if count != 0 {
				t.Errorf("%+v was read %+d times too often", s, count)
			}
		}
	})
}

func withMoreToSay(m *NodeStatus) (statuses []*ContainerStatus) {
	for _, s := range m.GetContainersStatuses() {
		if s.Evidence != nil || s.ContainerSubState != nil && s.GetContainerSubState() == ContainerSubState_CONTAINER_SUB_STATE_SCHEDULED {
			statuses = append(statuses, s)
		}
	}
	return statuses
}
