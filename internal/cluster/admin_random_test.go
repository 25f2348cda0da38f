package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// TestRandomAdministration checks the books under chaos, with an administrator at work.
func TestRandomAdministration(t *testing.T) {
	for seed := range uint64(100) {
		if first, second := administerRandomly(t, seed), administerRandomly(t, seed); first != second {
			t.Fatalf("seed %d: the same inputs gave different effects", seed)
		}
	}
}

func administerRandomly(t *testing.T, seed uint64) string {
	x := newChaos(t, seed, 1)
	known := map[yarn.ContainerID]bool{}
	x.world = newWorld(testConfig(), func(effects Effects) {
		x.watch(effects)
		x.checkNodes(known)
	})
	x.admin.labelSource = "centralized"
	x.cluster.EnableLabels(false)
	for _, host := range hosts {
		x.machine(host).capacity = yarn.Resources{MemoryMiB: 6144, VCores: 4}
	}
	beat := func() {
		m := x.machine(pick(x, hosts))
		if _, err := x.heartbeat(m, x.rand.IntN(8) == 0); err != nil {
			fmt.Fprintln(&x.log, x.register(m))
		}
	}
	moves := []func(){
		x.submit, x.start, x.start, x.start, x.exit, beat, beat, beat, x.callRM, x.callRM, x.callRM, x.mishap, x.administer,
		func() { x.wait(time.Duration(x.rand.IntN(100)) * time.Second) },
	}
	for range 300 {
		pick(x, moves)()
	}
	x.admin.lists = HostLists{}
	x.step(func(c *Cluster) { c.RefreshNodes(HostLists{}, nil, nil) })
	x.windDown()
	for _, n := range x.cluster.nodes {
		if n.hosted != 0 {
			x.fatalf("%s would wait for %d applications", n.ID, n.hosted)
		}
	}
	return x.log.String()
}

func (x *chaos) administer() {
	m, label, delay := x.machine(pick(x, hosts)), pick(x, []string{"p", "q"}), time.Duration(x.rand.IntN(200)-50)*time.Second
	x.step(func(c *Cluster) {
		var err error
		switch x.rand.IntN(8) {
		case 0, 1, 2:
			x.admin.lists = HostLists{Exclude: map[string]*time.Duration{pick(x, []string{m.id.Host, "other"}): nil}}
			c.RefreshNodes(x.admin.lists, nil, pick(x, []*time.Duration{nil, &delay, &delay, &delay}))
		case 3:
			c.EndDrains()
		case 4:
			err = c.ResizeNodes(map[yarn.NodeID]NodeSize{m.id: {yarn.Resources{MemoryMiB: x.rand.Int64N(7000), VCores: 4}, delay}})
		case 5:
			err = c.RemoveLabels([]string{label})
		default:
			if err = c.AddLabels([]Label{{label, label == "p"}}); err == nil {
				err = c.ReplaceLabels(map[yarn.NodeID][]string{m.id: {pick(x, []string{label, ""})}}, false)
			}
		}
		fmt.Fprintln(&x.log, err)
	})
}

// checkNodes wants this era's grants only on nodes that are at work, and each node as the administrator left it.
func (x *chaos) checkNodes(known map[yarn.ContainerID]bool) {
	c := x.cluster
	for _, n := range c.nodes {
		for _, k := range n.containers {
			id := k.id
			if !known[id] && id.Epoch == c.era.Epoch && n.state != yarn.NodeRunning {
				x.fatalf("%s is granted on %s, which is %s", id, n.ID, n.state)
			}
			known[id] = true
		}
		if n.registered() && (n.state == yarn.NodeDecommissioning) == c.fleet.lists.admits(n.aliases) {
			x.fatalf("%s is %s under %v", n.ID, n.state, c.fleet.lists)
		}
		if want := c.fleet.labels.assignedTo(n.ID); n.Label() != want {
			x.fatalf("%s has the label %q, not %q", n.ID, n.Label(), want)
		}
	}
}
