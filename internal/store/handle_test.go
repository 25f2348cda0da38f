package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// replaceOften has every commit replace the handle, if it can.
func replaceOften(t *testing.T) {
	usual := pagesPerHandle
	pagesPerHandle = 1
	t.Cleanup(func() { pagesPerHandle = usual })
}

func wantLocked(t *testing.T, path string) {
	t.Helper()
	rival, err := os.Open(path)
	must(t, err)
	if err := unix.Flock(int(rival.Fd()), unix.LOCK_SH|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Errorf("another process's lock got %v", err)
	}
	must(t, rival.Close())
}

func TestAReplacedHandleLeavesTheStoreWholeAndLocked(t *testing.T) {
	replaceOften(t)
	path := filepath.Join(t.TempDir(), "db")
	db := open(t, path)
	for i := range 5 {
		before := db.bolt
		must(t, db.Commit(Put(fmt.Sprint(i), nil)))
		if db.bolt == before {
			t.Fatal("the handle is the same")
		}
		if got := keys(t, db, ""); len(got) != i+1 {
			t.Fatalf("after %d commits there is %q", i+1, got)
		}
		wantLocked(t, path)
	}
	must(t, db.Check())
	mappings, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	if count := len(regexp.MustCompile(`(?m) 00000000 .*`+regexp.QuoteMeta(path)+`$`).FindAll(mappings, -1)); count != 1 {
		t.Errorf("the file is mapped %d times", count)
	}
}

func TestAHandleIsNotReplacedUnderAReader(t *testing.T) {
	replaceOften(t)
	db := open(t, filepath.Join(t.TempDir(), "db"))
	must(t, db.view(func(tx *bolt.Tx) error {
		var writer errgroup.Group
		writer.Go(func() error { return db.Commit(Put("key", nil)) })
		err := writer.Wait()
		if db.bolt != tx.DB() {
			t.Error("the handle was replaced")
		}
		return err
	}))
}

func TestAHandleWithALongFreeListIsKept(t *testing.T) {
	replaceOften(t)
	usual := longFreeList
	longFreeList = 10
	t.Cleanup(func() { longFreeList = usual })
	db := open(t, filepath.Join(t.TempDir(), "db"))
	must(t, db.Commit(Put("large", make([]byte, 20*os.Getpagesize()))))
	before := db.bolt
	if must(t, db.Commit(Delete("large"))); db.bolt != before {
		t.Error("the handle was replaced")
	}
}

func TestAHandleThatCannotBeReplacedStaysLocked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := open(t, path)
	before := db.bolt
	_, err := db.descriptor.WriteAt(make([]byte, 2*os.Getpagesize()), 0) // both of bbolt's headers
	must(t, err)
	if db.replace(); db.bolt != before {
		t.Error("the handle was replaced")
	}
	wantLocked(t, path)
}

func TestAStoreWhoseLockWasTakenWritesNoMore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := open(t, path)
	must(t, unix.Flock(int(db.descriptor.Fd()), unix.LOCK_UN))
	rival, err := LockFile(path)
	must(t, err)
	db.relock()
	must(t, rival.Close())
	for _, err := range []error{db.Commit(Put("key", nil)), db.Check()} {
		if !errors.Is(err, ErrInUse) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAStoreThatCannotLockAgainWritesNoMore(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "db"))
	sound := db.descriptor
	db.descriptor = nil // which flock refuses
	db.relock()
	db.descriptor = sound
	if err := db.Commit(Put("key", nil)); !errors.Is(err, unix.EBADF) {
		t.Errorf("got %v", err)
	}
}
