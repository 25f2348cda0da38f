package cluster

import (
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Tally counts a queue's applications, and those below it, since the ResourceManager started.
type Tally struct {
	Submitted, Finished, Killed, Failed int64
	// Running have had a container in their latest attempt, and Pending have not.
	Running, Pending int64
}

// tally changes the counts of an application's queue and of those above it.
func (c *Cluster) tally(app *application, change func(*Tally)) {
	// Queues come and go, and nobody says when. Sweeping at each doubling keeps the map in proportion.
	if len(c.tallies) > 2*c.talliesKept {
		maps.DeleteFunc(c.tallies, func(q *sched.Queue, _ Tally) bool { return !c.exists(q) })
		c.talliesKept = len(c.tallies)
	}
	tallyUp(c.tallies, app.demand.Queue(), change)
}

func tallyUp(tallies map[*sched.Queue]Tally, q *sched.Queue, change func(*Tally)) {
	for ; q != nil; q = q.Parent() {
		t := tallies[q]
		change(&t)
		tallies[q] = t
	}
}

func (t *Tally) end(state yarn.ApplicationState) {
	switch state {
	case yarn.ApplicationKilled:
		t.Killed++
	case yarn.ApplicationFailed:
		t.Failed++
	default:
		t.Finished++
	}
}

// QueueReport describes a queue.
type QueueReport struct {
	Path   string
	Policy *sched.QueuePolicy
	// Shares has "", and each label for which the queue has settings.
	Shares   map[string]sched.QueueReport
	Tally    Tally
	Parent   *QueueReport
	Children []*QueueReport
}

// QueueReport describes a queue and all below it, or is nil if there is none. Its
// ancestors and their children come too, since its shares are told in terms of theirs.
func (c *Cluster) QueueReport(name string) (found *QueueReport) {
	wanted := c.scheduler.Queue(name)
	if wanted == nil {
		return nil
	}
	tallies := c.talliesNow()
	var describe func(q *sched.Queue, parent *QueueReport) *QueueReport
	describe = func(q *sched.Queue, parent *QueueReport) *QueueReport {
		report := &QueueReport{Path: q.Path, Policy: q.Policy(), Shares: map[string]sched.QueueReport{}, Tally: tallies[q], Parent: parent}
		for _, label := range append(slices.Collect(maps.Keys(q.Policy().Shares)), "") {
			if share, known := c.scheduler.Report(q, label); known {
				report.Shares[label] = share
			}
		}
		if q.IsUnder(wanted) || wanted.IsUnder(q) {
			for _, child := range q.Children() {
				report.Children = append(report.Children, describe(child, report))
			}
		}
		if q == wanted {
			found = report
		}
		return report
	}
	describe(c.scheduler.Queue(sched.RootPath), nil)
	return found
}

// talliesNow adds the applications that are not over.
func (c *Cluster) talliesNow() map[*sched.Queue]Tally {
	tallies := maps.Clone(c.tallies)
	for _, app := range c.apps {
		if app.over() {
			continue
		}
		tallyUp(tallies, app.demand.Queue(), func(t *Tally) {
			if app.attempt.lastSequence > 0 || len(app.containers) > 0 {
				t.Running++
			} else {
				t.Pending++
			}
		})
	}
	return tallies
}

// SharesOn describes every queue, by path, on the nodes with a label, whether or not it has settings for that.
func (c *Cluster) SharesOn(label string) map[string]sched.QueueReport {
	shares := map[string]sched.QueueReport{}
	var add func(*sched.Queue)
	add = func(q *sched.Queue) {
		if share, known := c.scheduler.Report(q, label); known {
			shares[q.Path] = share
		}
		for _, child := range q.Children() {
			add(child)
		}
	}
	add(c.scheduler.Queue(sched.RootPath))
	return shares
}
