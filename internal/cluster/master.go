package cluster

import (
	"iter"
	"math"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxRows bounds an application's requests and blacklist entries together.
const maxRows = 100_000

const releasedWords = "Container released by application"

// session is an ApplicationMaster's conversation since it registered.
type session struct {
	// last is sent again if the call is repeated.
	last Allocation
	// introduced holds the nodes for which a good NM token was sent.
	introduced nodeSet
	// nodeTick is up to when changes of nodes have been sent.
	nodeTick uint64
	// inherited holds containers of earlier attempts that turned up after registration.
	inherited []*container
	// resized holds containers whose new size has yet to be sent.
	resized []*container
}

// Welcome answers an ApplicationMaster's registration.
type Welcome struct {
	User, Queue string
	MaximumSize yarn.Resources
	// Inherited are the containers that earlier attempts left running.
	Inherited []Grant
	// Introduce lists the nodes for which to send an NM token.
	Introduce []yarn.NodeID
}

// AllocateRequest is an ApplicationMaster's heartbeat.
type AllocateRequest struct {
	ResponseID             int32
	Progress               float32
	Asks                   []yarn.ResourceRequest
	Releases               []yarn.ContainerID
	Resizes                []ResizeRequest
	Blacklist, Unblacklist []string
	TrackingURL            string
}

// Allocation answers an AllocateRequest. Its slices are never changed afterwards.
type Allocation struct {
	ResponseID   int32
	User         string
	Priority     int32
	Granted      []Grant
	Inherited    []Grant
	Resized      []Resized
	NotResized   []ResizeRefusal
	Introduce    []yarn.NodeID
	Completed    []yarn.ContainerStatus
	ChangedNodes []yarn.NodeReport
	Headroom     yarn.Resources
	NodeCount    int
	Warning      Warning
}

func nextResponseID(id int32) int32 { return (id + 1) & math.MaxInt32 }

// caller finds the application of an ApplicationMaster that is calling, and notes that it lives.
func (c *Cluster) caller(id yarn.AttemptID) (*application, error) {
	app := c.current(id)
	if app == nil || app.attempt.State == yarn.AttemptScheduled {
		return nil, yarn.ErrAttemptNotFound.Withf("Application attempt %s doesn't exist in ApplicationMasterService cache.", id)
	}
	c.heardFrom(app.attempt)
	return app, nil
}

// RegisterAM opens an ApplicationMaster's session. It may be repeated until the first allocate call,
// as its reply may have been lost. Hadoop refuses that, and the ApplicationMaster fails.
func (c *Cluster) RegisterAM(id yarn.AttemptID, endpoint yarn.Endpoint) (Welcome, error) {
	app, err := c.caller(id)
	if err != nil {
		return Welcome{}, err
	}
	a := app.attempt
	// An unmanaged ApplicationMaster has no second attempt, so a successor takes over the first.
	mayTakeOver := app.Unmanaged && app.plan.KeepContainers
	if a.session != nil && a.session.last.ResponseID != 0 && !mayTakeOver {
		return Welcome{}, yarn.ErrInvalidAMRequest.Withf("Application Master is already registered : %s", app.ID)
	}
	a.session = &session{nodeTick: c.tick}
	app.untold, app.told = append(app.told, app.untold...), nil
	if !app.State.Ended() {
		a.AM = yarn.Endpoint{Host: clip(endpoint.Host, maxText), Port: endpoint.Port, TrackingURL: clip(endpoint.TrackingURL, maxText)}
		if a.State == yarn.AttemptAllocated || a.launchInDoubt {
			c.save(app) // that it was launched
		}
		a.State, app.State, a.launchInDoubt = yarn.AttemptRunning, yarn.ApplicationRunning, false
	}

	welcome := Welcome{User: app.User, Queue: app.Queue, MaximumSize: c.termsOf(app).maximum}
	for _, held := range inOrder(app.containers) {
		if held.id.Attempt != id || mayTakeOver && !held.delivered.IsZero() {
			welcome.Inherited = append(welcome.Inherited, c.describe(held))
			welcome.Introduce = a.session.introduce(held.node, welcome.Introduce)
		}
	}
	return welcome, nil
}

// introduce adds a node to the list unless the ApplicationMaster has a good NM token for it.
func (s *session) introduce(n *node, list []yarn.NodeID) []yarn.NodeID {
	if s.introduced.add(n) {
		return append(list, n.ID)
	}
	return list
}

// reintroduce has each ApplicationMaster's next container on a node come with a new NM token.
func (c *Cluster) reintroduce(n *node) {
	for s := range c.sessions() {
		s.introduced.remove(n)
	}
}

// sessions are in no order.
func (c *Cluster) sessions() iter.Seq[*session] {
	return func(yield func(*session) bool) {
		for _, app := range c.apps {
			if app.attempt != nil && app.attempt.session != nil && !yield(app.attempt.session) {
				return
			}
		}
	}
}

// Allocate takes an ApplicationMaster's asks and releases, and answers with what has happened
// since its last call, including grants for these very asks. A request that is refused changes nothing.
func (c *Cluster) Allocate(id yarn.AttemptID, request AllocateRequest) (Allocation, error) {
	app, err := c.caller(id)
	if err != nil {
		return Allocation{}, err
	}
	s := app.attempt.session
	switch {
	case s == nil:
		return Allocation{}, yarn.ErrNotRegistered.Withf("AM is not registered for known application attempt: %s. It must register, or register again after a restart.", id)
	case nextResponseID(request.ResponseID) == s.last.ResponseID:
		return s.last, nil
	case request.ResponseID != s.last.ResponseID:
		// Hadoop's AMRMClientUtils reads the expected id out of these words.
		return Allocation{}, yarn.ErrInvalidAMRequest.Withf("Invalid responseId in AllocateRequest from application attempt: %s, expect responseId to be %d but get %d",
			id, s.last.ResponseID, request.ResponseID)
	}
	terms := c.termsOf(app)
	if err := checkAllocate(app, request, terms); err != nil {
		return Allocation{}, err
	}

	c.settle(&app.told)
	for _, released := range request.Releases {
		if held := app.container(released); held != nil && !held.delivered.IsZero() {
			c.abort(held, releasedWords)
		} else if held == nil && len(app.disowned) < maxRows {
			c.disown(app, nil, released, releasedWords) // its node may not be back yet
		}
	}
	if !c.AttemptLive(id) {
		return Allocation{}, yarn.ErrAttemptNotFound.Withf("Application attempt %s released its own container, and has ended.", id)
	}
	var notResized []ResizeRefusal
	if !app.State.Ended() {
		notResized = c.takeResizes(app, request.Resizes, terms.maximum)
		c.takeRequest(app, request, terms)
		if c.schedule(); len(request.Asks) > 0 {
			c.noteDemand(app)
		}
	}
	if !c.AttemptLive(id) {
		return Allocation{}, yarn.ErrAttemptNotFound.Withf("Application attempt %s was preempted, and has ended.", id)
	}
	s.last = c.allocation(app)
	s.last.NotResized = notResized
	return s.last, nil
}

func checkAllocate(app *application, request AllocateRequest, terms terms) error {
	if len(request.Asks)+len(request.Resizes)+len(request.Blacklist)+len(request.Unblacklist) > maxRows {
		return yarn.ErrInvalidResourceRequest.Withf("Invalid resource request: one call may have %d asks, resizes and blacklist changes.", maxRows)
	}
	for _, ask := range request.Asks {
		if err := terms.check(ask); err != nil {
			return err
		}
	}
	for _, name := range request.Blacklist {
		if name == yarn.AnyLocation {
			return yarn.ErrInvalidBlacklist.Withf("Cannot add * to the blacklist!")
		}
		if err := checkLocation(name); err != nil {
			return err
		}
	}
	if rows := app.demand.RowsWith(request.Asks, request.Blacklist); rows > maxRows {
		return yarn.ErrInvalidResourceRequest.Withf("Invalid resource request: an application may hold %d distinct requests and blacklist entries, and this would make %d.", maxRows, rows)
	}
	for _, id := range request.Releases {
		if id.Attempt != app.attempt.ID && !app.plan.KeepContainers {
			return yarn.ErrInvalidRelease.Withf("Cannot release container : %s not belonging to this application attempt : %s", id, app.attempt.ID)
		}
	}
	return nil
}

func (c *Cluster) takeRequest(app *application, request AllocateRequest, terms terms) {
	app.Progress = 0
	if request.Progress > 0 { // false for NaN too
		app.Progress = min(request.Progress, 1)
	}
	if request.TrackingURL != "" {
		app.attempt.AM.TrackingURL = clip(request.TrackingURL, maxText)
	}
	c.scheduler.Blacklist(app.demand, request.Blacklist, request.Unblacklist)

	// The ApplicationMaster counted without the grants that it is about to hear of.
	unheard := map[sched.AskKey]int32{}
	for _, granted := range app.attempt.undelivered {
		if granted.live() {
			unheard[granted.grant.Ask]++
		}
	}
	for _, ask := range request.Asks {
		if ask.Location == yarn.AnyLocation {
			ask.Count, ask.Label = max(ask.Count, 0)-unheard[sched.KeyOf(ask)], terms.labelFor(ask.Label)
		}
		c.noteVCores(app, ask.Size)
		c.scheduler.Ask(app.demand, ask, c.scheduler.Round(ask.Size, terms.maximum))
	}
}

func (c *Cluster) allocation(app *application) Allocation {
	a := app.attempt
	s := a.session
	reply := Allocation{
		ResponseID:   nextResponseID(s.last.ResponseID),
		User:         app.User,
		Priority:     app.Priority,
		ChangedNodes: c.nodesChangedSince(s.nodeTick),
		Headroom:     c.scheduler.Headroom(app.demand, c.termsOf(app).labelFor("")),
		NodeCount:    c.NodeCount(),
	}
	s.nodeTick = c.tick

	count := min(len(a.undelivered), max(grantBudget, a.gang.size))
	if count > 0 {
		a.gang, reply.Granted, reply.Introduce = gang{}, make([]Grant, 0, count), make([]yarn.NodeID, 0, count)
	}
	for _, granted := range a.undelivered[:count] {
		if granted.live() {
			c.deliver(granted)
			reply.Granted = append(reply.Granted, c.describe(granted))
			reply.Introduce = s.introduce(granted.node, reply.Introduce)
		}
	}
	a.undelivered = slices.Delete(a.undelivered, 0, count)
	reply.Warning = app.warning()

	for _, held := range s.inherited {
		if held.live() {
			reply.Inherited = append(reply.Inherited, c.describe(held))
			reply.Introduce = s.introduce(held.node, reply.Introduce)
		}
	}
	s.inherited = nil
	for _, held := range s.resized {
		if held.live() && held.resizing.untold {
			reply.Resized = append(reply.Resized, c.tellResized(held))
			reply.Introduce = s.introduce(held.node, reply.Introduce)
		}
	}
	s.resized = nil

	reply.Completed = slices.Grow(reply.Completed, len(app.untold))
	for _, ended := range app.untold {
		reply.Completed = append(reply.Completed, ended.status)
	}
	app.told, app.untold = app.untold, app.told // which this call has settled
	return reply
}

// FinishAM takes an ApplicationMaster's verdict. A managed one keeps its containers
// until it exits, because Flink's stops them after this call.
func (c *Cluster) FinishAM(id yarn.AttemptID, final yarn.FinalStatus, diagnostics, trackingURL string) error {
	if app := c.apps[id.Application]; app != nil && app.State.Ended() {
		if c.AttemptLive(id) {
			c.heardFrom(app.attempt) // it repeats the call for as long as the store is failing
		}
		return nil
	}
	app, err := c.caller(id)
	if err != nil {
		return err
	}
	a := app.attempt
	if a.session == nil {
		return yarn.ErrNotRegistered.Withf("Application Master is trying to unregister before registering for: %s", app.ID)
	}
	app.Progress = 1
	c.endApplication(app, yarn.ApplicationFinished, final, diagnostics)
	a.State, a.Diagnostics, a.AM.TrackingURL = yarn.AttemptFinishing, app.Diagnostics, clip(trackingURL, maxText)
	if app.Unmanaged {
		c.endAttempt(app, yarn.AttemptFinished, app.Diagnostics)
	}
	return nil
}
