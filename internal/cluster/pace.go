package cluster

import (
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Pacing says how often nodes are told to send heartbeats. With the zero value they are told nothing.
type Pacing struct {
	// Interval is for a cluster that is small and a ResourceManager that keeps up.
	Interval time.Duration
	// PerSecond is the most that all the nodes together are told to send.
	PerSecond int
}

const (
	// A node that has missed this many heartbeats gets no grants.
	missedHeartbeats = 3
	// So few heartbeats a second are no burden, so no overload is met by slowing them further.
	fewHeartbeats = 100
	// However great the load, a node has this many heartbeats before it expires.
	heartbeatsPerExpiry = 5
	// A heartbeat is late by more than this part of its interval, and by more than a network explains.
	lateness      = 4
	leastLateness = 100 * time.Millisecond
	// The interval grows by the first factor while most heartbeats are late, and then shrinks by the second.
	slowDown, speedUp = 1.5, 0.9
)

// pace stretches the interval when heartbeats come late. A node starts its wait when it gets a reply, so
// lateness is what a round trip spent in queues: the kernel's, the runtime's or the lock's, whatever filled them.
type pace struct {
	// stretched is the interval that lateness has called for, or 0.
	stretched time.Duration
	// strained means that most heartbeats of the last round were late.
	strained bool

	// A round lasts until every node has had the chance to hear the last change, and enough have got through to judge by.
	began         time.Time
	counted, late int
}

func (c *Cluster) presentNodes() int { return len(c.nodes) - c.departed.Len() }

// HeartbeatInterval is what nodes are being told to wait.
func (c *Cluster) HeartbeatInterval() time.Duration {
	p, nodes := c.config.Pacing, time.Duration(c.presentNodes())
	if p.PerSecond == 0 {
		return p.Interval
	}
	wanted := max(nodes*time.Second/time.Duration(p.PerSecond), min(c.pace.stretched, nodes*time.Second/fewHeartbeats))
	return max(p.Interval, min(wanted, c.config.NodeExpiry/heartbeatsPerExpiry).Round(time.Millisecond))
}

// RestoreStretch takes back the last Effects.Stretch.
func (c *Cluster) RestoreStretch(interval time.Duration) {
	c.stretch.saved, c.stretch.inherited = interval, interval
}

// saveStretch lets the next ResourceManager know how long nodes may take to call.
func (c *Cluster) saveStretch(interval time.Duration) {
	if c.Gathering() {
		interval = max(interval, c.stretch.inherited)
	}
	if interval <= c.config.Pacing.Interval {
		interval = 0
	}
	if interval != c.stretch.saved {
		c.stretch.saved, c.effects.Stretch = interval, &interval
	}
}

// stretchedWait is the least that a restart waits for nodes. The last ResourceManager may have slowed them as this one would, and not saved that.
func (c *Cluster) stretchedWait() time.Duration {
	interval := max(c.HeartbeatInterval(), c.stretch.inherited)
	if stretch := interval - c.config.Pacing.Interval; stretch > 0 {
		return max(2*stretch, interval+interval/staggerPart)
	}
	return 0
}

// paceHeartbeat sets the node's next interval. One that is early says nothing of the load, as a node also sends one when it has news.
func (c *Cluster) paceHeartbeat(n *node) {
	over := c.now.Sub(n.heard) - n.interval
	if over < 0 || n.interval == 0 {
		c.heardFromNode(n)
		return
	}
	c.countHeartbeat(over > max(n.interval/lateness, leastLateness))
	c.heardFromNode(n)
	n.interval += c.stagger(n.interval)
}

func (c *Cluster) countHeartbeat(late bool) {
	p := &c.pace
	if p.counted++; late {
		p.late++
	}
	interval := c.HeartbeatInterval()
	if c.now.Sub(p.began) < max(interval, time.Second) || p.counted < min(c.presentNodes(), fewHeartbeats) {
		return
	}
	factor, strained := speedUp, p.counted >= fewHeartbeats && 2*p.late > p.counted
	if strained {
		factor = slowDown
	}
	*p = pace{stretched: time.Duration(factor * float64(interval)), strained: strained, began: c.now}
	c.saveStretch(max(interval, c.HeartbeatInterval()))
}

// heardFromNode starts its silence anew. The stretch of the interval does not count.
func (c *Cluster) heardFromNode(n *node) {
	n.heard, n.interval, n.excused = c.now, c.HeartbeatInterval(), false
	c.scheduler.SetSilent(&n.Node, false)
	c.timers.SetInLine(&c.lines.quiet, &n.quiet, c.now.Add(max(c.config.NodeQuiet, missedHeartbeats*n.interval)))
	c.timers.SetInLine(&c.lines.silence, &n.silence, c.now.Add(c.config.NodeExpiry+n.interval-c.config.Pacing.Interval))
}

// expire gives a node as long again, once, if the others are late too: its call may be waiting its turn.
func (c *Cluster) expire(n *node) {
	if c.pace.strained && !n.excused {
		n.excused = true
		c.timers.Set(&n.silence, c.now.Add(c.config.NodeExpiry))
		return
	}
	c.depart(n, yarn.NodeLost, "it was silent for "+c.config.NodeExpiry.String())
}
