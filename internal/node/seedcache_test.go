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
