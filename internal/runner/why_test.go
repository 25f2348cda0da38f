package runner

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestAFailureIsExplained(t *testing.T) {
	t.Parallel()
	r := begin(t, testcluster.Start(t, nil), script(1, "exit 3"))
	r.wantStatus(t, 3)
	if got := r.stderr.String(); strings.Count(got, "bobbin: why it failed: ") != 1 || strings.Contains(got, "why it waits") {
		t.Error("want one explanation, of the failure")
	}
}

func TestAWaitIsExplainedOnceForEachCause(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, map[string]string{capacityKey + "root.default.maximum-capacity": "60"})
	job := script(1, "true")
	job.Size.MemoryMiB = 4096 // which does not fit beside the AM, nor in the queue
	r := begin(t, cluster, job)
	r.stderr.await(t, "bobbin: why it waits: ")
	first := r.stderr.String()
	// This lifts the queue's maximum, and has no room for the container.
	cluster.AddNode(map[string]string{nodeMemory: "3968"})
	stock.Await(t, "the new cause", func() bool { return strings.Count(r.stderr.String(), "bobbin: why it waits: ") > 1 })
	cluster.AddNode(nil)
	r.wantStatus(t, 0)
	second := strings.TrimPrefix(r.stderr.String(), first)
	if !strings.Contains(first, "its maximum is") || strings.Contains(second, "its maximum is") || strings.Count(second, "bobbin: why it ") != 1 {
		t.Error("want one explanation with the queue's maximum, and then one without")
	}
}

func TestAWaitIsExplainedInTrueSizes(t *testing.T) {
	home := yarn.NodeReport{ID: yarn.NodeID{Host: "home"}, Capacity: yarn.Resources{MemoryMiB: 2048}, Used: yarn.Resources{MemoryMiB: 1024}}
	busy := yarn.NodeReport{ID: yarn.NodeID{Host: "busy"}, Capacity: home.Capacity, Used: home.Capacity}
	master := yarn.ContainerReport{Node: home.ID}
	master.Size = home.Used
	for want, nodes := range map[string][]yarn.NodeReport{
		"each needs 2048 MiB, and the job's own ApplicationMaster holds 1024 of the 2048 MiB": {home},
		"each needs 2048 MiB, and the roomiest node has 1024 of 2048 MiB free":                {home, busy},
	} {
		if got := explainWait(1100, master, nodes); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWaitsAreExplained(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, map[string]string{capacityKey + "maximum-am-resource-percent": "0.01"})
	job := script(1, "true")
	job.Size.MemoryMiB = 4096
	first := begin(t, cluster, job)
	first.stderr.await(t, "No other is large enough, and the application's own AM is on it. Waiting will not help")
	second := begin(t, cluster, script(1, "true"))
	second.stderr.await(t, "AM resource limit exceeded")

	first.interrupt()
	if <-first.done; !errors.Is(first.err, context.Canceled) {
		t.Errorf("the interrupted run gave %v", first.err)
	}
	second.wantStatus(t, 0)
	wantNothingStaged(t, cluster)
}
