package node

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// fatalStepVariable names the step of an upload at which a separate node kills itself.
const fatalStepVariable = "BOBBIN_TEST_FATAL_STEP"

func init() {
	if fatal := os.Getenv(fatalStepVariable); fatal != "" {
		reachedUploadStep = func(step string) {
			if step == fatal {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				select {}
			}
		}
	}
}

func TestLogsAreUploadedAndThenDeleted(t *testing.T) {
	r := newUploadRig(t)
	r.startNode()
	launch := bash("echo one")
	launch.ApplicationAcls = []*pb.ApplicationACL{{AccessType: pb.AccessType_ACCESS_TYPE_VIEW_APP.Enum(), Acl: new("bob ops")}}
	first := r.start(launch)
	r.mustEnd(first, 0)
	r.run("echo two >&2; printf '\\0\\377' >core; mkdir deep; echo x >deep/log; mkfifo pipe; exit 3", 3)
	r.idle("")
	r.finish()
	r.mustConclude(1, map[string]string{"1/stdout": "one\n", "2/stderr": "two\n", "2/core": "\x00\xff", "3/stdout": "up\n"})

	if _, header := r.uploaded(); !cmp.Equal(header, logstore.Header{Owner: "ann", ACLs: map[string]string{logstore.ViewACL: "bob ops"}}) {
		t.Errorf("the header is %+v", header)
	}
	for path, want := range map[string]string{
		r.root: "dtrwxrwxrwx", r.root + "/ann": "drwxrwx---", r.remoteDir(): "drwxrwx---", fmt.Sprint(r.remoteDir(), "/127.0.0.1_", r.id.Port): "-rw-r-----",
	} {
		if info, err := os.Stat(path); err != nil || info.Mode().String() != want {
			t.Errorf("%s: want %s, got %v, %v", path, want, info, err)
		}
	}
	for _, path := range []string{"/api/v1/containers/" + first.String() + "/logs/stdout", "/api/v1/applications/" + app.String() + "/logs", logs.LinkPath(first, "ann")} {
		r.mustSay(path, http.StatusNotFound, "were uploaded to file://"+r.remoteDir()+" at ")
	}
	r.mustSay("/metrics", http.StatusOK, "bobbin_node_log_uploads_total 1\n")

	r.node.aggregation.forget(time.Now().Add(2 * rememberUpload))
	must(t, r.node.journal.Wait(t.Context(), r.node.journal.Last()))
	for record := range r.node.db.Scan(uploadKeys) {
		t.Errorf("%s is left", record.Key)
	}
}

func TestLogsWaitForTheStore(t *testing.T) {
	r := newUploadRig(t)
	mend := r.block()
	r.settings.LogRetention = 0
	r.startNode()
	id := r.run("echo kept; head -c 100000 /dev/zero >bulk", 0)
	r.finish()
	r.awaitReport("RUNNING_WITH_FAILURE", r.root+" is not a directory")

	full := r.node.dirs.disks.Status().Logs[0]
	full.Total, full.Room = 1<<20, 0
	r.node.pruneLogs(full)
	r.mustSay(logs.LinkPath(id, "ann")+"/stdout", http.StatusOK, "kept")
	r.mustSay(logs.LinkPath(id, "ann"), http.StatusOK, "cannot upload the logs")
	r.mustSay("/ws/v1/node/apps/"+app.String(), http.StatusOK, "FINISHED")
	r.mustSay("/metrics", http.StatusOK, "bobbin_node_log_uploads_failing 1\n")
	viewer, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.web+logs.LinkPath(id, "ann"), nil)
	must(t, err)
	viewer.Close, viewer.Header = true, http.Header{"Accept": {"text/html"}}
	response, err := http.DefaultClient.Do(viewer)
	must(t, err)
	page, err := io.ReadAll(response.Body)
	must(t, err, response.Body.Close())
	for _, text := range []string{string(page), response.Header.Get(logs.TroubleHeader)} {
		if !strings.Contains(text, "cannot upload the logs") {
			t.Errorf("the viewer does not say why: %s", text)
		}
	}

	r.with(func(rm *fakeRM) {
		rm.onHeartbeat = func(*pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
			rm.onHeartbeat = nil
			return resync(), nil
		}
	})
	r.awaitRM("a registration that tells of it", func(rm *fakeRM) bool {
		return hasReport(rm.lastRegistration().LogAggregationReportsForApps, "RUNNING_WITH_FAILURE", "is not a directory")
	})
	r.node.aggregation.mu.Lock()
	r.node.aggregation.uploads[app].failingSince = time.Now().Add(-failAfter)
	r.node.aggregation.enqueueLocked(r.node.aggregation.uploads[app])
	r.node.aggregation.mu.Unlock()
	r.awaitReport("FAILED", "goes on trying")

	must(t, r.node.Close())
	mend()
	r.startNode()
	r.mustConclude(1, map[string]string{"1/stdout": "kept\n", "1/bulk": string(make([]byte, 100000))})
}

func TestLogsThatWaitOutlastAFullDisk(t *testing.T) {
	r := newUploadRig(t)
	disk, mend := r.oneDisk(), r.block()
	r.startNode()
	r.run("head -c 2000000 /dev/zero >bulk", 0)
	r.finish()
	r.awaitReport("RUNNING_WITH_FAILURE", "")
	disk.fill(85) // so the logs are what fills it
	r.awaitHealth(false, "not deleted to make room (applications waiting: 1)", "is not a directory")
	mend()
	r.mustConclude(1, map[string]string{"1/bulk": string(make([]byte, 2000000))})
	r.awaitHealth(true)
}

// A node starts without waiting for a slow disk, and at once takes up the uploads that were left.
func TestTheLastUploadWaitsForASlowDisk(t *testing.T) {
	for name, answers := range map[string]bool{"that answers": true, "that stays silent": false} {
		t.Run(name, func(t *testing.T) {
			r := newUploadRig(t)
			r.checked()
			second := filepath.Join(r.dir, "logs2")
			r.settings.LogDirs = append(r.settings.LogDirs, second)
			slow, mend := r.fakeDisk(second), r.block()
			r.fakeDisk(r.settings.LocalDirs[0], r.settings.LocalDirs[1], r.settings.LogDirs[0])
			r.startNode().awaitHealth(true)
			id := r.start(bash("true"))
			r.mustEnd(id, 0)
			for i, dir := range logs.In(r.settings.LogDirs...).OfContainer(id) {
				must(t, os.MkdirAll(dir, 0o755), os.WriteFile(fmt.Sprint(dir, "/", i), []byte("text"), 0o644))
			}
			r.finish()
			r.awaitReport("RUNNING_WITH_FAILURE", "")
			must(t, r.node.Close())

			mend()
			slow.hanging.Lock()
			answer := sync.OnceFunc(slow.hanging.Unlock)
			defer answer()
			r.startNode()
			r.awaitReport("RUNNING_WITH_FAILURE", second+" does not answer")
			if answers {
				answer()
				r.mustConclude(1, map[string]string{"1/0": "text", "1/1": "text"})
				return
			}
			r.node.aggregation.mu.Lock()
			r.node.aggregation.hungSince[second] = time.Now().Add(-hungDiskWait)
			r.node.aggregation.mu.Unlock()
			r.awaitReport("SUCCEEDED", "Any logs in "+second+" were left out")
		})
	}
}

// withoutPrivileges has files' modes bind even root, on this goroutine alone.
func withoutPrivileges(t *testing.T, do func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var all [2]unix.CapUserData
	must(t, unix.Capget(&header, &all[0]))
	fewer := all
	fewer[0].Effective &^= 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH
	must(t, unix.Capset(&header, &fewer[0]))
	defer func() { must(t, unix.Capset(&header, &all[0])) }()
	do()
}

func TestAnUnreadableLogKeepsAllOnTheNode(t *testing.T) {
	r := newUploadRig(t)
	r.startNode()
	id := r.run("echo open; echo closed >closed; chmod 0 closed", 0)
	last := &round{node: r.node, id: app, user: "ann", last: true}
	withoutPrivileges(t, func() { must(t, last.run(t.Context())) })
	if moved := last.conclude(); moved || !strings.Contains(last.summary(), "closed: permission denied") {
		t.Errorf("moved is %t, and it says: %s", moved, last.summary())
	}
	r.awaitRetention()
	if got, _ := r.uploaded(); !maps.Equal(got, map[string]string{"1/stdout": "open\n"}) || r.log(id, "stdout") != "open\n" {
		t.Errorf("the store has %q, and the node %q", got, r.log(id, "stdout"))
	}
}

func TestAnUploadSurvivesKillsAtEachStep(t *testing.T) {
	for _, step := range []string{"named", "writing", "written", "concluded", "rolling written", "rolling settled"} {
		t.Run(step, func(t *testing.T) {
			r := newUploadRig(t)
			step, rolling := strings.CutPrefix(step, "rolling ")
			if rolling {
				r.settings.Aggregation.RollInterval, r.asked = 10*time.Millisecond, &pb.LogAggregationContext{RolledLogsIncludePattern: new("^out$"), IncludePattern: new("^out$")}
			}
			t.Setenv(fatalStepVariable, step)
			kill := r.startDaemon() // each start has a new port, which must not make a second file
			source := "echo whole >new; mv new out"
			if rolling {
				r.start(bash("cd $LOG_DIRS; until [ -e " + r.dir + "/go ]; do sleep 0.02; done; " + source))
				must(t, os.WriteFile(r.dir+"/go", nil, 0o644))
			} else {
				r.run(source, 0)
				r.finish()
			}
			r.await("the node to die", func() bool {
				stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.pid))
				return strings.Contains(string(stat), ") Z ")
			})
			kill()
			if paths := r.remoteFiles(); step == "writing" && (len(paths) != 1 || !strings.HasSuffix(paths[0], files.Unfinished)) {
				t.Errorf("the kill left %q", paths)
			}
			r.with(func(rm *fakeRM) { rm.heartbeats = nil })
			if r.startNode(); rolling {
				r.finish()
			}
			r.mustConclude(1, map[string]string{"1/out": "whole\n"})
		})
	}
}

func TestAFileOfAnEarlierNodeIsKept(t *testing.T) {
	r := newUploadRig(t)
	r.startNode()
	r.run("echo new", 0)
	earlier := filepath.Join(r.remoteDir(), logstore.FileName(r.id, time.Time{}))
	must(t, os.MkdirAll(r.remoteDir(), 0o755), os.WriteFile(earlier, []byte("Hadoop's"), 0o640))
	r.finish()
	r.awaitReport("SUCCEEDED", "")
	if text, _ := os.ReadFile(earlier); string(text) != "Hadoop's" || len(r.remoteFiles()) != 2 {
		t.Errorf("it has %q, among %q", text, r.remoteFiles())
	}
}

func TestRolledLogsGoEarlyAndOnce(t *testing.T) {
	r := newUploadRig(t)
	r.settings.Aggregation.RollInterval = 10 * time.Millisecond
	r.asked = &pb.LogAggregationContext{RolledLogsIncludePattern: new(`^stdout|^app\.`), RolledLogsExcludePattern: new("gz$")}
	r.startNode()
	id := r.start(bash(`cd $LOG_DIRS; echo up; echo old >new; mv new app.1; echo packed >app.gz; ` + r.untilReleased() + `; echo down`))
	r.await("the rolled logs", func() bool {
		got, _ := r.uploaded()
		return maps.Equal(got, map[string]string{"1/stdout": "up\n", "1/app.1": "old\n"})
	})
	r.awaitReport("RUNNING", "uploaded")
	r.awaitNo("logs/*/*/app.1")
	r.release(id) // which writes on to a file that it has kept open
	r.await("the rest, once it has ended", func() bool { got, _ := r.uploaded(); return got["1/app.gz"] != "" })
	r.finish()
	r.mustConclude(-1, map[string]string{"1/stdout": "up\ndown\n", "1/app.1": "old\n", "1/app.gz": "packed\n"})
}

func TestOnlyTheNewestRolledFilesStay(t *testing.T) {
	r := newUploadRig(t, "yarn.nodemanager.log-aggregation.num-log-files-per-app=2")
	r.settings.Aggregation.RollInterval = 10 * time.Millisecond
	r.asked = &pb.LogAggregationContext{RolledLogsIncludePattern: new("^out$"), IncludePattern: new("^out$")}
	r.startNode()
	for range 3 {
		r.run("echo text >new; mv new out", 0)
		r.awaitNo("logs/*/*/out")
	}
	r.finish()
	r.mustConclude(2, map[string]string{"2/out": "text\n", "3/out": "text\n"})
}

func TestLocalCleanupCanBeLeftToRetention(t *testing.T) {
	r := newUploadRig(t, "yarn.log-aggregation.enable-local-cleanup=false")
	r.startNode()
	id := r.run("echo both", 0)
	r.finish()
	r.awaitRetention()
	if got, _ := r.uploaded(); got["1/stdout"] != "both\n" || r.log(id, "stdout") != "both\n" {
		t.Errorf("the store has %q, and the node %q", got, r.log(id, "stdout"))
	}
}

func TestTurningAggregationOnAndOff(t *testing.T) {
	restart := func(r *uploadRig, enabled bool) {
		if r.node != nil {
			must(r, r.node.Close())
		}
		r.settings.Aggregation.Enabled = enabled
		r.startNode()
	}
	t.Run("on after the end", func(t *testing.T) {
		r := newUploadRig(t)
		restart(r, false)
		id := r.run("echo local", 0)
		r.finish()
		r.awaitRetention()
		if restart(r, true); r.node.aggregation.has(app) || len(r.node.retainedLogs()) == 0 || r.log(id, "stdout") != "local\n" {
			t.Error("the logs did not keep their retention")
		}
	})
	t.Run("on while it runs", func(t *testing.T) {
		r := newUploadRig(t)
		restart(r, false)
		r.run("echo early", 0)
		restart(r, true)
		r.finish()
		r.mustConclude(1, map[string]string{"1/stdout": "early\n"})
	})
	t.Run("on in place of another node", func(t *testing.T) {
		r := newUploadRig(t)
		restart(r, false)
		r.run("echo inherited", 0)
		must(t, r.node.Close(), os.RemoveAll(r.settings.StateDir))
		restart(r, true)
		r.finish()
		r.mustConclude(1, map[string]string{"1/stdout": "inherited\n"})
	})
	t.Run("off while logs wait", func(t *testing.T) {
		r := newUploadRig(t)
		r.block()
		restart(r, true)
		id := r.run("echo local", 0)
		r.finish()
		r.awaitReport("RUNNING_WITH_FAILURE", "")
		restart(r, false)
		if r.awaitRetention(); r.log(id, "stdout") != "local\n" {
			t.Error("the logs have gone")
		}
	})
}

func TestADecommissionedNodeUploadsWhatItHas(t *testing.T) {
	r := newUploadRig(t)
	r.startNode()
	r.idle("")
	r.with(func(rm *fakeRM) {
		rm.orders = &pb.HeartbeatResponse{NodeAction: pb.NodeAction_NODE_ACTION_SHUTDOWN.Enum()}
	})
	<-r.node.Done()
	if got, _ := r.uploaded(); got["1/stdout"] != "up\n" {
		t.Errorf("the store has %q", got)
	}
}

func TestASilentStoreHoldsUpNothingElse(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, silent.Close()) })
	r := newUploadRig(t, config.RemoteLogDirKey+"=hdfs://"+silent.Addr().String()+"/logs", "yarn.nodemanager.logaggregation.threadpool-size-max=4")
	r.startNode()
	a := r.node.aggregation
	for i, user := range []string{"bob", "bob", "bob", "eve"} {
		id := yarn.ApplicationID{ClusterTimestamp: 1, Sequence: int32(i + 1)}
		dir := r.node.dirs.logs.OfContainer(yarn.ContainerID{Attempt: yarn.AttemptID{Application: id, Number: 1}, Sequence: 1})[0]
		must(t, os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/stdout", nil, 0o644))
		a.adopt(id, user)
	}
	r.await("an upload of each user", func() bool { return len(a.slots) >= 2 })
	r.run("true", 0)
	a.mu.Lock()
	if l := a.lanes["bob"]; l != nil && l.workers > 1 {
		t.Errorf("one user has %d of 4 uploads", l.workers)
	}
	a.mu.Unlock()
	must(t, r.node.Close())

	db, waiting := r.openStore(), 0
	must(t, scan(&Node{db: db}, uploadKeys, func(_ string, record *records.Upload) error {
		if record.DoneMillis == 0 {
			waiting++
		}
		return nil
	}), db.Close())
	if waiting != 5 {
		t.Errorf("%d uploads are left for the next start", waiting)
	}
}

func TestARootNodeUploadsOnlyTheContainersOwnFiles(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	r := newUploadRig(t)
	private := filepath.Join(r.dir, "private")
	must(t, os.WriteFile(private, []byte("root's"), 0o600))
	r.startWith(Options{})
	id := r.run("echo own; ln -s "+private+" soft", 0)
	must(t, os.Link(private, filepath.Join(r.node.dirs.logs.OfContainer(id)[0], "hard")))
	r.finish()
	r.mustConclude(1, map[string]string{"1/stdout": "own\n"})
	if info, err := os.Stat(r.remoteFiles()[0]); err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
		t.Errorf("the user of every container could change the file: %+v, %v", info, err)
	}
}
