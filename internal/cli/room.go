//go:build linux

package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/runner"
)

// A supply is what a private cluster's one node has of a resource, and what a job takes of it.
type supply struct {
	unit, key      string
	capacity, step int64
	master, each   int64
}

// checkRoom says so if a private cluster, which has one node and no other work, is too small for the job.
func checkRoom(ctx context.Context, local *localCluster, job runner.Job, stderr io.Writer) error {
	site, err := queues.Load(local.Settings)
	if err != nil {
		return err
	}
	c, err := client.New(client.Config{Dir: local.ConfDir()})
	if err != nil {
		return err
	}
	defer c.Close() //nolint:errcheck // cannot fail
	nodes, err := c.Nodes(ctx)
	if err != nil || len(nodes) == 0 {
		return err
	}
	capacity, step := nodes[0].Capacity, site.Config.Step
	supplies := []supply{{"MiB", "resource.memory-mb", capacity.MemoryMiB, step.MemoryMiB, runner.MasterSize.MemoryMiB, job.Size.MemoryMiB}}
	if site.Config.CountVCores {
		supplies = append(supplies, supply{"vcores", "resource.cpu-vcores", int64(capacity.VCores), int64(step.VCores), int64(runner.MasterSize.VCores), int64(job.Size.VCores)})
		for name, amount := range job.Size.Custom.All() {
			// The runner says what to set for a type that is missing or too scarce for one container.
			if offered := capacity.Custom.Amount(name); offered >= amount {
				supplies = append(supplies, supply{name, "resource-type." + name, offered, step.Custom.Amount(name), 0, amount})
			}
		}
	}

	atOnce, advice := int64(job.Count), ""
	for _, s := range supplies {
		master, each := runner.RoundUp(s.master, s.step), runner.RoundUp(s.each, s.step)
		room, more := max(s.capacity-master, 0), "-D yarn.nodemanager."+s.key+"=N offers more"
		if each > room {
			return fmt.Errorf("a container of %d %s is too large: the private cluster has %d %[2]s beside the %[4]d "+
				"that the job's own ApplicationMaster takes; %s", each, s.unit, room, master, more)
		}
		if room/each < atOnce {
			atOnce, advice = room/each, more
		}
	}
	switch {
	case advice == "":
	case job.Gang:
		return fmt.Errorf("a gang of %d can never start: the private cluster has room for %d of its containers; %s", job.Count, atOnce, advice)
	default:
		fmt.Fprintf(stderr, "bobbin: it has room for at most %d of the %d containers at a time; %s\n", atOnce, job.Count, advice)
	}
	return nil
}
