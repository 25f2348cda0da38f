package queues

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const fairExample = `
<queueMaxAppsDefault>4</queueMaxAppsDefault>
<queueMaxResourcesDefault>50%</queueMaxResourcesDefault>
<queueMaxAMShareDefault>0.25</queueMaxAMShareDefault>
<defaultQueueSchedulingPolicy>DRF</defaultQueueSchedulingPolicy>
<defaultMinSharePreemptionTimeout>30</defaultMinSharePreemptionTimeout>
<defaultFairSharePreemptionTimeout>60</defaultFairSharePreemptionTimeout>
<fairSharePreemptionTimeout>1</fairSharePreemptionTimeout>
<defaultFairSharePreemptionThreshold>0.75</defaultFairSharePreemptionThreshold>
<userMaxAppsDefault>2</userMaxAppsDefault>
<user name="ann"><maxRunningApps>9</maxRunningApps></user>
<queue name="root">
  <maxRunningApps>100</maxRunningApps><maxResources>100%</maxResources>
  <aclSubmitApps> </aclSubmitApps><aclAdministerApps> admins</aclAdministerApps>
  <queue name="etl">
    <weight>2.5</weight>
    <minResources>4096 mb,
      4 vcores</minResources>
    <maxResources>memory-mb=8192, gpu=2</maxResources>
    <maxChildResources>10%</maxChildResources>
    <maxContainerAllocation>memory-mb=2048, gpu=1</maxContainerAllocation>
    <minSharePreemptionTimeout>5</minSharePreemptionTimeout>
    <allowPreemptionFrom>false</allowPreemptionFrom>
    <aclSubmitApps>ann,bob eng</aclSubmitApps>
    <queue name="night">
      <schedulingMode>fifo</schedulingMode>
      <maxAMShare>-1.0f</maxAMShare>
      <fairSharePreemptionTimeout>9223372036854775807</fairSharePreemptionTimeout>
      <fairSharePreemptionThreshold>1</fairSharePreemptionThreshold>
    </queue>
  </queue>
  <queue name="users" type="parent"><schedulingPolicy>` + schedulers + `fair.policies.FairSharePolicy</schedulingPolicy></queue>
</queue>`

func loadFairExample(t *testing.T) Site {
	t.Helper()
	site := mustLoadAllocations(t, fairExample, "yarn.resource-types=gpu", fairBySize+"=true")
	wantFairLines(t, fairWarnings(site))
	return site
}

// wantFairQueue compares a queue with one that has only what the example's defaults give, as changed.
func wantFairQueue(t *testing.T, got *sched.QueuePolicy, name, least, most string, amShare float64, change func(q *sched.QueuePolicy)) {
	t.Helper()
	want := sched.NewQueuePolicy(name)
	want.Order, want.WeighBySize, want.MaxRunning = sched.FairByDominant, true, 4
	want.GuaranteeTimeout, want.FairTimeout, want.FairThreshold = 30*time.Second, time.Minute, 0.75
	change(want)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(*want, "Children", "Shares", "Settings")); diff != "" {
		t.Errorf("%s:\n%s", name, diff)
	}
	if share := got.Shares[""]; len(got.Shares) != 1 || showFairSize(share.Guarantee) != least || showFairSize(share.Maximum) != most || share.AMShare != amShare {
		t.Errorf("%s: got %+v", name, got.Shares)
	}
}

func underFairETL(q *sched.QueuePolicy) {
	q.MaxSize, q.GuaranteeTimeout, q.Protected = yarn.Resources{MemoryMiB: 2048, Custom: "gpu=1"}, 5*time.Second, true
}

func TestFairQueues(t *testing.T) {
	site := loadFairExample(t)
	top := site.Policy.Root
	if diff := cmp.Diff(map[string]bool{"root": false, "root.etl": false, "root.etl.night": true, "root.users": false}, site.Placement.Declared); diff != "" {
		t.Fatal(diff)
	}
	wantFairQueue(t, top, "root", "- - -", "100% 100% 100%", -1, func(q *sched.QueuePolicy) {
		q.Leaf, q.MaxRunning, q.Administer = false, 100, acl.List{Groups: []string{"admins"}}
	})
	wantFairQueue(t, top.Children[0], "etl", "4096 4 0", "8192 - 2", -1, func(q *sched.QueuePolicy) {
		underFairETL(q)
		q.Leaf, q.Weight, q.Submit = false, 2.5, acl.List{Users: []string{"ann", "bob"}, Groups: []string{"eng"}}
	})
	wantFairQueue(t, top.Children[0].Children[0], "night", "- - -", "50% 50% 50%", -1, func(q *sched.QueuePolicy) {
		underFairETL(q)
		q.Order, q.FairTimeout, q.FairThreshold = sched.FIFO, sched.Never, 1
	})
	wantFairQueue(t, top.Children[1], "users", "- - -", "50% 50% 50%", -1, func(q *sched.QueuePolicy) { q.Leaf, q.Order = false, sched.FairByMemory })
	if limits := site.Policy.UserRunning; len(limits) != 2 || limits[""].Most != 2 || limits["ann"].Most != 9 {
		t.Errorf("got %+v", limits)
	}
}

func TestFairQueuesMadeOnDemand(t *testing.T) {
	site := loadFairExample(t)
	wantFairQueue(t, made(t, site, "root.ann", true), "ann", "- - -", "50% 50% 50%", 0.25, func(*sched.QueuePolicy) {})
	wantFairQueue(t, made(t, site, "root.etl.x", true), "x", "- - -", "10% 10% 10%", 0.25, underFairETL)
	wantFairQueue(t, made(t, site, "root.etl.x", false), "x", "- - -", "10% 10% 10%", -1, func(q *sched.QueuePolicy) { underFairETL(q); q.Leaf = false })
	// maxChildResources reaches only children.
	wantFairQueue(t, made(t, site, "root.etl.x.y", true), "y", "- - -", "50% 50% 50%", 0.25, underFairETL)
	made(t, site, root+strings.Repeat(".x", maxDepth), true)

	for path, want := range map[string]string{
		"root.etl":                              "not the full path of a new queue",
		"etl.x":                                 "not the full path of a new queue",
		"root.etl.night.x":                      "root.etl.night is a leaf",
		"root.users.ann":                        "cannot stand under root.users",
		"root..x":                               "needs a name",
		"root.a .x":                             "a space at one end",
		"root.a\x1b[2J":                         `"a\x1b[2J" has a control character`,
		root + strings.Repeat(".x", maxDepth+1): "at most 32 deep",
		"root." + strings.Repeat("x", 1020):     "at most 1024 bytes",
	} {
		_, err := site.Policy.Create(path, true)
		wantFairLines(t, fmt.Sprint(err), want)
	}
}

func TestFairSettingsSayWhere(t *testing.T) {
	site := loadFairExample(t)
	etl := site.Policy.Root.Children[0]
	made, err := site.Policy.Create("root.etl.x", true)
	if err != nil {
		t.Fatal(err)
	}
	bare := mustLoadAllocations(t, `<queue name="a"/>`).Policy.Root
	for want, got := range map[string]sched.Setting{
		"<minResources> of root.etl=4096 mb, 4 vcores (F:17)":               etl.Settings[sched.KnobGuarantee],
		"<maxResources> of root.etl=memory-mb=8192, gpu=2 (F:19)":           etl.Settings[sched.KnobMaximum],
		`<aclSubmitApps> of root.etl="ann,bob eng" (F:24)`:                  etl.Settings[sched.KnobSubmit],
		"<queueMaxAppsDefault>=4 (F:2)":                                     etl.Settings[sched.KnobMaxRunning],
		"<maxAMShare> of root.etl.night=-1 (F:27)":                          etl.Children[0].Settings[sched.KnobAMShare],
		"<queueMaxResourcesDefault>=50% (F:3)":                              etl.Children[0].Settings[sched.KnobMaximum],
		"<maxChildResources> of root.etl=10% (F:20)":                        made.Settings[sched.KnobMaximum],
		"<maxContainerAllocation> of root.etl=memory-mb=2048, gpu=1 (F:21)": made.Settings[sched.KnobMaxSize],
		"<queueMaxAMShareDefault>=0.25 (F:4)":                               made.Settings[sched.KnobAMShare],
		"<minResources> of root.etl.x":                                      made.Settings[sched.KnobGuarantee],
		`<maxRunningApps> of user "ann"=9 (F:11)`:                           site.Policy.UserRunning["ann"].Setting,
		"<userMaxAppsDefault>=2 (F:10)":                                     site.Policy.UserRunning[""].Setting,
		"<aclAdministerApps> of root=*":                                     bare.Settings[sched.KnobAdminister],
		"<maxAMShare> of root.a=0.5":                                        bare.Children[0].Settings[sched.KnobAMShare],
	} {
		if text := strings.Replace(got.String(), site.AllocationFile, "F", 1); text != want {
			t.Errorf("got %s, want %s", text, want)
		}
	}
}

func TestFairMinimumRaisesOnlyItsOwnMaximum(t *testing.T) {
	site := mustLoadAllocations(t, `<queueMaxResourcesDefault>2048 mb,8 vcores</queueMaxResourcesDefault>
		<queue name="a"><minResources>4096 mb,4 vcores</minResources></queue><queue name="b"/>`)
	wantFairLines(t, fairWarnings(site), "limits root too", ":2: <minResources> of root.a is \"4096 mb,4 vcores\", which raises <queueMaxResourcesDefault> on line 1 to memory-mb=4096")
	for i, want := range []string{"4096 8 -", "2048 8 -"} {
		if got := showFairSize(site.Policy.Root.Children[i].Shares[""].Maximum); got != want {
			t.Errorf("queue %d: got %s, want %s", i, got, want)
		}
	}
}
