package archive

import (
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestAStretchOutlastsARestart(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	state, err := OpenState(t.TempDir())
	must(err)
	t.Cleanup(func() { must(state.Close()) })
	commit := func(changes ...store.Change) store.Batch {
		_, err := state.CommitBatches([][]store.Change{changes})
		must(err)
		return 1
	}
	root := sched.NewQueuePolicy("root")
	root.Leaf = false
	config := cluster.Config{Policy: sched.Policy{Root: root}, NodeExpiry: time.Hour, SchedulingWait: 10 * time.Second, Pacing: cluster.Pacing{Interval: time.Second}}

	var saver *Saver
	var damage error
	// restart returns how long a new core waits for a node that does not come.
	restart := func() (waited time.Duration) {
		began := time.UnixMilli(1000)
		core := cluster.New(began, config, cluster.Era{})
		damage = nil
		saver, err = (&Archive{State: state}).Restore(core, false, func(err error) { damage = err })
		must(err)
		for core.Gathering() {
			waited += time.Second
			core.Advance(began.Add(waited))
		}
		return waited
	}

	commit(SaveRoster(cluster.RosterChange{Node: yarn.NodeID{Host: "absent", Port: 1}, Present: true}))
	restart()
	for _, c := range []struct{ stretch, wait time.Duration }{{31 * time.Second, time.Minute}, {0, config.SchedulingWait}} {
		saver.Save(cluster.Effects{Stretch: &c.stretch}, nil, commit)
		if waited := restart(); waited != c.wait || damage != nil {
			t.Errorf("after a stretch of %v it waited %v (%v), want %v", c.stretch, waited, damage, c.wait)
		}
	}

	commit(store.Put(stretchKey, []byte{0xff}))
	if waited := restart(); waited != config.SchedulingWait || damage == nil {
		t.Errorf("with a damaged record it waited %v, and skipped %v", waited, damage)
	}
	commit(saver.WriteOff(damage, time.Now())...)
	if restart(); damage != nil {
		t.Errorf("after its write-off, %v", damage)
	}
}
