package node

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (r *rig) awaitOutcome(id yarn.ContainerID) {
	r.await("the parent to exit", func() bool {
		status, _ := os.ReadFile(filepath.Join(r.settings.StateDir, "processes", id.String(), "status"))
		return strings.Count(string(status), "\n") == 2
	})
}

// edit changes the store of a node that is not running.
func (r *rig) edit(changes ...store.Change) {
	db, err := store.Open(filepath.Join(r.settings.StateDir, "state.db"), storeFormat)
	must(r, err)
	must(r, db.Commit(changes...), db.Close())
}

func TestContainersOutliveTheNode(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	survivor, stopped := r.idle("echo undisturbed; exit 3"), r.idle("")
	exited, signalled, orphaned := r.idle("echo why >&2; exit 42"), r.idle("kill -9 $$"), r.idle("kill -9 $PPID; echo alone; sleep 300")
	kill()
	for _, id := range []yarn.ContainerID{exited, signalled, orphaned} {
		r.release(id)
	}
	r.awaitOutcome(exited)
	r.awaitOutcome(signalled)

	r.startNode()
	r.mustEnd(exited, 42, "stderr :\nwhy")
	r.mustEnd(signalled, 137, "SIGKILL")
	r.mustEnd(orphaned, 154)
	must(t, r.tryStop(r.am(), stopped).err())
	r.mustEnd(stopped, yarn.ExitKilledByAM)
	r.release(survivor)
	if r.mustEnd(survivor, 3); r.log(survivor, "stdout") != "up\nundisturbed\n" {
		t.Errorf("the survivor wrote %q", r.log(survivor, "stdout"))
	}
	r.awaitNo("local*/usercache/ann/appcache/*/container_*")
	r.awaitNo("state/processes/*")
}

func TestContainersCanEndWithTheProcess(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemonWith(Options{RunAsCaller: true, EndWithProcess: true})
	first, second, finished := r.idle(""), r.idle(""), r.idle("exit 3")
	r.release(finished)
	r.mustEnd(finished, 3)
	kill()
	r.awaitOutcome(first)
	r.awaitOutcome(second)
	if left := r.processes(); len(left) > 0 {
		t.Errorf("processes %v outlived the node", left)
	}
	r.startNode().mustEnd(first, yarn.ExitAborted)
}

func TestSavedStopIsCarriedOutAfterACrash(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	id := r.idle("")
	kill()
	r.edit(saved(id, &records.Container{Stop: newEnding(stoppedByAM.status, stoppedByAM.diagnostics)}))
	r.startNode().mustEnd(id, yarn.ExitKilledByAM)
}

func saved(id yarn.ContainerID, record *records.Container) store.Change {
	record.Grant = &pb.ContainerTokenIdentifier{ContainerId: pb.FromContainerID(id), AppSubmitter: new("ann"), Resource: pb.FromResources(size)}
	return put(containerKeys+id.String(), record)
}

func TestRecordsWithoutProcesses(t *testing.T) {
	r := newRig(t)
	boot, err := process.BootID()
	must(t, err)
	unlaunched, rebooted := r.grant().ID, r.grant().ID
	changes := []store.Change{saved(unlaunched, &records.Container{BootId: boot}), saved(rebooted, &records.Container{BootId: "an earlier boot"})}
	var ended []yarn.ContainerID
	for range 2*maxEndedPerCall + 1 {
		id := r.grant().ID
		ended, changes = append(ended, id), append(changes, saved(id, &records.Container{End: newEnding(9, "before the crash")}))
	}
	r.edit(changes...)

	r.startNode()
	r.mustEnd(unlaunched, yarn.ExitAborted, "never ran")
	r.mustEnd(rebooted, 154, "machine")
	for _, id := range ended {
		r.mustEnd(id, 9, "before the crash")
	}
	r.with(func(rm *fakeRM) {
		for _, beat := range rm.heartbeats {
			if listed := len(beat.NodeStatus.ContainersStatuses); listed > maxEndedPerCall+2 {
				t.Errorf("one heartbeat lists %d containers", listed)
			}
		}
	})
}

func TestDamagedRecordCostsOnlyItsContainer(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	damaged, sound := r.idle(""), r.idle("exit 3")
	kill()
	r.edit(store.Put(containerKeys+damaged.String(), []byte("\xff")))
	r.startNode()
	r.awaitNo("state/processes/" + damaged.String())
	r.release(sound)
	r.mustEnd(sound, 3)
}

func TestFailingStoreRefusesStartsButHidesNoEnd(t *testing.T) {
	r := newRig(t).startNode()
	id := r.idle("exit 3")
	must(t, r.node.db.Close())
	refused := r.grant()
	r.mustBe(r.tryStart(r.am(), r.sign(refused), bash("echo ran")).container, ".YarnException", "cannot save")
	r.release(id)
	r.mustEnd(id, 3)
	if r.node.Close() == nil {
		t.Error("the node stopped without a word about its store")
	}

	r.with(func(rm *fakeRM) { clear(rm.ends) })
	r.startNode().mustEnd(id, 3)
	if r.log(refused.ID, "stdout") != "" {
		t.Error("a refused container ran")
	}
}

// The node is killed while it starts, launches and ends containers. Each that it
// acknowledged either ran once and reports its own status, or never ran and says so.
func TestKillsAtRandomMoments(t *testing.T) {
	r := newRig(t)
	random := rand.New(rand.NewPCG(1, 2))
	var started []yarn.ContainerID
	code := func(id yarn.ContainerID) yarn.ExitStatus { return yarn.ExitStatus(id.Sequence % 100) }
	for range 8 {
		kill := r.startDaemon()
		am := r.am()
		for range 1 + random.IntN(5) {
			grant := r.grant()
			must(t, r.tryStart(am, r.sign(grant), bash(fmt.Sprint("echo ran; exit ", code(grant.ID)))).err())
			started = append(started, grant.ID)
		}
		time.Sleep(time.Duration(random.ExpFloat64() * float64(5*time.Millisecond)))
		kill()
	}
	r.startNode()
	for _, id := range started {
		r.awaitRM("the end of "+id.String(), func(rm *fakeRM) bool { return len(rm.ends[id]) > 0 })
		want := map[string]yarn.ExitStatus{"ran\n": code(id), "": yarn.ExitAborted}
		status, once := want[r.log(id, "stdout")]
		r.with(func(rm *fakeRM) {
			for _, end := range rm.ends[id] {
				if !once || end.ExitStatus != status {
					t.Errorf("%s wrote %q and ended with %+v", id, r.log(id, "stdout"), end)
				}
			}
		})
	}
	r.awaitNo("state/processes/*")
}
