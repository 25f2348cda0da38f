package node

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
)

func TestDeletionsAreRetriedOnceAndWaitForTheirDisk(t *testing.T) {
	r := newRig(t).checked()
	r.fakeDisk(r.settings.LocalDirs[0]).broken.Store(true)
	r.fakeDisk(r.settings.LocalDirs[1], r.settings.LogDirs[0])
	onBadDisk, sound := r.settings.LocalDirs[0]+"/file", r.settings.LocalDirs[1]+"/file"
	undeletable := r.dir + "/file/below"
	for _, path := range []string{onBadDisk, sound, r.dir + "/file"} {
		r.plant(path, "")
	}
	r.edit(
		schedule("first", &records.Deletion{Paths: [][]byte{[]byte(undeletable), []byte(sound)}}),
		schedule("second", &records.Deletion{Paths: [][]byte{[]byte(undeletable)}, LastTry: true}),
		schedule("waiting", &records.Deletion{Paths: [][]byte{[]byte(onBadDisk)}}),
	)
	began := time.Now()
	r.startNode()
	var left map[string]*records.Deletion
	r.await("nothing to be due", func() bool {
		left = map[string]*records.Deletion{}
		due := false
		must(t, scan(r.node, deletionKeys, func(key string, deletion *records.Deletion) error {
			_, name, _ := strings.Cut(key, "/")
			left[name], due = deletion, due || deletion.DueMillis < began.Add(housekeepingInterval).UnixMilli()
			return nil
		}))
		return !due
	})
	if len(left) != 2 || !left["first"].GetLastTry() || left["waiting"].GetLastTry() ||
		strings.Join(texts(left["first"].GetPaths()), " ") != undeletable || strings.Join(texts(left["waiting"].GetPaths()), " ") != onBadDisk {
		t.Errorf("left for later: %v", left)
	}
	r.awaitNo("local2/file")
	_, err := os.Stat(onBadDisk)
	must(t, err)
}
