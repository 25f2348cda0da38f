package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/placement"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// maxText bounds, in bytes, each name, host and URL that a caller gives.
	maxText = 4096
	// maxTypeLength is where Hadoop cuts an application's type.
	maxTypeLength = 20
	// maxAMRequests bounds the hosts and racks named for an ApplicationMaster.
	maxAMRequests = 1000
)

// NewApplicationID issues an id. It needs no saving, as the next era has another timestamp.
func (c *Cluster) NewApplicationID() yarn.ApplicationID {
	c.lastSequence++
	return yarn.ApplicationID{ClusterTimestamp: c.era.Timestamp, Sequence: c.lastSequence}
}

// Submission is an application to run, and who asks. Its launch context stays with the caller.
type Submission struct {
	yarn.Submission
	// User needs groups only where the rules of placement, or access lists, can depend on them.
	User acl.User
	// TaggedGroups are those of the user whom Rules.TaggedUser names.
	TaggedGroups []string
	// HasPriority tells a Priority of zero from none.
	HasPriority bool
	// AMRequests, if any, place the ApplicationMaster and override AMSize.
	AMRequests []yarn.ResourceRequest
	ACLs       acl.Application
	// These are for the Plan.
	Submitter, LogContext string
	// Rejection, if it is set, is why the application fails before it enters its queue.
	Rejection string
}

// Submit accepts an application that is neither Live nor in the store.
//
// As in Hadoop, a malformed or forbidden submission is an error, while one that
// the queue will not take becomes an application that has failed.
func (c *Cluster) Submit(s Submission) error {
	if err := c.checkSubmission(s.User.Name, s.Submission); err != nil {
		return err
	}
	s.Name, s.Queue, s.Tags = clip(s.Name, maxText), clip(s.Queue, maxText), NormalTags(s.Tags)
	if _, err := gangSize(s.Tags); err != nil {
		return err
	}
	path, unplaced := c.place(s)
	if errors.Is(unplaced, placement.ErrRejected) {
		return yarn.ErrRefused.Withf("Application %s %v", s.ID, unplaced)
	}
	var queue *sched.Queue
	if unplaced == nil {
		isNew := c.scheduler.Queue(path) == nil
		if queue, unplaced = c.scheduler.Leaf(path); isNew && unplaced == nil {
			defer c.scheduler.Unmake(queue) // unless the application gets in
		}
	}
	app, err := c.accept(s, queue)
	if err != nil {
		return err
	}

	var why string
	if unplaced != nil {
		why = fmt.Sprintf("Application %s %v", s.ID, unplaced)
	} else {
		why = cmp.Or(s.Rejection, c.whyTurnedAway(queue, s, app))
	}
	if why != "" {
		c.endApplication(app, yarn.ApplicationFailed, yarn.FinalFailed, why)
		return nil
	}
	c.enqueue(app, queue)
	c.startAttempt(app, 1)
	return nil
}

// place ignores a proxy's tag if it leads to a queue that the proxy may not submit to, as Hadoop does.
func (c *Cluster) place(s Submission) (string, error) {
	rules := c.config.Placement
	applicant := placement.Applicant{User: s.User, Name: s.Name, Tags: s.Tags, Queue: s.Queue, TaggedGroups: s.TaggedGroups}
	path, err := rules.Place(applicant, c.scheduler)
	if err == nil && rules.TaggedUser(s.User.Name, s.Tags) != "" && !rightsIn(c.nearest(path), s.User).Submit {
		applicant.Tags = nil
		return rules.Place(applicant, c.scheduler)
	}
	return path, err
}

// accept makes the application, with what its queue fills in. The queue is nil if it has none.
func (c *Cluster) accept(s Submission, queue *sched.Queue) (*application, error) {
	report := yarn.ApplicationReport{
		ID:          s.ID,
		Name:        s.Name,
		Type:        fmt.Sprintf("%.*s", maxTypeLength, s.Type),
		User:        s.User.Name,
		Queue:       cmp.Or(s.Queue, "default"),
		Tags:        s.Tags,
		Unmanaged:   s.Unmanaged,
		Label:       s.Label,
		State:       yarn.ApplicationAccepted,
		FinalStatus: yarn.FinalUndefined,
		Submitted:   c.now,
	}
	plan := Plan{MaxAttempts: c.maxAttempts(s.MaxAttempts), FailureWindow: s.FailureWindow, KeepContainers: s.KeepContainers, Submitter: s.Submitter, LogContext: s.LogContext}
	terms := c.termsIn(queue, s.Label)
	var err error
	if !s.Unmanaged {
		report.AMLabel, err = terms.labelFor(s.AMLabel), terms.planAM(&plan, s)
	}
	if err == nil && s.Label != yarn.NoLabel {
		err = c.checkLabel(s.Label)
	}
	if err != nil {
		return nil, err
	}

	var priority *int32
	if s.HasPriority || s.Priority != 0 {
		priority = &s.Priority
	}
	if report.Priority, err = c.priorityIn(queue, s.User, s.ID, priority); err != nil {
		return nil, err
	}
	if queue != nil {
		if advice, admitted := checkSubmitter(queue, s.User); c.config.ACLs && !admitted {
			return nil, yarn.ErrRefused.Withf(AccessDenied+"User %s does not have permission to submit %s to queue %s. %s", s.User.Name, s.ID, queue.Path, advice)
		}
		report.Queue, s.Lifetime = queue.Path, lifetimeIn(queue, s.Lifetime)
	}
	if s.Lifetime > 0 {
		report.Deadline = c.now.Add(s.Lifetime)
	}
	return c.addApplication(report, plan, s.ACLs), nil
}

func (c *Cluster) checkSubmission(user string, s yarn.Submission) error {
	// An id from the future would swallow the submission of whoever is given it later.
	latest := yarn.ApplicationID{ClusterTimestamp: c.era.Timestamp, Sequence: c.lastSequence}
	if s.ID.ClusterTimestamp <= 0 || s.ID.Sequence <= 0 || s.ID.Compare(latest) > 0 {
		return yarn.ErrRefused.Withf("%s was not issued by this ResourceManager. Call getNewApplication for an id.", s.ID)
	}
	if user == "" || len(user) > maxText {
		return yarn.ErrRefused.Withf("A submission needs a user name of 1 to %d bytes.", maxText)
	}
	if len(s.Tags) > c.config.MaxTags {
		return yarn.ErrRefused.Withf("Too many applicationTags: %d, and at most %d are allowed.", len(s.Tags), c.config.MaxTags)
	}
	for _, tag := range s.Tags {
		if len(tag) > c.config.MaxTagLength {
			return yarn.ErrRefused.Withf("The tag %.40q is too long: at most %d characters are allowed.", tag, c.config.MaxTagLength)
		}
		if strings.ContainsFunc(tag, func(r rune) bool { return r < ' ' || r > '~' }) {
			return yarn.ErrRefused.Withf("The tag %q has characters other than printable ASCII.", tag)
		}
	}
	return nil
}

func (c *Cluster) maxAttempts(asked int32) int32 {
	if asked <= 0 {
		asked = c.config.MaxAttempts
	}
	return min(asked, c.config.GlobalMaxAttempts)
}

// planAM turns what a submission says of its ApplicationMaster into requests for one container.
func (t terms) planAM(plan *Plan, s Submission) error {
	size, requests := s.AMSize, s.AMRequests
	if len(requests) == 0 {
		requests = []yarn.ResourceRequest{{Location: yarn.AnyLocation, Size: size}}
	}
	if len(requests) > maxAMRequests {
		return yarn.ErrInvalidResourceRequest.Withf("Invalid resource request: an ApplicationMaster may name %d locations, not %d.", maxAMRequests, len(requests))
	}
	anywhere := 0
	for _, request := range requests {
		if request.Location == yarn.AnyLocation {
			anywhere, size = anywhere+1, request.Size
		} else if err := cmp.Or(checkLocation(request.Location), t.checkLabelOf(request)); err != nil {
			return err
		}
	}
	if anywhere != 1 {
		return yarn.ErrInvalidResourceRequest.Withf("Invalid resource request: an ApplicationMaster needs one request for *, not %d.", anywhere)
	}
	if err := t.check(yarn.ResourceRequest{Location: yarn.AnyLocation, Size: size, Label: s.AMLabel}); err != nil {
		return err
	}
	plan.AMAsked, size = size, t.scheduler.Round(size, t.maximum)
	for _, request := range requests {
		plan.AMRequests = append(plan.AMRequests, yarn.ResourceRequest{
			RequestID: amRequestID, Size: size, Location: request.Location, Count: 1, Strict: request.Strict, Label: t.labelFor(s.AMLabel),
		})
	}
	return nil
}

// NormalTags are lower-case and a set, as Hadoop's filters expect.
func NormalTags(tags []string) []string {
	var normal []string
	for _, tag := range tags {
		normal = append(normal, strings.ToLower(tag))
	}
	slices.Sort(normal)
	return slices.Compact(normal)
}
