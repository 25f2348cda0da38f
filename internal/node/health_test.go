package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const fakeDiskBytes = 20 << 20

// A fakeDisk is a small file system. It holds what is really in its directories, and others' bytes.
type fakeDisk struct {
	device  uint64
	dirs    []string
	others  atomic.Int64
	broken  atomic.Bool
	hanging sync.RWMutex // calls wait while it is locked
	waiting atomic.Int32
	checks  atomic.Int32
}

var (
	fakeDisks   sync.Map // by directory
	fakeDevices atomic.Uint64
)

func init() {
	inspectDisk = func(dir string, thorough bool) (disks.Space, error) {
		if disk, faked := fakeDisks.Load(dir); faked {
			return disk.(*fakeDisk).inspect(dir, thorough)
		}
		return disks.Inspect(dir, thorough)
	}
}

func (d *fakeDisk) inspect(dir string, thorough bool) (disks.Space, error) {
	d.waiting.Add(1)
	d.hanging.RLock()
	defer d.hanging.RUnlock()
	d.waiting.Add(-1)
	if d.broken.Load() {
		return disks.Space{}, syscall.EIO
	}
	if thorough {
		defer d.checks.Add(1)
	}
	var use disks.Use
	for _, dir := range d.dirs {
		use.Measure(context.Background(), dir, nil)
	}
	err := os.MkdirAll(dir, 0o755)
	space, _ := disks.Inspect(dir, false) // for the kind of file system
	space.Device, space.Total, space.Free = d.device, fakeDiskBytes, fakeDiskBytes-d.others.Load()-use.Bytes
	return space, err
}

// fill makes others hold this percentage of the disk.
func (d *fakeDisk) fill(percent int64) { d.others.Store(fakeDiskBytes * percent / 100) }

// checked turns the disk checks on, with Hadoop's thresholds.
func (r *rig) checked() *rig {
	threshold := config.DiskThreshold{ByPercent: true, Percent: 90}
	r.settings.Health = config.Health{DiskInterval: 20 * time.Millisecond, MinHealthyDisks: 0.25, Full: threshold, Return: threshold}
	return r
}

func (r *rig) fakeDisk(dirs ...string) *fakeDisk {
	disk := &fakeDisk{device: fakeDevices.Add(1), dirs: dirs}
	for _, dir := range dirs {
		fakeDisks.Store(dir, disk)
		r.Cleanup(func() { fakeDisks.Delete(dir) })
	}
	return disk
}

// oneDisk puts all of the node's directories on one checked disk.
func (r *rig) oneDisk() *fakeDisk {
	return r.checked().fakeDisk(slices.Concat(r.settings.LocalDirs, r.settings.LogDirs)...)
}

// awaitHealth waits for the RM to hear a verdict, and returns its report.
func (r *rig) awaitHealth(healthy bool, phrases ...string) (report string) {
	r.Helper()
	r.awaitRM(fmt.Sprintf("healthy=%t with %q", healthy, phrases), func(rm *fakeRM) bool {
		if len(rm.heartbeats) == 0 {
			return false
		}
		health := rm.heartbeats[len(rm.heartbeats)-1].NodeStatus.NodeHealthStatus
		report = health.GetHealthReport()
		return health.GetIsNodeHealthy() == healthy && !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(report, p) })
	})
	return report
}

func (r *rig) mustHaveStayedHealthy() {
	r.Helper()
	r.with(func(rm *fakeRM) {
		for _, beat := range rm.heartbeats {
			if health := beat.NodeStatus.NodeHealthStatus; !health.GetIsNodeHealthy() {
				r.Errorf("the node was unhealthy: %s", health.GetHealthReport())
				return
			}
		}
	})
}

func (r *rig) registeredHealth() (health *pb.NodeHealth) {
	r.with(func(rm *fakeRM) { health = rm.registrations[0].NodeStatus.NodeHealthStatus })
	return health
}

// places returns what a new container is told of its directories, without the rig's own.
func (r *rig) places() string {
	r.Helper()
	id := r.launch(bash(`echo $LOCAL_DIRS $LOCAL_USER_DIRS $LOG_DIRS $PWD | tr ' ,' '\n\n' | cut -d/ -f4 | sort -u | xargs`))
	r.mustEnd(id, 0)
	return strings.TrimSpace(r.log(id, "stdout"))
}

func TestNodeWithEveryDiskFullSaysWhatToClear(t *testing.T) {
	r := newRig(t)
	disk := r.oneDisk()
	disk.fill(95)
	r.startNode()
	advice := "To meet " + config.MaxUtilizationKey + "=90, clear 1.0 MiB from the disk of " + r.settings.LocalDirs[0] + " ; 2/2 local-dirs"
	if health := r.registeredHealth(); health.GetIsNodeHealthy() || !strings.HasPrefix(health.GetHealthReport(), advice) {
		t.Errorf("registered with %v", health)
	}
	r.mustEnd(r.launch(bash("true")), yarn.ExitDisksFailed, "Most of the disks failed. "+advice)

	disk.fill(50)
	if report := r.awaitHealth(true); report != "" {
		t.Errorf("still reports %s", report)
	}
	r.mustEnd(r.launch(bash("true")), 0)
}

func TestContainersAvoidABadDiskUntilItReturns(t *testing.T) {
	r := newRig(t).checked()
	r.settings.LogDirs = append(r.settings.LogDirs, filepath.Join(r.dir, "logs2"))
	bad := r.fakeDisk(r.settings.LocalDirs[0], r.settings.LogDirs[1])
	r.fakeDisk(r.settings.LocalDirs[1], r.settings.LogDirs[0])
	bad.broken.Store(true)
	r.startNode().awaitHealth(true, "1/2 local-dirs have errors:  [ "+r.settings.LocalDirs[0]+" : input/output error ]", "1/2 log-dirs have errors")
	for range 2 {
		if got := r.places(); got != "local2 logs" {
			t.Errorf("placed on %s", got)
		}
	}
	bad.broken.Store(false)
	r.await("the disk's return", func() bool { return r.awaitHealth(true) == "" })
	if got := r.places(); got != "local1 local2 logs logs2" {
		t.Errorf("placed on %s", got)
	}
}

func TestPlacementOutlivesTheNode(t *testing.T) {
	r := newRig(t)
	must(t, os.WriteFile(r.settings.LocalDirs[0], nil, 0o644)) // no directory can be made there
	kill := r.startDaemon()
	running := []yarn.ContainerID{r.idle("true"), r.idle("true")}
	kill()
	must(t, os.Remove(r.settings.LocalDirs[0]))
	r.startNode()
	for _, id := range running {
		r.release(id)
		r.mustEnd(id, 0)
	}
	r.awaitNo("local2/usercache/ann/appcache/*/container_*")
}

func TestHungDiskHoldsOneCall(t *testing.T) {
	r := newRig(t).checked()
	r.settings.Health.DiskPatience = 2 * time.Second
	hung, sound := r.fakeDisk(r.settings.LocalDirs[0]), r.fakeDisk(r.settings.LocalDirs[1], r.settings.LogDirs[0])
	hung.hanging.Lock()
	answer := sync.OnceFunc(hung.hanging.Unlock)
	defer answer()
	r.startNode().awaitHealth(true, r.settings.LocalDirs[0]+" : no answer within 2s")
	before := sound.checks.Load()
	r.await("more checks", func() bool { return sound.checks.Load() > before+10 })
	if got := r.places(); got != "local2 logs" || hung.waiting.Load() != 1 {
		t.Errorf("placed on %s, with %d calls waiting", got, hung.waiting.Load())
	}
	answer()
	r.await("the disk's return", func() bool { return r.awaitHealth(true) == "" })
}

// addScript adds a health script that runs source.
func (r *rig) addScript(source string, timeout time.Duration, args ...string) {
	name := fmt.Sprint("script", len(r.settings.Health.Scripts))
	path := filepath.Join(r.dir, name)
	must(r, os.WriteFile(path, []byte(source), 0o755))
	r.settings.Health.Scripts = append(r.settings.Health.Scripts, config.HealthScript{Name: name, Path: path, Args: args, Interval: time.Hour, Timeout: timeout})
}

func TestHealthScriptVerdicts(t *testing.T) {
	t.Setenv("SITE", "it's here")
	const sh = "#!/bin/sh\n"
	for name, c := range map[string]struct{ source, want string }{
		"silent":          {sh, ""},
		"error":           {sh + `echo fine; echo "ERROR [$1] [$2] $SITE"; echo more`, "ERROR [a b] [$(c)'] it's here\nmore"},
		"not at a start":  {sh + "echo no ERROR; echo ' ERROR'; echo error; echo ERROR >&2", ""},
		"in a long line":  {sh + "printf %4096sERROR ''", ""},
		"failing script":  {sh + "echo ERROR; exit 1", ""},
		"after much else": {sh + "yes | head -c 3000000; printf 'ERROR \\377'", "ERROR ?"},
		"endless report":  {sh + "printf ERROR; yes | tr -d '\\n' | head -c 100000", "ERROR" + strings.Repeat("y", maxScriptReport-5)},
		"no interpreter":  {"#!/no/such/shell\n", "ERROR: the health script script0 cannot be executed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.settings.Health.ScriptsBeforeStart = true
			r.addScript(c.source, time.Minute, "a b", "$(c)'")
			health := r.startNode().registeredHealth()
			if got := strings.ReplaceAll(health.GetHealthReport(), r.dir+"/", ""); got != c.want || health.GetIsNodeHealthy() != (c.want == "") {
				t.Errorf("got %v, want %q", health, c.want)
			}
		})
	}
}

func TestEachHealthScriptHasItsSay(t *testing.T) {
	r := newRig(t)
	for i, name := range []string{"gpu", "net"} {
		must(t, os.WriteFile(filepath.Join(r.dir, name), []byte("ERROR "+name), 0o644))
		r.addScript("#!/bin/sh\ncat $1; exit 0", time.Minute, filepath.Join(r.dir, name))
		r.settings.Health.Scripts[i].Interval = 20 * time.Millisecond
	}
	r.settings.Health.Scripts = append(r.settings.Health.Scripts, config.HealthScript{Name: "absent", Path: filepath.Join(r.dir, "absent")})
	r.settings.Health.ScriptsBeforeStart = true
	r.startNode().awaitHealth(false, "ERROR gpu ; ERROR net")
	must(t, os.Remove(filepath.Join(r.dir, "gpu")))
	r.await("one script to relent", func() bool { return r.node.health.status().GetHealthReport() == "ERROR net" })
	r.mustEnd(r.launch(bash("true")), 0)
	r.awaitHealth(false)
	must(t, os.Remove(filepath.Join(r.dir, "net")))
	r.awaitHealth(true)
}

func TestHealthScriptThatTimesOutLeavesNothing(t *testing.T) {
	r := newRig(t)
	pids := filepath.Join(r.dir, "pids")
	r.addScript("#!/bin/bash\ntrap '' TERM; (setsid sleep 100 & echo $! >>$1); sleep 100", 300*time.Millisecond, pids)
	r.settings.Health.Scripts[0].Interval = time.Millisecond // a run may time out before it has got far
	r.startNode().awaitHealth(false, "Node health script timed out")
	r.await("a detached process to be ended", func() bool {
		text, _ := os.ReadFile(pids)
		pid, _, written := strings.Cut(string(text), "\n")
		_, err := os.Stat("/proc/" + pid)
		return written && err != nil
	})
}

func TestNodeWithdrawsWhileItCannotLaunch(t *testing.T) {
	r := newRig(t).startNode()
	obstacle := filepath.Join(r.settings.LocalDirs[1], "usercache")
	must(t, os.RemoveAll(obstacle), os.WriteFile(obstacle, nil, 0o644))
	for range failuresToProbe {
		r.mustHaveStayedHealthy()
		r.mustEnd(r.launch(bash("true")), yarn.ExitInvalid)
	}
	r.awaitHealth(false, "The node has withdrawn itself", obstacle, "not a directory")
	must(t, os.Remove(obstacle))
	r.awaitHealth(true)
	r.mustEnd(r.launch(bash("true")), 0)
}

func TestApplicationsCannotWithdrawANode(t *testing.T) {
	r := newRig(t).startNode()
	before := r.registeredHealth().GetLastHealthReportTime()
	for range 2 * failuresToProbe {
		missing := r.withFile(bash("true"), "input", "", 0o644)
		must(t, os.Remove(missing.LocalResources["input"].Resource.GetFile()))
		r.mustEnd(r.launch(missing), yarn.ExitInvalid)
		r.mustEnd(r.launch(bash("no-such-program")), 127)
		r.mustEnd(r.launch(&pb.LaunchContext{Command: []string{"true"}, Environment: map[string]string{"A": "`exit 9`\"; exit 9; \""}}), 9)
	}
	r.await("a probe", func() bool { return r.node.health.status().GetLastHealthReportTime() > before })
	r.mustEnd(r.launch(bash("true")), 0)
	r.mustHaveStayedHealthy()
}

func TestRootNodeWithdrawsWhileContainersCannotReachItsDirectories(t *testing.T) {
	r, _ := rootRig(t)
	r.startWith(Options{})
	must(t, os.Chmod(r.settings.LocalDirs[0], 0o700), os.Chmod(r.settings.LocalDirs[1], 0o700))
	for range failuresToProbe {
		r.mustEnd(r.launch(bash("true")), yarn.ExitInvalid)
	}
	r.awaitHealth(false, "The node has withdrawn itself", r.settings.LocalDirs[0], "permission denied")
	must(t, os.Chmod(r.settings.LocalDirs[0], 0o755), os.Chmod(r.settings.LocalDirs[1], 0o755))
	r.awaitHealth(true)
	r.mustEnd(r.launch(bash("true")), 0)
}
