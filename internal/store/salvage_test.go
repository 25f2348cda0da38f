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

	bolt "go.etcd.io/bbolt"
)

func TestSetAsideKeepsARecordOutOfTheWay(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "db"))
	must(t, db.Commit(Put("a", []byte("precious")), Put("b", nil), SetAside("a"), SetAside("absent")))
	if got := keys(t, db, ""); !slices.Equal(got, []string{"b"}) {
		t.Errorf("a scan meets %q", got)
	}
	must(t, db.bolt.View(func(tx *bolt.Tx) error {
		if kept := tx.Bucket(asideBucket).Get([]byte("a")); !bytes.HasSuffix(kept, []byte("precious")) {
			t.Errorf("what is kept is %q", kept)
		}
		return nil
	}))
}

// Each page of a file is wiped in turn. The store then either works, or says that it is corrupt and can be salvaged.
func TestSalvageOfEachPage(t *testing.T) {
	const count = 60
	value := bytes.Repeat([]byte("v"), os.Getpagesize()/10)
	path := filepath.Join(t.TempDir(), "db")
	db := open(t, path)
	var changes []Change
	for i := range count {
		changes = append(changes, Put(fmt.Sprintf("k/%02d", i), value))
	}
	must(t, errors.Join(db.Commit(changes...), db.Commit(), db.Close()))
	sound, err := os.ReadFile(path)
	must(t, err)
	use := func() (found int, err error) {
		db, err := Open(path, testFormat)
		if err != nil {
			return 0, err
		}
		defer func() { must(t, db.Close()) }()
		for record, err := range db.Scan("k/") {
			if err != nil {
				return 0, err
			}
			if found++; !bytes.Equal(record.Value, value) {
				t.Errorf("%s has changed", record.Key)
			}
		}
		return found, db.Commit(Put("z", nil))
	}

	files := [][]byte{sound[:100], sound[:3*os.Getpagesize()], bytes.Repeat([]byte("junk"), 5000), bytes.ReplaceAll(sound, []byte("k/32"), []byte("x/32"))}
	for page := 0; page < len(bytes.TrimRight(sound, "\x00")); page += os.Getpagesize() {
		file := bytes.Clone(sound)
		clear(file[page:][:os.Getpagesize()])
		files = append(files, file)
	}
	var whole, most, none int
	for i, file := range files {
		must(t, os.WriteFile(path, file, 0o600))
		if found, err := use(); !errors.Is(err, ErrCorrupt) {
			if err != nil || found != count {
				t.Errorf("file %d has %d records, %v", i, found, err)
			}
			continue
		}
		kept, records, err := Salvage(path, testFormat)
		must(t, err)
		if old, err := os.ReadFile(kept); err != nil || !bytes.Equal(old, file) {
			t.Errorf("file %d was not kept as it was: %v", i, err)
		}
		switch found, err := use(); {
		case err != nil || found != records:
			t.Errorf("file %d has %d of the %d records salvaged, %v", i, found, records, err)
		case found == count:
			whole++
		case found >= count-10:
			most++
		default:
			none++
		}
	}
	// Only the free list costs nothing, and only the first three files, the root and the branch cost all.
	if whole == 0 || most < count/10 || none > 5 {
		t.Errorf("%d salvages kept all, %d most and %d less", whole, most, none)
	}
}

func TestSalvageRefusesAnotherFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	must(t, open(t, path).Close())
	if _, _, err := Salvage(path, Format{"test", 1}); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	open(t, path)
}
