package node

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/test/vm"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// flood writes a fake disk's worth to a redirection, and then waits to be stopped.
func flood(to string) string {
	return "for ((i = 0; i < 400; i++)); do printf %51200s; sleep 0.01; done " + to + "; sleep 100"
}

func TestContainerThatFillsADiskIsStopped(t *testing.T) {
	for name, c := range map[string]struct{ to, phrase string }{
		"logs":                    {"", "iB of logs"},
		"working directory":       {">scratch", "iB in its working directory"},
		"application's directory": {">${LOCAL_DIRS#*,}/blocks", "iB in its application's directory"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.oneDisk().fill(60)
			r.startNode()
			neighbour, culprit := r.idle("true"), r.idle(flood(c.to))
			r.release(r.idle("true")) // and one that has ended
			r.release(culprit)
			r.mustEnd(culprit, yarn.ExitLogsTooLarge, "Container "+culprit.String()+" is filling the disk of "+r.dir, config.MaxUtilizationKey+"=90", c.phrase)
			r.release(neighbour)
			r.mustEnd(neighbour, 0)
			r.mustHaveStayedHealthy()
			if got, cut := len(r.log(culprit, "stdout")), c.to == ""; cut != (got == fakeDiskBytes/1000) {
				t.Errorf("its log has %d bytes", got)
			}
		})
	}
}

func TestNoContainerIsStoppedForOthersFiles(t *testing.T) {
	r := newRig(t)
	disk := r.oneDisk()
	r.startNode()
	// It holds much and keeps writing, but it is not what fills the disk.
	id := r.launchUp(`printf %8000000s >big; echo up; until [ -e ` + r.dir + `/$CONTAINER_ID ]; do printf %99s >>big; sleep 0.02; done`)
	for percent := int64(0); percent <= 56; percent += 2 {
		disk.fill(percent)
		before := disk.checks.Load()
		r.await("two checks", func() bool { return disk.checks.Load() >= before+6 })
	}
	r.awaitHealth(false, "used space above threshold of 90.0%")
	r.release(id)
	r.mustEnd(id, 0)
}

func TestSurveyKeepsDownloadsAndEndedContainersApart(t *testing.T) {
	r := newRig(t)
	r.oneDisk()
	r.startNode()
	r.mustEnd(r.launch(bash("printf %1048576s")), 0)
	id := r.launchUp("cd ${LOCAL_DIRS#*,}; mkdir -p filecache; printf %1048576s | tee filecache/jar >blocks; echo up; sleep 100")
	got := r.node.surveyDisk(r.node.dirs.disks.Status().Local[0]).Applications[app]
	if got.Shared/mebibyte != 1 || got.Inert/mebibyte != 2 || got.Containers[id].Sharing {
		t.Errorf("got %+v", got)
	}
}

// finishWithLogs runs an application that logs a tenth of a fake disk, and returns its log directory.
func (r *rig) finishWithLogs(sequence int32) string {
	r.Helper()
	grant := r.grant()
	grant.ID.Attempt.Application.Sequence = sequence
	id := grant.ID.Attempt.Application
	must(r, r.tryStart(r.amOf(grant.ID.Attempt), r.sign(grant), bash(fmt.Sprintf("printf %%%ds", fakeDiskBytes/10))).err())
	r.mustEnd(grant.ID, 0)
	before := len(r.node.retainedLogs())
	r.order(cleanUpOf(id))
	r.await("its logs' retention", func() bool { return len(r.node.retainedLogs()) > before })
	return filepath.Join(r.settings.LogDirs[0], id.String())
}

func TestFinishedApplicationsLogsMakeRoomOldestFirst(t *testing.T) {
	r := newRig(t).lively()
	disk := r.oneDisk()
	r.startNode()
	running := r.idle("true")
	oldest, middle, newest := r.finishWithLogs(9), r.finishWithLogs(3), r.finishWithLogs(5)
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	settle := func() {
		before := disk.checks.Load()
		r.await("some checks", func() bool { return disk.checks.Load() >= before+15 })
	}

	disk.fill(61)
	r.await("the oldest logs to go", func() bool { return !exists(oldest) })
	settle()
	r.mustHaveStayedHealthy()

	disk.fill(95) // no deletion would help
	r.awaitHealth(false)
	settle()
	if !exists(middle) || !exists(newest) || r.log(running, "stdout") != "up\n" {
		t.Error("more logs went than had to")
	}
}

func TestLogLimits(t *testing.T) {
	r := newRig(t)
	r.settings.LogDirs = append(r.settings.LogDirs, filepath.Join(r.dir, "logs2"))
	r.settings.Health = config.Health{LogInterval: 10 * time.Millisecond, LogDirBytes: 10_000, LogTotalBytes: 15_000}
	r.startNode()
	within := r.launch(bash("printf %9000s; ln -s /bin ${LOG_DIRS#*,}/link; printf %99000s >scratch; " + r.untilReleased()))
	one := r.launch(bash("cd ${LOG_DIRS#*,}; mkdir deep; printf %10001s >deep/log; sleep 100"))
	both := r.launch(bash("printf %8000s | tee ${LOG_DIRS#*,}/a >${LOG_DIRS%,*}/a; sleep 100"))
	r.mustEnd(one, yarn.ExitLogsTooLarge, fmt.Sprintf(",containerID=%s] is logging beyond the container single log directory limit.\n"+
		"Limit: 10000 Log Directory Size: 10001 Log Directory: %s/logs2/%s/%[1]s\nKilling container.\n", one, r.dir, app))
	r.mustEnd(both, yarn.ExitLogsTooLarge, "is logging beyond the container total log limit.\nLimit: 15000 Total Size: >=16000\nKilling container.\n")
	r.release(within)
	r.mustEnd(within, 0)
}

func TestDiskUseOfApplications(t *testing.T) {
	r := newRig(t).lively().startNode()
	const slack = 200_000 // directories and the launch script
	id := r.launch(bash("printf %1000000s | tee scratch >${LOCAL_DIRS#*,}/blocks; ln -s /usr usr; printf %500000s; sleep 100"))
	r.await("its files", func() bool { return len(r.log(id, "stdout")) == 500_000 })
	finished := filepath.Base(r.finishWithLogs(2))

	var all []applicationUse
	var one applicationUse
	_, list := r.get("/api/v1/applications", "")
	_, single := r.get("/api/v1/applications/"+finished, "")
	must(t, json.Unmarshal([]byte(list), &all), json.Unmarshal([]byte(single), &one))
	about := func(got, want int64) bool { return got >= want && got < want+slack }
	if len(all) != 2 || all[0].ID != app.String() || all[0].User != "ann" || all[0].Finished || all[0].Partial ||
		!about(all[0].LocalBytes, 2_000_000) || !about(all[0].LogBytes, 500_000) {
		t.Fatalf("got %s", list)
	}
	if one != all[1] || one.ID != finished || !one.Finished || one.LocalBytes != 0 || !about(one.LogBytes, fakeDiskBytes/10) {
		t.Errorf("got %s", single)
	}
	for name, want := range map[string]int{"application_1_0007": http.StatusNotFound, "..%2Fetc": http.StatusBadRequest} {
		if got, body := r.get("/api/v1/applications/"+name, ""); got != want {
			t.Errorf("%s: got %d, %s", name, got, body)
		}
	}
}

func TestRealDiskFillsAndFails(t *testing.T) {
	if !vm.Run(t) {
		return
	}
	r := newRig(t).checked()
	r.settings.Health.DiskInterval = 200 * time.Millisecond
	disk := filepath.Join(r.dir, "disk")
	mount := func(flags uintptr) { must(t, syscall.Mount("tmpfs", disk, "tmpfs", flags, "size=8m,mode=755")) }
	must(t, os.Mkdir(disk, 0o755))
	mount(0)
	t.Cleanup(func() { must(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	r.settings.LocalDirs, r.settings.LogDirs = []string{disk + "/local"}, []string{disk + "/logs"}
	must(t, os.WriteFile(disk+"/ballast", make([]byte, 6<<20), 0o644)) // the VM is slow to write
	r.startWith(Options{})                                             // containers run as nobody

	neighbour := r.idle("true")
	for _, source := range []string{flood(""), "exec 3>gone; rm gone; " + flood(">&3")} {
		end := r.mustEnd(r.launch(bash(source)), yarn.ExitLogsTooLarge, "is filling the disk of "+disk, "The disk has 8.0 MiB")
		t.Log(end.Diagnostics)
	}
	r.release(neighbour)
	r.mustEnd(neighbour, 0)
	r.mustHaveStayedHealthy()

	if err := os.WriteFile(disk+"/foreign", make([]byte, 9<<20), 0o644); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Fatalf("filling the disk: %v", err)
	}
	t.Log(r.awaitHealth(false, "1/1 local-dirs usable space is below", "1/1 log-dirs usable space is below"))
	must(t, os.Remove(disk+"/foreign"))
	r.awaitHealth(true)

	r.await("the disk to turn read-only", func() bool { // not while a probe has its file open
		return syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "") == nil
	})
	r.mustEnd(r.launch(bash("true")), yarn.ExitDisksFailed, "read-only file system")
	t.Log(r.awaitHealth(false, "local-dirs have errors", "Directory is not writable: read-only file system"))
	mount(syscall.MS_REMOUNT)
	r.awaitHealth(true)
	r.mustEnd(r.launch(bash("true")), 0)
}
