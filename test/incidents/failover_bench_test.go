package incidents

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// BenchmarkFailover times, from the leader's death, an application that is submitted at that moment until its
// container runs, and a running AM until its next grant. Every timer is the default. The goal is 5 s.
// A leader that is stopped stands for a machine that died, which closes no connection.
func BenchmarkFailover(b *testing.B) {
	b.Run("killed", func(b *testing.B) { measureFailover(b, (*stock.Process).Kill) })
	b.Run("stopped", func(b *testing.B) { measureFailover(b, (*stock.Process).Pause) })
}

func measureFailover(b *testing.B, die func(*stock.Process)) {
	nodes := slices.Repeat([]stock.Implementation{stock.Bobbin}, 3)
	cluster := stock.StartHACluster(b, stock.HAOptions{Etcd: stock.EtcdOptions{Members: 3}, Nodes: nodes, Settings: stock.DefaultTimers})
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	c := drive.Connect(b, cluster.ConfDir)
	drive.AwaitNodes(b, c, len(nodes))
	master := drive.Register(b, c, drive.Submit(b, c, yarn.Submission{Unmanaged: true}), yarn.Endpoint{})
	nextGrant := func() error {
		master.Request(client.Request{Size: oneGiB, Count: 1})
		for {
			news, err := master.Next(ctx)
			for _, container := range news.Granted {
				master.Release(container.ID)
			}
			if err != nil || len(news.Granted) > 0 {
				return err
			}
		}
	}
	must(b, nextGrant())

	marks := stock.OpenDir(b)
	launch, err := client.Command([]string{"sh", "-c", `touch "$0/$CONTAINER_ID"`, marks}, nil)
	must(b, err)
	var toRun, toGrant []float64
	for b.Loop() {
		leader, _ := cluster.AwaitRoles(b)
		// Each round meets the lease and the heartbeats at another point of their second.
		time.Sleep(time.Second + time.Duration(len(toRun))*382*time.Millisecond%time.Second)

		died, granted := time.Now(), make(chan error, 1)
		die(leader.Process)
		go func() {
			err := nextGrant()
			toGrant = append(toGrant, time.Since(died).Seconds())
			granted <- err
		}()
		drive.Submit(b, c, yarn.Submission{AMSize: oneGiB, AMLaunch: launch, MaxAttempts: 1})
		stock.Await(b, "the container to run", func() bool {
			found, _ := os.ReadDir(marks)
			return len(found) > len(toRun)
		})
		toRun = append(toRun, time.Since(died).Seconds())
		must(b, <-granted)
		leader.Kill()
		leader.Start()
	}
	slices.Sort(toRun)
	slices.Sort(toGrant)
	figures{
		"median-s-to-run": toRun[len(toRun)/2], "worst-s-to-run": slices.Max(toRun),
		"median-s-to-grant": toGrant[len(toGrant)/2], "worst-s-to-grant": slices.Max(toGrant),
	}.report(b)
}
