package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var testFormat = Format{Name: "test", Version: 2}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *DB {
	t.Helper()
	db, err := Open(path, testFormat)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func keys(t *testing.T, db *DB, prefix string) (found []string) {
	t.Helper()
	for record, err := range db.Scan(prefix) {
		must(t, err)
		found = append(found, record.Key)
	}
	return found
}

func TestScansCrossPagesAndAllowCommits(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "db"))
	changes := []Change{Put("a", nil), Put("c", nil)}
	var want []string
	for i := range 3*pageRecords + 1 {
		want = append(want, fmt.Sprintf("b/%04d", i))
		changes = append(changes, Put(want[i], []byte(want[i])))
	}
	must(t, db.Commit(changes...))
	if got := keys(t, db, "b/"); !slices.Equal(got, want) {
		t.Fatalf("scanned %d keys, want %d in order", len(got), len(want))
	}

	for record := range db.Scan("a") {
		must(t, db.Commit(Delete(record.Key), Put("b/new", nil), DeletePrefix("b/"), Put("b/last", nil)))
	}
	if got, want := keys(t, db, ""), []string{"b/last", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABatchIsAllOrNothing(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "db"))
	if err := db.Commit(Put("good", nil), Put("", nil)); err == nil {
		t.Fatal("an empty key was accepted")
	}
	if _, err := db.Get("good"); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
}

func TestDamageCostsOneRecord(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := open(t, path)
	must(t, db.Commit(Put("a", []byte("sound")), Put("b", []byte("precious")), Put("c", []byte("sound"))))
	must(t, db.Close())
	file, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.ReplaceAll(file, []byte("precious"), []byte("previous")), 0o600))

	db = open(t, path)
	var got []string
	for record, err := range db.Scan("") {
		got = append(got, fmt.Sprintf("%s=%s %v", record.Key, record.Value, err))
	}
	want := []string{"a=sound <nil>", `b= the record "b" is damaged: its checksum does not match`, "c=sound <nil>"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := db.Get("b"); !errors.As(err, new(*DamagedError)) {
		t.Errorf("Get gave %v, want a DamagedError", err)
	}
}

func TestAnotherFormatIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "db")
	must(t, open(t, path).Close())
	before, err := os.ReadFile(path)
	must(t, err)

	for want, format := range map[string]Format{
		"its format is version 2, and this release of Bobbin reads version 1": {"test", 1},
		"it holds test records, not other records":                            {"other", 2},
	} {
		if _, err := Open(path, format); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}
}

func TestASecondOwnerIsTold(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "db")
	open(t, path)
	if _, err := Open(path, testFormat); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Errorf("got %v", err)
	}
}

func TestLastKey(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "db"))
	must(t, db.Commit(Put("b/1", nil), Put("b/2", nil), Put("d/1", nil)))
	for prefix, want := range map[string]string{"a/": "", "b/": "b/2", "c/": "", "d/": "d/1", "e/": ""} {
		if got, err := db.LastKey(prefix); got != want || err != nil {
			t.Errorf("under %s, got %q and %v", prefix, got, err)
		}
	}
}

func TestADamagedPageIsAnErrorThatNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := open(t, path)
	must(t, db.Commit(Put("a", bytes.Repeat([]byte("precious"), 300))))
	must(t, db.Close())
	file, err := os.ReadFile(path)
	must(t, err)
	page := bytes.Index(file, []byte("precious")) / os.Getpagesize() * os.Getpagesize()
	clear(file[page : page+512])
	must(t, os.WriteFile(path, file, 0o600))

	db = open(t, path)
	_, read := db.Get("a")
	for _, err := range []error{read, db.Commit(Put("b", nil)), db.Commit(Put("c", nil))} {
		if err == nil || !strings.Contains(err.Error(), path+" is damaged") {
			t.Errorf("got %v", err)
		}
	}
}
