package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// TestRandomTenants checks the books under chaos, with several queues, moves, refreshes, gangs and preemption.
func TestRandomTenants(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(60) {
		if first, second := shareRandomly(t, seed, seen), shareRandomly(t, seed, seen); first != second {
			t.Fatalf("seed %d: the same inputs gave different effects", seed)
		}
	}
	for _, event := range []string{"gang", "warning", "preemption", "gave way", "move", "refresh", "refused refresh", "shelter"} {
		if seen[event] == 0 {
			t.Errorf("no history had a %s: %v", event, seen)
		}
	}
}

type tenants struct {
	*chaos
	seen map[string]int
}

var leaves = []string{"root.a", "root.b", "root.c", "root.made"}

func shareRandomly(t *testing.T, seed uint64, seen map[string]int) string {
	x := tenants{newChaos(t, seed, 2), seen}
	config := testConfig()
	config.Scheduler.Fair, config.Policy = seed%3 == 0, x.randomPolicy()
	x.world = newWorld(config, func(effects Effects) {
		x.watch(effects)
		x.checkQueues(effects)
	})
	for _, host := range hosts {
		x.machine(host).capacity = yarn.Resources{MemoryMiB: 4096, VCores: 4}
	}
	moves := []func(){
		x.submitTenant, x.start, x.start, x.start, x.exit, x.beat, x.beat, x.beat, x.callRM, x.askForMore, x.askForMore, x.askForMore, x.mishap, x.change,
		func() { x.wait(time.Duration(x.rand.IntN(20)) * time.Second) },
	}
	for i := range 300 {
		if pick(x.chaos, moves)(); i%10 == 0 {
			x.askWhy()
		}
	}
	x.windDown()
	for _, q := range x.cluster.QueueReport(sched.RootPath).Children {
		if r := q.Shares[""]; r.Made || r.Applications > 0 || r.Usage != (sched.Usage{}) {
			x.fatalf("%s is left with %+v", q.Path, r)
		}
	}
	return x.log.String()
}

func (x tenants) randomPolicy() sched.Policy {
	policy := testConfig().Policy
	policy.Preemption = sched.Preemption{Interval: 3 * time.Second, Warning: 5 * time.Second, Pace: 0.5}
	policy.Root.Children, policy.Root.Submit.Everyone = nil, true
	for _, name := range []string{"a", "b", "c"}[:2+x.rand.IntN(2)] {
		q := sched.NewQueuePolicy(name)
		q.MaxRunning, q.Stopped = pick(x.chaos, []int{2, sched.Unlimited}), x.rand.IntN(10) == 0
		q.GuaranteeTimeout, q.MaxLifetime = time.Second, pick(x.chaos, []time.Duration{0, 0, 3 * time.Minute})
		q.Shares[""] = sched.Share{
			Guarantee: sched.Size{All: sched.Amount{Unit: sched.OfCluster, Value: pick(x.chaos, []float64{0, 0.1, 0.33})}},
			Maximum:   sched.Size{All: sched.Amount{Unit: sched.OfParent, Value: pick(x.chaos, []float64{0.5, 1, 1})}},
			AMShare:   pick(x.chaos, []float64{0.3, 1}),
		}
		policy.Root.Children = append(policy.Root.Children, q)
	}
	if x.rand.IntN(2) == 0 {
		policy.Create = func(path string, _ bool) (*sched.QueuePolicy, error) {
			return sched.NewQueuePolicy(strings.TrimPrefix(path, "root.")), nil
		}
	}
	return policy
}

func (x tenants) submitTenant() {
	s := Submission{User: acl.User{Name: pick(x.chaos, []string{"alice", "bob"})}, Submission: yarn.Submission{
		ID: x.cluster.NewApplicationID(), Queue: pick(x.chaos, leaves), MaxAttempts: x.rand.Int32N(4),
		KeepContainers: x.rand.IntN(3) == 0, Unmanaged: x.rand.IntN(5) == 0,
	}}
	if x.rand.IntN(2) == 0 {
		s.Tags = []string{yarn.GangTagPrefix + strconv.Itoa(2+x.rand.IntN(4))}
	}
	x.step(func(c *Cluster) {
		if err := c.Submit(s); err != nil {
			x.fatalf("%v", err)
		}
	})
	if x.submitted = append(x.submitted, s.ID); s.Unmanaged {
		x.masters = append(x.masters, yarn.AttemptID{Application: s.ID, Number: 1})
	}
}

// askForMore holds each attempt's first tasks to its gang.
func (x tenants) askForMore() {
	x.masters = slices.DeleteFunc(x.masters, func(id yarn.AttemptID) bool { return !x.cluster.AttemptLive(id) })
	id := pick(x.chaos, x.masters)
	app := x.cluster.current(id)
	if app == nil {
		return
	}
	if app.attempt.session == nil {
		x.step(func(c *Cluster) { _, _ = c.RegisterAM(id, yarn.Endpoint{}) })
		x.responseIDs[id] = 0
	}
	// Only a first attempt in the first era is sure to have inherited nothing, and to have been granted nothing that is forgotten.
	size, _ := gangSize(app.Tags)
	fresh := id.Number == 1 && x.era.Epoch == 0
	for issued := range x.issued {
		fresh = fresh && (issued.Attempt != id || x.granted[issued].IsAM)
	}
	ask := yarn.ResourceRequest{Priority: 1, Size: yarn.Resources{MemoryMiB: 2048}, Location: yarn.AnyLocation, Count: x.rand.Int32N(7)}
	reply, err := x.allocate(id, AllocateRequest{ResponseID: x.responseIDs[id], Asks: []yarn.ResourceRequest{ask}})
	if err != nil {
		return
	}
	x.responseIDs[id] = reply.ResponseID
	if granted := len(reply.Granted); fresh && size > 0 && granted > 0 {
		if x.seen["gang"]++; granted < size {
			x.fatalf("%s hears of %d of its gang of %d", id, granted, size)
		}
	}
	for _, grant := range reply.Granted {
		x.issue(grant)
	}
	for _, warned := range reply.Warning.Containers {
		if x.seen["warning"]++; warned.Attempt.Application != app.ID {
			x.fatalf("%s is warned of %s", id, warned)
		}
	}
}

func (x tenants) change() {
	id, policy := pick(x.chaos, x.submitted), x.randomPolicy()
	x.step(func(c *Cluster) {
		var err error
		switch x.rand.IntN(6) {
		case 0, 1:
			if err = c.Move(id, pick(x.chaos, leaves), alice); err == nil {
				x.seen["move"]++
			}
		case 2:
			_, err = c.SetPriority(id, x.rand.Int32N(3), alice)
		case 3:
			_, err = c.SetDeadline(id, x.now.Add(time.Duration(x.rand.IntN(300))*time.Second))
		default:
			// The files stay as they were edited, for the next start, even if the refresh is refused.
			x.config.Policy = policy
			if err = c.RefreshQueues(policy, x.config.Placement, x.config.MaxApplications); err == nil {
				x.seen["refresh"]++
			} else {
				x.seen["refused refresh"]++
			}
		}
		fmt.Fprintln(&x.log, err)
	})
}

// checkQueues wants each queue charged for just what its applications hold, and every wait put into words.
func (x tenants) checkQueues(effects Effects) {
	c, held := x.cluster, map[*sched.Queue]int64{}
	for _, app := range c.apps {
		if app.over() {
			continue
		}
		q := app.demand.Queue()
		if held[q] += app.demand.Used().MemoryMiB; q.Path != app.Queue {
			x.fatalf("%s reports %s, and is in %s", app.ID, app.Queue, q.Path)
		}
		if text := c.diagnostics(app); strings.Contains(text, "%!") || strings.Contains(text, "of the scheduler holds it back") {
			x.fatalf("%s: %s", app.ID, text)
		}
	}
	for _, q := range c.scheduler.Queue(sched.RootPath).Children() {
		if r, _ := c.scheduler.Report(q, ""); r.Used.MemoryMiB != held[q] {
			x.fatalf("%s is charged %s, and its applications hold %d MiB", q.Path, r.Used, held[q])
		}
	}
	x.seen["shelter"] += len(c.Sheltered())
	for _, ended := range effects.EndedContainers {
		if !strings.HasPrefix(ended.Diagnostics, preempted) {
			continue
		}
		if x.seen["preemption"]++; ended.ExitStatus != yarn.ExitPreempted {
			x.fatalf("%s is preempted with status %d", ended.ID, ended.ExitStatus)
		}
		if strings.Contains(ended.Diagnostics, "gang") {
			x.seen["gave way"]++
		}
	}
}

// askWhy wants everything explained in whatever state a random history has left it.
func (x tenants) askWhy() {
	c := x.cluster
	root, _ := c.QueueView(sched.RootPath)
	findings := root.Findings()
	for id := range c.nodes {
		view, _ := c.NodeView(id)
		findings = append(findings, view.Findings()...)
	}
	for id, app := range c.apps {
		w, waits := c.Wait(id)
		if !waits {
			continue
		}
		own := w.Findings()
		if len(own) == 0 && (app.State != yarn.ApplicationRunning || len(c.scheduler.Explain(app.demand, 1)) > 0) {
			x.fatalf("%s waits, and has no finding", id)
		}
		findings = append(findings, own...)
	}
	for _, f := range findings {
		if f.Code == "" || f.Summary == "" || strings.Contains(fmt.Sprint(f), "%!") {
			x.fatalf("malformed: %+v", f)
		}
	}
}
