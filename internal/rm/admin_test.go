package rm

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (m *managed) askToRefreshNodes(kind pb.Decommission) error {
	_, err := protocol.RefreshNodes.Call(m.t.Context(), m.admin, &pb.RefreshNodesRequest{DecommissionType: &kind})
	return err
}

func (m *managed) nodeReport(id yarn.NodeID) yarn.NodeReport {
	m.t.Helper()
	reports := pb.Map(call(m.t, protocol.GetNodes, m.clients, &pb.NodesRequest{}).GetNodeReports(), (*pb.NodeReport).Yarn)
	i := slices.IndexFunc(reports, func(r yarn.NodeReport) bool { return r.ID == id })
	if i < 0 {
		m.t.Fatalf("%s is not among %v", id, reports)
	}
	return reports[i]
}

func (m *managed) wantState(id yarn.NodeID, want yarn.NodeState) {
	m.t.Helper()
	if got := m.nodeReport(id).State; got != want {
		m.t.Errorf("%s is %s, want %s", id, got, want)
	}
}

func (m *managed) firstHeartbeat(id yarn.NodeID, labels *pb.NodeLabels) *pb.HeartbeatResponse {
	m.t.Helper()
	return call(m.t, protocol.Heartbeat, m.tracker, &pb.HeartbeatRequest{NodeStatus: &pb.NodeStatus{NodeId: pb.FromNodeID(id)}, NodeLabels: labels})
}

const excluding = "yarn.resourcemanager.nodes.exclude-path=DIR/exclude"

func TestADrainOutlastsARestart(t *testing.T) {
	m := newManaged(t, map[string]string{"yarn-site.xml": properties(excluding), "exclude": ""})
	m.join(someNode)
	attempt, _, am := m.unmanagedAM()
	held := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: askForOne()}).GetAllocatedContainers()[0]
	m.write("exclude", someNode.Host)
	must(t, m.askToRefreshNodes(pb.Decommission_DECOMMISSION_GRACEFUL))
	told := call(t, protocol.Allocate, am, &pb.AllocateRequest{ResponseId: new(int32(1))}).GetUpdatedNodes()
	if len(told) != 1 || told[0].GetNodeUpdateType() != pb.NodeUpdate_NODE_UPDATE_DECOMMISSIONING || told[0].GetDecommissioningTimeout() != 3600 {
		t.Errorf("the ApplicationMaster was told %v", told)
	}

	m.start()
	if draining := call(t, protocol.GetDecommissioning, m.admin, &pb.AdminRequest{}).GetDecommissioningNodes(); len(draining) != 1 {
		t.Errorf("before the node is back, %v are draining", draining)
	}
	m.join(someNode, &pb.NodeContainer{ContainerId: held.GetId(), ContainerState: pb.FromContainerState(yarn.ContainerRunning), Resource: held.GetResource()})
	m.wantState(someNode, yarn.NodeDecommissioning)
	if kept := m.report(attempt.Application).Yarn().Usage.Containers; kept != 1 {
		t.Errorf("the application has %d containers", kept)
	}

	must(t, m.askToRefreshNodes(pb.Decommission_DECOMMISSION_FORCEFUL))
	m.wantState(someNode, yarn.NodeDecommissioned)
	if reply := m.firstHeartbeat(someNode, nil); reply.GetNodeAction() != pb.NodeAction_NODE_ACTION_SHUTDOWN {
		t.Errorf("the node is told %v", reply)
	}
	m.start()
	if reply := m.join(someNode); reply.GetNodeAction() != pb.NodeAction_NODE_ACTION_SHUTDOWN {
		t.Errorf("the drain is over, but the node is told %v", reply.GetNodeAction())
	}
}

func TestARefreshFromABadFileChangesNothing(t *testing.T) {
	site := properties(excluding)
	m := newManaged(t, map[string]string{"yarn-site.xml": site})
	m.wantLogged("which does not exist")
	m.join(someNode)
	refresh := func() error { return m.askToRefreshNodes(pb.Decommission_DECOMMISSION_NORMAL) }
	wantRefusal(t, refresh(), yarn.ErrRefused, "yarn-site.xml:2: yarn.resourcemanager.nodes.exclude-path")
	m.write("exclude", someNode.Host+"\nn2:8041\n")
	wantRefusal(t, refresh(), yarn.ErrRefused, `exclude:2: "n2:8041" matches no host; write`)
	m.write("exclude", someNode.Host)
	m.write("yarn-site.xml", site[:len(site)-3])
	wantRefusal(t, refresh(), yarn.ErrRefused, "yarn-site.xml:3: ")
	m.wantState(someNode, yarn.NodeRunning)

	m.write("yarn-site.xml", site)
	must(t, refresh())
	m.wantState(someNode, yarn.NodeDecommissioned)
}

func TestNoNodeIsJudgedWhileDNSIsDown(t *testing.T) {
	m := newManaged(t, map[string]string{"yarn-site.xml": properties("yarn.resourcemanager.nodes.include-path=DIR/include"), "include": "N1\nn2"})
	var mu sync.Mutex
	down := true
	m.listing.Lock()
	m.locator.lookUp = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		mu.Lock()
		defer mu.Unlock()
		if down || host != "n1" {
			return nil, &net.DNSError{Err: "no", Name: host, IsNotFound: !down}
		}
		return []netip.Addr{netip.MustParseAddr("::1"), netip.MustParseAddr("::ffff:127.0.0.7")}, nil
	}
	m.listing.Unlock()
	setDown := func(is bool) { mu.Lock(); down = is; mu.Unlock() }
	n1, n2 := yarn.NodeID{Host: "n1", Port: 1}, yarn.NodeID{Host: "n2", Port: 1}
	m.join(n1) // A list of names needs no DNS.
	m.join(n2)

	m.write("include", "127.0.0.7")
	wantRefusal(t, m.askToRefreshNodes(pb.Decommission_DECOMMISSION_NORMAL), yarn.ErrRefused, "cannot find the address of n")
	m.wantState(n2, yarn.NodeRunning)
	setDown(false)
	must(t, m.askToRefreshNodes(pb.Decommission_DECOMMISSION_NORMAL))
	m.wantState(n2, yarn.NodeShutdown)

	setDown(true)
	_, err := protocol.RegisterNode.Call(t.Context(), m.tracker, &pb.RegisterNodeRequest{NodeId: pb.FromNodeID(n1), Resource: pb.FromResources(gibibyte)})
	if err == nil || protocol.Exception(err).Class != ipc.RetriableException {
		t.Errorf("registering gave %v", err)
	}
	m.wantState(n1, yarn.NodeRunning)
}

func TestANodeIsToldItsSize(t *testing.T) {
	sized := func(memory string) string {
		return properties("yarn.resource.dynamic.nodes="+someNode.String(), "yarn.resource.dynamic."+someNode.String()+".memory="+memory)
	}
	m := newManaged(t, map[string]string{"dynamic-resources.xml": sized("2048")})
	if got := m.join(someNode).GetResource().Yarn(); got != (yarn.Resources{MemoryMiB: 2048, VCores: 8}) {
		t.Errorf("at registration it is told %v", got)
	}
	m.write("dynamic-resources.xml", sized("3g"))
	_, err := protocol.RefreshNodeSizes.Call(t.Context(), m.admin, &pb.AdminRequest{})
	wantRefusal(t, err, yarn.ErrRefused, "dynamic-resources.xml:3: ")
	m.write("dynamic-resources.xml", sized("3072"))
	call(t, protocol.RefreshNodeSizes, m.admin, &pb.AdminRequest{})
	if got := m.firstHeartbeat(someNode, nil).GetResource().GetMemory(); got != 3072 {
		t.Errorf("in its heartbeat it is told %d MiB", got)
	}
	_, err = protocol.ResizeNodes.Call(t.Context(), m.admin, &pb.ResizeNodesRequest{NodeResourceMap: []*pb.NodeResize{{NodeId: pb.FromNodeID(someNode)}}})
	wantRefusal(t, err, yarn.ErrRefused, "no size")
}

func TestLabelsOutlastRestarts(t *testing.T) {
	const enabled = "yarn.node-labels.enabled=true"
	m := newManaged(t, map[string]string{"yarn-site.xml": properties(enabled)})
	summary := func() (text string) {
		for _, label := range call(t, protocol.GetLabels, m.clients, &pb.Empty{}).GetNodeLabels() {
			text += fmt.Sprintf("%s:%t ", label.GetName(), label.GetIsExclusive())
		}
		for _, node := range call(t, protocol.GetNodeToLabels, m.clients, &pb.Empty{}).GetNodeToLabels() {
			text += fmt.Sprint(node.GetNodeId().Yarn(), node.GetNodeLabels())
		}
		return text
	}
	call(t, protocol.AddLabels, m.admin, &pb.AddLabelsRequest{DeprecatedNodeLabels: []string{" gpu ", "old"}})
	call(t, protocol.AddLabels, m.admin, &pb.AddLabelsRequest{NodeLabels: []*pb.NodeLabel{{Name: new("ssd"), IsExclusive: new(false)}}})
	call(t, protocol.ReplaceLabels, m.admin, &pb.ReplaceLabelsRequest{NodeToLabels: []*pb.LabelledNode{
		{NodeId: pb.FromNodeID(yarn.NodeID{Host: someNode.Host}), NodeLabels: []string{"gpu"}},
		{NodeId: pb.FromNodeID(yarn.NodeID{Host: "n2", Port: 1}), NodeLabels: []string{"old"}},
	}})
	call(t, protocol.RemoveLabels, m.admin, &pb.RemoveLabelsRequest{NodeLabels: []string{"old"}})

	const kept = "gpu:true ssd:false 127.0.0.1:0 [gpu]127.0.0.1:1 [gpu]"
	for _, run := range []struct {
		site     string
		accepted bool
		want     string
	}{
		{properties(enabled), false, kept},
		{properties(), false, ""},
		{properties(enabled, "yarn.node-labels.configuration-type=distributed"), true, "gpu:true ssd:false 127.0.0.1:1 [ssd]"},
		{properties(enabled), false, kept},
	} {
		m.write("yarn-site.xml", run.site)
		m.start()
		joined := call(t, protocol.RegisterNode, m.tracker, &pb.RegisterNodeRequest{NodeId: pb.FromNodeID(someNode), Resource: pb.FromResources(gibibyte), NodeLabels: pb.FromNodeLabel("gpu")})
		beat := m.firstHeartbeat(someNode, pb.FromNodeLabel("ssd"))
		if got := summary(); got != run.want || joined.GetAreNodeLabelsAcceptedByRm() != run.accepted || beat.GetAreNodeLabelsAcceptedByRm() != run.accepted {
			t.Errorf("with %s\ngot %q, want %q; the node was told %q", run.site, got, run.want, beat.GetDiagnosticsMessage())
		}
	}
}

func TestEveryAdminCallIsChecked(t *testing.T) {
	m := newManaged(t, map[string]string{"yarn-site.xml": properties("yarn.admin.acl= ", "hadoop.user.group.static.mapping.overrides=alice=ops")})
	for _, method := range protocol.Methods() {
		if method.Protocol != protocol.Admin {
			continue
		}
		var err error
		if method.Name == protocol.GetGroups.Name {
			err = m.admin.Call(t.Context(), method.Name, &pb.GroupsRequest{User: new("bob")}, &pb.Empty{})
		} else {
			err = m.admin.Call(t.Context(), method.Name, &pb.Empty{}, &pb.Empty{})
		}
		if !strings.Contains(fmt.Sprint(err), "User alice doesn't have permission to call '"+method.Name) {
			t.Errorf("%s gave %v", method.Name, err)
		}
	}

	m.write("yarn-site.xml", properties("yarn.admin.acl= ops"))
	call(t, protocol.RefreshAdmins, m.dialAsAdmin(config.UserName()), &pb.AdminRequest{})
	_, err := protocol.RefreshGroups.Call(t.Context(), m.admin, &pb.AdminRequest{SubClusterId: new("SC-1")})
	wantRefusal(t, err, yarn.ErrUnsupported, "sub-clusters")
	if err := m.admin.Call(t.Context(), "mapAttributesToNodes", &pb.Empty{}, &pb.Empty{}); err == nil || !strings.Contains(err.Error(), "mapAttributesToNodes") {
		t.Errorf("attributes gave %v", err)
	}
}

func TestGroupsAreRememberedUntilARefresh(t *testing.T) {
	m := newManaged(t, map[string]string{"members": "7 8 9", "getent": `#!/bin/sh
[ -e DIR/down ] && exit 4
case $1 in
passwd) [ $2 = ann ] && echo ann:x:1000:8:::/bin/sh || exit 2 ;;
initgroups) echo ann $(cat DIR/members) ;;
group) shift; for id; do [ $id = 9 ] || echo g$id:x:$id:; done; exit 2 ;;
esac`})
	t.Setenv("PATH", m.dir+":"+os.Getenv("PATH"))
	want := func(user, groups string) {
		t.Helper()
		if got := strings.Join(m.user(user).Groups, " "); got != groups {
			t.Errorf("%s is in %q, want %q", user, got, groups)
		}
	}
	want("ann", "g8 g7")
	want("nobody-at-all", "")
	m.write("members", "6")
	want("ann", "g8 g7")
	m.write("core-site.xml", properties("hadoop.security.groups.cache.secs=0", "hadoop.user.group.static.mapping.overrides=bob=a, b;"))
	call(t, protocol.RefreshGroups, m.admin, &pb.AdminRequest{})
	want("ann", "g8 g6")
	want("bob", "a b")

	m.write("down", "")
	want("ann", "g8 g6")
	_, err := protocol.GetGroups.Call(t.Context(), m.admin, &pb.GroupsRequest{User: new("carl")})
	wantRefusal(t, err, yarn.ErrRefused, "exit status 4")
}
