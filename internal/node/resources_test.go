package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestEvictionSparesWhatARecoveredContainerUses(t *testing.T) {
	r := newRig(t).lively()
	kill := r.startDaemon()
	r.mustEnd(r.launch(r.withFile(bash("true"), "unused", "", 0o644)), 0)
	id := r.launch(r.withFile(bash(`echo up; until [ -e `+r.dir+`/$CONTAINER_ID ]; do sleep 0.02; done; cat used`), "used", "still here", 0o644))
	r.await("the container to run", func() bool { return r.log(id, "stdout") == "up\n" })
	kill()

	must(t, os.MkdirAll(filepath.Join(r.settings.LocalDirs[0], "nmPrivate/staging/half/copy"), 0o700))
	r.settings.Cache.CleanupInterval = 5 * time.Millisecond
	r.startNode()
	r.awaitNo("local*/usercache/ann/filecache/*/*/unused")
	r.awaitNo("local*/nmPrivate/staging/*")
	r.release(id)
	if r.mustEnd(id, 0); r.log(id, "stdout") != "up\nstill here" {
		t.Errorf("the container read %q", r.log(id, "stdout"))
	}
	r.awaitNo("local*/usercache/ann/filecache/*/*")
}

func TestACacheLeftByAStoppedNodeIsEvictedToItsTarget(t *testing.T) {
	r := newRig(t)
	db, err := store.Open(filepath.Join(r.settings.StateDir, "state.db"), storeFormat)
	must(t, err)
	seedCache(t, r.settings, db, 100)
	must(t, db.Close())
	r.settings.Cache.CleanupInterval, r.settings.Cache.TargetBytes = 5*time.Millisecond, 10*seededBytes
	r.startNode().await("ten copies to be left", func() bool {
		left, _ := filepath.Glob(r.dir + "/local*/filecache/*/*/lib.jar")
		return len(left) == 10
	})
}

func TestRootNodeHonoursContainerExecutorRules(t *testing.T) {
	r, _ := rootRig(t)
	r.settings.ConfDir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(r.settings.ConfDir, "container-executor.cfg"), []byte("banned.users=nobody\r\n"), 0o400))
	if _, err := Start(Options{Settings: r.settings}); err == nil || !strings.Contains(err.Error(), "local-user: Requested user nobody is banned") {
		t.Fatalf("a banned local user: %v", err)
	}
	r.settings.LimitUsers = false
	r.startWith(Options{})
	grant := r.grant()
	grant.User = "nobody"
	must(t, r.tryStart(r.am(), r.sign(grant), bash("true")).err())
	r.mustEnd(grant.ID, yarn.ExitInvalid, "Requested user nobody is banned", "container-executor.cfg")
}

func TestRootNodeDeletesClosedDirectories(t *testing.T) {
	r, _ := rootRig(t)
	r.settings.LogRetention = 0
	r.startWith(Options{})
	r.mustEnd(r.launch(bash(`for d in . .. $LOG_DIRS; do mkdir -p $d/a/b; touch $d/a/b/f; chmod 0 $d/a/b $d/a; done; chmod 0 ..`)), 0)
	r.awaitNo("local*/usercache/ann/appcache/*/container_*")
	r.order(&pb.HeartbeatResponse{ApplicationsToCleanup: []*pb.ApplicationID{pb.FromApplicationID(app)}})
	r.awaitNo("local*/usercache/ann/appcache/*")
	r.awaitNo("logs/*")
}
