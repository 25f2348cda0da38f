package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// TestEveryWaitIsExplained crowds random sites. Each waiting ask must have a finding whose numbers agree with
// the containers that are held, and writing a value to try into the site's file must lift that limit.
func TestEveryWaitIsExplained(t *testing.T) {
	followed := map[string]int{}
	dir := t.TempDir()
	seeds := []uint64{542, 658, 3875} // a held AM, a reservation past the maximum, and one that raises the AMs' share
	for seed := range uint64(100) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		x := newCrowd(t, dir, seed)
		for range 6 {
			x.submit()
			x.checkFindings()
		}
		for range 2 {
			x.followAdvice(followed)
			x.checkFindings()
		}
	}
	for _, key := range []string{
		"max-parallel-apps", "maximum-am-resource-percent", "user-limit-factor", "minimum-user-limit-percent", "maximum-capacity",
		"maxRunningApps", "maxAMShare", "maxResources",
	} {
		if followed[key] == 0 {
			t.Errorf("no advice on %s was followed: %v", key, followed)
		}
	}
}

type crowd struct {
	*story
	seed uint64
	rand *rand.Rand
	fair bool
	// values are the limits of the queues a and b, by their keys.
	values map[string]string
}

func oneOf[T any](x *crowd, choices ...T) T { return choices[x.rand.IntN(len(choices))] }

func newCrowd(t *testing.T, dir string, seed uint64) *crowd {
	x := &crowd{story: &story{t: t, dir: dir}, seed: seed, rand: rand.New(rand.NewPCG(seed, 3)), fair: seed%3 == 0, values: map[string]string{}}
	x.world = newWorld(testConfig(), func(Effects) {})
	for _, q := range []string{"a", "b"} {
		running, share, most := oneOf(x, "1", "2", "9", "9"), oneOf(x, "0.1", "0.3", "1"), oneOf(x, "50", "70", "100")
		x.values[q+".maxRunningApps"], x.values[q+".maxAMShare"], x.values[q+".maxResources"] = running, share, most+"%"
		x.values[q+".max-parallel-apps"], x.values[q+".maximum-am-resource-percent"], x.values[q+".maximum-capacity"] = running, share, most
		x.values[q+".user-limit-factor"], x.values[q+".minimum-user-limit-percent"] = oneOf(x, "0.5", "1", "3"), oneOf(x, "25", "100")
	}
	x.read()
	x.cluster = New(x.now, x.config, x.era)
	for i := range 1 + x.rand.IntN(4) {
		m := x.machine(fmt.Sprint("n", i))
		m.capacity = yarn.Resources{MemoryMiB: oneOf[int64](x, 4096, 8192, 10_000), VCores: 8}
		x.must(x.register(m))
	}
	return x
}

func (x *crowd) must(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatalf("seed %d: %v", x.seed, err)
	}
}

func (x *crowd) read() {
	text := "CS.root.queues=a,b\nCS.root.a.capacity=50\nCS.root.b.capacity=50"
	if x.seed%2 == 0 {
		text += "\nCS.resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
	}
	elements := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(x.values)) {
		if q, name, _ := strings.Cut(key, "."); strings.Contains(name, "-") {
			text += fmt.Sprintf("\nCS.root.%s=%s", key, x.values[key])
		} else {
			elements[q] += fmt.Sprintf("<%s>%s</%[1]s>", name, x.values[key])
		}
	}
	if x.fair {
		text = fmt.Sprintf(`<allocations><queue name="a">%s</queue><queue name="b">%s</queue></allocations>`, elements["a"], elements["b"])
	}
	x.line = &datadriven.TestData{Input: text}
	x.must(x.readSite())
}

// submit adds an application. Each whose AM has a container then registers, and asks for more.
func (x *crowd) submit() {
	s := Submission{User: acl.User{Name: oneOf(x, "alice", "bob")}, Submission: yarn.Submission{
		ID: x.cluster.NewApplicationID(), Queue: oneOf(x, "a", "a", "b"), AMSize: yarn.Resources{MemoryMiB: oneOf[int64](x, 1024, 1536), VCores: 1},
	}}
	x.step(func(c *Cluster) { x.must(c.Submit(s)) })
	for _, app := range x.applications() {
		if a := app.attempt; a.am != nil && a.session == nil {
			x.step(func(c *Cluster) { _, err := c.RegisterAM(a.ID, yarn.Endpoint{}); x.must(err) })
			var asks []yarn.ResourceRequest
			for id := range x.rand.Int64N(3) {
				size := yarn.Resources{MemoryMiB: oneOf[int64](x, 1024, 1536, 4096), VCores: oneOf[int32](x, 1, 3)}
				asks = append(asks, yarn.ResourceRequest{RequestID: id, Location: yarn.AnyLocation, Size: size, Count: 1 + x.rand.Int32N(4)})
			}
			_, err := x.allocate(a.ID, AllocateRequest{Asks: asks})
			x.must(err)
		}
	}
}

func (x *crowd) applications() []*application {
	return slices.SortedFunc(maps.Values(x.cluster.apps), func(a, b *application) int { return a.ID.Compare(b.ID) })
}

func (x *crowd) checkFindings() {
	x.wait(time.Second) // for the review of a queue at its AMs' share
	for _, app := range x.applications() {
		w, _ := x.cluster.Wait(app.ID)
		findings, pending := w.Findings(), x.cluster.scheduler.Explain(app.demand, 100)
		if len(pending) == 0 && slices.ContainsFunc(findings, func(f explain.Finding) bool { return f.Severity != explain.Note }) {
			x.must(fmt.Errorf("%s waits for nothing, and draws %+v", app.ID, findings))
		}
		var wanted, covered int32
		for _, p := range pending {
			if wanted += p.Count; len(p.Refusals) == 0 {
				x.must(fmt.Errorf("%s waits for no reason: %+v", app.ID, p))
			}
		}
		for _, ask := range w.Asks {
			covered += ask.Count
			for _, l := range ask.Limits {
				want := x.countAfresh(app, ask, l)
				if !slices.ContainsFunc(findings, func(f explain.Finding) bool { return strings.Contains(f.Summary, want) }) {
					x.must(fmt.Errorf("%s: no finding says %q: %+v", app.ID, want, findings))
				}
			}
		}
		if covered != wanted {
			x.must(fmt.Errorf("%s wants %d containers, and its findings cover %d", app.ID, wanted, covered))
		}
	}
}

// countAfresh gives the words that a limit's finding must have, from the cluster's containers and not the scheduler's accounts.
func (x *crowd) countAfresh(app *application, ask explain.WaitingAsk, l explain.BindingLimit) string {
	var held, shown yarn.Resources
	for _, other := range x.applications() {
		ofUser := l.Rule == sched.UserLimit || l.Rule == sched.UserAMShare
		for _, k := range other.containers {
			if other.Queue == app.Queue && (!ofUser || other.User == app.User) {
				held = held.Plus(k.grant.Size)
			}
		}
	}
	for _, holder := range l.Holders {
		shown = shown.Plus(holder.Held)
	}
	switch amount := x.cluster.amount; l.Rule {
	case sched.RunningLimit:
		return fmt.Sprintf("it runs %d, and may run %d", l.HolderCount, app.demand.Queue().Policy().MaxRunning)
	case sched.AMShare, sched.UserAMShare:
		if l.HolderCount > len(l.Holders) {
			shown = l.Held
		}
		return "hold " + amount(shown) + " and may hold"
	case sched.UserLimit:
		return fmt.Sprintf("User %s holds %s", app.User, amount(held.Plus(l.Reserved)))
	case sched.QueueMaximum:
		return fmt.Sprintf("Queue %s holds %s", app.Queue, amount(held.Plus(l.Reserved)))
	case sched.NoRoom:
		n := x.cluster.nodes[l.Node]
		spare := n.capacity
		for _, k := range n.containers {
			spare = spare.Minus(k.grant.Size)
		}
		return fmt.Sprintf("%s comes closest, with %s to spare", n.ID, amount(spare))
	default:
		return amount(ask.Need)
	}
}

// followAdvice applies one value to try, and wants that setting to hold the application back no more.
func (x *crowd) followAdvice(followed map[string]int) {
	app := oneOf(x, x.applications()...)
	advised := func() (all []explain.Advice) {
		w, _ := x.cluster.Wait(app.ID)
		for _, f := range w.Findings() {
			for _, a := range f.Advice {
				if a.File != "" && f.Code != "no-room" {
					all = append(all, a)
				}
			}
		}
		return all
	}
	before := slices.DeleteFunc(advised(), func(a explain.Advice) bool { return a.Try == "" })
	if len(before) == 0 {
		return
	}
	advice := oneOf(x, before...)
	for key := range x.values {
		if q, name, _ := strings.Cut(key, "."); "root."+q == app.Queue && strings.Contains(advice.Setting, name) {
			x.values[key] = advice.Try
			followed[name]++
		}
	}
	x.read()
	x.step(func(c *Cluster) {
		x.must(c.RefreshQueues(x.config.Policy, x.config.Placement, x.config.MaxApplications))
	})
	for _, again := range advised() {
		if again.Setting == advice.Setting {
			x.must(fmt.Errorf("%s followed %+v, and is told %+v", app.ID, advice, again))
		}
	}
}
