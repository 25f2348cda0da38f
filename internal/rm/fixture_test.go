package rm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/testlog"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	gibibyte = yarn.Resources{MemoryMiB: 1024, VCores: 1}
	someNode = yarn.NodeID{Host: "127.0.0.1", Port: 1}
)

// fixture is a ResourceManager on free ports, called over the real wire as alice.
type fixture struct {
	*RM
	t                *testing.T
	queues           queues.Site
	settings         config.ResourceManager
	logs             testlog.Buffer
	clients, tracker *ipc.Client
}

func newFixture(t *testing.T, adjust ...func(*config.ResourceManager)) *fixture {
	t.Helper()
	loaded, err := config.Load(config.Options{Dir: t.TempDir(), Overrides: []string{"bobbin.state.dir=" + t.TempDir(), "yarn.scheduler.capacity.maximum-am-resource-percent=1"}})
	must(t, err)
	f := &fixture{t: t}
	f.settings, err = loaded.ResourceManager()
	must(t, err)
	f.settings.ClientAddress.Port, f.settings.SchedulerAddress.Port, f.settings.TrackerAddress.Port, f.settings.AdminAddress.Port = 0, 0, 0, 0
	f.settings.WebAddress.Port = 0
	f.queues, err = queues.Load(loaded)
	must(t, err)
	f.settings.HeartbeatInterval = time.Hour // the tests' nodes send none
	for _, change := range adjust {
		change(&f.settings)
	}
	f.start()
	t.Cleanup(f.stop)
	return f
}

func (f *fixture) start() {
	f.t.Helper()
	started, err := Start(Options{Settings: f.settings, Queues: f.queues, Logger: slog.New(slog.NewTextHandler(&f.logs, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	must(f.t, err)
	f.RM = started
	f.connect()
}

func (f *fixture) stop() {
	if f.RM != nil {
		must(f.t, f.Close())
		f.RM = nil
	}
}

func (f *fixture) restart() {
	f.stop()
	f.start()
}

func (f *fixture) dial(config ipc.ClientConfig) *ipc.Client {
	client := ipc.NewClient(config)
	f.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (f *fixture) connect() {
	f.become("alice")
	f.tracker = f.dial(ipc.ClientConfig{Address: f.addresses.Tracker, Protocol: protocol.Tracker, User: "yarn"})
}

// become changes whom the client's calls come from.
func (f *fixture) become(user string) { f.clients = f.dialAs(user) }

func (f *fixture) dialAs(user string) *ipc.Client {
	return f.dial(ipc.ClientConfig{Address: f.addresses.Client, Protocol: protocol.Client, User: user})
}

func (f *fixture) dialAsAM(amrm yarn.Token) *ipc.Client {
	return f.dial(ipc.ClientConfig{Address: f.addresses.Scheduler, Protocol: protocol.Master, Token: func() yarn.Token { return amrm }})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func call[Request, Response proto.Message](t *testing.T, method protocol.Method[Request, Response], client *ipc.Client, request Request) Response {
	t.Helper()
	response, err := patiently(t, method, client, request)
	if err != nil {
		t.Fatalf("%s: %v", method.Name, err)
	}
	return response
}

// patiently repeats a call that etcd, on a starved machine, was too slow for.
func patiently[Request, Response proto.Message](t *testing.T, method protocol.Method[Request, Response], client *ipc.Client, request Request) (Response, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		response, err := method.Call(t.Context(), client, request)
		if err == nil || !strings.Contains(err.Error(), ": no answer in ") || time.Now().After(deadline) {
			return response, err
		}
	}
}

func wantRefusal(t *testing.T, err error, kind yarn.ErrorKind, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q with %q", err, kind, words)
	}
}

func (f *fixture) newSubmission(s yarn.Submission) *pb.Submission {
	s.ID = call(f.t, protocol.NewApplication, f.clients, &pb.Empty{}).GetApplicationId().Yarn()
	return pb.FromSubmission(s)
}

func (f *fixture) send(s *pb.Submission) error {
	_, err := patiently(f.t, protocol.SubmitApplication, f.clients, &pb.SubmitRequest{ApplicationSubmissionContext: s})
	return err
}

func (f *fixture) run(s yarn.Submission) yarn.ApplicationID {
	f.t.Helper()
	submission := f.newSubmission(s)
	must(f.t, f.send(submission))
	return submission.GetApplicationId().Yarn()
}

func (f *fixture) end(id yarn.ApplicationID) {
	f.t.Helper()
	call(f.t, protocol.KillApplication, f.clients, &pb.KillRequest{ApplicationId: pb.FromApplicationID(id), Diagnostics: new("enough")})
}

func (f *fixture) report(id yarn.ApplicationID) *pb.ApplicationReport {
	f.t.Helper()
	return call(f.t, protocol.GetApplication, f.clients, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(id)}).GetApplicationReport()
}

func (f *fixture) list(request *pb.ApplicationsRequest) (names string) {
	f.t.Helper()
	return strings.Join(pb.Map(call(f.t, protocol.GetApplications, f.clients, request).GetApplications(), (*pb.ApplicationReport).GetName), " ")
}

// unmanagedAM submits an application, and registers as its ApplicationMaster.
func (f *fixture) unmanagedAM() (yarn.AttemptID, yarn.Token, *ipc.Client) {
	f.t.Helper()
	report := f.report(f.run(yarn.Submission{Name: "unmanaged", Unmanaged: true}))
	amrm := report.GetAmRmToken().Yarn()
	am := f.dialAsAM(amrm)
	call(f.t, protocol.RegisterAM, am, &pb.RegisterAMRequest{})
	return report.GetCurrentApplicationAttemptId().Yarn(), amrm, am
}

func askForOne() []*pb.ResourceRequest {
	return []*pb.ResourceRequest{pb.FromResourceRequest(yarn.ResourceRequest{Location: yarn.AnyLocation, Size: gibibyte, Count: 1})}
}

func (f *fixture) join(id yarn.NodeID, containers ...*pb.NodeContainer) *pb.RegisterNodeResponse {
	f.t.Helper()
	return call(f.t, protocol.RegisterNode, f.tracker, &pb.RegisterNodeRequest{
		NodeId: pb.FromNodeID(id), Resource: pb.FromResources(yarn.Resources{MemoryMiB: 4096, VCores: 4}), ContainerStatuses: containers,
	})
}

// silentPort accepts connections, and never reads them.
func silentPort(t *testing.T) yarn.NodeID {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	return yarn.NodeID{Host: "127.0.0.1", Port: int32(listener.Addr().(*net.TCPAddr).Port)}
}

// launchPad is a node's container port, which hands what it is asked to start to the test.
type launchPad struct {
	id     yarn.NodeID
	starts chan *pb.ContainerStart
}

// newLaunchPad answers the first calls with the given errors.
func (f *fixture) newLaunchPad(failures ...error) launchPad {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	pad := launchPad{yarn.NodeID{Host: "127.0.0.1", Port: int32(listener.Addr().(*net.TCPAddr).Port)}, make(chan *pb.ContainerStart, 10)}
	key, pending := f.keys.nm.current(), make(chan error, len(failures))
	for _, failure := range failures {
		pending <- failure
	}
	close(pending)

	server := ipc.NewServer(ipc.ServerConfig{Authenticate: func(identifier []byte) ([]byte, string, any, error) {
		claim, err := token.ParseNM(identifier)
		return key.Password(identifier), claim.Attempt.String(), nil, err
	}})
	protocol.StartContainers.Handle(server, func(_ context.Context, _ ipc.Caller, request *pb.StartContainersRequest) (*pb.StartContainersResponse, error) {
		if failure := <-pending; failure != nil {
			return nil, failure
		}
		pad.starts <- request.GetStartContainerRequest()[0]
		return &pb.StartContainersResponse{}, nil
	})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	f.t.Cleanup(func() {
		must(f.t, server.Close())
		serving.Wait()
	})
	return pad
}

// wantError takes "" for none, and otherwise a part of it.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
