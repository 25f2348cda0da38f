package node

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/metrics"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A contact is how the last exchange with the RM went.
type contact struct {
	// trouble is "" if the node is registered and was answered.
	trouble string
	offered yarn.Resources
}

func (n *Node) serveMonitoring(routes *httpd.Mux) {
	routes.Handle("GET /metrics", n.meters.Handler(n.version, n.scrape))
	routes.Handle("GET /api/v1/health", metrics.Verdict(n.problems))
	routes.Handle("GET /api/v1/ready", metrics.Verdict(func() []string {
		if trouble := n.contact.Load().trouble; trouble != "" {
			return append(n.problems(), trouble)
		}
		return n.problems()
	}))
}

// problems are the node's own. An RM that is away is not one, since no restart of the node would help.
func (n *Node) problems() (problems []string) {
	if status := n.health.status(); !status.GetIsNodeHealthy() {
		problems = append(problems, status.GetHealthReport())
	}
	if _, failure := n.journal.Backlog(); failure != nil {
		problems = append(problems, fmt.Sprintf("The node cannot save its state: %v", failure))
	}
	return problems
}

func (n *Node) scrape(s *metrics.Scrape) {
	contact := n.contact.Load()
	s.Flag("node_healthy", "Whether /api/v1/health lists no problem.", len(n.problems()) == 0)
	s.Flag("node_registered", "Whether an active ResourceManager answered the last heartbeat.", contact.trouble == "")
	s.Resources("node_offered", "What the node offers.", contact.offered)
	s.Store("node", n.journal)
	n.auxiliary.scrape(s)
	n.aggregation.scrape(s)

	live := n.liveContainers()
	var granted yarn.Resources
	var resident int64
	for _, c := range live {
		granted, resident = granted.Plus(c.size()), resident+c.usage.read().last.Memory
	}
	s.Gauge("node_containers", "Containers that have yet to end.", float64(len(live)))
	s.Resources("node_granted", "What they were granted.", granted)
	s.Gauge("node_containers_memory_bytes", "The memory that they used when last sampled, without the page cache.", float64(resident))

	dirs := n.dirs.disks.Status()
	for use, all := range map[string]disks.Dirs{"local": dirs.Local, "logs": dirs.Logs} {
		for _, dir := range all {
			s := s.With("use", use).With("path", dir.Path)
			s.Flag("node_directory_good", "Whether new containers may use the directory.", dir.State == disks.Good)
			s.Gauge("node_directory_room_bytes", "What can be written before the directory counts as full.", float64(dir.Room))
		}
	}
}
