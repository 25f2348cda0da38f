package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

const (
	haNodes = 3
	lease   = 2 * time.Second
)

// The seed decides the work and the faults, but not how the machine interleaves them.
func TestFailoverLosesNothing(t *testing.T) {
	seed, soak := seedAndSoak(t)
	rounds := 1
	if soak {
		rounds = 10
	}
	s := &storm{t: t, random: rand.New(rand.NewPCG(seed, 0)), network: network{t, map[[2]string]*link{}}}
	t.Cleanup(func() { t.Logf("the faults of BOBBIN_SEED=%d:\n%s", seed, strings.Join(s.story, "\n")) })
	s.cluster = stock.StartHACluster(t, stock.HAOptions{
		Etcd:  stock.EtcdOptions{Members: 3},
		Nodes: slices.Repeat([]stock.Implementation{stock.Bobbin}, haNodes),
		Route: s.network.route,
		Settings: stock.Settings{
			"bobbin.store.etcd.lease-secs":        fmt.Sprint(lease.Seconds()),
			"bobbin.run.staging-dir":              stock.OpenDir(t),
			"yarn.nodemanager.resource.memory-mb": fmt.Sprint(nodeMiB),
		},
	})
	s.jobs = startJobs(t, s.cluster, haNodes, seed)
	s.jobs.awaitNewSuccess()
	for round := range uint64(rounds) {
		s.playRound(seed + round)
	}
	s.jobs.finish()

	if left := whatStays(t, func() []string { return s.jobs.leftovers(haNodes) }); len(left) > 0 {
		t.Fatalf("%d things were left behind: %q", len(left), left[:min(len(left), 20)])
	}
	containers, epochs := s.jobs.checkStarts(), map[int32]bool{}
	for id := range containers {
		epochs[id.Epoch] = true
	}
	t.Logf("%d faults, %d forced failovers; %d of %d submissions were acknowledged; %d containers ran, from %d terms",
		rounds*len(kinds), s.failovers, len(s.jobs.acknowledged), s.jobs.submitted.Load()+1, len(containers), len(epochs))
	if s.failovers < rounds || len(epochs) <= s.failovers {
		t.Error("each round must force a failover, and each new leader must grant containers")
	}
	for ends, link := range s.network.links {
		if !link.wasUsed() {
			t.Errorf("%s never called %s through its link", ends[0], ends[1])
		}
	}
}

// A storm does harm to a cluster, one or two faults at a time.
type storm struct {
	t       *testing.T
	random  *rand.Rand
	cluster *stock.HACluster
	network network
	jobs    *jobs

	// The roles are as they were when the faults under way began.
	active, standby *stock.Replica
	etcdLeader      int

	story     []string
	failovers int
}

// playRound brings each kind of fault once. Half of them are abrupt, and the next turn has the other half.
func (s *storm) playRound(turn uint64) {
	for order := s.random.Perm(len(kinds)); len(order) > 0; {
		together := 1
		if len(order)%3 == 0 {
			if other := slices.IndexFunc(order, func(i int) bool { return kinds[i].target != kinds[order[0]].target }); other > 0 {
				order[1], order[other], together = order[other], order[1], 2
			}
		}
		s.active, s.standby = s.cluster.AwaitRoles(s.t)
		s.etcdLeader = s.findEtcdLeader()
		var faults []fault
		for _, i := range order[:together] {
			time.Sleep(s.upTo(submissionPause))
			f := kinds[i].begin(s, (turn+uint64(i))%2 == 0)
			s.tell("%s, for at least %v", f.what, f.length.Round(time.Millisecond))
			faults = append(faults, f)
		}
		s.endure(faults)
		order = order[together:]
	}
}

// endure mends the faults in their time, and returns once the cluster works again.
func (s *storm) endure(faults []fault) {
	began := time.Now()
	deposes := slices.ContainsFunc(faults, func(f fault) bool { return f.deposes })
	if deposes && !slices.ContainsFunc(faults, func(f fault) bool { return f.barsElection }) {
		s.standby.AwaitActive(s.t)
		s.failovers++
		s.tell("  %s is active", s.standby.ID)
		if len(faults) == 1 { // everybody finds the new leader with no help from the old
			s.jobs.awaitNewSuccess()
		}
	}
	slices.SortFunc(faults, func(a, b fault) int { return int(a.length - b.length) })
	for _, f := range faults {
		time.Sleep(time.Until(began.Add(f.length)))
		f.mend()
	}
	s.tell("  mended")
	s.jobs.awaitNewSuccess()
	s.jobs.checkLasting()
}

func (s *storm) tell(format string, args ...any) {
	s.story = append(s.story, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (s *storm) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

func (s *storm) findEtcdLeader() (leader int) {
	s.jobs.await("etcd to be whole and have a leader", func() bool {
		table, err := s.cluster.Etcd.Ctl("endpoint", "status")
		// A row has a member's address, id, version and size, and then whether it leads.
		leader = slices.IndexFunc(slices.Collect(strings.Lines(table)), func(row string) bool { return strings.Contains(row, "B, true,") })
		return err == nil && leader >= 0
	})
	return leader
}
