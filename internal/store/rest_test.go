package store

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// stopwatchDisk says when each commit came.
type stopwatchDisk chan time.Time

func (d stopwatchDisk) CommitBatches(batches [][]Change) (int, error) {
	d <- time.Now()
	return len(batches), nil
}

func TestALazyJournalRestsOnlyWhileItIsBusyAndNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(stopwatchDisk, 1)
		journal := NewLazyJournal(disk)
		flood := slices.Repeat([]Change{Put("key", nil)}, 30_000)
		takes := func(want time.Duration, what string, changes ...Change) {
			t.Helper()
			began := time.Now()
			journal.Append(changes...)
			if took := (<-disk).Sub(began); took != want {
				t.Fatalf("%s was committed after %v, want %v", what, took, want)
			}
			synctest.Wait()
		}
		for range 2000 {
			takes(0, "one of 100 changes a second", Put("key", nil))
			time.Sleep(10 * time.Millisecond)
		}
		takes(0, "the start of a flood", flood...)
		takes(LongestRest, "more of it", flood...)
		takes(0, "a large backlog", Put("key", make([]byte, restingBacklog)))

		began := time.Now()
		must(t, journal.Wait(t.Context(), journal.Append(flood...)))
		if took := (<-disk).Sub(began); took != 0 {
			t.Fatalf("a reader waited for %v", took)
		}
		synctest.Wait()
		journal.Append(Put("last", nil))
		if must(t, journal.Close()); len(disk) != 1 || time.Since(began) != 0 {
			t.Errorf("Close made %d commits in %v", len(disk), time.Since(began))
		}
	})
}
