package node

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (r *rig) awaitOutcome(id yarn.ContainerID) {
	r.await("the parent to exit", func() bool {
		status, _ := os.ReadFile(r.statusPath(id))
		return strings.Count(string(status), "\n") >= 2
	})
}

// edit changes the store of a node that is not running.
func (r *rig) edit(changes ...store.Change) {
	db := r.openStore()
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

// unlaunched is what a node that died before a container's launch has saved of it.
func (r *rig) unlaunched(id yarn.ContainerID, record *records.Container, source string) []store.Change {
	boot, err := process.BootID()
	must(r, err)
	record.BootId = cmp.Or(record.BootId, boot)
	return []store.Change{saved(id, record), put(launchKeys+id.String(), bash(source))}
}

func (r *rig) statusPath(id yarn.ContainerID) string {
	return filepath.Join(r.settings.StateDir, "processes", id.String(), "status")
}

func (r *rig) plant(path, content string) {
	must(r, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// plantParent makes a container's status file name a process, as the released format does.
func (r *rig) plantParent(id yarn.ContainerID, boot string, pid int, started uint64, outcome string) {
	r.plant(r.statusPath(id), fmt.Sprintf("%s %d %d %q\n%s", boot, pid, started, "MARK="+r.dir, outcome))
}

func TestHalfDoneLaunchesAreFinished(t *testing.T) {
	r := newRig(t)
	boot, err := process.BootID()
	must(t, err)
	var finished []yarn.ContainerID
	var changes []store.Change
	for range 2 * maxRelaunches {
		id := r.grant().ID
		finished, changes = append(finished, id), append(changes, r.unlaunched(id, &records.Container{}, "echo ran; exit 7")...)
	}
	stopped, rebooted, unwanted, damaged := r.grant().ID, r.grant().ID, r.grant().ID, r.grant().ID
	r.edit(slices.Concat(changes,
		r.unlaunched(stopped, &records.Container{Stop: newEnding(stoppedByAM.status, stoppedByAM.diagnostics)}, "echo ran"),
		r.unlaunched(rebooted, &records.Container{BootId: "an earlier boot"}, "echo ran"),
		r.unlaunched(unwanted, &records.Container{}, "echo ran"),
		r.unlaunched(damaged, &records.Container{}, ""), []store.Change{store.Put(launchKeys+damaged.String(), []byte("\xff"))},
	)...)
	// The last node got as far as the status file, a parent without an identity, and one without an order.
	r.plant(r.statusPath(finished[0]), "")
	r.plant(r.statusPath(finished[1]), "abandoned 0 false\n")
	r.plantParent(finished[2], boot, os.Getpid(), 1, "abandoned 0 false\n")
	r.rm.orders = &pb.HeartbeatResponse{ContainersToCleanup: ids(unwanted)}

	r.startNode()
	for _, id := range finished {
		if r.mustEnd(id, 7); r.log(id, "stdout") != "ran\n" {
			t.Errorf("%s wrote %q", id, r.log(id, "stdout"))
		}
	}
	r.mustEnd(stopped, yarn.ExitKilledByAM, "before being launched")
	r.mustEnd(unwanted, yarn.ExitKilledByRM, "before being launched")
	r.mustEnd(rebooted, exitLost, "machine") // it may have run, for all that the disk can show
	r.mustEnd(damaged, yarn.ExitAborted, "never ran", "launch context cannot be read")
	for _, id := range []yarn.ContainerID{stopped, unwanted, rebooted} {
		if r.log(id, "stdout") != "" {
			t.Errorf("%s ran", id)
		}
	}
}

func TestOneUsersRelaunchesHoldUpNobodyElses(t *testing.T) {
	r := newRig(t)
	bobs := yarn.ContainerID{Attempt: yarn.AttemptID{Application: yarn.ApplicationID{ClusterTimestamp: 5, Sequence: 2}, Number: 1}, Sequence: 1}
	r.startNode()
	n := r.node
	relaunch := func(id yarn.ContainerID, user string) *application {
		record := &records.Container{}
		must(t, n.db.Commit(r.unlaunched(id, record, "exit 7")...))
		record.Grant.AppSubmitter = &user
		n.mu.Lock()
		defer n.mu.Unlock()
		c := n.addContainerLocked(record)
		n.walk(c, c.relaunch)
		return c.app
	}
	first := r.grant().ID
	anns := relaunch(first, "ann")
	r.mustEnd(first, 7)

	anns.setup.Lock() // her launches stall halfway, as in a slow download
	resume := sync.OnceFunc(anns.setup.Unlock)
	defer resume()
	var stalled []yarn.ContainerID
	for i := range maxRelaunches {
		stalled = append(stalled, r.grant().ID)
		relaunch(stalled[i], "ann")
	}
	r.await("her launches to begin", func() bool { return len(n.relaunches) >= maxUserRelaunches })
	relaunch(bobs, "bob")
	r.mustEnd(bobs, 7)
	resume()
	for _, id := range stalled {
		r.mustEnd(id, 7)
	}
}

func TestContainerThatCannotBeAdoptedEndsAndNeverRunsAgain(t *testing.T) {
	r := newRig(t)
	r.settings.KillDelay = 300 * time.Millisecond
	kill := r.startDaemon()
	stubborn := func(then string) yarn.ContainerID {
		id := r.idle("trap '' TERM; " + then + "echo deaf; sleep 300")
		r.release(id)
		r.await("the trap", func() bool { return r.log(id, "stdout") == "up\ndeaf\n" })
		return id
	}
	const killParent = "until [ -e $HADOOP_TOKEN_FILE_LOCATION.go ]; do sleep 0.02; done && kill -9 $PPID && touch $HADOOP_TOKEN_FILE_LOCATION.done & "
	missing, damaged, parentless, unknown := stubborn(""), stubborn(""), stubborn(killParent), stubborn(killParent)
	r.mustEnd(r.launch(bash("true")), 0) // so all that came before has been saved
	kill()
	for _, id := range []yarn.ContainerID{parentless, unknown} {
		tokens, _ := filepath.Glob(filepath.Join(r.dir, "local*/usercache/ann/appcache/*", id.String(), tokensFile))
		r.plant(tokens[0]+".go", "")
		r.await("the parent's death", func() bool { _, err := os.Stat(tokens[0] + ".done"); return err == nil })
	}
	must(t, os.RemoveAll(filepath.Dir(r.statusPath(missing))))
	for _, id := range []yarn.ContainerID{damaged, parentless, unknown} {
		r.plant(r.statusPath(id), "?")
	}
	r.edit(store.Delete(containerKeys + unknown.String()))

	r.startNode()
	for _, id := range []yarn.ContainerID{damaged, missing, parentless} {
		r.mustEnd(id, exitLost)
		for _, pid := range r.processes() {
			if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); strings.Contains(string(env), id.String()) {
				t.Errorf("%s has ended, but its process %d runs", id, pid)
			}
		}
		if got := r.log(id, "stdout"); got != "up\ndeaf\n" {
			t.Errorf("%s wrote %q", id, got)
		}
	}
	r.awaitNo("state/processes/*") // and the rig finds no process left
}

func TestContainerCanBeStoppedWithoutItsProcessDirectory(t *testing.T) {
	r := newRig(t).startNode()
	id := r.idle("")
	must(t, os.Rename(filepath.Dir(r.statusPath(id)), r.dir+"/away"), r.tryStop(r.am(), id).err())
	r.mustEnd(id, exitLost)
}

func TestStrangerIsNeverTakenForAContainer(t *testing.T) {
	r := newRig(t)
	stranger := exec.Command("cat")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // like a parent
	input, err := stranger.StdinPipe()
	must(t, err, stranger.Start())
	defer func() { must(t, input.Close(), stranger.Wait()) }() // which fails if it was signalled
	proc, err := procfs.NewProc(stranger.Process.Pid)
	must(t, err)
	stat, statErr := proc.Stat()
	boot, err := process.BootID()
	must(t, statErr, err)

	reused, rebooted := r.grant().ID, r.grant().ID
	r.edit(slices.Concat(r.unlaunched(reused, &records.Container{}, "exit 1"), r.unlaunched(rebooted, &records.Container{BootId: "earlier"}, "exit 1"))...)
	r.plantParent(reused, boot, proc.PID, stat.Starttime-1, "")
	r.plantParent(rebooted, "earlier", proc.PID, stat.Starttime, "")
	r.startNode()
	r.mustEnd(reused, exitLost, "parent process")
	r.mustEnd(rebooted, exitLost, "machine")
}

func TestCleanUpIsTakenUpAgain(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	id := r.idle("")
	kill()
	r.release(id)
	r.awaitOutcome(id)
	// This is the store of a node that died just after it had saved the end.
	db, record := r.openStore(), &records.Container{}
	must(t, (&Node{db: db}).get(containerKeys+id.String(), record), db.Close())
	r.edit(put(cleanUpKeys+id.String(), record), saved(id, &records.Container{End: newEnding(0, "")}))

	r.startNode().awaitNo("local*/usercache/ann/appcache/*/container_*")
	r.awaitNo("state/processes/*")
	r.await("the note to go", func() bool {
		_, err := r.node.db.Get(cleanUpKeys + id.String())
		return errors.Is(err, store.ErrNotFound)
	})
}

func TestUnknownApplicationsDirectoriesGoWhenTheRMSaysSo(t *testing.T) {
	r := newRig(t).lively()
	r.settings.LogRetention = 0
	named := func(sequence int32) yarn.ApplicationID {
		return yarn.ApplicationID{ClusterTimestamp: 5, Sequence: sequence}
	}
	over, running, retained, linked := named(1), named(2), named(3), named(4)
	spared := []string{
		"local1/usercache/bob/appcache/" + running.String(), "logs/" + retained.String(), "logs/other", "outside/" + linked.String(),
	}
	for _, dir := range append(spared, "local2/usercache/bob/appcache/"+over.String(), "logs/"+over.String(), "local1/usercache/eve") {
		r.plant(filepath.Join(r.dir, dir, "file"), "")
	}
	must(t, os.Symlink(r.dir+"/outside", r.dir+"/local1/usercache/eve/appcache"))
	r.edit(put(deletionKeys+"9/x", &records.Deletion{DueMillis: time.Now().Add(time.Hour).UnixMilli(), Paths: [][]byte{[]byte(r.dir + "/" + spared[1])}}))

	r.startNode().with(func(rm *fakeRM) {
		listed := pb.Map(rm.registrations[0].RunningApplications, (*pb.ApplicationID).Yarn)
		if slices.SortFunc(listed, yarn.ApplicationID.Compare); !slices.Equal(listed, []yarn.ApplicationID{over, running}) {
			t.Errorf("the node asks about %v", listed)
		}
	})
	r.order(cleanUpOf(linked, retained, over))
	r.awaitNo("local*/usercache/bob/appcache/" + over.String())
	r.awaitNo("logs/" + over.String())
	must(t, r.node.Close())
	for _, dir := range spared {
		_, err := os.Stat(filepath.Join(r.dir, dir, "file"))
		must(t, err)
	}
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
// acknowledged runs once and reports its own status.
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
		once := r.log(id, "stdout") == "ran\n"
		r.with(func(rm *fakeRM) {
			for _, end := range rm.ends[id] {
				if !once || end.ExitStatus != code(id) {
					t.Errorf("%s wrote %q and ended with %+v", id, r.log(id, "stdout"), end)
				}
			}
		})
	}
	r.awaitNo("state/processes/*")
}
