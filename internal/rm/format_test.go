package rm

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/state"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The stores in testdata/format-1 are as that format's first release left them. Never write them again.
// They hold one node, an application that is over, and one whose second attempt waits for room.
var (
	format1Over    = yarn.ApplicationID{ClusterTimestamp: 1798204118614, Sequence: 1}
	format1Waiting = yarn.ApplicationID{ClusterTimestamp: 1798204118614, Sequence: 2}
)

const format1NMKey = 2050272217

func unpackFormat1(t *testing.T, to string) {
	t.Helper()
	must(t, os.MkdirAll(to, 0o700))
	for _, name := range []string{"state.db", "history.db"} {
		packed, err := os.Open(filepath.Join("testdata/format-1", name+".gz"))
		must(t, err)
		unpacker, err := gzip.NewReader(packed)
		must(t, err)
		content, err := io.ReadAll(unpacker)
		must(t, err)
		must(t, packed.Close())
		must(t, os.WriteFile(filepath.Join(to, name), content, 0o600))
	}
}

func TestFormat1StillOpens(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) {
		unpackFormat1(t, s.StateDir)
		s.NMKeyInterval, s.SchedulingWait = 200*365*24*time.Hour, time.Hour
	})

	if r := f.report(format1Over).Yarn(); r.State != yarn.ApplicationFinished || r.FinalStatus != yarn.FinalFailed || r.Diagnostics != "out of input" || r.User != "alice" {
		t.Errorf("the application that is over: %+v", r)
	}
	firstAttempt := &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(yarn.AttemptID{Application: format1Over, Number: 1})}
	if got := call(t, protocol.GetContainers, f.clients, firstAttempt).GetContainers(); len(got) != 1 || got[0].Yarn().Node != someNode {
		t.Errorf("its containers: %v", got)
	}

	r := f.report(format1Waiting).Yarn()
	if r.Name != "stream" || r.Tags[0] != "nightly" || r.Attempt.Number != 2 || r.Deadline.UnixMilli() != 8105404118620 || !strings.Contains(r.Diagnostics, "waits for its nodes") {
		t.Errorf("the application that waits: %+v", r)
	}
	if launch, err := f.archive.Launch(format1Waiting); err != nil || launch.GetCommand()[0] != "true" {
		t.Errorf("its launch context: %v, %v", launch, err)
	}
	if key := f.join(someNode).GetNmTokenMasterKey().GetKeyId(); key != format1NMKey || f.era.Epoch != 1 {
		t.Errorf("the key is %d, and the epoch %d", key, f.era.Epoch)
	}
	call(t, protocol.FailAttempt, f.clients, &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(r.Attempt)})
	if got := f.report(format1Waiting).GetDiagnostics(); !strings.Contains(got, "failed 2 times in previous") {
		t.Errorf("after one more failure: %s", got)
	}
}

func TestFormat1MovesToEtcdAndServesFromThere(t *testing.T) {
	t.Parallel()
	cluster, dir := stock.StartEtcd(t, stock.EtcdOptions{}), t.TempDir()
	unpackFormat1(t, filepath.Join(dir, "resourcemanager"))
	overrides := []string{"bobbin.state.dir=" + dir, "bobbin.store.etcd.endpoints=" + cluster.Endpoints[0], "bobbin.store.etcd.lease-secs=60"}
	loaded, err := config.Load(config.Options{Dir: t.TempDir(), Overrides: overrides})
	must(t, err)
	site, err := loaded.Stores()
	must(t, err)
	_, err = state.Move(t.Context(), site, state.Options{})
	must(t, err)

	f := newReplica(t, cluster, "rm1", overrides...)
	f.awaitHealth("it to lead", isActive)
	if r := f.report(format1Over).Yarn(); r.FinalStatus != yarn.FinalFailed || r.Diagnostics != "out of input" {
		t.Errorf("the application that is over: %+v", r)
	}
	firstAttempt := &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(yarn.AttemptID{Application: format1Over, Number: 1})}
	if got := call(t, protocol.GetContainers, f.clients, firstAttempt).GetContainers(); len(got) != 1 {
		t.Errorf("its containers: %v", got)
	}
	if r := f.report(format1Waiting).Yarn(); r.Name != "stream" || r.Attempt.Number != 2 || r.State.Ended() {
		t.Errorf("the application that waits: %+v", r)
	}
	if key := f.join(someNode).GetNmTokenMasterKey().GetKeyId(); key != format1NMKey {
		t.Errorf("the key is %d", key)
	}
}

// The application that waits in format 1's stores is in root.default, and has no lists.
func TestFormat1OpensUnderOtherQueuesAndACLs(t *testing.T) {
	m := &managed{fixture: &fixture{t: t}, dir: t.TempDir()}
	m.write(queueFile, capacities("root.queues=b", "root.b.capacity=100", "root.acl_administer_queue= "))
	m.write("yarn-site.xml", properties("yarn.acl.enable=true", "yarn.admin.acl=ops"))
	unpackFormat1(t, filepath.Join(m.dir, "resourcemanager"))
	m.start()
	t.Cleanup(m.stop)
	m.wantLogged("queue=root.default")

	call(t, protocol.MoveApplication, m.clients, &pb.MoveRequest{ApplicationId: pb.FromApplicationID(format1Waiting), TargetQueue: new("b")})
	m.become("bob")
	if r := m.report(format1Waiting); r.GetQueue() != "root.b" || r.GetDiagnostics() != "N/A" {
		t.Errorf("a stranger sees %v", r)
	}
}
