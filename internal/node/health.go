package node

import (
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
)

// health decides whether the node is fit for more containers.
type health struct{}

func newHealth(*Node) (*health, error) { return &health{}, nil }

// run checks the node until its context ends.
func (*health) run() {}

// status goes into every registration and heartbeat. Node.mu is not held.
func (*health) status() *pb.NodeHealth {
	return &pb.NodeHealth{IsNodeHealthy: new(true), HealthReport: new(""), LastHealthReportTime: pb.Millis(time.Now())}
}

// observe hears of every ending, with its evidence complete, just before it is saved.
func (*health) observe(*container, *records.Ending) {}

// place chooses a new container's disks, before its record is first saved. Node.mu is held.
func (*health) place(*records.Container) error { return nil }
