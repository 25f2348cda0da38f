package client_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const capacityKey = "yarn.scheduler.capacity."

// tenantSite has two queues of equal guarantee on two nodes, each with 4 GiB and two GPUs.
var tenantSite = stock.Settings{
	"yarn.nodemanager.resource.memory-mb":        "4096",
	"yarn.nodemanager.resource.cpu-vcores":       "64",
	"yarn.resource-types":                        "yarn.io/gpu",
	"yarn.nodemanager.resource-type.yarn.io/gpu": "2",
	"yarn.cluster.max-application-priority":      "5",

	capacityKey + "resource-calculator":            "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
	capacityKey + "root.queues":                    "default,other",
	capacityKey + "root.default.capacity":          "50",
	capacityKey + "root.default.user-limit-factor": "2",
	capacityKey + "root.other.capacity":            "50",
	// With a delay, Hadoop never meets a request that requires a rack and names no host.
	capacityKey + "node-locality-delay": "0",

	"yarn.resourcemanager.scheduler.monitor.enable":                               "true",
	"yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval":        "200",
	"yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill":       "1000",
	"yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round": "1",
	"yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor": "1",
}

// TestTenantsOnBothClusters holds queues, places, custom types and preemption to the same stories on Bobbin and on Hadoop.
func TestTenantsOnBothClusters(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"bobbin": func(t *testing.T) string {
			cluster := testcluster.Start(t, tenantSite)
			cluster.AddNode(map[string]string{"yarn.nodemanager.address": "127.0.0.2:0"})
			return cluster.ConfDir
		},
		"hadoop": func(t *testing.T) string {
			cluster := stock.StartCluster(t, stock.HadoopYARN, 2, tenantSite)
			cluster.AwaitListening(t)
			return cluster.ConfDir
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conf := start(t)
			run := func(name string, story func(*testing.T, session)) {
				t.Run(name, func(t *testing.T) {
					c := connect(t, conf)
					c.awaitQueue("root", func(root yarn.QueueReport) bool { return root.Maximum.MemoryMiB == 8192 && root.Used.MemoryMiB == 0 })
					story(t, c)
				})
			}
			run("queues", testQueues)
			run("places", testPlaces)
			run("custom types", testCustomTypes)
			run("preemption", testPreemption)
		})
	}
}

func (s session) awaitQueue(name string, done func(yarn.QueueReport) bool) (report yarn.QueueReport) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the queue was %+v", report)
		}
	}()
	stock.Await(s.t, "the queue "+name, func() bool {
		var err error
		report, err = s.Queue(s.ctx, name)
		must(s.t, err)
		return done(report)
	})
	return report
}

func (m *master) kill() { must(m.t, m.Kill(m.ctx, m.Attempt.Application, "")) }

func testQueues(t *testing.T, c session) {
	m := c.master()
	defer m.kill()
	id := m.Attempt.Application
	m.grant(small)
	must(t, c.Move(c.ctx, id, "other"))
	wantKind(t, c.Move(c.ctx, id, "absent"), yarn.ErrRefused)
	if got, err := c.SetPriority(c.ctx, id, 9); got != 5 || err != nil {
		t.Errorf("the priority became %d (%v), want the cluster's highest", got, err)
	}
	if report, err := c.Application(c.ctx, id); report.Priority != 5 || report.Usage.QueueShare != 128.0/4096 {
		t.Errorf("the report is %+v (%v)", report, err)
	}

	got := c.awaitQueue("other", func(q yarn.QueueReport) bool { return q.Used == small })
	want := yarn.QueueReport{
		Path: "root.other", Labels: []string{"*"}, Used: small, Running: 1,
		Guarantee: yarn.Resources{MemoryMiB: 4096, VCores: 64, Custom: "yarn.io/gpu=2"},
		Maximum:   yarn.Resources{MemoryMiB: 8192, VCores: 128, Custom: "yarn.io/gpu=4"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if root, err := c.Queue(c.ctx, "root"); !cmp.Equal(root.Children, []string{"root.default", "root.other"}) {
		t.Errorf("the root is %+v (%v)", root, err)
	}
	_, err := c.Queue(c.ctx, "absent")
	wantKind(t, err, yarn.ErrRefused)
}

func testPlaces(t *testing.T, c session) {
	m := c.master()
	defer m.kill()
	nodes, err := c.Nodes(c.ctx)
	must(t, err)
	place := client.Place{Host: nodes[1].ID.Host, Rack: nodes[1].Rack}
	large := yarn.Resources{MemoryMiB: 1536, VCores: 1}

	required := m.Request(client.Request{Size: large, Count: 3, Locality: &client.Locality{Places: []client.Place{place}, Required: true}})
	m.await(2, 0)
	m.idle() // the third fits only on the other node
	if m.granted[0].Node != nodes[1].ID || m.granted[1].Node != nodes[1].ID {
		t.Errorf("got containers on %s and %s, want %s", m.granted[0].Node, m.granted[1].Node, nodes[1].ID)
	}
	m.Cancel(required)
	m.Request(client.Request{Size: large, Count: 1, Locality: &client.Locality{Places: []client.Place{place}}})
	m.await(3, 0)

	nowhere := m.Request(client.Request{Size: small, Count: 1, Locality: &client.Locality{Places: []client.Place{{Rack: "/absent"}}, Required: true}})
	m.idle()
	m.Cancel(nowhere)
	m.Request(client.Request{Size: small, Count: 1, Locality: &client.Locality{Places: []client.Place{{Rack: place.Rack}}, Required: true}})
	m.await(4, 0)

	m.Request(client.Request{Size: small, Count: 1, Label: yarn.NoLabel})
	m.await(5, 0)
	m.Request(client.Request{Size: small, Count: 1, Label: "absent"})
	_, err = m.Next(c.ctx)
	wantKind(t, err, yarn.ErrInvalidLabel)
}

func testCustomTypes(t *testing.T, c session) {
	m := c.master()
	defer m.kill()
	size := small.Plus(yarn.Resources{Custom: yarn.Custom(map[string]int64{"yarn.io/gpu": 2})})
	if !size.FitsIn(m.Largest) {
		t.Errorf("the largest container is %v", m.Largest)
	}
	first, second := m.grant(size), m.grant(size)
	if first.Size != size || first.Node == second.Node {
		t.Errorf("got %v on %s, and more on %s", first.Size, first.Node, second.Node)
	}
	m.Request(client.Request{Size: size, Count: 1})
	m.idle()
	m.start(first, "true")
	m.await(3, 1)
}

func testPreemption(t *testing.T, c session) {
	borrower, large := c.master(), yarn.Resources{MemoryMiB: 2048, VCores: 1}
	defer borrower.kill()
	borrower.Request(client.Request{Size: large, Count: 4})
	borrower.await(4, 0)
	for _, container := range borrower.granted {
		borrower.start(container, "sleep", "600")
	}

	owner := c.masterIn("other")
	defer owner.kill()
	owner.Request(client.Request{Size: large, Count: 1})
	owner.idle()

	warned := map[yarn.ContainerID]int{}
	for {
		update, err := borrower.Next(c.ctx)
		must(t, err)
		for _, id := range update.Preempting {
			warned[id]++
		}
		if len(update.Ended) > 0 {
			if end := update.Ended[0]; end.ExitStatus != yarn.ExitPreempted || warned[end.ID] != 1 {
				t.Errorf("got %+v after the warnings %v", end, warned)
			}
			break
		}
	}
	owner.await(1, 0)
}
