package incidents

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A NodeManager whose store is full of large launch contexts, and of endings that no AM has heard of
// yet, could not start again. This tells the story through a real ResourceManager. The full size, and
// the limit on the node's memory, are in internal/node's TestLargeStoreRecoversInLittleMemory.
func TestANodeWithAFullStoreStartsAgain(t *testing.T) {
	const running, ended = 10, 30
	ctx := t.Context()
	cluster := stock.StartCluster(t, stock.Bobbin, 1, nil)
	app := startPuppet(t, cluster, "", "", "")
	app.master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: running + ended})
	var containers []yarn.Container
	for len(containers) < running+ended {
		news, err := app.master.Next(ctx)
		must(t, err)
		containers = append(containers, news.Granted...)
	}

	gate, open := closedGate(t)
	padding, statuses := map[string]string{"PADDING": strings.Repeat("x", 20<<10)}, map[yarn.ContainerID]yarn.ExitStatus{}
	for i, container := range containers {
		statuses[container.ID] = yarn.ExitStatus(1 + i)
		command := fmt.Sprint("exit ", statuses[container.ID])
		if i < running {
			command = fmt.Sprintf("touch %s.$CONTAINER_ID && flock -s %[1]s true && %s", gate, command)
		}
		must(t, app.master.Start(ctx, container, yarn.LaunchContext{Commands: []string{command}, Env: padding}))
	}
	stateOf := func(container yarn.Container) yarn.ContainerState {
		status, err := app.master.Status(ctx, container)
		must(t, err)
		return status.State
	}
	stock.Await(t, "some containers to run and the rest to end", func() bool {
		up, _ := filepath.Glob(gate + ".*")
		return len(up) == running && !slices.ContainsFunc(containers[running:], func(c yarn.Container) bool { return stateOf(c) != yarn.ContainerComplete })
	})

	cluster.CrashNode(t, 1)
	hearEndings := func(until int) {
		for len(statuses) > until {
			news, err := app.master.Next(ctx)
			must(t, err)
			for _, end := range news.Ended {
				if want, first := statuses[end.ID]; !first || end.ExitStatus != want {
					t.Fatalf("want status %d, once, and heard %+v", want, end)
				}
				delete(statuses, end.ID)
			}
		}
	}
	hearEndings(running)
	for _, container := range containers[:running] {
		if state := stateOf(container); state != yarn.ContainerRunning {
			t.Errorf("after the restart, %s is %s", container.ID, state)
		}
	}
	open()
	hearEndings(0)

	for _, container := range containers {
		report, err := app.client.Container(ctx, container.ID)
		must(t, err)
		if e := report.Evidence; e == nil || e.EndedBy != yarn.EndedByProgram || !strings.HasSuffix(e.Command, fmt.Sprint("exit ", report.ExitStatus)) {
			t.Errorf("%s left the evidence %+v", container.ID, e)
		}
	}
}
