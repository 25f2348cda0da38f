package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// awaitHealth waits for the RM to hear a verdict, and returns its report.
func (r *rig) awaitHealth(healthy bool, phrases ...string) (report string) {
	r.Helper()
	r.awaitRM(fmt.Sprintf("healthy=%t with %q", healthy, phrases), func(rm *fakeRM) bool {
		if len(rm.heartbeats) == 0 {
			return false
		}
		health := rm.lastHeartbeat().NodeHealthStatus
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
