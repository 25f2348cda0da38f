package rm

import (
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestAPausedResourceManagerBlamesNobody(t *testing.T) {
	t.Parallel()
	const expiry = 6 * time.Second
	f := newFixture(t)
	attempt, amrm, _ := f.unmanagedAM()
	brief := f.run(yarn.Submission{Unmanaged: true, Lifetime: expiry})
	// It starts with a key that is overdue, as after a long outage.
	f.settings.AMRMKeyInterval = time.Nanosecond
	f.settings.AMExpiry, f.settings.NodeExpiry, f.settings.ContainerExpiry = expiry, expiry, expiry
	f.restart()
	stock.Await(t, "a next key", func() bool { return !f.keys.amrm.ring().Next.IsZero() })
	am := f.dialAsAM(amrm)
	call(t, protocol.RegisterAM, am, &pb.RegisterAMRequest{})
	granted := f.wantGrant(am).GetId()

	f.mu.Lock()
	time.Sleep(expiry*3/2 + time.Second) // which is longer than the keys overlap, too
	f.mu.Unlock()

	if orders, err := f.beat(someNode, 0); err != nil || orders.GetNodeAction() != pb.NodeAction_NODE_ACTION_NORMAL {
		t.Errorf("the node was answered %v, %v", orders, err)
	}
	container := call(t, protocol.GetContainer, f.clients, &pb.ContainerRequest{ContainerId: granted}).GetContainerReport().Yarn()
	_, _, _, authErr := f.authenticateAM(amrm.Identifier)
	if state := f.report(attempt.Application).Yarn().State; state != yarn.ApplicationRunning || container.State == yarn.ContainerComplete || authErr != nil {
		t.Errorf("the application is %s, its container %s, and its token gave %v", state, container.State, authErr)
	}
	if state := f.report(brief).Yarn().State; state != yarn.ApplicationKilled {
		t.Errorf("one whose lifetime is over is %s", state)
	}
	stock.Await(t, "the node's own silence to count", func() bool { return strings.Contains(f.logs.String(), "node lost") })
}
