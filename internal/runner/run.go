package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// killTimeout bounds the kill, and lastWords the output that is still shown after it.
	killTimeout = 10 * time.Second
	lastWords   = 2 * time.Second
	// removeTimeout bounds the clean-up after this run, and sweepTimeout that after earlier ones.
	removeTimeout = 30 * time.Second
	sweepTimeout  = 2 * time.Second
)

// Options say where and how a job runs.
type Options struct {
	Cluster client.Config
	// Master is the path of a program that calls RunMaster, and the arguments that make it.
	Master []string
	// Detach returns once the job is submitted, and prints only its id.
	Detach bool
	// Private says that the cluster will never change, so a gang that it cannot hold is an error and not a wait.
	Private bool
	// The containers' output goes to both, and progress to Stderr.
	Stdout, Stderr io.Writer
	// Columns is the width of Stderr, if that is a terminal.
	Columns int
}

// Run runs a job and returns its exit status, having said why if that is not 0.
// When ctx ends or the output cannot be written, it kills the application and
// returns the cause.
func Run(ctx context.Context, job Job, options Options) (status int, err error) {
	plan, shipments, err := job.parse()
	if err != nil {
		return 0, err
	}
	settings, err := config.Load(config.Options{Dir: options.Cluster.Dir, Overrides: options.Cluster.Overrides})
	if err != nil {
		return 0, err
	}
	site, err := settings.Client()
	if err != nil {
		return 0, err
	}
	caller, err := peer.NewCaller(site)
	if err != nil {
		return 0, err
	}
	cluster, err := client.New(options.Cluster)
	if err != nil {
		return 0, err
	}
	defer cluster.Close() //nolint:errcheck // cannot fail

	id, largest, err := cluster.NewApplication(ctx)
	if err != nil {
		return 0, err
	}
	if err := checkSize(job.Size, largest); err != nil {
		return 0, err
	}
	const cannotStage = "cannot stage the job under bobbin.run.staging-dir: %w"
	area, err := openStagingArea(settings, caller, options.Private)
	if err != nil {
		return 0, fmt.Errorf(cannotStage, err)
	}
	defer area.Close() //nolint:errcheck // what was written is whole
	stage, err := area.newStage(ctx, id)
	if err != nil {
		return 0, fmt.Errorf(cannotStage, err)
	}
	r := &run{
		job: job, private: options.Private, id: id, cluster: cluster, stage: stage,
		explainer: web.ClientFor(caller),
		screen:    &screen{stdout: options.Stdout, stderr: options.Stderr}, columns: options.Columns,
	}
	defer r.cleanUp(ctx)

	plan.locate(site)
	plan.WebScheme, plan.Launch.ViewACL = site.Web.Scheme(), viewers(caller)
	if given := settings.Reader(); given.IsSet(protectionKey) {
		plan.Protection = given.Text(protectionKey)
	}
	if options.Detach || area.isLocal() { // otherwise the AM need not hold its room for that
		plan.Stage = stage.location()
	}
	launch, err := stage.fill(ctx, settings, caller.Files(), plan, shipments, options.Master)
	if err != nil {
		return 0, fmt.Errorf("staging the job: %w", err)
	}
	var fetched []url.URL
	for _, resource := range plan.Launch.Resources {
		fetched = append(fetched, resource.URL)
	}
	if err := cluster.AddFileTokens(ctx, &launch, fetched...); err != nil {
		return 0, fmt.Errorf("getting tokens for the job's files and logs: %w", err)
	}
	if err := r.submit(ctx, launch); err != nil {
		return 0, err
	}
	if options.Detach {
		return 0, r.detach(ctx)
	}
	return r.attend(ctx)
}

// viewers are who may see the job, besides its user and the administrators: whoever submits it for
// that user, since Hadoop's nodes take a proxy's requests for logs to be its own.
func viewers(caller peer.Caller) string {
	if caller.OnBehalfOf == "" {
		return ""
	}
	proxy, _ := caller.Site.Security.Login.User() // without a ticket there is no proxy
	return proxy
}

// checkSize is the only check of a custom type that Hadoop does not know: it would grant containers without it.
func checkSize(size, largest yarn.Resources) error {
	for name, amount := range size.Custom.All() {
		if most := largest.Custom.Amount(name); amount > most {
			return fmt.Errorf("--resource %s=%d: the most that this cluster grants a container is %d "+
				"(yarn.resource-types must list the type, and a node must offer it with yarn.nodemanager.resource-type.%[1]s)", name, amount, most)
		}
	}
	if size.Custom, largest.Custom = "", ""; !size.FitsIn(largest) {
		return fmt.Errorf("a container of %s is too large: the most that this cluster grants is %s "+
			"(yarn.scheduler.maximum-allocation-mb and -vcores, or its largest node)", describe(size), describe(largest))
	}
	return nil
}

// fill stages all that the job needs, adds its files to the plan's, and returns the AM's launch context.
func (s *stage) fill(ctx context.Context, settings *config.Settings, user files.User, p plan, shipments []shipment, master []string) (yarn.LaunchContext, error) {
	const binary = "bobbin"
	launch, err := client.Command(append([]string{"./" + binary}, master[1:]...), nil)
	if err != nil {
		return launch, err
	}
	launch.ViewACL = p.Launch.ViewACL
	if launch.Resources[binary], err = s.addCopy(ctx, master[0]); err != nil {
		return launch, err
	}
	for _, shipment := range shipments {
		var resource yarn.LocalResource
		if shipment.remote {
			resource, err = describeURL(ctx, settings, user, shipment.path)
		} else {
			resource, err = s.addCopy(ctx, shipment.path)
		}
		if err != nil {
			return launch, err
		}
		resource.Type = shipment.kind
		p.Launch.Resources[shipment.name] = resource
	}
	encoded, err := json.Marshal(p)
	if err != nil {
		return launch, err
	}
	launch.Resources[planFile], err = s.addContent(ctx, planFile, encoded)
	return launch, err
}

// describeURL is for a file that nodes fetch from where it is.
func describeURL(ctx context.Context, settings *config.Settings, user files.User, text string) (yarn.LocalResource, error) {
	system, at, err := openURL(settings, user, text)
	if err != nil {
		return yarn.LocalResource{}, err
	}
	defer system.Close() //nolint:errcheck // only read
	return describeResource(ctx, system, at)
}

// A run is the submitter's side of one application.
type run struct {
	job       Job
	private   bool
	id        yarn.ApplicationID
	cluster   *client.Client
	stage     *stage
	screen    *screen
	columns   int
	explainer web.Client
	// mayBeLive says that the application may still need its stage.
	mayBeLive bool
}

func (r *run) submit(ctx context.Context, launch yarn.LaunchContext) error {
	err := r.cluster.Submit(ctx, yarn.Submission{
		ID: r.id, Name: r.job.name(), Type: applicationType, Queue: r.job.Queue,
		Tags: r.job.tags(), Priority: r.job.Priority, Label: r.job.Label,
		AMSize: MasterSize, AMLaunch: launch,
		MaxAttempts: 1, // another would repeat the commands that have succeeded
	})
	if _, refused := errors.AsType[yarn.ErrorKind](err); refused || errors.Is(err, client.ErrNotAuthenticated) {
		return err
	}
	r.mayBeLive = true
	if err != nil {
		r.kill(ctx) // it may have arrived all the same
	}
	return err
}

// detach prints the id once the application is accepted: a queue's refusal comes only after the submission.
func (r *run) detach(ctx context.Context) error {
	undecided := []yarn.ApplicationState{yarn.ApplicationNew, yarn.ApplicationNewSaving, yarn.ApplicationSubmitted}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	for report, err := range r.cluster.Watch(ctx, r.id, giveUp) {
		if report.State == yarn.ApplicationFailed {
			r.mayBeLive = false
			return fmt.Errorf("%s failed: %s", r.id, inert(report.Diagnostics))
		}
		if err != nil || !slices.Contains(undecided, report.State) {
			break // it is submitted either way, so the caller needs the id
		}
	}
	_, err := fmt.Fprintln(r.screen.stdout, r.id)
	return err
}

// attend follows the application to its end, or ends it.
func (r *run) attend(ctx context.Context) (int, error) {
	began := time.Now()
	containers := count(r.job.Count, "container")
	if r.job.Gang {
		containers = "a gang of " + containers
	}
	r.screen.sayf("%s: running %s of %s", r.id, containers, describe(r.job.Size))
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	r.screen.onFailure = interrupt

	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()
	f := newFollower(r)
	f.giveUp = interrupt
	followed := make(chan error, 1)
	go func() { followed <- f.follow(following) }()

	var err error
	select {
	case err = <-followed:
	case <-ctx.Done():
		r.kill(ctx)
		// The follower may be stuck in a write to a full pipe, which only our exit ends.
		select {
		case <-followed:
			if f.report.State == yarn.ApplicationKilled {
				r.screen.sayf("%s was killed", r.id)
			}
		case <-time.After(lastWords):
		}
		return 0, context.Cause(ctx)
	}
	if err != nil {
		return 0, fmt.Errorf("%s may still be running: %w", r.id, err)
	}
	r.mayBeLive = false
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	took := time.Since(began)
	if f.report.FinalStatus != yarn.FinalSucceeded && f.report.State != yarn.ApplicationKilled {
		r.explainFailure(ctx) // first, as scripts take the last line for the outcome
	}
	if f.report.State == yarn.ApplicationFailed && strings.Contains(f.report.Diagnostics, "Exec format error") {
		r.screen.sayf("the node cannot run the bobbin that was shipped to it: name one for its system and processor with --am-binary")
	}
	return f.conclude(took), nil
}

func (r *run) kill(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	err := r.cluster.Kill(ctx, r.id, "bobbin run was interrupted")
	if err != nil && !errors.Is(err, yarn.ErrApplicationNotFound) {
		r.screen.sayf("%s may still be running, as the kill failed: %v", r.id, err)
		return
	}
	r.mayBeLive = false
}

func (r *run) cleanUp(ctx context.Context) {
	if !r.mayBeLive {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		if err := r.stage.area.RemoveAll(ctx, r.stage.dir); err != nil {
			r.screen.sayf("cannot remove the staged files: %v", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	r.stage.area.sweep(ctx, r.cluster)
}

func describe(size yarn.Resources) string {
	parts := []string{fmt.Sprintf("%d MiB", size.MemoryMiB), count(int(size.VCores), "vcore")}
	for name, amount := range size.Custom.All() {
		parts = append(parts, fmt.Sprint(amount, " ", name))
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
