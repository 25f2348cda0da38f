package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestEveryRuleHasItsOwnWords(t *testing.T) {
	w, id := runningUnmanaged(t)
	said := map[string]bool{}
	for rule := sched.TooManyApplications; rule <= sched.LocalityWait; rule++ {
		text := w.cluster.speakerFor(w.cluster.apps[id.Application]).Refusal(sched.Pending{}, explain.BindingLimit{Refusal: sched.Refusal{Rule: rule, Queue: "root.default"}})
		if said[text] || strings.Contains(text, "%!") || strings.Contains(text, "of the scheduler holds it back") {
			t.Errorf("rule %d: %s", rule, text)
		}
		said[text] = true
	}
}

// BenchmarkWait is the step that one question takes, on 5,000 full nodes with 10,000 applications.
func BenchmarkWait(b *testing.B) {
	config := testConfig()
	config.MaxApplications.Most = sched.Unlimited
	w := newWorld(config, func(Effects) {})
	for i := range 5000 {
		m := w.machine(fmt.Sprint("n", i))
		m.capacity = yarn.Resources{MemoryMiB: 2048, VCores: 2}
		if err := w.register(m); err != nil {
			b.Fatal(err)
		}
	}
	s := Submission{User: alice, Submission: yarn.Submission{AMSize: yarn.Resources{MemoryMiB: 1024, VCores: 1}}}
	for range 10_001 {
		s.ID = w.cluster.NewApplicationID()
		w.step(func(c *Cluster) {
			if err := c.Submit(s); err != nil {
				b.Fatal(err)
			}
		})
	}
	for b.Loop() {
		if wait, _ := w.cluster.Wait(s.ID); wait.Asks[0].Limits[0].HolderCount != 10_000 {
			b.Fatalf("%+v", wait.Asks[0].Limits)
		}
	}
}
