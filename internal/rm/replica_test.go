package rm

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// replicaFixture has a fixture's calls, on a Replica's ports.
type replicaFixture struct {
	*fixture
	replica *Replica
}

// newReplica has a lease that a busy machine cannot miss, unless the overrides say otherwise.
func newReplica(t *testing.T, cluster *stock.Etcd, id string, overrides ...string) replicaFixture {
	t.Helper()
	loaded, err := config.Load(config.Options{Dir: t.TempDir(), Overrides: append([]string{
		"bobbin.state.dir=" + t.TempDir(), "bobbin.store.etcd.endpoints=" + strings.Join(cluster.Endpoints, ","), "bobbin.store.etcd.lease-secs=60",
	}, overrides...)})
	must(t, err)
	f := &fixture{t: t}
	f.settings, err = loaded.ResourceManager()
	must(t, err)
	f.queues, err = queues.Load(loaded)
	must(t, err)
	s := &f.settings
	s.ClientAddress.Port, s.SchedulerAddress.Port, s.TrackerAddress.Port, s.AdminAddress.Port, s.WebAddress.Port, s.HAID = 0, 0, 0, 0, 0, id

	replica, err := StartReplica(Options{Settings: f.settings, Queues: f.queues, Logger: slog.New(slog.NewTextHandler(&f.logs, nil))})
	must(t, err)
	t.Cleanup(func() {
		if _ = replica.Close(); t.Failed() {
			t.Logf("%s logged:\n%s", id, f.logs.String())
		}
	})
	f.RM = &RM{addresses: replica.Addresses()}
	f.connect()
	return replicaFixture{f, replica}
}

type page struct {
	status   int
	location string
	body     []byte
}

// get follows no redirect. The page is zero if the port was changing hands.
func (f *fixture) get(path string) page {
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, "http://"+f.addresses.Web+path, nil)
	must(f.t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return page{}
	}
	defer response.Body.Close() //nolint:errcheck // only read
	body, _ := io.ReadAll(response.Body)
	return page{response.StatusCode, response.Header.Get("Location"), body}
}

func (f *fixture) awaitHealth(what string, holds func(web.Health) bool) {
	f.t.Helper()
	stock.Await(f.t, what, func() bool {
		var health web.Health
		got := f.get("/api/v1/health")
		return json.Unmarshal(got.body, &health) == nil && (got.status == http.StatusOK) == (len(health.Problems) == 0) && holds(health)
	})
}

func isActive(h web.Health) bool { return h.State == web.Active }

func isStandbyException(err error) bool {
	exception, ok := errors.AsType[*ipc.Error](err)
	return ok && exception.Class == ipc.StandbyException
}

// An upgrade goes on to the active one as soon as the standby is well.
func TestAStandbyIsNotWellBeforeEtcdHasAnswered(t *testing.T) {
	t.Parallel()
	f := newReplica(t, &stock.Etcd{Endpoints: []string{"http://" + silentPort(t).Address()}}, "rm1")
	if got := f.get("/api/v1/health"); got.status != http.StatusServiceUnavailable || !strings.Contains(string(got.body), "etcd") {
		t.Errorf("its health is %d: %s", got.status, got.body)
	}
}

// A refresh reaches only the active one, and a node that took the standby's refusal for an answer would ask no other.
func TestAStandbySendsOnANodeThatItsOwnPolicyRefuses(t *testing.T) {
	t.Parallel()
	f := newReplica(t, &stock.Etcd{Endpoints: []string{"http://" + silentPort(t).Address()}}, "rm1",
		"hadoop.security.authorization=true", "security.service.authorization.default.acl=ann")
	if _, err := protocol.Heartbeat.Call(t.Context(), f.tracker, &pb.HeartbeatRequest{}); !isStandbyException(err) {
		t.Errorf("a node got %v", err)
	}
	monitor := f.dial(ipc.ClientConfig{Address: f.addresses.Admin, Protocol: protocol.Availability, User: "bob"})
	if _, err := protocol.MonitorHealth.Call(t.Context(), monitor, &pb.Empty{}); err == nil || !strings.Contains(err.Error(), "denied by configured ACL") {
		t.Errorf("a monitor got %v", err)
	}
}

func TestAStandbySendsCallersOnAndThenTakesOver(t *testing.T) {
	t.Parallel()
	cluster := stock.StartEtcd(t, stock.EtcdOptions{})
	first := newReplica(t, cluster, "rm1")
	first.awaitHealth("the first to lead", isActive)
	second := newReplica(t, cluster, "rm2")
	second.awaitHealth("the second to find it", func(h web.Health) bool { return h.State == web.Standby && h.Leader == first.addresses.Web })
	attempt, amrm, _ := first.unmanagedAM()
	first.end(first.run(yarn.Submission{Name: "over", Unmanaged: true}))

	_, clientErr := protocol.NewApplication.Call(t.Context(), second.clients, &pb.Empty{})
	_, nodeErr := protocol.Heartbeat.Call(t.Context(), second.tracker, &pb.HeartbeatRequest{})
	_, amErr := protocol.Allocate.Call(t.Context(), second.dialAsAM(amrm), &pb.AllocateRequest{})
	for _, err := range []error{clientErr, nodeErr, amErr} {
		if !isStandbyException(err) || !strings.Contains(err.Error(), "ResourceManager rm2 is not Active!") {
			t.Errorf("the standby answered %v", err)
		}
	}
	const path = "/api/v1/why/a%2Fb?user.name=alice"
	if got := second.get(path); got.status != http.StatusTemporaryRedirect || got.location != "http://"+first.addresses.Web+path {
		t.Errorf("its web port answered %d, to %s", got.status, got.location)
	}
	if active, standby := first.get("/isActive"), second.get("/isActive"); active.status != http.StatusOK || standby.status != http.StatusMethodNotAllowed {
		t.Errorf("/isActive gave %d and %d", active.status, standby.status)
	}

	for state, replica := range map[string]replicaFixture{"ACTIVE": first, "STANDBY": second} {
		if got := replica.get("/ws/v1/cluster/info"); got.status != http.StatusOK || !strings.Contains(string(got.body), `"haState":"`+state+`"`) {
			t.Errorf("the one that is %s answered %d: %s", state, got.status, got.body)
		}
	}

	handOver := func(source pb.RequestSource) error {
		admin := first.dial(ipc.ClientConfig{Address: first.addresses.Admin, Protocol: protocol.Availability, User: config.UserName()})
		_, err := protocol.TransitionToStandby.Call(t.Context(), admin, &pb.TransitionRequest{ReqInfo: &pb.TransitionOrigin{ReqSource: &source}})
		return err
	}
	if err := handOver(pb.RequestSource_REQUEST_SOURCE_REQUEST_BY_USER); err == nil || !strings.Contains(err.Error(), "--forcemanual") {
		t.Errorf("a handover that was not forced gave %v", err)
	}
	_ = handOver(pb.RequestSource_REQUEST_SOURCE_REQUEST_BY_USER_FORCED) // the reply may lose its race with the handover
	second.awaitHealth("the second to lead", isActive)
	first.awaitHealth("the first to follow", func(h web.Health) bool { return h.Leader == second.addresses.Web })

	if got := second.list(&pb.ApplicationsRequest{}); got != "unmanaged over" {
		t.Errorf("the new leader lists %q", got)
	}
	second.join(someNode)
	am := second.dialAsAM(amrm)
	call(t, protocol.RegisterAM, am, &pb.RegisterAMRequest{})
	granted := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: askForOne()}).GetAllocatedContainers()
	if len(granted) != 1 || granted[0].GetId().Yarn() != (yarn.ContainerID{Attempt: attempt, Epoch: 1, Sequence: 1}) {
		t.Errorf("it granted %v", granted)
	}
}
