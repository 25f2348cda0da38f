package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	planFile     = "plan.json"
	schedulerKey = "yarn.resourcemanager.scheduler.address"

	parallelStarts = 16
	// maxStaleGrants is how often an index is placed again, at no cost to its
	// retries, because a node would not honour a grant from before a restart.
	maxStaleGrants = 5
)

// RunMaster is the AM's whole life, in the container that Run submitted.
// Its events go to stdout. A job that fails is not an error.
func RunMaster(ctx context.Context, stdout io.Writer) error {
	var p plan
	content, err := os.ReadFile(planFile)
	if err == nil {
		err = json.Unmarshal(content, &p)
	}
	if err != nil {
		return fmt.Errorf("reading the plan that bobbin run staged: %w", err)
	}
	session, err := client.NewMaster(p.cluster())
	if err != nil {
		return err
	}
	defer session.Close() //nolint:errcheck // cannot fail
	if _, err := session.Register(ctx, ownEndpoint()); err != nil {
		return err
	}

	m := &master{
		plan: p, session: session, events: json.NewEncoder(stdout),
		indexes: make([]index, p.Count), placed: map[yarn.ContainerID]event{},
	}
	status, diagnostics := yarn.FinalSucceeded, ""
	switch err := m.run(ctx); {
	case errors.Is(err, yarn.ErrInvalidResourceRequest):
		status, diagnostics = yarn.FinalFailed, err.Error()
	case err != nil:
		return err
	case m.failed > 0:
		status, diagnostics = yarn.FinalFailed, describeFailure(m.failed, p.Count, m.firstFailure)
	}
	if err := session.Finish(ctx, status, diagnostics); err != nil {
		return err
	}
	_ = os.RemoveAll(p.Stage) // if this user may not, the submitter or its next run will
	return nil
}

// cluster chooses between the submitter's account of the ResourceManager and the node's.
func (p plan) cluster() client.Config {
	if p.SchedulerIsGuess {
		if settings, err := config.Load(config.Options{}); err == nil {
			if node, err := settings.Client(); err == nil && isGiven(node.SchedulerAddress) {
				return client.Config{}
			}
		}
	}
	// The working directory has no settings. The node's may be closed to this user.
	return client.Config{Dir: ".", Overrides: []string{schedulerKey + "=" + p.Scheduler}}
}

func isGiven(address config.Address) bool { return address.Origin != config.Origin{Source: "default"} }

// ownEndpoint is the node's web address, where the events are. Registered, it
// stays in the application's report after the AM's container is forgotten.
func ownEndpoint() yarn.Endpoint {
	host, port := os.Getenv("NM_HOST"), os.Getenv("NM_HTTP_PORT")
	number, _ := strconv.ParseUint(port, 10, 16) // without it, the job runs unseen
	logs := url.URL{
		Scheme: "http", Host: net.JoinHostPort(host, port),
		Path: "/node/containerlogs/" + os.Getenv("CONTAINER_ID") + "/" + os.Getenv("USER"),
	}
	return yarn.Endpoint{Host: host, Port: int32(number), TrackingURL: logs.String()}
}

// master is the state of a job. Only the goroutine in run touches it.
type master struct {
	plan    plan
	session *client.Master
	events  *json.Encoder

	indexes   []index
	waiting   []int // the indexes that have no container, in line
	asked     int   // how many of those the ResourceManager knows about
	placed    map[yarn.ContainerID]event
	unstarted []yarn.Container

	succeeded, failed int
	firstFailure      event
}

type index struct{ retries, staleGrants int }

type startResult struct {
	id  yarn.ContainerID
	err error
}

// run returns once every index has succeeded, or has failed with no retry left.
// A slow node holds up neither the heartbeat nor the handling of other containers.
func (m *master) run(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	for i := range m.plan.Count {
		m.waiting = append(m.waiting, i)
	}
	m.ask()
	updates := make(chan client.Update)
	workers.Go(func() { stop(m.listen(ctx, updates)) })

	results, starting := make(chan startResult, parallelStarts), 0
	for m.succeeded+m.failed < m.plan.Count {
		select {
		case update := <-updates:
			for _, container := range update.Granted {
				m.place(container)
			}
			for _, status := range update.Ended {
				m.end(status.ID, status.ExitStatus, status.Diagnostics, false)
			}
		case result := <-results:
			starting--
			if result.err != nil {
				m.session.Release(result.id)
				m.end(result.id, yarn.ExitInvalid, result.err.Error(), errors.Is(result.err, yarn.ErrInvalidContainer))
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		m.ask()
		for ; starting < parallelStarts && len(m.unstarted) > 0; m.unstarted = m.unstarted[1:] {
			container := m.unstarted[0]
			if placement, ok := m.placed[container.ID]; ok {
				starting++
				workers.Go(func() {
					results <- startResult{container.ID, m.session.Start(ctx, container, m.plan.launchOf(placement.Index))}
				})
			}
		}
	}
	return nil
}

func (m *master) listen(ctx context.Context, updates chan<- client.Update) error {
	for {
		update, err := m.session.Next(ctx)
		if err != nil {
			return err
		}
		select {
		case updates <- update:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p plan) launchOf(index int) yarn.LaunchContext {
	launch := p.Launch
	launch.Env = maps.Clone(launch.Env)
	launch.Env[indexVariable] = strconv.Itoa(index)
	return launch
}

func (m *master) ask() {
	if more := len(m.waiting) - m.asked; more > 0 {
		m.session.Request(client.Request{Size: m.plan.Size, Count: int32(more)})
		m.asked += more
	}
}

func (m *master) place(container yarn.Container) {
	placement := event{Index: m.waiting[0], Container: container.ID, Node: container.Node, NodeHTTP: container.NodeHTTPAddress}
	m.waiting, m.asked = m.waiting[1:], m.asked-1
	m.placed[container.ID] = placement
	m.unstarted = append(m.unstarted, container)
	m.record(placement)
}

func (m *master) end(id yarn.ContainerID, status yarn.ExitStatus, diagnostics string, staleGrant bool) {
	e, ok := m.placed[id]
	if !ok {
		return // it failed to start, and has been counted
	}
	delete(m.placed, id)
	e.End = &ending{Status: status, Diagnostics: shorten(diagnostics)}
	switch index := &m.indexes[e.Index]; {
	case status == yarn.ExitSuccess:
		m.succeeded++
	case staleGrant && index.staleGrants < maxStaleGrants:
		index.staleGrants++
		e.End.Again = true
	case index.retries < m.plan.Retries:
		index.retries++
		e.End.Again = true
	default:
		if m.failed++; m.failed == 1 {
			m.firstFailure = e
		}
	}
	if e.End.Again {
		m.waiting = append(m.waiting, e.Index)
	}
	m.record(e)
	m.session.SetProgress(float32(m.succeeded+m.failed) / float32(m.plan.Count))
}

func (m *master) record(e event) {
	_ = m.events.Encode(e) // a full log disk costs the display, not the job
}
