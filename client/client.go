package client

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// ErrUnreachable is the kind of error for a ResourceManager or node that gave
// no answer. The request may or may not have taken effect.
var ErrUnreachable = peer.ErrUnreachable

// ErrNotAuthenticated is the kind of error for a call that Kerberos did not let begin: there is
// no valid ticket, no KDC answers, or the settings do not fit the cluster's. Its text has the fix.
var ErrNotAuthenticated = peer.ErrNotAuthenticated

const maxResubmissions = 3

// Client calls a ResourceManager as the user in HADOOP_USER_NAME, or else as
// the process's own. With Kerberos it shows a delegation token from the files in
// HADOOP_TOKEN_FILE_LOCATION, or else the ticket that kinit got.
//
// Only Watch and Wait sit out an outage: the other methods
// try once, and fail with [ErrUnreachable]. If the settings name several
// ResourceManagers, those methods wait up to 30 seconds for one to be active.
type Client struct {
	site   site
	caller peer.Caller
	// rmByTicket is for the calls that a token does not allow.
	rm, rmByTicket *peer.ResourceManager
	web            *logread.Client
}

// New reads the settings. It connects at the first call.
func New(c Config) (*Client, error) {
	site, err := c.load()
	if err != nil {
		return nil, err
	}
	caller, err := peer.NewCaller(site.Client)
	if err != nil {
		return nil, err
	}
	if c.ProxyUser != "" {
		if !site.Security.Kerberos() {
			return nil, yarn.ErrUnsupported.Withf("a proxy user is for clusters with Kerberos; without it, set HADOOP_USER_NAME")
		}
		// The process's tokens would make it their owner instead.
		caller = peer.Caller{Site: site.Client, OnBehalfOf: c.ProxyUser}
	}
	client := &Client{site: site, caller: caller, rm: caller.ForClients()}
	client.web = logread.ForCaller(caller, client.rm)
	if client.rmByTicket = client.rm; !caller.RMToken().IsZero() {
		client.rmByTicket = caller.WithoutRMToken().ForClients()
	}
	return client, nil
}

// Close drops the connections. Applications run on.
func (c *Client) Close() error {
	c.web.Close()
	return errors.Join(c.rm.Close(), c.rmByTicket.Close())
}

// NewApplication reserves an id for Submit, and gives the size of the largest container allowed.
func (c *Client) NewApplication(ctx context.Context) (id yarn.ApplicationID, largest yarn.Resources, err error) {
	response, err := peer.Ask(ctx, c.rm, protocol.NewApplication, &pb.Empty{})
	return response.GetApplicationId().Yarn(), response.GetMaximumCapability().Yarn(), err
}

// Submit hands over an application, under an ID from NewApplication.
// Submitting the same one twice is harmless. With several ResourceManagers,
// it returns once the application would outlive a failover.
//
// On a cluster with Kerberos and HDFS, call AddFileTokens first.
func (c *Client) Submit(ctx context.Context, application yarn.Submission) error {
	if application.ID == (yarn.ApplicationID{}) {
		return errors.New("the submission has no ID; get one from NewApplication")
	}
	request := &pb.SubmitRequest{ApplicationSubmissionContext: pb.FromSubmission(application)}
	if c.lendsTokens(application.AMLaunch) {
		request.ApplicationSubmissionContext.CancelTokensWhenComplete = new(false)
	}
	_, err := peer.Ask(ctx, c.rm, protocol.SubmitApplication, request)
	if err != nil || !c.rm.Several {
		return err
	}
	// Hadoop answers before it saves, so its next leader may know nothing of the application.
	for began, repeats := time.Now(), 0; ; peer.Pause(ctx, began, nil) {
		report, err := c.Application(ctx, application.ID)
		if errors.Is(err, yarn.ErrApplicationNotFound) && repeats < maxResubmissions {
			repeats++
			if _, err = peer.Ask(ctx, c.rm, protocol.SubmitApplication, request); err == nil {
				continue
			}
		}
		if err != nil || report.State != yarn.ApplicationNew && report.State != yarn.ApplicationNewSaving {
			return err
		}
	}
}

// Kill ends an application, and returns once the ResourceManager has recorded
// that. The reason goes into its diagnostics. One that has ended stays as it is.
func (c *Client) Kill(ctx context.Context, id yarn.ApplicationID, reason string) error {
	for began := time.Now(); ; peer.Pause(ctx, began, nil) {
		response, err := peer.Ask(ctx, c.rm, protocol.KillApplication, &pb.KillRequest{ApplicationId: pb.FromApplicationID(id), Diagnostics: &reason})
		if err != nil || response.GetIsKillCompleted() {
			return err
		}
	}
}

// Application reports on one application.
func (c *Client) Application(ctx context.Context, id yarn.ApplicationID) (yarn.ApplicationReport, error) {
	report, err := c.report(ctx, id)
	if err != nil {
		return yarn.ApplicationReport{}, err
	}
	return report.Yarn(), nil
}

func (c *Client) report(ctx context.Context, id yarn.ApplicationID) (*pb.ApplicationReport, error) {
	response, err := peer.Ask(ctx, c.rm, protocol.GetApplication, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(id)})
	return response.GetApplicationReport(), err
}

// Watch yields the application's report now and whenever its state, attempt,
// progress or diagnostics are seen to change, until it has ended.
//
// An error is always the last thing yielded. If the ResourceManager goes away
// after it has answered, Watch calls onOutage, unless that is nil, and keeps
// trying for yarn.resourcemanager.connect.max-wait.ms. Then it yields either a
// report, changed or not, or [ErrUnreachable].
func (c *Client) Watch(ctx context.Context, id yarn.ApplicationID, onOutage func(error)) iter.Seq2[yarn.ApplicationReport, error] {
	return func(yield func(yarn.ApplicationReport, error) bool) {
		var last yarn.ApplicationReport
		for changed := time.Now(); ; peer.Pause(ctx, changed, nil) {
			wasThere := c.rm.Reached() || last.State != ""
			var report yarn.ApplicationReport
			look := func() error {
				response, err := peer.AskOnce(ctx, c.rm, protocol.GetApplication, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(id)})
				if err == nil {
					report = response.GetApplicationReport().Yarn()
				}
				return err
			}
			patience := c.rm.ElectionWait
			if wasThere {
				patience = 0 // onOutage is told first
			}
			err := c.rm.Retry(ctx, patience, look)
			outage := wasThere && errors.Is(err, ErrUnreachable)
			if outage {
				if onOutage != nil {
					onOutage(err)
				}
				err = c.rm.Retry(ctx, c.site.maxOutage, look)
			}
			if err == nil && !outage && isSameNews(report, last) {
				continue
			}
			if !yield(report, err) || err != nil || report.State.Ended() {
				return
			}
			last, changed = report, time.Now()
		}
	}
}

func isSameNews(a, b yarn.ApplicationReport) bool {
	return a.State == b.State && a.Attempt == b.Attempt && a.AM == b.AM && a.Progress == b.Progress && a.Diagnostics == b.Diagnostics
}

// Wait returns the application's report once it has ended, well or badly: see
// its FinalStatus. It sits out an outage as Watch does.
func (c *Client) Wait(ctx context.Context, id yarn.ApplicationID) (report yarn.ApplicationReport, err error) {
	for r, e := range c.Watch(ctx, id, nil) {
		report, err = r, e
	}
	return report, err
}
