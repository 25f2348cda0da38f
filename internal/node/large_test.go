package node

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// An audit judges a node's calls as a restarted RM would: it knows only the
// containers in the registration, and takes any that a call leaves out for lost.
type audit struct {
	t       *testing.T
	check   func(*pb.ContainerStatus) bool // of an end
	running map[yarn.ContainerID]bool
	ended   int // and acknowledged
}

func (a *audit) attach(rm *fakeRM) {
	rm.onHeartbeat = func(request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
		rm.heartbeats = nil // too large to keep
		if a.running == nil {
			a.running = map[yarn.ContainerID]bool{}
			for _, found := range rm.lastRegistration().ContainerStatuses {
				a.running[found.ContainerId.Yarn()] = true
			}
		}
		reply := &pb.HeartbeatResponse{ResponseId: new(request.NodeStatus.GetResponseId() + 1), NextHeartBeatInterval: new(int64(50))}
		listed := request.NodeStatus.ContainersStatuses
		if len(listed) != len(a.running) {
			a.t.Errorf("a heartbeat lists %d containers of %d", len(listed), len(a.running))
		}
		for _, status := range listed {
			switch id := status.ContainerId.Yarn(); {
			case !a.running[id]:
				a.t.Errorf("%s is unknown, or has ended before", id)
			case status.GetState().Yarn() == yarn.ContainerComplete:
				if !a.check(status) {
					a.t.Errorf("an end is %.300v", status)
				}
				delete(a.running, id)
				a.ended++
				reply.ContainersToBeRemovedFromNm = append(reply.ContainersToBeRemovedFromNm, status.ContainerId)
			case status.Capability == nil: // it waits its turn. The longest reply is that of an RM which wants none of these.
				reply.ContainersToCleanup = append(reply.ContainersToCleanup, status.ContainerId)
			}
		}
		return reply, nil
	}
}

func seededStatus(id yarn.ContainerID) int32 { return int32(1 + id.Sequence%100) }

// seedEnded stores containers that failed. Unless launch is nil each keeps a launch
// context too, which is worse than any real store: a node deletes that as it saves the end.
func (r *rig) seedEnded(db *store.DB, count int, diagnostics string, evidence *pb.Evidence, launch *pb.LaunchContext) {
	encoded, err := proto.Marshal(launch)
	must(r, err)
	var changes []store.Change
	for i := range count {
		id := r.grant().ID
		changes = append(changes, saved(id, &records.Container{End: &records.Ending{ExitStatus: seededStatus(id), Diagnostics: diagnostics, Evidence: evidence}}))
		if launch != nil {
			changes = append(changes, store.Put(launchKeys+id.String(), encoded))
		}
		if i%1000 == 0 || i == count-1 {
			must(r, db.Commit(changes...))
			changes = nil
		}
	}
}

func TestEveryCallAccountsForEveryContainer(t *testing.T) {
	r := newRig(t)
	const count = 3 * endBytesPerHeartbeat / maxDiagnostics
	diagnostics, db := strings.Repeat("x", maxDiagnostics), r.openStore()
	r.seedEnded(db, count, diagnostics, nil, nil)
	must(t, db.Close())
	a := &audit{t: t, check: func(end *pb.ContainerStatus) bool {
		return end.GetExitStatus() == seededStatus(end.ContainerId.Yarn()) && end.GetDiagnostics() == diagnostics
	}}
	r.with(a.attach)

	r.startNode().awaitRM("every end", func(*fakeRM) bool { return a.ended == count || t.Failed() })
	r.with(func(rm *fakeRM) {
		hello := rm.registrations[0]
		if last := hello.ContainerStatuses[count-1]; last.GetContainerState().Yarn() != yarn.ContainerRunning || last.Resource.Yarn() != size {
			t.Errorf("the last in line registered as %.300v", last)
		}
		if size := proto.Size(hello); size > 2*endBytesPerRegistration {
			t.Errorf("the registration has %d bytes", size)
		}
	})
}

// A NodeManager that reads its whole store into memory can never start again (YARN-8242, YARN-8680).
func TestLargeStoreRecoversInLittleMemory(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		out, err := exec.CommandContext(t.Context(), "go", "test", "-race=false", "-count=1", "-timeout=0", "-v", "-run=^"+t.Name()+"$").CombinedOutput()
		t.Logf("without the race detector, which multiplies memory:\n%s", out)
		must(t, err)
		return
	}
	const limit, noise = 96 << 20, 8 << 20
	var peak uint64
	t.Run("payload", func(t *testing.T) {
		if peak = recoverLargeStore(t, 1); peak > limit {
			t.Errorf("that is over %d MiB", limit>>20)
		}
	})
	if os.Getenv("BOBBIN_SOAK") == "1" {
		t.Run("ten times the payload", func(t *testing.T) {
			if recoverLargeStore(t, 10) > min(limit, cmp.Or(peak, limit)+noise) {
				t.Error("memory grows with the payload")
			}
		})
	}
}

func recoverLargeStore(t *testing.T, scale int) (peakRSS uint64) {
	const running, ended, cached = 200, 49_800, 200_000
	r := newRig(t)
	r.quiet, r.patience = true, 10*time.Minute
	r.keepLocalDirsInMemory()
	padded := func(source string) *pb.LaunchContext {
		launch := bash(source)
		launch.Environment = map[string]string{}
		for i := range 20 * scale {
			launch.Environment[fmt.Sprint("PADDING_", i)] = strings.Repeat("x", 1024)
		}
		return launch
	}

	// The containers wait for a lock, which costs no CPU and ends with the test.
	gate := r.closedGate()
	kill := r.startDaemon()
	am := r.am()
	var live []yarn.ContainerID
	for range running {
		grant := r.grant()
		live = append(live, grant.ID)
		source := fmt.Sprintf("echo up; flock -s %s echo undisturbed; exit %d", gate.Name(), seededStatus(grant.ID))
		must(t, r.tryStart(am, r.sign(grant), padded(source)).err())
	}
	for _, id := range live {
		r.awaitUp(id)
	}
	kill()

	diagnostics, evidence := strings.Repeat("\tat org.example.Job.run(Job.java:42) and so on...\n", 20*scale), &pb.Evidence{PeakMemoryBytes: new(int64(1 << 30))}
	for i := range int64(60) {
		evidence.History = append(evidence.History, &pb.Sample{Time: new(1700000000000 + i), MemoryBytes: new(i << 24), CacheBytes: new(i << 20), CpuMillis: new(i * 900)})
	}
	for range 4 {
		evidence.Processes = append(evidence.Processes, &pb.ProcessShare{Pid: new(int32(12345)), Command: new(strings.Repeat("java -Xmx1g ", 10)), MemoryBytes: new(int64(1 << 28))})
	}
	evidence.Command = new(strings.Repeat("x", maxCommandBytes))
	evidence.Logs = &pb.LogSearch{Clues: slices.Repeat([]*pb.Clue{{Text: new(strings.Repeat("x", 500))}}, maxKeptClues)}
	db := r.openStore()
	r.seedEnded(db, ended, diagnostics, evidence, padded("exit 1"))
	seedCache(t, r.settings, db, cached)
	file, err := os.Stat(r.storePath())
	must(t, err, db.Close())
	if least := int64(ended * scale * 21_000); file.Size() < least {
		t.Fatalf("the store has %d bytes, which is less than its payload", file.Size())
	}

	a := &audit{t: t, check: func(end *pb.ContainerStatus) bool {
		id := end.ContainerId.Yarn()
		return end.GetExitStatus() == seededStatus(id) &&
			(id.Sequence <= running || end.GetDiagnostics() == diagnostics && len(end.Evidence.GetHistory()) == len(evidence.History))
	}}
	r.with(a.attach)
	// One resource too many, so that the node has to go through them all.
	r.settings.Cache.TargetBytes, r.settings.Cache.CleanupInterval = (cached-1)*seededBytes, 5*time.Second
	oldest, err := filepath.Glob(r.settings.LocalDirs[0] + "/filecache/000/*")
	must(t, err)
	began := time.Now()
	r.startDaemon()
	registered := time.Since(began)
	r.awaitRM("every end", func(*fakeRM) bool { return a.ended >= ended || t.Failed() })
	am, last := r.am(), yarn.ContainerID{Attempt: attempt, Sequence: running + 1}
	r.await("the node to forget the last", func() bool {
		_, refused := r.status(am, last)
		return refused.container != nil || t.Failed()
	})
	acknowledged := time.Since(began)
	r.awaitNo(strings.TrimPrefix(oldest[0], r.dir))
	proc, err := procfs.NewProc(r.pid)
	must(t, err)
	status, err := proc.NewStatus()
	stat, statErr := proc.Stat()
	must(t, err, statErr)
	t.Logf("store %d MiB: registered after %v, all acknowledged after %v; %.1f s of CPU, peak RSS %.1f MiB",
		file.Size()>>20, registered.Round(time.Millisecond), acknowledged.Round(time.Millisecond), stat.CPUTime(), float64(status.VmHWM)/(1<<20))

	must(t, gate.Close())
	r.awaitRM("the running ones' ends", func(*fakeRM) bool { return a.ended == ended+running || t.Failed() })
	for _, id := range live {
		if wrote := r.log(id, "stdout"); wrote != "up\nundisturbed\n" {
			t.Errorf("%s wrote %q", id, wrote)
		}
	}
	return status.VmHWM
}

// keepLocalDirsInMemory saves the minute that a disk takes to make and delete the cache's empty files.
func (r *rig) keepLocalDirsInMemory() {
	for _, link := range r.settings.LocalDirs {
		if dir, err := os.MkdirTemp("/dev/shm", "node"); err == nil {
			r.Cleanup(func() { must(r, os.RemoveAll(dir)) })
			must(r, os.Symlink(dir, link))
		}
	}
}

// closedGate is a file that is locked until it is closed.
func (r *rig) closedGate() *os.File {
	gate, err := os.Create(r.dir + "/gate")
	must(r, err)
	r.Cleanup(func() { _ = gate.Close() })
	must(r, syscall.Flock(int(gate.Fd()), syscall.LOCK_EX))
	return gate
}
