package node

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (r *rig) storePath() string { return filepath.Join(r.settings.StateDir, storeFile) }

// openStore opens that of a node that is not running.
func (r *rig) openStore() *store.DB {
	db, err := store.Open(r.storePath(), storeFormat)
	must(r, err)
	return db
}

// damageStore returns what the file then holds.
func (r *rig) damageStore(damage func(file []byte) []byte) []byte {
	file, err := os.ReadFile(r.storePath())
	must(r, err)
	file = damage(file)
	must(r, os.WriteFile(r.storePath(), file, 0o600))
	return file
}

// wipePagesWith destroys each page on which a text begins.
func wipePagesWith(text string) func([]byte) []byte {
	return func(file []byte) []byte {
		for at := 0; at >= 0; {
			if at = bytes.Index(file, []byte(text)); at >= 0 {
				clear(file[at-at%os.Getpagesize():][:os.Getpagesize()])
			}
		}
		return file
	}
}

// mustBeWrittenOff waits for the RM to hear of a container of unknown size, and for its processes to go.
func (r *rig) mustBeWrittenOff(id yarn.ContainerID, phrase string) {
	r.Helper()
	r.awaitRM("the end of "+id.String(), func(rm *fakeRM) bool { return len(rm.ends[id]) > 0 })
	r.with(func(rm *fakeRM) {
		if end := rm.ends[id][0]; end.ExitStatus != exitLost || !strings.Contains(end.Diagnostics, phrase) {
			r.Errorf("got %+v, want %q", end, phrase)
		}
	})
	r.awaitNo("state/processes/" + id.String())
	again := r.grant()
	again.ID = id
	r.mustBe(r.tryStart(r.am(), r.sign(again), bash("true")).container, ".YarnException", "relaunch the same container")
}

func TestDamagedRecordCostsOnlyItsContainer(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	damaged, empty, missing, sound := r.idle(""), r.idle(""), r.idle(""), r.idle("exit 3")
	kill()
	r.edit(put(containerKeys+damaged.String(), &records.Container{BootId: "precious"}), store.Put(containerKeys+empty.String(), nil),
		store.Delete(containerKeys+missing.String()))
	r.damageStore(func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("precious"), []byte("previous")) })

	r.startNode()
	r.mustBeWrittenOff(damaged, containerKeys+damaged.String()+" damaged")
	r.mustBeWrittenOff(empty, containerKeys+empty.String()+" damaged")
	r.mustBeWrittenOff(missing, "no record")
	r.release(sound)
	r.mustEnd(sound, 3)
}

func TestDamagedRecordsAreNotMetAgain(t *testing.T) {
	r := newRig(t)
	spent := r.grant()
	junk := []byte("\xff")
	keys := []string{registrationKey, applicationKeys + app.String(), spentKeys + spent.ID.String(), cleanUpKeys + "x", deletionKeys + "x", containerKeys + "x"}
	for _, key := range keys {
		r.edit(store.Put(key, junk))
	}
	r.startNode()
	spent.Node = r.id.String()
	r.mustBe(r.tryStart(r.am(), r.sign(spent), bash("true")).container, ".YarnException", "relaunch the same container")
	must(t, r.node.Close())

	db := r.openStore()
	defer db.Close() //nolint:errcheck // only read
	for _, key := range keys {
		if value, _ := db.Get(key); bytes.Equal(value, junk) {
			t.Errorf("%s is still in the way", key)
		}
	}
}

func TestUnreadableStoreIsKeptAndReplaced(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	id := r.idle("")
	kill()
	damaged := r.damageStore(func(file []byte) []byte { return bytes.Repeat([]byte("junk"), len(file)/4) })

	r.startNode().mustBeWrittenOff(id, "no record")
	r.mustEnd(r.launch(bash("exit 4")), 4)
	if kept, err := os.ReadFile(r.storePath() + ".damaged"); err != nil || !bytes.Equal(kept, damaged) {
		t.Errorf("the damaged file was not kept: %v", err)
	}
}

// filler is so many records that the one numbered 120, which holds "precious", shares a page with no other kind.
func filler(record func(number int64, text string) store.Change) (changes []store.Change) {
	for number := int64(100); number <= 140; number++ {
		changes = append(changes, record(number, strings.Repeat("x", os.Getpagesize()/8)))
	}
	return append(changes, record(120, "precious"))
}

func TestDamagedPageSparesTheOtherContainers(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	before := r.idle("exit 3")
	r.sequence = 200
	after := r.idle("exit 4")
	kill()
	r.edit(filler(func(number int64, text string) store.Change {
		return saved(yarn.ContainerID{Attempt: attempt, Sequence: number}, &records.Container{End: newEnding(0, text)})
	})...)
	r.damageStore(wipePagesWith("precious"))

	r.startNode()
	r.release(before)
	r.release(after)
	r.mustEnd(before, 3)
	r.mustEnd(after, 4)
	_, err := os.Stat(r.storePath() + ".damaged")
	must(t, err)
}

func TestDamageThatOnlyACommitMeetsIsSalvagedAtTheNextStart(t *testing.T) {
	r := newRig(t)
	r.settings.Supervised = true
	r.edit(filler(func(number int64, text string) store.Change {
		return store.Put(fmt.Sprint("zone/", number), []byte(text))
	})...)
	r.damageStore(wipePagesWith("precious"))
	id := r.startNode().idle("exit 3")
	if err := r.node.journal.Wait(t.Context(), r.node.journal.Append(store.Delete("zone/120"))); !errors.Is(err, store.ErrCorrupt) {
		t.Fatalf("the commit gave %v", err)
	}
	_ = r.node.Close()

	r.settings.Supervised = false
	r.startNode().release(id)
	r.mustEnd(id, 3)
	must(t, r.node.db.Commit(store.Delete("zone/120")))
	r.awaitNo("state/" + salvageFile)
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	r := newRig(t)
	db, err := store.Open(r.storePath(), store.Format{Name: storeFormat.Name, Version: storeFormat.Version + 1})
	must(t, err)
	must(t, db.Close())
	before := r.damageStore(bytes.Clone)
	for range 2 { // the second time, a newer node has asked for a salvage
		if _, err := Start(Options{Settings: r.settings, RunAsCaller: true}); err == nil || !strings.Contains(err.Error(), "version 2") {
			t.Errorf("got %v", err)
		}
		if after, err := os.ReadFile(r.storePath()); err != nil || !bytes.Equal(before, after) {
			t.Errorf("the file changed: %v", err)
		}
		must(t, os.WriteFile(filepath.Join(r.settings.StateDir, salvageFile), nil, 0o600))
	}
}
