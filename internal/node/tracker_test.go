package node

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestHeartbeatsFollowChanges(t *testing.T) {
	r := newRig(t)
	r.settings.Resources.MemoryMiB = 4321
	r.startWith(Options{RunAsCaller: true, Version: "v1"})
	first := r.idle("exit 1")
	r.awaitRM("the start", func(rm *fakeRM) bool {
		listed := rm.lastHeartbeat().GetContainersStatuses()
		return len(listed) == 1 && listed[0].Yarn() == yarn.ContainerStatus{ID: first, State: yarn.ContainerRunning, Size: size, ExitStatus: yarn.ExitInvalid}
	})
	r.release(first)
	r.mustEnd(first, 1)
	r.mustEnd(r.launch(bash("exit 2")), 2)

	r.with(func(rm *fakeRM) {
		if len(rm.ends[first]) != 1 {
			t.Errorf("an acknowledged end was sent %d times", len(rm.ends[first]))
		}
		hello := rm.registrations[0]
		if hello.NodeId.Yarn() != r.id || hello.GetNmVersion() != "v1" || hello.Resource.GetMemory() != 4321 || hello.Resource.GetVirtualCores() < 1 {
			t.Errorf("registered as %v", hello)
		}
		for i, beat := range rm.heartbeats {
			if beat.NodeStatus.GetResponseId() != int32(i) || !beat.NodeStatus.NodeHealthStatus.GetIsNodeHealthy() ||
				beat.LastKnownNmTokenMasterKey == nil || beat.LastKnownContainerTokenMasterKey == nil {
				t.Errorf("heartbeat %d is %v", i, beat)
			}
		}
	})
}

// heldStore commits nothing until it is closed.
type heldStore struct {
	*store.DB
	held chan struct{}
}

func (s heldStore) CommitBatches(batches [][]store.Change) (int, error) {
	<-s.held
	return s.DB.CommitBatches(batches)
}

// A container that a crash would make vanish must not have been listed.
func TestContainerIsListedOnlyOnceSaved(t *testing.T) {
	r := newRig(t)
	n := &Node{live: map[yarn.ContainerID]*container{}, applications: map[yarn.ApplicationID]*application{}, ctx: t.Context(), log: slog.Default()}
	disk := heldStore{r.openStore(), make(chan struct{})}
	n.journal = store.NewJournal(disk, nil)
	c := n.addContainerLocked(&records.Container{Grant: &pb.ContainerTokenIdentifier{ContainerId: pb.FromContainerID(r.grant().ID)}})
	l, saved := &launch{container: c, saved: n.journal.Append(c.save())}, make(chan error)
	go func() { saved <- l.awaitSave() }()
	before, _ := n.toReport()
	close(disk.held)
	must(t, <-saved, n.journal.Close(), disk.Close())
	if after, _ := n.toReport(); len(before) != 0 || len(after) != 1 {
		t.Errorf("it was listed %d times before, and %d after", len(before), len(after))
	}
}

// An RM that saw a heartbeat answers its repeat from memory, without reading it.
func TestNothingNewHidesInARepeatedHeartbeat(t *testing.T) {
	r := newRig(t).startNode()
	first, second := r.idle("exit 1"), r.idle("exit 2")
	var lost *pb.HeartbeatRequest
	healed := false
	r.with(func(rm *fakeRM) {
		rm.onHeartbeat = func(request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
			if lost == nil {
				lost = request
			}
			if request.NodeStatus.GetResponseId() == lost.NodeStatus.GetResponseId() && !proto.Equal(request, lost) {
				t.Errorf("%v was repeated as %v", lost, request)
			}
			if !healed {
				return nil, errors.New("the reply was lost")
			}
			return nil, nil
		}
	})
	r.release(first)
	r.awaitRM("a lost reply", func(*fakeRM) bool { return lost != nil })
	r.release(second)
	am := r.am()
	r.await("the second end", func() bool {
		status, _ := r.status(am, second)
		return status.State == yarn.ContainerComplete
	})
	r.with(func(*fakeRM) { healed = true })
	r.mustEnd(first, 1)
	r.mustEnd(second, 2)
}

func TestResyncKeepsContainers(t *testing.T) {
	r := newRig(t).lively().startNode()
	running, ended, forgotten := r.idle("exit 4"), r.launch(bash("exit 5")), r.launch(bash("true"))
	r.mustEnd(ended, 5)
	r.mustEnd(forgotten, 0)
	r.order(&pb.HeartbeatResponse{ContainersToBeRemovedFromNm: ids(forgotten)})
	early := r.grant()

	r.with(func(rm *fakeRM) { rm.identifier++ })
	r.order(resync())
	var hello *pb.RegisterNodeRequest
	r.with(func(rm *fakeRM) { hello = rm.registrations[1] })
	if len(hello.ContainerStatuses) != 2 || len(hello.RunningApplications) != 1 {
		t.Fatalf("registered with %v", hello)
	}
	live, done := hello.ContainerStatuses[0], hello.ContainerStatuses[1]
	if live.ContainerId.Yarn() != running || live.GetContainerState() != pb.ContainerState_CONTAINER_STATE_RUNNING || live.Resource.Yarn() != size ||
		live.Priority.Yarn() != 5 || live.GetAllocationRequestId() != 9 || live.GetCreationTime() != 1234 {
		t.Errorf("the running container is %v", live)
	}
	if done.ContainerId.Yarn() != ended || done.GetContainerExitStatus() != 5 {
		t.Errorf("the ended container is %v", done)
	}
	r.mustBe(r.tryStart(r.am(), r.sign(early), bash("true")).container, ".InvalidContainerException", "previous RM")
	r.release(running)
	r.mustEnd(running, 4)
}

// The new RM may have taken the registration, and given the container's room to another.
func TestNothingStartsAfterARegistrationThatHadNoReply(t *testing.T) {
	r := newRig(t).lively().startNode()
	early := r.sign(r.grant())
	r.with(func(rm *fakeRM) {
		rm.registerErr, rm.orders = ipc.Errorf(ipc.RetriableException, "lost"), resync()
	})
	r.awaitRM("another registration", func(rm *fakeRM) bool { return len(rm.registrations) > 1 })
	if err := r.tryStart(r.am(), early, bash("true")).err(); !errors.Is(err, yarn.ErrNodeNotReady) {
		t.Errorf("a start gave %v", err)
	}
	r.with(func(rm *fakeRM) { rm.registerErr = nil })
	r.order(nil)
	r.mustEnd(r.launch(bash("true")), 0)
}

func TestEndsWaitForTheRMToReturn(t *testing.T) {
	r := newRig(t).startNode()
	id := r.idle("")
	must(t, r.server.Close(), r.tryStop(r.am(), id).err())
	r.awaitNo("state/processes/*")
	r.serveTracker()
	r.mustEnd(id, yarn.ExitKilledByAM)
}

func TestAStartMayOvertakeTheRegistrationsReply(t *testing.T) {
	r := newRig(t).startNode()
	r.awaitRM("the first heartbeat, which would bring the new keys", func(rm *fakeRM) bool { return len(rm.heartbeats) > 0 })
	// Stands in for a registration whose reply, with new keys, is still on its way.
	r.node.registering.Lock()
	register := sync.OnceFunc(r.node.registering.Unlock)
	defer register()
	containerKey, nmKey := token.NewKey(41), token.NewKey(42)
	r.with(func(rm *fakeRM) { rm.containerKey, rm.nmKey = containerKey, nmKey })
	am, signed := r.am(), r.sign(r.grant())
	answer := make(chan error, 1)
	go func() { answer <- r.tryStart(am, signed, bash("true")).err() }()
	r.await("the start to be held up or answered", func() bool {
		var stacks strings.Builder
		must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return len(answer) > 0 || regexp.MustCompile(`RWMutex\).RLock.*\n.*authenticate`).MatchString(stacks.String())
	})
	r.node.learn(nil, wireKey(containerKey), wireKey(nmKey))
	register()
	must(t, <-answer)
}

func TestKillsAndFinishedApplications(t *testing.T) {
	r := newRig(t).lively().startNode()
	killed, outlived := r.idle(""), r.idle("")
	r.order(&pb.HeartbeatResponse{ContainersToCleanup: ids(killed), ContainersToBeRemovedFromNm: ids(killed)})
	r.mustEnd(killed, yarn.ExitKilledByRM, "Killed by ResourceManager")

	r.order(cleanUpOf(app))
	r.mustEnd(outlived, yarn.ExitApplicationEnded)
	r.awaitNo("local*/usercache/ann/appcache/*")
	r.mustBe(r.tryStart(r.am(), r.sign(r.grant()), bash("true")).container, ".YarnException", "has finished")

	r.order(nil)
	must(t, r.node.Close())
	r.startNode()
	r.with(func(rm *fakeRM) {
		if hello := rm.registrations[1]; len(hello.ContainerStatuses)+len(hello.RunningApplications) > 0 {
			t.Errorf("the node still holds %v", hello)
		}
	})
	if got := r.log(outlived, "stdout"); got != "up\n" {
		t.Errorf("after the application and a restart, the log is %q", got)
	}
}

func TestDelayedDeletionsSurviveARestart(t *testing.T) {
	r := newRig(t).lively()
	r.settings.LogRetention, r.settings.DeleteDelay = 300*time.Millisecond, time.Hour
	r.startNode()
	r.mustEnd(r.launch(bash("true")), 0)
	r.order(cleanUpOf(app))
	must(t, r.node.Close())
	r.startNode()
	r.awaitNo("logs/*")
	if kept, _ := filepath.Glob(r.dir + "/local*/usercache/ann/appcache/*/container_*/" + scriptFile); len(kept) != 1 {
		t.Errorf("the debug delay kept %v", kept)
	}
}

func TestCleanStop(t *testing.T) {
	r := newRig(t).startNode()
	id := r.idle("")
	must(t, r.node.Close(), r.node.Close())
	r.with(func(rm *fakeRM) {
		if !rm.unregistered {
			t.Error("the node did not unregister")
		}
		if !slices.ContainsFunc(rm.heartbeats, (*pb.HeartbeatRequest).GetLeaving) {
			t.Error("its last heartbeat offered the room that it had freed")
		}
	})
	r.mustEnd(id, yarn.ExitAborted, "shutting down")
}

func TestSupervisedStopLeavesContainersRunning(t *testing.T) {
	r := newRig(t).lively()
	r.settings.Supervised = true
	r.startNode()
	survivor, doomed := r.idle("exit 3"), r.idle("")
	must(t, r.node.Close())
	r.with(func(rm *fakeRM) {
		if rm.unregistered || len(rm.ends) > 0 {
			t.Errorf("unregistered = %v, with the ends %v", rm.unregistered, rm.ends)
		}
	})
	r.startNode().release(survivor)
	r.mustEnd(survivor, 3)

	// Nobody will adopt the containers of a node that the RM has dismissed.
	r.with(func(rm *fakeRM) {
		rm.orders = &pb.HeartbeatResponse{NodeAction: pb.NodeAction_NODE_ACTION_SHUTDOWN.Enum()}
	})
	<-r.node.Done()
	r.settings.Supervised = false
	r.startNode().mustEnd(doomed, yarn.ExitAborted, "shutting down")
}

func TestEvidenceReachesTheRM(t *testing.T) {
	r := newRig(t)
	evidence := &pb.Evidence{PeakMemoryBytes: new(int64(77))}
	r.edit(saved(r.grant().ID, &records.Container{End: &records.Ending{ExitStatus: 9, Evidence: evidence}}))
	r.startNode().awaitRM("a heartbeat", func(rm *fakeRM) bool { return len(rm.heartbeats) > 0 })
	r.with(func(rm *fakeRM) {
		hello, beat := rm.registrations[0].ContainerStatuses[0], rm.heartbeats[0].NodeStatus.ContainersStatuses[0]
		if !proto.Equal(hello.Evidence, evidence) || !proto.Equal(beat.Evidence, evidence) {
			t.Errorf("the registration has %v, and the heartbeat %v", hello, beat)
		}
	})
}

func TestStopWithASilentRM(t *testing.T) {
	r := newRig(t).startNode()
	id := r.idle("")
	r.mu.Lock() // the RM takes calls and answers none
	err := r.node.Close()
	r.mu.Unlock()
	must(t, err)
	if left := r.processes(); len(left) > 0 {
		t.Errorf("%v still run", left)
	}
	r.startNode().mustEnd(id, yarn.ExitAborted)
}

func TestShutdownOrder(t *testing.T) {
	r := newRig(t).lively().startNode()
	r.idle("")
	r.with(func(rm *fakeRM) {
		rm.orders = &pb.HeartbeatResponse{NodeAction: pb.NodeAction_NODE_ACTION_SHUTDOWN.Enum(), DiagnosticsMessage: new("excluded")}
	})
	<-r.node.Done()
	if err := r.node.Close(); err != nil {
		t.Errorf("being decommissioned is no failure, but the node stopped with %v", err)
	}
}

func TestUnreachableRM(t *testing.T) {
	r := newRig(t)
	r.rm.onHeartbeat = func(*pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) { return nil, errors.New("not now") }
	r.settings.ConnectMaxWait = 50 * time.Millisecond
	log, err := os.Create(filepath.Join(r.dir, "log"))
	must(t, err)
	n, err := Start(Options{Settings: r.settings, RunAsCaller: true, Logger: slog.New(slog.NewTextHandler(log, nil))})
	must(t, err)
	<-n.Done()
	reason := n.Close()
	logged, err := os.ReadFile(log.Name())
	must(t, err, log.Close())
	for _, want := range []string{r.settings.TrackerAddresses[0].String(), "the.key", "site.xml:3", "not now"} {
		if reason == nil || !strings.Contains(reason.Error(), want) || !strings.Contains(string(logged), want) {
			t.Errorf("%q is missing from %v or from the log:\n%s", want, reason, logged)
		}
	}
}

func TestFailedStartHoldsNothing(t *testing.T) {
	r := newRig(t)
	taken := r.settings
	taken.WebAddress = r.settings.TrackerAddresses[0]
	if _, err := Start(Options{Settings: taken, RunAsCaller: true}); err == nil || !strings.Contains(err.Error(), "site.xml:3") {
		t.Fatalf("got %v", err)
	}
	r.startNode()
}
