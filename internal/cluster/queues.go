package cluster

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/placement"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// RefreshQueues replaces those three parts of the Config. If it returns an error, it has changed nothing.
func (c *Cluster) RefreshQueues(policy sched.Policy, rules placement.Rules, maxApplications sched.Limit) error {
	if err := c.checkSizesKept(policy); err != nil {
		return err
	}
	if err := c.scheduler.Apply(policy); err != nil {
		return err
	}
	c.config.Policy, c.config.Placement, c.config.MaxApplications = policy, rules, maxApplications
	for _, id := range c.Sheltered() {
		// If its queue is back but will not have it, the application stays where it is.
		if app := c.apps[id]; c.scheduler.CanCreate(app.Queue) == nil {
			_ = c.transfer(app, c.scheduler.Shelter(app.Queue))
		}
	}
	return nil
}

// checkSizesKept holds the capacity scheduler, as Hadoop does, to the maximum that it has told ApplicationMasters. An idle queue has told none.
func (c *Cluster) checkSizesKept(policy sched.Policy) error {
	if c.config.Scheduler.Fair {
		return nil
	}
	next, checked := sched.New(c.now, c.config.Scheduler, policy), map[*sched.Queue]bool{}
	for _, id := range c.scheduler.Queue(sched.RootPath).Applications() {
		q := c.apps[id].demand.Queue()
		if checked[q] || !c.exists(q) {
			continue
		}
		checked[q] = true
		successor, err := next.Leaf(q.Path)
		if err != nil {
			continue // Apply says why.
		}
		if was, now := c.scheduler.Maximum(q, false), next.Maximum(successor, false); !was.FitsIn(now) {
			return yarn.ErrRefused.Withf("Trying to reinitialize %s the maximum allocation size can not be decreased! Current setting: %s, trying to set it to: %s. "+
				"Its applications were told the first; wait for them to end, or restart the ResourceManager.", q.Path, was, now)
		}
	}
	return nil
}

// Sheltered lists the applications whose queue was gone from the settings when they were restored, oldest first.
func (c *Cluster) Sheltered() (ids []yarn.ApplicationID) {
	for _, q := range c.scheduler.Queue(sched.RootPath).Children() {
		if !c.exists(q) {
			ids = append(ids, q.Applications()...)
		}
	}
	slices.SortFunc(ids, yarn.ApplicationID.Compare)
	return ids
}

// exists is false for a shelter, and for a queue that has been removed.
func (c *Cluster) exists(q *sched.Queue) bool { return c.scheduler.Queue(q.Path) == q }

// FindQueue gives the full path of a queue.
func (c *Cluster) FindQueue(name string) (path string, found bool) {
	if q := c.scheduler.Queue(name); q != nil {
		return q.Path, true
	}
	return "", false
}

// QueueAdministrators gives the lists that make someone an administrator of a queue. Of one that is gone, those above it remain.
func (c *Cluster) QueueAdministrators(path string) (lists []acl.List) {
	for q := c.nearest(path); q != nil; q = q.Parent() {
		lists = append(lists, q.Policy().Administer)
	}
	return lists
}

// nearest is the deepest queue of a full path that exists.
func (c *Cluster) nearest(path string) *sched.Queue {
	q := c.scheduler.Queue(sched.RootPath)
	for end := len(sched.RootPath) + 1; end <= len(path); end++ {
		if end < len(path) && path[end] != '.' {
			continue
		}
		below := c.scheduler.Queue(path[:end])
		if below == nil || below.Parent() != q {
			break
		}
		q = below
	}
	return q
}

// QueueRights lists every queue, each before its children.
func (c *Cluster) QueueRights(user acl.User) (all []Rights) {
	var visit func(*sched.Queue)
	visit = func(q *sched.Queue) {
		all = append(all, rightsIn(q, user))
		for _, child := range q.Children() {
			visit(child)
		}
	}
	visit(c.scheduler.Queue(sched.RootPath))
	return all
}
