package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func size(memoryMiB int64, vcores int32) yarn.Resources {
	return yarn.Resources{MemoryMiB: memoryMiB, VCores: vcores}
}

func testConfig(countVCores bool) Config {
	return Config{Minimum: size(1024, 1), Maximum: size(8192, 4), CountVCores: countVCores, AMShare: 0.25}
}

func newApp(sequence int) *App { return NewApp(yarn.ApplicationID{Sequence: int32(sequence)}, 0) }

func TestRound(t *testing.T) {
	tests := []struct {
		countVCores          bool
		asked, maximum, want yarn.Resources
	}{
		{false, size(0, 0), size(8192, 4), size(1024, 1)},
		{false, size(1024, 3), size(8192, 4), size(1024, 1)},
		{false, size(1025, 1), size(8192, 4), size(2048, 1)},
		{false, size(2500, 1), size(3000, 4), size(3000, 1)},
		{true, size(1300, 0), size(8192, 4), size(2048, 1)},
		{true, size(1300, 3), size(8192, 4), size(2048, 3)},
	}
	for _, test := range tests {
		if got := New(testConfig(test.countVCores)).Round(test.asked, test.maximum); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestRevokeRestoresStrictLocality(t *testing.T) {
	s, app := New(testConfig(false)), newApp(1)
	named, other := &Node{ID: yarn.NodeID{Host: "named"}, Rack: "/r"}, &Node{ID: yarn.NodeID{Host: "other"}, Rack: "/r"}
	s.Offer(named, size(1024, 1))
	s.Offer(other, size(8192, 1))
	for location, strict := range map[string]bool{"named": false, "/r": true, yarn.AnyLocation: true} {
		s.Ask(app, yarn.ResourceRequest{Location: location, Count: 1, Strict: strict}, size(1024, 1))
	}
	grants := s.Schedule(10)
	if len(grants) != 1 || grants[0].Node != named || app.RowsWith(nil, nil) != 0 {
		t.Fatalf("got %+v, and %d rows are left", grants, app.RowsWith(nil, nil))
	}

	s.Withdraw(named)
	s.Revoke(grants[0])
	want := []Refusal{{Rule: StrictLocality, Count: 1, Need: size(1024, 1), Node: other.ID}}
	if grants, got := s.Schedule(10), s.Refusals(app); len(grants) != 0 || !slices.Equal(got, want) {
		t.Fatalf("got %+v and the refusals %+v, want %+v", grants, got, want)
	}
}

// TestAgainstANaiveModel checks each grant against the rules, and, once all is
// quiet, that whatever still waits has a refusal and could go on no node at all.
func TestAgainstANaiveModel(t *testing.T) {
	seen := map[Rule]bool{}
	for seed := range uint64(300) {
		m := newModel(seed)
		for range 60 {
			m.change()
			if err := m.settle(seen); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
	for rule := Paused; rule <= StrictLocality; rule++ {
		if !seen[rule] {
			t.Errorf("no history met rule %d", rule)
		}
	}
}

// model keeps its own books. Each application has one ask, and the odd ones ask for ApplicationMasters.
type model struct {
	*Scheduler
	rand   *rand.Rand
	nodes  []*Node
	offers map[*Node]yarn.Resources
	wants  map[*App]*want
	apps   []*App
	grants []Grant
	halted bool
	silent map[*Node]bool
}

type want struct {
	size        yarn.Resources
	count       int32
	only, never string
}

func newModel(seed uint64) *model {
	m := &model{Scheduler: New(testConfig(seed%2 == 0)), rand: rand.New(rand.NewPCG(seed, 0)), offers: map[*Node]yarn.Resources{}, wants: map[*App]*want{}, silent: map[*Node]bool{}}
	for i := range 7 {
		m.nodes = append(m.nodes, &Node{ID: yarn.NodeID{Host: fmt.Sprint("n", i)}, Rack: "/r"})
		m.apps = append(m.apps, newApp(i))
	}
	return m
}

func isAM(app *App) bool { return app.ID.Sequence%2 == 1 }

func (m *model) change() {
	node, app := m.nodes[m.rand.IntN(len(m.nodes))], m.apps[m.rand.IntN(len(m.apps))]
	switch move := m.rand.IntN(20); {
	case move < 5:
		m.offers[node] = size(1024*(1+m.rand.Int64N(8)), 1+m.rand.Int32N(4))
		m.Offer(node, m.offers[node])
	case move < 7:
		delete(m.offers, node)
		m.Withdraw(node)
	case move < 13 && len(m.grants) > 0:
		i := m.rand.IntN(len(m.grants))
		m.Release(m.grants[i])
		m.grants = slices.Delete(m.grants, i, i+1)
	case move == 14:
		m.silent[node] = !m.silent[node]
		m.SetSilent(node, m.silent[node])
	case move == 13:
		m.halted = !m.halted && m.rand.IntN(3) == 0
		m.Pause(m.halted)
	default:
		m.askAnew(app, node.ID.Host)
	}
}

func (m *model) askAnew(app *App, host string) {
	w := &want{size: m.Round(size(m.rand.Int64N(6000), m.rand.Int32N(4)), m.config.Maximum), count: 1 + m.rand.Int32N(4)}
	m.wants[app] = w
	m.Cancel(app)
	request := yarn.ResourceRequest{Size: w.size, Location: yarn.AnyLocation, Count: w.count}
	if isAM(app) {
		m.AskForAM(app, request)
		return
	}
	switch m.rand.IntN(3) {
	case 0:
		w.only, request.Strict = host, true
		m.Ask(app, yarn.ResourceRequest{Size: w.size, Location: host, Count: w.count}, w.size)
	case 1:
		w.never = host
		m.Blacklist(app, []string{host}, nil)
	}
	m.Ask(app, request, w.size)
}

func (m *model) allowed(app *App, node *Node) bool {
	w := m.wants[app]
	onNode, ofAMs, total := w.size, w.size, yarn.Resources{}
	for _, grant := range m.grants {
		if grant.Node == node {
			onNode = onNode.Plus(grant.Size)
		}
		if grant.IsAM {
			ofAMs = ofAMs.Plus(grant.Size)
		}
	}
	for _, offer := range m.offers {
		total = total.Plus(offer)
	}
	within := func(amount, limit yarn.Resources) bool {
		return amount.MemoryMiB <= limit.MemoryMiB && (amount.VCores <= limit.VCores || !m.config.CountVCores)
	}
	share := size((total.MemoryMiB+4095)/4096*1024, max(1, (total.VCores+2)/4))
	return !m.halted && !m.silent[node] && w.count > 0 && within(onNode, m.offers[node]) &&
		w.never != node.ID.Host && (w.only == "" || w.only == node.ID.Host) &&
		(!isAM(app) || ofAMs == w.size || within(ofAMs, share))
}

func (m *model) settle(seen map[Rule]bool) error {
	for m.Due() {
		for _, grant := range m.Schedule(3) {
			if !m.allowed(grant.App, grant.Node) {
				return fmt.Errorf("%s was granted %s on %s", grant.App.ID, grant.Size, grant.Node.ID)
			}
			m.wants[grant.App].count--
			m.grants = append(m.grants, grant)
		}
	}
	for app, w := range m.wants {
		if i := slices.IndexFunc(m.nodes, func(node *Node) bool { return m.allowed(app, node) }); i >= 0 {
			return fmt.Errorf("%s waits although it could go on node %d", app.ID, i)
		}
		refusals := m.Refusals(app)
		if len(refusals) != int(min(w.count, 1)) || w.count > 0 && (refusals[0].Count != w.count || refusals[0].Need != w.size) {
			return fmt.Errorf("%s wants %+v, and has the refusals %+v", app.ID, *w, refusals)
		}
		for _, refusal := range refusals {
			seen[refusal.Rule] = true
		}
	}
	return nil
}
