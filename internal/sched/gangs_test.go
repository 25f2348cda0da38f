package sched

import (
	"slices"
	"testing"
	"time"
)

func TestGangsKeepToTheUserLimitBesideASharedLabel(t *testing.T) {
	top := halves()
	top.Children[0].UserFactor = 0.25
	r := newRig(Config{}, Policy{Root: top})
	r.addNodes(8, gib(8, 8))
	r.AddLabel("x", false)
	r.SetLabel(r.addNode("s", "/r", gib(8, 8)), "x")
	for range 8 {
		app := r.submit(r.Queue("a"), "ann", 0, noAM)
		r.SetGang(app, 8, false)
		r.want(app, 8, gib(1, 1))
		r.settle()
	}
	if len(r.live) == 0 || len(r.live) > 16 {
		t.Fatalf("ann's limit is 8G, and she holds %dG", len(r.live))
	}
}

func TestGangsKeepToTheUsersPartBesideASharedLabel(t *testing.T) {
	held := map[bool]int{}
	for _, shared := range []bool{false, true} {
		top := halves()
		top.Children[0].UserShare = 0.1
		r := newRig(Config{}, Policy{Root: top})
		r.addNodes(8, gib(8, 8))
		r.AddLabel("x", !shared)
		r.SetLabel(r.addNode("s", "/r", gib(8, 8)), "x")
		r.want(r.submit(r.Queue("a"), "bob", 0, noAM), 1, gib(20, 1))
		for range 8 {
			app := r.submit(r.Queue("a"), "ann", 0, noAM)
			r.SetGang(app, 8, false)
			r.want(app, 8, gib(1, 1))
			r.settle()
		}
		held[shared] = len(r.live)
	}
	if held[false] == 0 || held[true] != held[false] {
		t.Fatalf("ann holds %dG, but %dG if an idle label is shared", held[false], held[true])
	}
}

func TestGangsKeepToTheUserLimitOfEachLabel(t *testing.T) {
	top := halves()
	top.Children[0].UserFactor = 0.25
	r := newRig(Config{}, Policy{Root: top})
	r.addNodes(1, gib(800, 8))
	r.SetLabel(r.addNode("s", "/r", gib(64, 8)), "x")
	for range 8 {
		app := r.submit(r.Queue("a"), "ann", 0, noAM)
		r.SetGang(app, 2, false)
		r.want(app, 1, gib(1, 1))
		r.wantOnX(app, 1, gib(8, 1))
		r.settle()
	}
	if report, _ := r.Report(r.root, "x"); report.Used.MemoryMiB == 0 || report.Used.MemoryMiB > 16<<10 {
		t.Fatal("ann's limit on x is 8G, and she holds", report.Used)
	}
}

func TestAnOwedGangDisplacesOneThatBorrows(t *testing.T) {
	r := newRig(Config{}, Policy{Root: halves(), Preemption: preempting})
	r.addNodes(2, gib(8, 8))
	r.want(r.submit(r.Queue("b"), "bob", 0, noAM), 15, gib(1, 1))
	r.settle()
	borrower := r.submit(r.Queue("b"), "bob", 0, noAM)
	r.SetGang(borrower, 4, false)
	r.want(borrower, 4, gib(1, 1))
	for r.wait(8 * time.Hour); r.gatherer == nil; {
		r.wait(time.Minute)
	}
	owed, start := r.submit(r.Queue("a"), "ann", 0, noAM), r.now
	r.SetGang(owed, 4, false)
	r.want(owed, 4, gib(1, 1))
	for r.count(owed) == 0 && r.now.Sub(start) < 48*time.Hour {
		r.wait(time.Minute)
	}
	if waited := r.now.Sub(start); waited > 2*time.Minute {
		t.Fatalf("a gang within its queue's guarantee waits %s", waited)
	}
}

func TestNoAMGivesWayToAGangThatCannotStart(t *testing.T) {
	r := newRig(Config{}, Policy{Root: halves()})
	r.addNodes(2, gib(8, 8))
	old := r.submit(r.Queue("a"), "ann", 0, gib(1, 1))
	young := r.submit(r.Queue("b"), "bob", 0, gib(1, 1))
	r.SetGang(old, 15, false)
	r.SetGang(young, 2, false)
	service := r.submit(r.Queue("a"), "cy", 0, noAM)
	r.want(service, 4, gib(1, 1))
	r.settle()
	r.onEviction = func(Eviction) { t.Error("an AM is ended for a gang that cannot start") }
	r.want(old, 15, gib(1, 1))
	r.wait(10 * time.Second)
	r.onEviction = func(Eviction) {}
	r.finish(service)
	r.wait(2 * time.Second)
	if r.count(old) != 15 || young.am != nil {
		t.Fatalf("with only the younger AM in its way, the gang has %d containers", r.count(old))
	}
}

func TestAGangThatItsOwnAMKeepsOutIsToldNever(t *testing.T) {
	r := newRig(Config{}, Policy{Root: halves()})
	r.addNodes(2, gib(8, 8))
	app := r.submit(r.Queue("a"), "ann", 0, gib(2, 1))
	r.SetGang(app, 2, false)
	r.settle()
	r.want(app, 2, gib(7, 1))
	r.wait(time.Minute)
	if why := r.Explain(app, 1)[0].Refusals; !slices.ContainsFunc(why, func(r Refusal) bool { return r.Never }) {
		t.Fatalf("not flagged: %s", ruleNames[why[0].Rule])
	}
}

func TestAGangOnTwoLabelsPreemptsOnOne(t *testing.T) {
	r := newRig(Config{}, Policy{Root: halves(), Preemption: preempting})
	r.addNodes(1, gib(8, 8))
	r.SetLabel(r.addNode("s", "/r", gib(8, 8)), "x")
	r.want(r.submit(r.Queue("b"), "bob", 0, noAM), 8, gib(1, 1))
	r.settle()
	app := r.submit(r.Queue("a"), "ann", 0, noAM)
	r.SetGang(app, 2, false)
	r.want(app, 1, gib(1, 1))
	r.wantOnX(app, 1, gib(2, 1))
	r.wait(time.Hour)
	if r.count(app) == 0 {
		t.Fatal("the gang is within both guarantees, and still waits")
	}
}
