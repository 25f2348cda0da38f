package queues

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/sched"
)

// inFairQueue puts elements on line 2, in the queue root.a.
func inFairQueue(elements string) string { return "<queue name='a'>\n" + elements + "</queue>" }

// fairFaults are bodies of <allocations>, each with its one fault.
var fairFaults = map[string]string{
	"\n<queue name='a.b'/>":                                           `:2: this <queue> in root cannot be made: the name "a.b" has a dot`,
	"\n<pool name=' '/>":                                              ":2: this <pool> in root cannot be made: a queue needs a name",
	"\n<queue name='ROOT'/>":                                          ":2: write the name root in lower case",
	"<queue name='a'/>\n<queue name='root'/>":                         ":2: no other queue may stand beside root",
	"<queue name='a'>\n</pool>":                                       ":2: element <queue> closed by </pool>",
	"\n<userMaxAppsDefault>1.5</userMaxAppsDefault>":                  `:2: <userMaxAppsDefault> is "1.5": want a whole number of applications`,
	"<user name='u'>\n<maxRunningApps/></user><user name='u'/>":       `:2: <maxRunningApps> of user "u" is ""`,
	"\n<defaultQueueSchedulingMode>fifo</defaultQueueSchedulingMode>": `:2: <defaultQueueSchedulingMode> is "fifo": want fair or drf`,

	inFairQueue("<weight>2,5</weight>"):                                       `:2: <weight> of root.a is "2,5": want a number`,
	inFairQueue("<weight>NaN</weight>"):                                       `:2: <weight> of root.a is "NaN"`,
	inFairQueue("<maxRunningApps>2147483648</maxRunningApps>"):                "up to 2147483647",
	inFairQueue("<maxAMShare>50%</maxAMShare>"):                               "want a fraction such as 0.5, or -1",
	inFairQueue("<minSharePreemptionTimeout>5s</minSharePreemptionTimeout>"):  "want a whole number of seconds",
	inFairQueue("<maxResources>gpu=1</maxResources>"):                         `"gpu" is not one of memory-mb, vcores`,
	inFairQueue("<aclSubmitApps></aclSubmitApps>"):                            "or one space for nobody",
	inFairQueue("<allowPreemptionFrom/>"):                                     "want true or false",
	inFairQueue("<schedulingPolicy>com.example.Mine</schedulingPolicy>"):      "Bobbin loads no other class",
	inFairQueue("<schedulingPolicy>drf</schedulingPolicy>"):                   "drf cannot stand under a parent that is fair",
	inFairQueue("<schedulingPolicy>fifo</schedulingPolicy><queue name='b'/>"): "only a leaf can be fifo",
	inFairQueue("<maxAMShare>0.1</maxAMShare><queue name='b'/>"):              ":2: root.a is a parent, so it cannot have <maxAMShare>",

	"<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>" + inFairQueue("<schedulingPolicy>fair</schedulingPolicy><queue name='b'/>"): "its child root.a.b is drf by default",

	strings.Repeat("<queue name='x'>", maxDepth+1) + strings.Repeat("</queue>", maxDepth+1): "at most 32 deep",
}

func TestFairFileRefuses(t *testing.T) {
	for body, want := range fairFaults {
		_, err := loadAllocations(t, body)
		wantFairLines(t, fmt.Sprint(err), want)
	}
}

func TestFairFileWarns(t *testing.T) {
	type queue = *sched.QueuePolicy
	for _, c := range []struct {
		body, want string
		holds      func(first queue) bool
	}{
		{body: inFairQueue("<maxresources>1%</maxresources>"), want: `:2: the unknown element "maxresources" has no effect; the nearest is "maxResources"`},
		{body: inFairQueue("<minShare>2</minShare>"), want: `the nearest is "minResources"`},
		{body: "<userMaxJobsDefault>2</userMaxJobsDefault>", want: `the nearest is "userMaxAppsDefault"`},
		{body: "<queue name='a' typ='parent'/>", want: `the unknown attribute "typ" has no effect; the nearest is "type"`},
		{body: "<weight>2</weight>", want: "it belongs in a <queue>"},
		{body: inFairQueue("<queuePlacementPolicy/>"), want: "it belongs directly in <allocations>"},
		{body: "<xi:include href='more.xml'/>", want: "cannot include another"},
		{body: "<reservation-agent>x</reservation-agent>", want: "no reservation system"},
		{body: "<user><maxRunningApps>1</maxRunningApps></user>", want: "it needs a name"},
		{body: "<queueMaxAppsDefault>5</queueMaxAppsDefault>", want: "limits root too"},
		{body: "<queue name='root'><maxAMShare>1</maxAMShare></queue>", want: "no effect on a parent"},
		{body: inFairQueue("<maxChildResources>5%</maxChildResources>"), want: "no effect on a leaf"},
		{body: inFairQueue("<maxResources>9000 mb,0vcores</maxResources>"), want: "allows no vcores at all"},
		{body: inFairQueue("<maxContainerAllocation>vcores=0</maxContainerAllocation>"), want: "0 sets no limit on vcores"},
		{body: inFairQueue("<maxAMShare>0</maxAMShare>"), want: "still lets one application run"},
		{body: inFairQueue("<aclAdministerApps>ann\u00a0ops</aclAdministerApps>"), want: "U+00A0 counts as part of a name"},
		{body: inFairQueue("<aclAdministerApps>ann, bob</aclAdministerApps>"), want: `"bob" is a group`},
		{body: inFairQueue("<aclAdministerApps>\n  ann\n</aclAdministerApps>"), want: `is "\n  ann\n", in which "ann" is a group`},
		{body: inFairQueue("<aclSubmitApps>ann</aclSubmitApps><queue name='b'><aclSubmitApps>bob</aclSubmitApps></queue>"), want: "keeps nobody out"},

		{"<queue name='a' type='Parent'/>", `only type="parent" does`, func(q queue) bool { return q.Leaf }},
		{inFairQueue("<reservation/>"), ":2: <reservation> has no effect", func(q queue) bool { return !q.Leaf }},
		{inFairQueue("<weight>2</weight>\n<weight>3</weight>"), ":3: <weight> is set twice; this one replaces that on line 2", func(q queue) bool { return q.Weight == 3 }},
		{inFairQueue("<weight>2</weight>") + "<queue name='a' type='parent'/>", "root.a is declared twice", func(q queue) bool { return q.Weight == 2 && !q.Leaf }},
		{inFairQueue("<weight>-1</weight>"), "counts as 0", func(q queue) bool { return q.Weight == 0 }},
		{inFairQueue("<maxRunningApps>-1</maxRunningApps>"), "counts as 0", func(q queue) bool { return q.MaxRunning == 0 }},
		{inFairQueue("<maxAMShare>50</maxAMShare>"), "counts as 1", func(q queue) bool { return q.Shares[""].AMShare == 1 }},
		{inFairQueue("<maxAMShare>-0.5</maxAMShare>"), "counts as 0", func(q queue) bool { return q.Shares[""].AMShare == 0 }},
		{inFairQueue("<allowPreemptionFrom>yes</allowPreemptionFrom>"), "counts as false", func(q queue) bool { return q.Protected }},
		{inFairQueue("<minResources>50%</minResources>"), "give amounts, not percentages", func(q queue) bool { return q.Shares[""].Guarantee.Each == nil }},
		{inFairQueue("<maxContainerAllocation>100%</maxContainerAllocation>"), "give amounts", func(q queue) bool { return q.MaxSize.MemoryMiB == 0 }},
		{
			inFairQueue("<allowPreemptionFrom>false</allowPreemptionFrom><queue name='b'><allowPreemptionFrom>true</allowPreemptionFrom></queue>"),
			"no effect under a parent that forbids it", func(q queue) bool { return q.Children[0].Protected },
		},
	} {
		site := mustLoadAllocations(t, c.body)
		wantFairLines(t, fairWarnings(site), c.want)
		if c.holds != nil && !c.holds(site.Policy.Root.Children[0]) {
			t.Errorf("%s: got %+v", c.body, site.Policy.Root.Children[0])
		}
	}
}

func TestFairFileBounds(t *testing.T) {
	queues := func(n int) string { return repeated("<queue name='q#'/>\n", n) }
	if got := len(mustLoadAllocations(t, queues(maxQueues)).Policy.Root.Children); got != maxQueues {
		t.Errorf("got %d queues", got)
	}
	_, err := loadAllocations(t, queues(maxQueues+5))
	wantFairLines(t, fmt.Sprint(err), ":10001: the file declares more than 10000 queues")

	_, err = loadAllocations(t, strings.Repeat("<queue/>", maxFairRemarks+7))
	if lines := strings.Split(fmt.Sprint(err), "\n"); len(lines) != maxFairRemarks+1 || !strings.HasSuffix(lines[maxFairRemarks], "7 more in this file are not shown") {
		t.Errorf("got %v", err)
	}
	warnings := mustLoadAllocations(t, strings.Repeat("<x/>", maxFairRemarks+7)).Warnings
	if len(warnings) != maxFairRemarks+1 || warnings[maxFairRemarks].Message != "7 more in this file are not shown" {
		t.Errorf("got %v", warnings)
	}
}

// FuzzFairFile checks that any file is either refused with its place, or gives what the scheduler can take.
func FuzzFairFile(f *testing.F) {
	f.Add(fairExample)
	for body := range fairFaults {
		f.Add(body)
	}
	for _, c := range fairPlacements {
		f.Add(c.body())
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, body string) {
		path := writeFairFile(t, dir, "<allocations>"+body+"</allocations>")
		site, err := loadFairIn(t, dir, "yarn.resource-types=gpu")
		if err != nil {
			if !strings.HasPrefix(err.Error(), path+":") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		checkFairQueue(t, site.Policy.Root, sched.FairByDominant)
		for queue, leaf := range site.Placement.Declared {
			if made, err := site.Policy.Create(queue+".made on demand", true); err == nil && leaf {
				t.Fatalf("a queue was made under the leaf %s", queue)
			} else if err == nil {
				checkFairQueue(t, made, sched.FairByDominant)
			}
		}
	})
}

func checkFairQueue(t *testing.T, q *sched.QueuePolicy, parent sched.Order) {
	t.Helper()
	share, names := q.Shares[""], map[string]bool{}
	sound := q.Name != "" && !strings.Contains(q.Name, ".") && (!q.Leaf || len(q.Children) == 0) &&
		(q.Leaf || q.Order != sched.FIFO) && mayNest(parent, q.Order) &&
		q.Weight >= 0 && q.Weight <= math.MaxFloat32 && q.MaxRunning >= 0 && q.MaxSize.MemoryMiB >= 0 && q.MaxSize.VCores >= 0 &&
		q.GuaranteeTimeout >= 0 && q.FairTimeout >= 0 && q.FairThreshold >= 0 && q.FairThreshold <= 1 &&
		(share.AMShare == -1 || share.AMShare >= 0 && share.AMShare <= 1)
	for name, most := range share.Maximum.Each {
		sound = sound && (most.Unit == sched.OfCluster && most.Value <= 1 || most.Unit == sched.Absolute && most.Value >= share.Guarantee.Each[name].Value)
	}
	for _, child := range q.Children {
		sound, names[child.Name] = sound && !names[child.Name], true
		checkFairQueue(t, child, q.Order)
	}
	if !sound {
		t.Fatalf("got %+v", q)
	}
}
