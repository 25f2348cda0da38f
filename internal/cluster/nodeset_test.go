package cluster

import (
	"fmt"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestANodeInAForgottenOnesSlotIsAStranger(t *testing.T) {
	w := newWorld(testConfig(), func(Effects) {})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	app := w.cluster.NewApplicationID()
	attempt := yarn.AttemptID{Application: app, Number: 1}
	w.step(func(c *Cluster) {
		must(c.Submit(Submission{Submission: yarn.Submission{ID: app, Unmanaged: true}, User: alice}))
	})
	w.step(func(c *Cluster) {
		_, err := c.RegisterAM(attempt, yarn.Endpoint{})
		must(err)
	})
	var responseID int32
	runOn := func(m *machine) *node {
		must(w.register(m))
		ask := yarn.ResourceRequest{Size: yarn.Resources{MemoryMiB: 1024}, Location: yarn.AnyLocation, Count: 1}
		reply, err := w.allocate(attempt, AllocateRequest{ResponseID: responseID, Asks: []yarn.ResourceRequest{ask}})
		must(err)
		if responseID = reply.ResponseID; len(reply.Granted) != 1 || len(reply.Introduce) != 1 {
			t.Fatalf("%s: %d grants came with %d NM tokens", m.id, len(reply.Granted), len(reply.Introduce))
		}
		m.start(reply.Granted[0])
		_, err = w.heartbeat(m, false)
		must(err)
		return w.cluster.nodes[m.id]
	}

	first := runOn(w.smallMachine("first"))
	w.step(func(c *Cluster) { c.UnregisterNode(first.ID) })
	for i := range maxDeparted {
		m := w.smallMachine(fmt.Sprint("passing", i))
		must(w.register(m))
		w.step(func(c *Cluster) { c.UnregisterNode(m.id) })
	}
	heir := runOn(w.smallMachine("heir"))
	if heir.slot != first.slot || heir.hosted != 1 {
		t.Fatalf("the heir of slot %d has slot %d, and hosts %d applications", first.slot, heir.slot, heir.hosted)
	}
	if w.step(func(c *Cluster) { c.Kill(app, "") }); heir.hosted != 0 || len(heir.orders.Finish) != 1 {
		t.Errorf("after the end it hosts %d applications, and is to delete the files of %v", heir.hosted, heir.orders.Finish)
	}
}
