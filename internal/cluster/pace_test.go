package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A chorus is nodes that all do as they are told, in step.
type chorus struct {
	*world
	t       *testing.T
	members []*machine
	// interval is what the first was told, and stagger how much longer the last.
	interval, stagger time.Duration
}

func newChorus(t *testing.T, nodes int, expiry time.Duration) *chorus {
	config := testConfig()
	config.Pacing, config.NodeQuiet, config.NodeExpiry = Pacing{Interval: time.Second, PerSecond: 1000}, 3*time.Second, expiry
	c := &chorus{world: newWorld(config, func(Effects) {}), t: t}
	for i := range nodes {
		c.members = append(c.members, c.smallMachine(fmt.Sprint("n", i)))
		if err := c.register(c.members[i]); err != nil {
			t.Fatal(err)
		}
	}
	c.rounds(1, 0)
	return c
}

// rounds has each wait as it was told, and then for so long in queues.
func (c *chorus) rounds(count int, delay time.Duration) {
	c.t.Helper()
	for range count {
		c.wait(c.interval + max(c.stagger, delay))
		for i, m := range c.members {
			orders, err := c.heartbeat(m, false)
			if err != nil {
				c.t.Fatal(err)
			}
			if i == 0 {
				c.interval = orders.Interval
			}
			c.stagger = orders.Interval - c.interval
		}
	}
}

func TestTheIntervalGrowsWithTheCluster(t *testing.T) {
	for _, c := range []struct {
		nodes        int
		expiry, want time.Duration
	}{
		{10, time.Hour, time.Second},
		{1000, time.Hour, time.Second},
		{4000, time.Hour, 4 * time.Second},
		{4000, 10 * time.Second, 2 * time.Second},
	} {
		nodes := newChorus(t, c.nodes, c.expiry)
		if nodes.rounds(2, 0); nodes.interval != c.want {
			t.Errorf("%d nodes that expire in %v wait %v, want %v", c.nodes, c.expiry, nodes.interval, c.want)
		}
		n := nodes.cluster.nodes[nodes.members[0].id]
		if nodes.wait(3*c.want - time.Millisecond); n.Silent() {
			t.Errorf("one of %d nodes gets no grants before it has missed three heartbeats", c.nodes)
		}
		if nodes.wait(time.Millisecond); !n.Silent() {
			t.Errorf("one of %d nodes gets grants after it has missed three heartbeats", c.nodes)
		}
	}
}

func TestLateHeartbeatsStretchTheIntervalUntilTheyAreOnTime(t *testing.T) {
	nodes := newChorus(t, 500, time.Hour)
	if nodes.rounds(5, 200*time.Millisecond); nodes.interval != time.Second {
		t.Fatalf("a slow network made the interval %v", nodes.interval)
	}
	if nodes.rounds(10, 2*time.Second); nodes.interval != 5*time.Second {
		t.Fatalf("under overload the interval is %v, want that of 100 heartbeats a second", nodes.interval)
	}
	if nodes.rounds(20, 0); nodes.interval != time.Second {
		t.Fatalf("after the overload the interval is %v", nodes.interval)
	}

	few := newChorus(t, 20, time.Hour)
	if few.rounds(10, 2*time.Second); few.interval != time.Second {
		t.Fatalf("twenty late nodes made the interval %v", few.interval)
	}
}

func TestOverloadExpiresOnlyTheDead(t *testing.T) {
	const expiry = 10 * time.Second
	nodes := newChorus(t, 500, expiry)
	nodes.rounds(2, 5*time.Second)
	dead := nodes.cluster.nodes[nodes.members[0].id]
	nodes.members = nodes.members[1:]
	if nodes.rounds(3, expiry+time.Second); dead.state != yarn.NodeLost {
		t.Errorf("a node that stopped under overload is %s", dead.state)
	}

	nodes.rounds(30, 0)
	dead, nodes.members = nodes.cluster.nodes[nodes.members[0].id], nodes.members[1:]
	if nodes.rounds(10, 0); dead.state != yarn.NodeLost {
		t.Errorf("after the overload, a node that has been silent for %v is %s", expiry, dead.state)
	}
}

func TestAnOverloadThatLetsFewHeartbeatsThroughLosesNoNode(t *testing.T) {
	const expiry, each = 10 * time.Second, 30 * time.Millisecond // so a node's turn comes every 15 s
	nodes := newChorus(t, 500, expiry)
	nodes.wait(nodes.interval)
	for range 3 {
		for _, m := range nodes.members {
			nodes.wait(each)
			if _, err := nodes.heartbeat(m, false); err != nil {
				t.Fatal(err)
			}
		}
	}
	if got := nodes.cluster.HeartbeatInterval(); got != expiry/heartbeatsPerExpiry {
		t.Errorf("the interval is %v, want the longest", got)
	}
}

func TestARestartWaitsForNodesThatWereToldToWaitLong(t *testing.T) {
	nodes := newChorus(t, 8000, time.Hour)
	nodes.crash()
	if nodes.wait(nodes.interval + 3*time.Second); !nodes.cluster.Gathering() {
		t.Errorf("it has stopped waiting for nodes that call every %v", nodes.interval)
	}
	if nodes.wait(nodes.interval); nodes.cluster.Gathering() {
		t.Error("it still waits for nodes that have missed two heartbeats")
	}

	nodes.cluster.config.Pacing.Interval = 7 * time.Second
	if got := nodes.cluster.stretchedWait(); got != 10*time.Second {
		t.Errorf("it would wait %v for nodes that may have been told 8 s and a quarter as long again", got)
	}
}

func TestARestartWaitsForNodesThatAnOverloadHadSlowed(t *testing.T) {
	nodes := newChorus(t, 3000, 10*time.Minute)
	for range 12 {
		nodes.rounds(1, nodes.interval)
	}
	told := nodes.interval + nodes.stagger
	if told < 30*time.Second {
		t.Fatalf("the overload made the interval only %v", told)
	}

	// Those that come back at once find no overload, and must not make a second restart forget the rest.
	nodes.crash()
	nodes.members, nodes.interval, nodes.stagger = nodes.members[:500], 0, 0
	for _, m := range nodes.members {
		if err := nodes.register(m); err != nil {
			t.Fatal(err)
		}
	}
	nodes.rounds(4, 0)
	nodes.crash()
	if nodes.wait(told); !nodes.cluster.Gathering() {
		t.Errorf("it has stopped waiting for nodes that were told to call in %v", told)
	}
	if nodes.wait(told); nodes.cluster.Gathering() {
		t.Error("it still waits for nodes that have missed two heartbeats")
	}
}

func TestARestartWaitsAsUsualOnceAnOverloadHasPassed(t *testing.T) {
	nodes := newChorus(t, 900, time.Hour)
	if nodes.rounds(10, 5*time.Second); nodes.stretch != 9*time.Second {
		t.Fatalf("under overload it saved %v, want the interval of 100 heartbeats a second", nodes.stretch)
	}
	nodes.rounds(30, 0)
	nodes.observe = func(effects Effects) {
		if effects.Stretch != nil {
			t.Errorf("a steady cluster saved a stretch of %v", *effects.Stretch)
		}
	}
	nodes.rounds(3, 0)
	nodes.crash()
	if nodes.wait(nodes.config.SchedulingWait); nodes.cluster.Gathering() {
		t.Errorf("it waits for longer than it is set to, having saved %v", nodes.stretch)
	}
}
