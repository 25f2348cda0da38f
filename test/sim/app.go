package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Job is an application whose containers are all alike, and may go on any node.
type Job struct {
	User string
	// Submission needs no ID and no AMLaunch.
	Submission yarn.Submission
	Size       yarn.Resources
	Label      string
	// TrackingURL is what the ApplicationMaster registers.
	TrackingURL string
}

// An App stands for an application's ApplicationMaster, through all its attempts.
// It starts what it is granted, and asks again for what ends.
type App struct {
	cluster  *Cluster
	job      Job
	want     int
	launched atomic.Pointer[launch] // until the next heartbeat takes it up
	attempt  *attempt               // nil unless one has registered
}

type attempt struct {
	launch
	master     *ipc.Client
	responseID int32
	asked      int // the count that the ResourceManager has, as far as replies have shown
	held       map[yarn.ContainerID]*Node
	surplus    []*pb.ContainerID // to release
}

// News is what one heartbeat brought.
type News struct {
	Started []yarn.ContainerID
	// Ended has only containers that had started.
	Ended []yarn.ContainerStatus
	// Surplus counts the grants that crossed with a lower count, and go back unstarted.
	Surplus int
}

// Submit submits a job, which wants no containers yet.
func (c *Cluster) Submit(ctx context.Context, job Job) (*App, error) {
	client := c.Client(job.User)
	fresh, err := protocol.NewApplication.Call(ctx, client, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	job.Submission.ID = fresh.GetApplicationId().Yarn()
	job.Submission.AMLaunch = yarn.LaunchContext{Commands: []string{"true"}}
	a := &App{cluster: c, job: job}
	c.mu.Lock()
	c.apps[a.ID()] = a // first, as the launch may come before the reply
	c.mu.Unlock()
	request := &pb.SubmitRequest{ApplicationSubmissionContext: pb.FromSubmission(job.Submission)}
	if _, err := protocol.SubmitApplication.Call(ctx, client, request); err != nil {
		a.forget()
		return nil, err
	}
	return a, nil
}

// ID is the one that the ResourceManager gave.
func (a *App) ID() yarn.ApplicationID { return a.job.Submission.ID }

// Want sets how many containers the application would like to hold, besides its ApplicationMaster's.
// Lowering it ends none.
func (a *App) Want(count int) { a.want = count }

// Running reports whether an attempt has registered, and is not known to have ended.
func (a *App) Running() bool { return a.attempt != nil }

// Containers yields, in no order, those that have started and that the ResourceManager has not yet
// said have ended. The ApplicationMaster's own is not among them.
func (a *App) Containers() iter.Seq2[yarn.ContainerID, *Node] {
	if a.attempt == nil {
		return func(func(yarn.ContainerID, *Node) bool) {}
	}
	return maps.All(a.attempt.held)
}

// End has a container exit with success. Its node says so in its next heartbeat.
func (a *App) End(id yarn.ContainerID) {
	if a.attempt != nil && a.attempt.held[id] != nil {
		a.attempt.held[id].end(id, yarn.ExitSuccess)
	}
}

// Report asks the ResourceManager about the application, as its owner.
func (a *App) Report(ctx context.Context) (*pb.ApplicationReport, error) {
	request := &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(a.ID())}
	response, err := protocol.GetApplication.Call(ctx, a.cluster.Client(a.job.User), request)
	return response.GetApplicationReport(), err
}

// Heartbeat registers if the ApplicationMaster has just been launched, and then allocates once.
// While a managed one waits for its launch, it makes no call.
func (a *App) Heartbeat(ctx context.Context) (news News, err error) {
	if err = a.register(ctx); err == nil && a.attempt != nil {
		news, err = a.allocate(ctx)
	}
	attemptOver := errors.Is(err, yarn.ErrAttemptNotFound) || errors.Is(err, yarn.ErrInvalidToken)
	if attemptOver && !a.job.Submission.Unmanaged { // it was preempted, say, and the next will be launched
		err = a.endAttempt()
	}
	if err != nil {
		return News{}, fmt.Errorf("%s: %w", a.ID(), err)
	}
	return news, nil
}

func (a *App) register(ctx context.Context) (err error) {
	next := a.launched.Swap(nil)
	if a.job.Submission.Unmanaged && a.attempt == nil {
		next, err = a.unmanagedLaunch(ctx)
	}
	if next == nil {
		return err
	}
	if err := a.endAttempt(); err != nil {
		return err
	}
	a.attempt = &attempt{launch: *next, held: map[yarn.ContainerID]*Node{}, master: ipc.NewClient(ipc.ClientConfig{
		Address: a.cluster.rm.Masters, Protocol: protocol.Master, Token: func() yarn.Token { return next.token },
	})}
	_, err = protocol.RegisterAM.Call(ctx, a.attempt.master, &pb.RegisterAMRequest{Host: new("localhost"), RpcPort: new(int32(-1)), TrackingUrl: &a.job.TrackingURL})
	return err
}

// unmanagedLaunch is nil until the attempt may register.
func (a *App) unmanagedLaunch(ctx context.Context) (*launch, error) {
	report, err := a.Report(ctx)
	if state := report.GetYarnApplicationState().Yarn(); err == nil && state.Ended() {
		err = fmt.Errorf("%s: %s", state, report.GetDiagnostics())
	}
	if err != nil || report.GetAmRmToken() == nil {
		return nil, err
	}
	return &launch{token: report.GetAmRmToken().Yarn()}, nil
}

func (a *App) allocate(ctx context.Context) (News, error) {
	at := a.attempt
	request := &pb.AllocateRequest{ResponseId: new(at.responseID), Release: at.surplus}
	if lacking := max(0, a.want-len(at.held)); lacking != at.asked {
		at.asked = lacking
		request.Ask = []*pb.ResourceRequest{pb.FromResourceRequest(yarn.ResourceRequest{
			Priority: 1, Size: a.job.Size, Location: yarn.AnyLocation, Count: int32(lacking), Label: a.job.Label,
		})}
	}
	response, err := protocol.Allocate.Call(ctx, at.master, request)
	if err != nil {
		return News{}, err
	}
	at.responseID, at.surplus = response.GetResponseId(), nil

	var news News
	for _, granted := range response.GetAllocatedContainers() {
		id, node := granted.GetId().Yarn(), a.cluster.node(granted.GetNodeId().Yarn())
		at.asked = max(0, at.asked-1)
		switch {
		case node == nil:
			return News{}, fmt.Errorf("%s is on %s, which is not simulated", id, granted.GetNodeId().Yarn())
		case len(at.held) >= a.want: // a count crossed with a grant
			at.surplus = append(at.surplus, granted.GetId())
			news.Surplus++
		default:
			node.start(id, granted.GetResource().Yarn())
			at.held[id] = node
			news.Started = append(news.Started, id)
		}
	}
	for _, completed := range response.GetCompletedContainerStatuses() {
		if status := completed.Yarn(); at.held[status.ID] != nil {
			delete(at.held, status.ID)
			news.Ended = append(news.Ended, status)
		}
	}
	return news, nil
}

// Finish unregisters a running application with success, and has its containers exit.
func (a *App) Finish(ctx context.Context) error {
	at := a.attempt
	if at == nil {
		return fmt.Errorf("%s is not running", a.ID())
	}
	request := &pb.FinishAMRequest{FinalApplicationStatus: pb.FromFinalStatus(yarn.FinalSucceeded)}
	for done := false; !done; { // Hadoop says no until it has saved the end
		response, err := protocol.FinishAM.Call(ctx, at.master, request)
		if err != nil {
			return fmt.Errorf("%s: %w", a.ID(), err)
		}
		done = response.GetIsUnregistered()
	}
	for id := range at.held {
		a.End(id)
	}
	if at.node != nil {
		at.node.end(at.container, yarn.ExitSuccess)
	}
	a.forget()
	return a.endAttempt()
}

func (a *App) endAttempt() error {
	at := a.attempt
	if at == nil {
		return nil
	}
	a.attempt = nil
	return at.master.Close()
}

func (a *App) forget() {
	a.cluster.mu.Lock()
	defer a.cluster.mu.Unlock()
	delete(a.cluster.apps, a.ID())
}
