package cluster

import (
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Totals adds up the cluster, whatever the labels.
type Totals struct {
	sched.Usage
	// Capacity is that of the running nodes, counted by the scheduler or not, and what is held on those that drain.
	Capacity     yarn.Resources
	Nodes        map[yarn.NodeState]int
	Applications Tally
	// GrantsPerSecond is of the last whole second.
	GrantsPerSecond int
}

// Totals looks at every node and every application.
func (c *Cluster) Totals() Totals {
	root := c.scheduler.Queue(sched.RootPath)
	t := Totals{Nodes: map[yarn.NodeState]int{}, Applications: c.talliesNow()[root], GrantsPerSecond: c.grants.last(c.now)}
	for _, label := range append(c.Labels(), Label{}) {
		share, _ := c.scheduler.Report(root, label.Name)
		t.Used, t.Reserved, t.Wanted = t.Used.Plus(share.Used), t.Reserved.Plus(share.Reserved), t.Wanted.Plus(share.Wanted)
		t.Containers, t.Reservations, t.Waiting = t.Containers+share.Containers, t.Reservations+share.Reservations, t.Waiting+share.Waiting
	}
	for _, n := range c.nodes {
		if t.Nodes[n.state]++; n.state == yarn.NodeRunning {
			t.Capacity = t.Capacity.Plus(n.capacity)
		} else if n.state == yarn.NodeDecommissioning {
			t.Capacity = t.Capacity.Plus(n.Used())
		}
	}
	return t
}

// A rate counts events in whole seconds of the clock.
type rate struct {
	second          int64
	current, before int
}

func (r *rate) add(now time.Time) {
	if now.Unix() != r.second {
		*r = rate{second: now.Unix(), before: r.last(now)}
	}
	r.current++
}

// last is the count of the last whole second.
func (r *rate) last(now time.Time) int {
	switch now.Unix() - r.second {
	case 0:
		return r.before
	case 1:
		return r.current
	}
	return 0
}
