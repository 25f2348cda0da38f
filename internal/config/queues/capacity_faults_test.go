package queues

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/sched"
)

const (
	twoQueues = "root.queues=a,b;"
	inJSON    = "mapping-rule-format=json; mapping-rule-json="
)

// capacityFaults has wrong files, each with a part of its one error.
var capacityFaults = map[string]string{
	"maximum-am-resource-percent=50%":                                                                                          "want a number",
	"yarn.scheduler.maximum-allocation-mb=512":                                                                                 "must not be less than yarn.scheduler.minimum-allocation-mb, which is 1024 (default)",
	"root.default.acl_application_max_priority=[users=a max_priority=0]":                                                       `"users" is not one of the four parts`,
	twoQueues + "root.a.capacity=60; root.b.capacity=60":                                                                       `line 3: root.b.capacity is "60": the capacities under root add up to 120, not 100: a has 60 (line 2), b has 60 (line 3). Change them so that they do, or use weights such as 2w`,
	twoQueues + "root.a.capacity=50; root.b.capacity=49.9":                                                                     "add up to 99.9,",
	twoQueues + "root.a.capacity=50; b.capacity=50":                                                                            "b has none (root.b.capacity is not set)",
	twoQueues + "root.a.capacity=0; root.b.capacity=0":                                                                         "add up to 0,",
	twoQueues + "root.a.capacity=50%; root.b.capacity=50":                                                                      `line 2: root.a.capacity is "50%": want a percentage from 0 to 100 with no % sign`,
	twoQueues + "root.a.capacity=120; root.b.capacity=0":                                                                       "want a percentage from 0 to 100",
	twoQueues + "root.a.capacity=NaN; root.b.capacity=0":                                                                       "want a percentage from 0 to 100",
	twoQueues + "root.a.capacity=10001w":                                                                                       "want a weight from 0w to 10000w",
	twoQueues + "root.a.capacity=50; root.b.capacity=1w":                                                                       "it is a weight, but its sibling's root.a.capacity=50 (line 2) is a percentage; use one kind, or set legacy-queue-mode.enabled=false",
	twoQueues + "root.a.capacity=[memory=50%,vcores=2]":                                                                        "only with legacy-queue-mode.enabled=false",
	twoQueues + "root.a.capacity=[memory=10GB]":                                                                                `memory-mb: "GB" is not a unit`,
	twoQueues + "root.a.capacity=[vcores=2]":                                                                                   "it must give memory",
	twoQueues + "root.a.capacity=[memory=1":                                                                                    "lacks the closing ]",
	"root.queues=a; root.a.capacity=[memory=9]; root.a.maximum-capacity=[memory=8]":                                            "it must not be more than root.a.maximum-capacity=[memory=8] (line 3)",
	"root.queues=a; root.a.capacity=[memory=9]; root.a.queues=x; root.a.x.capacity=100":                                        "it is a percentage, but its parent's root.a.capacity=[memory=9] (line 2) is an absolute size",
	"root.queues=a; root.a.capacity=[memory=9]; root.a.queues=x,y; root.a.x.capacity=[memory=5]; root.a.y.capacity=[memory=5]": "line 2: root.a.capacity is \"[memory=9]\": its children are guaranteed 10 MiB together",
	nested + "root.a.maximum-capacity=[memory=8]; root.a.x.maximum-capacity=[memory=9]":                                        "it must not be more than root.a.maximum-capacity",
	twoQueues + "root.a.capacity=0; root.b.capacity=100; root.a.queues=x; root.a.x.capacity=100":                               "it is a part of nothing; raise root.a.capacity=0 (line 2)",
	nested + "root.b.maximum-capacity=2w":                                                                                      "a maximum cannot be a weight",
	nested + "root.a.accessible-node-labels.gpu.capacity=70; root.b.accessible-node-labels.gpu.capacity=70":                    "line 8: root.b.accessible-node-labels.gpu.capacity is \"70\": the capacities under root add up to 140",
	nested + "root.a.accessible-node-labels=gpu; root.a.x.accessible-node-labels=*":                                            "root.a may not use *; take it off here, or add it to root.a.accessible-node-labels=gpu (line 7)",
	nested + "root.b.accessible-node-labels=gpu; root.b.default-node-label-expression=ssd":                                     "root.b may not use that label",
	nested + "root.a.state=STOPPED; root.a.x.state=RUNNING":                                                                    "a queue cannot run under root.a.state=STOPPED (line 7)",
	nested + "root.b.state=DRAINING":                                                                                           "want RUNNING or STOPPED",
	nested + "root.b.ordering-policy=drf":                                                                                      "want fifo or fair",
	nested + "root.b.minimum-user-limit-percent=25%":                                                                           "line 7: root.b.minimum-user-limit-percent",
	nested + "root.b.minimum-user-limit-percent=50; root.b.user-settings.ana.weight=3":                                         "want at most 2, which is 100 divided by root.b.minimum-user-limit-percent=50",
	nested + "root.b.maximum-allocation-mb=9000":                                                                               "more than the cluster's yarn.scheduler.maximum-allocation-mb=8192",
	nested + "root.b.maximum-allocation=disk=1":                                                                                `"disk" is not a resource`,
	nested + "root.a.maximum-application-lifetime=5; root.a.x.default-application-lifetime=6":                                  "more than root.a.maximum-application-lifetime=5 (line 7)",
	nested + "root.b.acl_application_max_priority=[user=a]":                                                                    "want a whole number for max_priority",
	"root.queues=a,a":    "it lists a twice",
	"root.queues=root.a": `"root.a" has a dot`,
	making + "root.new." + v2 + "template.max-parallel-apps=many":  "line 8: root.new.auto-queue-creation-v2.template.max-parallel-apps",
	making + "root.new.*." + v2 + "leaf-template.capacity=x":       "line 8: root.new.*.auto-queue-creation-v2.leaf-template.capacity",
	making + "root.new.vip.capacity=x":                             "line 8: root.new.vip.capacity",
	making + "root.old.leaf-queue-template.capacity=[memory=1024]": "so root.old.capacity=25 (line 3) must be one too",
	"queue-mappings=u:ana, x:bo:default":                           `"u:ana": want u:USER:QUEUE or g:GROUP:QUEUE, with a comma between mappings; and "x:bo:default": want`,
	"queue-mappings=u:ana:etl":                                     `"u:ana:etl": there is no queue etl. Name a leaf queue: root.default`,
	nested + "queue-mappings=u:ana:a":                              "root.a is a non-leaf queue",
	nested + "queue-mappings=u:%user:b.%user":                      "root.b is a leaf",
	nested + "queue-mappings=u:%user:root.c.%user":                 "there is no queue root.c, and root makes none on demand",
	"mapping-rule-format=JSON":                                     "want legacy or json",
	"mapping-rule-format=json; mapping-rule-json-file=absent.json": "no such file",
	"mapping-rule-format=json; mapping-rule-json-file=.":           "want a plain file",
	inJSON + "[]": `want {"rules": [...]}`,
	inJSON + `{"rules": [{"type": "user", "matches": "*"}]}`:           `rule 1, line 1 of the value at line 2: want "policy" to be`,
	inJSON + `{"rules": [{"type": "group", "matches": "*"}]}`:          `want "matches" to be a name`,
	inJSON + `{"rules": [{"create": "true"}]}`:                         "true or false without quotes",
	calculator + "=Dominant":                                           "want org.apache",
	"yarn.scheduler.minimum-allocation-mb=9000":                        "it must not be more than yarn.scheduler.maximum-allocation-mb, which is 8192 (default)",
	"yarn.scheduler.maximum-allocation-mb=8g":                          "line 1: yarn.scheduler.maximum-allocation-mb",
	dominant + "yarn.resource-types=memory-mb":                         "built in",
	dominant + "yarn.resource-types=a,a":                               "it lists a twice",
	dominant + "yarn.resource-types=a,b,c,d,e,f,g":                     "at most 6 custom types",
	dominant + "yarn.resource-types=a; yarn.resource-types.a.units=GB": `"GB" is not a unit`,
}

func TestCapacityRefuses(t *testing.T) {
	for pairs, want := range capacityFaults {
		_, err := loadIn(t, t.TempDir(), pairs)
		if got := brief(err); !strings.Contains(got, want) || !strings.HasPrefix(got, "line ") || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s\nwant one error with %s", pairs, got, want)
		}
	}
}

func TestCapacityReportsAllFaultsAtOnce(t *testing.T) {
	_, err := loadIn(t, t.TempDir(), twoQueues+"root.a.capacity=60; root.b.capacity=60; root.a.state=OFF; queue-mappings=u:ana:c; yarn.scheduler.minimum-allocation-mb=0")
	for line := 3; line <= 6; line++ {
		if !strings.Contains(brief(err), fmt.Sprintf("line %d: ", line)) {
			t.Errorf("nothing about line %d in %s", line, brief(err))
		}
	}
}

// capacityDoubts has files that load, each with a part of its one warning.
var capacityDoubts = map[string]string{
	"root.default.default-node-label-expression=a && b":                    "want one label",
	"root.default.user-limit-factor=-2":                                    "takes as -1",
	"root.default.acl_application_max_priority=[user=a, b max_priority=0]": "a word with no = is ignored",
	"root.default.acl_administer_queue=ana\u00a0staff":                     "U+00A0 counts as part of a name",
	"root.queues=a，b":                                                     "U+FF0C counts as part of a name",
	twoQueues:                                                             "none of these has a capacity, so they share equally",
	twoQueues + "root.a.capacity=100":                                     "b, listed in root.queues, is guaranteed nothing: root.b.capacity is not set",
	"root.default.capacity=40":                                            "line 1: root.default.capacity has no effect: default is the only queue",
	"root.etl.capacity=5; root.etl.priority=1":                            `"root.etl" is not declared; list it in root.queues`,
	"root.defualt.capacity=100":                                           "unless you meant default",
	"root.default.maximum-am-resource-percnt=.5":                          `the nearest is "root.default.maximum-am-resource-percent"`,
	"root.default.accessible-node-labels.gpu.capcity=5":                   `the nearest is "root.default.accessible-node-labels.gpu.capacity"`,
	"root.default.colour=red":                                             `unknown key "root.default.colour"`,
	"user.ana.maximum-applications=1":                                     "a user's only setting is max-parallel-apps",
	"root.capacity=50":                                                    "root always has the whole cluster",
	"root.accessible-node-labels.default.capacity=-1":                     "root always has the whole cluster",
	"root.default.accessible-node-labels.gpu.capacity=-1":                 "which counts as 0",
	"root.accessible-node-labels=gpu":                                     "root may use every label",
	"root.ordering-policy=fair":                                           "root is a parent",
	"root.default.ordering-policy=utilization":                            "root.default is a leaf",
	"root.user-limit-factor=2":                                            "does not hand it down",
	"root.default.priority=1":                                             "set root.ordering-policy=priority-utilization",
	"maximum-am-resource-percent=50":                                      "sets no limit: it is a fraction",
	"root.default.maximum-capacity=150":                                   "counts as 100",
	"root.default.max-parallel-apps=-1":                                   "takes as no limit",
	"root.default.user-limit-factor=0":                                    "lets no user submit",
	"root.default.maximum-allocation-mb=512":                              "less than the smallest container",
	"root.default.disable_preemption=yes":                                 "neither true nor false",
	"root.default.reservable=true":                                        "no reservation system",
	"root.default-application-lifetime=5":                                 "passes only to queues that have a maximum",
	"root.default.acl_submit_applications=ana":                            "keeps nobody out: yarn.acl.enable=false admits everyone",
	"root.default.acl_administer_queue=ana, bo":                           "in which bo is a group",
	"root.default.acl_application_max_priority=ana":                       "want groups such as",
	"root.default.acl_application_max_priority=[user=ana max_priority=5]": "no priority is above yarn.cluster.max-application-priority=0",
	"root.default.leaf-queue-template.capacity=5":                         "set root.default.auto-create-child-queue.enabled=true",
	"mapping-rule-json={}":                                                "mapping-rule-format is legacy",
	"mapping-rule-format=json":                                            "so there are no rules",
	"workflow-priority-mappings=w:default:1":                              "has no effect",
	"yarn.scheduler.configuration.store.class=zk":                         "from the settings files alone",
	schedulerClass + "=com.example.Scheduler":                             "follows the capacity scheduler's rules",
	ruleClasses + "=user-group,com.example.Rule":                          "Bobbin loads no classes",
	nested + "root.b.maximum-capacity=10":                                 "keeps the queue below its guarantee",
	nested + "root.a.x.accessible-node-labels.gpu.capacity=100":           "guarantees nothing until root.a.accessible-node-labels.gpu.capacity is set",
	nested + "root.b.accessible-node-labels=ssd; root.b.accessible-node-labels.gpu.capacity=100":        "root.b may not use that label",
	nested + "yarn.acl.enable=true; root.acl_submit_applications= ; root.a.acl_submit_applications=ana": "root.acl_administer_queue=* admits everyone",
	nested + "root.a." + v2 + "enabled=true":                                                            "until its children have weights",
	making + "root.new." + v2 + "max-queues=5":                                                          "not under each parent",
	twoQueues + "root.a.capacity=50; root.b.capacity=[memory=1024]":                                     "one of what the sizes leave",
	"root.queues=a; root.a.capacity=[memory=1024,yarn.io/gpu=1]":                                        `"yarn.io/gpu" is ignored`,
	monitorEnabled + "=true;" + monitorKeys + "intra-queue-preemption.enabled=true":                     "only to give a queue its guarantee",
	inJSON + `{"rules": [{"type": "user", "matches": "*", "policy": "user", "parent": "a"}]}`:           `"parent" in rule 1`,
	inJSON + `{"rules": [{"type": "application", "matches": "*", "policy": "user"}]}`:                   `whose name is "*"`,
}

func TestCapacityWarns(t *testing.T) {
	for pairs, want := range capacityDoubts {
		site, err := loadIn(t, t.TempDir(), pairs)
		if got := brief(site.Warnings); err != nil || len(site.Warnings) != 1 || !strings.Contains(got, want) || !strings.HasPrefix(got, "[line ") {
			t.Errorf("%s\n got %v %s\nwant one warning with %s", pairs, brief(err), got, want)
		}
	}
}

func TestAStoppedDefaultWithNoCapacityIsOrdinary(t *testing.T) {
	site := loadQuiet(t, "root.queues=default,etl,; root.default.capacity=0; root.default.state=STOPPED; root.etl.capacity=100; root.capacity=100; root.accessible-node-labels=*")
	same(t, "stopped", queueAt(t, site, "root.default").Stopped, true)
}

func TestCapacityBounds(t *testing.T) {
	var deep strings.Builder
	for depth := range maxDepth + 1 {
		deep.WriteString("root" + strings.Repeat(".q", depth) + ".queues=q;")
	}
	for want, pairs := range map[string]string{
		"queues nest more than 32 deep": deep.String(),
		"more than 10000 queues":        "root.queues=" + repeated("q#,", maxQueues),
		"more than 256 labels":          repeated("root.default.accessible-node-labels.l#.capacity=100;", maxLabels+1),
		"more than 10000 rules":         "queue-mappings=" + repeated("u:u#:default,", maxMappings+1),
		"10 more faults are not shown":  "root.queues=" + repeated("q#,", 60) + ";" + repeated("root.q#.state=OFF;", 60),
	} {
		if _, err := loadIn(t, t.TempDir(), pairs); !strings.Contains(brief(err), want) || len(err.Error()) > 20_000 {
			t.Errorf("got %.300s, want %s", brief(err), want)
		}
	}
	site, err := loadIn(t, t.TempDir(), repeated("root.default.capacity#=1;", config.MaxWarnings+7))
	if n := len(site.Warnings); err != nil || n != config.MaxWarnings+1 || site.Warnings[n-1].Message != "7 more warnings are not shown" {
		t.Error(err, site.Warnings)
	}
}

func BenchmarkLoadTenThousandQueues(b *testing.B) {
	dir := b.TempDir()
	writeFile(b, dir, "capacity-scheduler.xml", capacityXML("root.queues="+repeated("q#,", maxQueues-1)+";"+repeated("root.q#.capacity=1w; root.q#.user-limit-factor=2;", maxQueues-1)))
	settings, err := config.Load(config.Options{Dir: dir})
	for b.Loop() {
		if err == nil {
			_, err = Load(settings)
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}

// FuzzCapacity checks that whatever loads is a policy that the scheduler can use.
func FuzzCapacity(f *testing.F) {
	for _, files := range []map[string]string{capacityFaults, capacityDoubts} {
		for pairs := range files {
			f.Add(pairs, "root.new.a.b")
		}
	}
	f.Add(making+inJSON+jsonRules, "root.old.a")
	base, err := config.Load(config.Options{Dir: f.TempDir()})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, pairs, path string) {
		values := map[string]string{}
		for pair := range strings.SplitSeq(pairs, ";") {
			key, value, _ := strings.Cut(strings.TrimLeft(pair, " \n\t"), "=")
			if !strings.HasPrefix(key, "yarn.") {
				key = cs + key
			}
			if key != mappingFile && key != schedulerClass { // read no file
				values[key] = value
			}
		}
		site, err := Load(base.With("fuzz", values))
		if err != nil {
			return
		}
		checkUsable(t, site.Policy.Root)
		if q, err := site.Policy.Create(path, true); err == nil {
			checkUsable(t, q)
		}
		who := applicant("ana eng,staff nightly")
		who.Queue = path
		tree := treeOf(site)
		if placed, err := site.Placement.Place(who, tree); err == nil && !site.Placement.Declared[placed] && tree.CanCreate(placed) != nil {
			t.Errorf("placed in %q, which is no leaf and cannot be made", placed)
		}
	})
}

func checkUsable(t *testing.T, q *sched.QueuePolicy) {
	t.Helper()
	if checkQueueName(q.Name) != nil || q.Leaf && len(q.Children) > 0 || len(q.Settings) != int(sched.KnobAdminister) || q.UserShare < 0 || q.UserShare > 1 ||
		q.MaxRunning < 0 || q.MaxSize.MemoryMiB < 0 || q.MaxSize.VCores < 0 || q.DefaultLifetime < 0 || q.MaxLifetime > 0 && q.DefaultLifetime > q.MaxLifetime {
		t.Errorf("%+v", q)
	}
	for _, share := range q.Shares {
		for _, size := range []sched.Size{share.Guarantee, share.Maximum} {
			for _, resource := range []string{"memory-mb", "vcores", "other"} {
				if a := amountOf(size, resource); !(a.Value >= 0) || math.IsInf(a.Value, 0) || a.Unit == sched.OfParent && a.Value > 1 {
					t.Errorf("%s has %+v", q.Name, share)
				}
			}
		}
	}
	for _, child := range q.Children {
		checkUsable(t, child)
	}
}
