package cluster

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// check holds the cluster to what the package comment promises of its books.
func (c *Cluster) check() error {
	var total yarn.Resources
	count := 0
	for id, app := range c.apps {
		var held yarn.Resources
		for _, k := range app.containers {
			if k.node.containers.find(k.id) != k || !k.live() {
				return fmt.Errorf("%s is not on its node", k.id)
			}
			held, count = held.Plus(k.grant.Size), count+1
		}
		if total = total.Plus(held); held != app.demand.Used() {
			return fmt.Errorf("%s holds %s but is charged %s", id, held, app.demand.Used())
		}
		if app.over() && (len(app.containers) > 0 || app.unsaved == 0) {
			return fmt.Errorf("%s is over, with %d containers and %d unsaved records", id, len(app.containers), app.unsaved)
		}
	}
	for id, n := range c.nodes {
		var held yarn.Resources
		for _, k := range n.containers {
			held, count = held.Plus(k.footprint()), count-1
		}
		for _, s := range n.strays {
			held = held.Plus(s.size)
		}
		if held != n.Used() {
			return fmt.Errorf("%s holds %s but is charged %s", id, held, n.Used())
		}
	}
	if total != c.scheduler.Used() || count != 0 {
		return fmt.Errorf("applications hold %s, the scheduler says %s, and nodes have %d fewer containers", total, c.scheduler.Used(), count)
	}
	return nil
}

// checkDetails holds the reports by label and by user to the books, in whatever state a test has reached.
func (c *Cluster) checkDetails() error {
	var inPartitions yarn.Resources
	for _, p := range c.Partitions() {
		inPartitions = inPartitions.Plus(p.Capacity)
	}
	if inPartitions != c.scheduler.Capacity() {
		return fmt.Errorf("the partitions have %s, and the cluster %s", inPartitions, c.scheduler.Capacity())
	}
	for id, app := range c.apps {
		if standing := c.Standing(id); (standing == nil) != app.over() {
			return fmt.Errorf("%s is over: %t, and its standing is %v", id, app.over(), standing)
		}
		if a := app.attempt; a != nil && a.AMContainer != app.master().Container {
			return fmt.Errorf("%s has the ApplicationMaster %s, but keeps the place of %s", id, a.AMContainer, app.master().Container)
		}
	}
	return c.checkQueueDetail(c.scheduler.Queue(sched.RootPath))
}

func (c *Cluster) checkQueueDetail(q *sched.Queue) error {
	detail := c.scheduler.Detail(q, true)
	whole, _ := c.scheduler.Report(q, "")
	var used yarn.Resources
	var applications, active int
	var waiting, ofApplications int64
	for _, id := range q.Applications() {
		ofApplications += c.Standing(id).Portions[0].Waiting
	}
	for _, user := range detail.Users {
		used, applications, active = used.Plus(user.Portions[0].Used), applications+user.Applications, active+user.Active
		waiting += user.Portions[0].Waiting
	}
	if own := detail.Portions[0]; own.Used != whole.Used || own.Waiting != ofApplications ||
		q.Policy().Leaf && (waiting != own.Waiting || used != whole.Used || applications != whole.Applications || active != whole.Active) {
		return fmt.Errorf("%s is %+v, but in detail %+v", q.Path, whole, detail)
	}
	for _, child := range q.Children() {
		if err := c.checkQueueDetail(child); err != nil {
			return err
		}
	}
	return nil
}
