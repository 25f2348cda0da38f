package rm

import (
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/metrics"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var nodeStates = []yarn.NodeState{
	yarn.NodeNew, yarn.NodeRunning, yarn.NodeUnhealthy, yarn.NodeDecommissioning, yarn.NodeDecommissioned, yarn.NodeLost, yarn.NodeShutdown,
}

// scrapeHealth is all that a standby has to say.
func scrapeHealth(s *metrics.Scrape, health web.Health) {
	s.Flag("rm_active", "Whether this is the ResourceManager that serves.", health.State == web.Active)
	s.Flag("rm_healthy", "Whether /api/v1/health lists no problem.", len(health.Problems) == 0)
}

func (rm *RM) scrape(s *metrics.Scrape) {
	health := rm.health()
	scrapeHealth(s, health)
	s.Store("state", rm.journal)
	s.Store("history", rm.history)
	if health.State != web.Active { // another may be, and sums would count the cluster twice
		return
	}
	s.Gauge("rm_epoch", "Rises at each start or takeover.", float64(rm.era.Epoch))

	var interval time.Duration
	rm.step(func(core *cluster.Cluster) { interval = core.HeartbeatInterval() })
	s.Gauge("rm_heartbeat_interval_seconds", "What nodes are told to wait. It stretches under load.", interval.Seconds())

	v := view{rm}
	totals := v.Totals()
	s.Resources("cluster_capacity", "What the running nodes offer.", totals.Capacity)
	s.Resources("cluster_used", "What containers hold.", totals.Used)
	for _, state := range nodeStates {
		s.With("state", string(state)).Gauge("cluster_nodes", "Nodes, by state.", float64(totals.Nodes[state]))
	}
	scrapeQueue(s, v.Queues())
	rm.scrapeTokens(s)

	holdups, err := v.Holdups(s.Context)
	if err != nil {
		rm.log.Warn("a scrape lacks the waiting applications", "error", err)
	}
	for _, h := range holdups {
		s := s.With("queue", h.Queue).With("reason", string(h.Code)).With("never", strconv.FormatBool(h.Never))
		s.Gauge("waiting_applications", "Applications that wait, by the code that bobbin why gives first.", float64(h.Applications))
		s.Gauge("waiting_containers", "The containers that they wait for.", float64(h.Containers))
		s.Resources("waiting", "What they wait for.", h.Wanted)
		s.Gauge("waiting_oldest_age_seconds", "How long ago the oldest of them was submitted.", time.Since(h.Since).Seconds())
	}
}

func scrapeQueue(all *metrics.Scrape, q *cluster.QueueReport) {
	s := all.With("queue", q.Path).With("leaf", strconv.FormatBool(q.Policy.Leaf))
	const live, ended = "Applications that have had a container, and those that have not.", "Applications that have ended, by state."
	s.With("state", "running").Gauge("queue_applications", live, float64(q.Tally.Running))
	s.With("state", "pending").Gauge("queue_applications", live, float64(q.Tally.Pending))
	s.Counter("queue_applications_submitted", "Applications that were accepted.", q.Tally.Submitted)
	s.With("state", "finished").Counter("queue_applications_ended", ended, q.Tally.Finished)
	s.With("state", "failed").Counter("queue_applications_ended", ended, q.Tally.Failed)
	s.With("state", "killed").Counter("queue_applications_ended", ended, q.Tally.Killed)
	for label, share := range q.Shares {
		s := s.With("label", label)
		s.Resources("queue_guaranteed", "The queue's guarantee, or its minimum under the fair scheduler.", share.Guarantee)
		s.Resources("queue_maximum", "The most that the queue may hold.", share.Maximum)
		s.Resources("queue_used", "What the queue's containers hold.", share.Used)
		s.Resources("queue_reserved", "What nodes keep free for the queue's next containers.", share.Reserved)
		s.Resources("queue_wanted", "What those of the queue's applications that may run wait for.", share.Wanted)
		s.Gauge("queue_containers", "The queue's containers.", float64(share.Containers))
	}
	for _, child := range q.Children {
		scrapeQueue(all, child)
	}
}

// unready says why work that is submitted now would not be scheduled.
func (rm *RM) unready() (problems []string) {
	if err := rm.checkStore(); err != nil {
		problems = append(problems, err.Error())
	}
	if rm.gathering() {
		problems = append(problems, "The ResourceManager has just started, and grants nothing until its nodes are back.")
	}
	return problems
}
