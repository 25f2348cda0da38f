package faults

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// The seed decides the work and the pauses between kills, but not how the machine interleaves them.
func TestKilledNodeLosesNothing(t *testing.T) {
	seed, soak := seedAndSoak(t)
	kills := 20
	if soak {
		kills = 200
	}
	t.Logf("%d kills with BOBBIN_SEED=%d", kills, seed)
	random := rand.New(rand.NewPCG(seed, 0))
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }

	s := newSite(t)
	rm, node := s.start("resourcemanager"), s.start("nodemanager")
	stock.Await(t, "the node to register", func() bool { return strings.Contains(s.log("nodemanager"), "registered with") })
	work := startWorkload(t, s, seed)
	for kill := 0; kill < kills && !t.Failed(); kill++ {
		if random.IntN(4) == 0 { // in the middle of its recovery
			time.Sleep(upTo(100 * time.Millisecond))
		} else {
			before := work.started.Load()
			stock.Await(t, "a container to be started", func() bool { return work.started.Load() > before || t.Failed() })
			time.Sleep(upTo(500 * time.Millisecond))
		}
		if end := stop(node, syscall.SIGKILL); end.Signal() != syscall.SIGKILL {
			t.Errorf("the node had ended by itself: %v", node.ProcessState)
		}
		time.Sleep(upTo(200 * time.Millisecond))
		node = s.start("nodemanager")
	}
	work.finish()

	if left := whatStays(t, s.leftovers); len(left) > 0 && !t.Failed() {
		t.Errorf("%d things were left behind: %q", len(left), left[:min(len(left), 20)])
	}
	work.checkRuns()
	for _, daemon := range []*exec.Cmd{node, rm} {
		if end := stop(daemon, syscall.SIGTERM); end != 0 {
			t.Errorf("%s did not stop cleanly: %v", daemon.Args[1], daemon.ProcessState)
		}
	}
	if left := s.leftRecords(); len(left) > 0 && !t.Failed() {
		t.Errorf("%d records were left behind: %q", len(left), left[:min(len(left), 20)])
	}
	relaunches := strings.Count(s.log("nodemanager"), "launch again")
	t.Logf("%d containers; %d times a node took up the launch of an earlier one", work.started.Load(), relaunches)
	if soak && relaunches == 0 { // a short run may miss them by chance
		t.Error("no kill interrupted a launch")
	}
}

// A site is the settings and directories of a ResourceManager and one node.
type site struct {
	*testing.T
	dir, logs string
}

func newSite(t *testing.T) *site {
	s := &site{t, stock.OpenDir(t), t.ArtifactDir()}
	settings := stock.ReserveDaemonAddresses(t).With(stock.Settings{
		"bobbin.state.dir":                                        s.dir + "/state",
		"yarn.scheduler.minimum-allocation-mb":                    "128",
		"yarn.scheduler.capacity.maximum-am-resource-percent":     "1",
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",

		"yarn.nodemanager.resource.memory-mb": "4096",
		"yarn.nodemanager.local-dirs":         s.dir + "/local1," + s.dir + "/local2",
		"yarn.nodemanager.log-dirs":           s.dir + "/logs",
		"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
		// Nothing is kept for long, so deletions are under way at any moment, and whatever stays has leaked.
		"yarn.nodemanager.log.retain-seconds":                  "1",
		"yarn.nodemanager.localizer.cache.target-size-mb":      "0",
		"yarn.nodemanager.localizer.cache.cleanup.interval-ms": "200",
	})
	must(t, os.WriteFile(s.dir+"/yarn-site.xml", []byte(settings.XML()), 0o644))
	t.Cleanup(func() {
		for _, pid := range containerProcesses(s.T, s.dir) { // there are some only after a failure
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		if t.Failed() {
			log := s.log("nodemanager")
			t.Logf("the end of the node's log (-artifacts keeps all of it):\n%s", log[max(0, len(log)-4096):])
		}
	})
	return s
}

func (s *site) start(role string) *exec.Cmd {
	log, err := os.OpenFile(filepath.Join(s.logs, role+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(s.T, err)
	daemon := exec.Command(stock.Binary(s), role, "--conf", s.dir)
	daemon.Stdout, daemon.Stderr = log, log
	daemon.Env = append(os.Environ(), "GORACE=halt_on_error=1")
	daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	must(s.T, daemon.Start(), log.Close())
	s.Cleanup(func() { stop(daemon, syscall.SIGKILL) })
	return daemon
}

// stop may be repeated.
func stop(daemon *exec.Cmd, signal syscall.Signal) syscall.WaitStatus {
	_, _ = daemon.Process.Signal(signal), daemon.Wait()
	return daemon.ProcessState.Sys().(syscall.WaitStatus)
}

func (s *site) log(role string) string {
	text, _ := os.ReadFile(filepath.Join(s.logs, role+".log")) // there is none before its first start
	return string(text)
}

// scaffolding matches the directories that an idle node with an empty cache keeps.
var scaffolding = regexp.MustCompile(`^(logs|state/nodemanager/processes|local\d(/nmPrivate(/staging)?|/usercache(/[^/]+(/appcache)?)?)?|local\d(/usercache/[^/]+)?/filecache(/[^/]{1,3})?)$`)

func (s *site) leftovers() (left []string) {
	for _, pid := range containerProcesses(s.T, s.dir) {
		left = append(left, fmt.Sprint("process ", pid))
	}
	for _, root := range []string{"local1", "local2", "logs", "state/nodemanager/processes"} {
		_ = fs.WalkDir(os.DirFS(s.dir), root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && scaffolding.MatchString(path) {
				return nil
			}
			if left = append(left, path); err == nil && entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return left
}

// leftRecords lists the work that the store of a stopped node still has for the next.
func (s *site) leftRecords() (left []string) {
	db, err := store.Open(s.dir+"/state/nodemanager/state.db", store.Format{Name: "nodemanager", Version: 1})
	must(s.T, err)
	_, err = db.Get("registration") // or this is not the node's store
	must(s.T, err)
	for _, prefix := range []string{"launch/", "cleanup/", "application/"} {
		for record, err := range db.Scan(prefix) {
			must(s.T, err)
			left = append(left, record.Key)
		}
	}
	must(s.T, db.Close())
	return left
}
