package node

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
)

func TestEvictionSparesWhatARecoveredContainerUses(t *testing.T) {
	r := newRig(t).lively()
	kill := r.startDaemon()
	r.mustEnd(r.launch(r.withFile(bash("true"), "unused", "", 0o644)), 0)
	id := r.launch(r.withFile(bash(`echo up; `+r.untilReleased()+`; cat used`), "used", "still here", 0o644))
	r.awaitUp(id)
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
	db := r.openStore()
	seedCache(t, r.settings, db, 100)
	must(t, db.Close())
	r.settings.Cache.CleanupInterval, r.settings.Cache.TargetBytes = 5*time.Millisecond, 10*seededBytes
	r.startNode().await("ten copies to be left", func() bool {
		left, _ := filepath.Glob(r.dir + "/local*/filecache/*/*/lib.jar")
		return len(left) == 10
	})
}

// seededBytes is what the index says of each seeded resource.
const seededBytes = 4096

// seedCache leaves count public resources, on disk and in the index, as a stopped node would have.
func seedCache(t testing.TB, settings config.Node, db *store.DB, count int) {
	t.Helper()
	var batch []store.Change
	began := time.Now().Add(-time.Hour)
	for i := range count {
		hash := fmt.Sprintf("%03x%029x", i*4096/count, i) // in key order, which commits fastest
		name, disk := filepath.Join("filecache", hash[:3], hash[3:]), settings.LocalDirs[i%len(settings.LocalDirs)]
		dir := filepath.Join(disk, name)
		if os.Mkdir(dir, 0o755) != nil {
			must(t, os.MkdirAll(dir, 0o755))
		}
		must(t, os.WriteFile(filepath.Join(dir, "lib.jar"), nil, 0o555))
		batch = append(batch, put("cache/"+name+":"+disk, &records.CachedCopy{Bytes: seededBytes, UsedNanos: began.UnixNano() + int64(i)}))
		if len(batch) == 10_000 || i == count-1 {
			must(t, db.Commit(batch...))
			batch = nil
		}
	}
}
