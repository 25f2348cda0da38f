package queues

import (
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/sched"
)

// making has root.old and root.new, which make queues in Hadoop's two ways, on seven lines.
const making = `root.queues=default,old,new; root.default.capacity=50; root.old.capacity=25; root.new.capacity=25;
	root.old.auto-create-child-queue.enabled=true; root.old.leaf-queue-template.capacity=10; root.new.auto-queue-creation-v2.enabled=true;`

func TestLeavesFromTheOlderTemplate(t *testing.T) {
	site := loadQuiet(t, making+`root.old.leaf-queue-template.maximum-capacity=40; root.old.leaf-queue-template.ordering-policy=fair;
		root.old.leaf-queue-template.accessible-node-labels.gpu.capacity=30; root.old.maximum-allocation-mb=2048; root.old.leaf-queue-template.acl_administer_queue=ops`)
	q := made(t, site, "root.old.ana", true)
	same(t, "shares", q.Shares, map[string]sched.Share{"": {Guarantee: percent(10), Maximum: percent(40), AMShare: 0.1}, "gpu": {Guarantee: percent(30), AMShare: 0.1}})
	same(t, "the rest", []any{q.Name, q.Leaf, q.Order, q.MaxSize.MemoryMiB, q.Administer, q.UserFactor, q.MaxApplications, queueAt(t, site, "root.old").Leaf},
		[]any{"ana", true, sched.FairByMemory, int64(2048), acl.Parse("ops"), 1.0, 10000, false})
	same(t, "keys", []string{knob(sched.KnobGuarantee)(q), knob(sched.KnobUserFactor)(q)},
		[]string{"root.old.leaf-queue-template.capacity=10 (line 6)", "root.old.leaf-queue-template.user-limit-factor=1"})
}

func TestTheNewerTemplatesInOrder(t *testing.T) {
	site := loadQuiet(t, making+strings.ReplaceAll(`
		root.new.V2.template.capacity=2w; root.new.V2.leaf-template.capacity=3w; root.new.vip.capacity=4w;
		root.*.*.V2.leaf-template.capacity=5w; root.new.*.V2.leaf-template.capacity=6w; root.new.ops.V2.leaf-template.capacity=7w;
		root.new.V2.parent-template.maximum-application-lifetime=60; root.*.V2.template.max-parallel-apps=8`, "V2.", v2))
	for path, want := range map[string]float64{"root.new.ana": 3, "root.new.vip": 4, "root.new.team.ana": 6, "root.new.ops.ana": 7} {
		same(t, path, made(t, site, path, true).Shares[""].Guarantee, uniformSize(sched.Weighted, want))
	}
	parent, leaf := made(t, site, "root.new.team", false), made(t, site, "root.new.team.ana", true)
	same(t, "parent", []any{parent.Leaf, parent.Shares[""].Guarantee, parent.MaxRunning}, []any{false, uniformSize(sched.Weighted, 2), 8})
	same(t, "leaf", []any{leaf.MaxLifetime.Seconds(), leaf.MaxRunning}, []any{60.0, sched.Unlimited})
	plain := made(t, loadQuiet(t, making), "root.new.team.ana", true)
	same(t, "with no template", []any{plain.UserFactor, plain.Shares[""], knob(sched.KnobGuarantee)(plain)},
		[]any{-1.0, sched.Share{Guarantee: uniformSize(sched.Weighted, 1), AMShare: 1}, "root.new.*." + v2 + "leaf-template.capacity=1w"})
}

func TestWhatMayNotBeMade(t *testing.T) {
	site := loadQuiet(t, making)
	for path, want := range map[string]string{
		"root.other":                           "root makes none on demand without root.auto-queue-creation-v2.enabled=true",
		"root.default.a":                       "root.default is a leaf",
		"root.old.a.b":                         "root.old makes only leaves",
		"root.new.a.b.c":                       "further below root.new than auto-queue-creation-v2.maximum-queue-depth=2 allows",
		"root.new":                             "it is declared",
		"new.a":                                "does not start with root",
		"root.new.":                            "cannot be a queue's name",
		"root.new.*":                           "cannot be a queue's name",
		"root.new.a\x1b[2J":                    `"a\x1b[2J" cannot be a queue's name`,
		"root.new.accessible-node-labels.gpu":  "cannot be a queue's name",
		"root.new." + strings.Repeat("a", 256): "longer than 255 bytes",
	} {
		if _, err := site.Policy.Create(path, true); !strings.Contains(brief(err), want) {
			t.Errorf("%q: got %v, want %s", path, err, want)
		}
	}
	if _, err := site.Policy.Create("root.new.a.b", false); err == nil {
		t.Error("made a parent that could have no children")
	}
	made(t, loadQuiet(t, making+"root.new."+depthProperty+"=3"), "root.new.a.b.c", true)
}

func TestRootMayMakeAllItsQueues(t *testing.T) {
	site := loadQuiet(t, "root."+v2+"enabled=true")
	same(t, "declared", site.Placement.Declared, map[string]bool{"root": false})
	made(t, site, "root.ana", true)
}
