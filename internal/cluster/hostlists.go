package cluster

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// HostLists say which hosts may have nodes, by name in lower case or by address.
type HostLists struct {
	// Include admits every host if it is empty.
	Include map[string]bool
	// Exclude wins over Include. A host's value, if it has one, is its own timeout for a Drain.
	Exclude map[string]*time.Duration
}

// Drain is a graceful decommissioning. The node gets no grants, and is told to shut down once
// its containers and the applications that ran there have ended, or the time is up.
type Drain struct {
	Since time.Time
	// Timeout is negative if there is none.
	Timeout time.Duration
}

type draining struct {
	Drain
	deadline timers.Timer
}

// aliases are all that a list may call a host: its name, and then its addresses.
type aliases []string

func aliasesOf(host string, addresses []string) aliases {
	return append(aliases{strings.ToLower(host)}, addresses...)
}

func (l HostLists) excludes(host aliases) bool {
	return slices.ContainsFunc(host, func(alias string) bool { _, listed := l.Exclude[alias]; return listed })
}

func (l HostLists) admits(host aliases) bool {
	return !l.excludes(host) && (len(l.Include) == 0 || slices.ContainsFunc(host, func(alias string) bool { return l.Include[alias] }))
}

func (l HostLists) timeout(host aliases, otherwise time.Duration) time.Duration {
	for _, alias := range host {
		if own := l.Exclude[alias]; own != nil {
			return *own
		}
	}
	return otherwise
}

// whyNot is for a host that is not admitted.
func (l HostLists) whyNot(host aliases) string {
	if l.excludes(host) {
		return "its host is in the file of yarn.resourcemanager.nodes.exclude-path"
	}
	return "its host is not in the file of yarn.resourcemanager.nodes.include-path"
}

// SetHostLists takes the lists at the start. A node of the roster is held to them when it comes back.
func (c *Cluster) SetHostLists(lists HostLists) { c.fleet.lists = lists }

// Hosts lists the hosts of the nodes that are registered or awaited, in order.
func (c *Cluster) Hosts() (hosts []string) {
	for id, n := range c.nodes {
		if n.present() {
			hosts = append(hosts, id.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// RefreshNodes takes new lists, and the addresses of the Hosts if those matter. A node that they do not admit
// leaves at once or, given a timeout, drains. A draining node that they admit goes back to work.
func (c *Cluster) RefreshNodes(lists HostLists, addresses map[string][]string, timeout *time.Duration) {
	c.fleet.lists = lists
	for _, n := range c.nodesInOrder() {
		if n.judged = n.present(); !n.judged {
			continue
		}
		n.aliases = aliasesOf(n.ID.Host, addresses[n.ID.Host])
		switch admitted := lists.admits(n.aliases); {
		case admitted && n.drain != nil:
			c.stopDrain(n)
			c.saveNode(n)
			c.restate(n)
		case admitted:
		case timeout == nil:
			c.dismiss(n)
		default:
			drain := Drain{c.now, lists.timeout(n.aliases, *timeout)}
			if n.drain != nil {
				drain.Since = n.drain.Since // as in Hadoop, a new timeout counts from the first refresh
			}
			c.startDrain(n, drain)
			c.saveNode(n)
			c.restate(n)
		}
	}
}

// RestoreDrain goes on with the Drain of a node of the roster, which may register though it is not admitted.
func (c *Cluster) RestoreDrain(id yarn.NodeID, drain Drain) {
	c.RestoreNode(id)
	c.startDrain(c.nodes[id], drain)
}

// Draining lists the nodes that have a Drain, in order. Some may not be back since a restart.
func (c *Cluster) Draining() (ids []yarn.NodeID) {
	for id, n := range c.nodes {
		if n.drain != nil {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, yarn.NodeID.Compare)
	return ids
}

// EndDrains makes the draining nodes leave at once.
func (c *Cluster) EndDrains() {
	for _, id := range c.Draining() {
		c.dismiss(c.nodes[id])
	}
}

func (c *Cluster) startDrain(n *node, drain Drain) {
	c.stopDrain(n)
	n.drain = &draining{Drain: drain}
	if drain.Timeout >= 0 {
		n.drain.deadline.Fixed = true
		n.drain.deadline.Fire = func() {
			c.depart(n, yarn.NodeDecommissioned, "it was decommissioned, and had not drained within "+drain.Timeout.String())
		}
		c.timers.Set(&n.drain.deadline, drain.Since.Add(drain.Timeout))
	}
	// A grant that nobody has heard of can still go elsewhere.
	for _, k := range slices.Clone(n.containers) {
		if k.delivered.IsZero() {
			c.abort(k, "")
		}
	}
}

func (c *Cluster) stopDrain(n *node) {
	if n.drain != nil {
		c.timers.Stop(&n.drain.deadline)
		n.drain = nil
	}
}

// drained waits for applications as well as containers, since their shuffle data and logs are on
// the node, and then for the node to have been told that those files can go.
func (n *node) drained() bool {
	return n.drain != nil && len(n.containers)+len(n.strays)+n.hosted+len(n.orders.Finish) == 0
}

// dismiss ends a node that is not admitted. Hadoop calls one that neither list names SHUTDOWN.
func (c *Cluster) dismiss(n *node) {
	state := yarn.NodeShutdown
	if c.fleet.lists.excludes(n.aliases) {
		state = yarn.NodeDecommissioned
	}
	c.depart(n, state, c.fleet.lists.whyNot(n.aliases))
}

// barred reports whether a node that is not registered is sure to be refused, and why. If the
// answer depends on addresses that nobody has looked up, it is left to the registration.
func (c *Cluster) barred(id yarn.NodeID) (why string, barred bool) {
	lists, host := c.fleet.lists, aliasesOf(id.Host, nil)
	switch n := c.nodes[id]; {
	case n == nil:
		return lists.whyNot(host), lists.excludes(host)
	case n.present():
		return "", false
	default:
		return lists.whyNot(n.aliases), lists.excludes(n.aliases) || n.judged && !lists.admits(n.aliases)
	}
}

func (c *Cluster) nodesInOrder() []*node {
	return slices.SortedFunc(maps.Values(c.nodes), func(a, b *node) int { return a.ID.Compare(b.ID) })
}
