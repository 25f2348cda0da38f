package archive

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Applications are dropped in the order in which they ended. By id, one that had run for months would go the moment it did.
const (
	endedPrefix  = "ended/"
	lastEndedKey = "last-ended"
)

// SaveEnded gives an application that is over the next serial, counting from 1.
func SaveEnded(serial int64, id yarn.ApplicationID) []store.Change {
	return []store.Change{
		store.Put(fmt.Sprintf("%s%019d/%s", endedPrefix, serial, applicationKey(id)), nil),
		store.Put(lastEndedKey, strconv.AppendInt(nil, serial, 10)),
	}
}

func parseEnded(key string) (serial int64, application string, err error) {
	_, err = fmt.Sscanf(key, endedPrefix+"%d/%s", &serial, &application)
	return serial, application, err
}

// LastEnded is the highest serial in the store, or 0.
func (a *Archive) LastEnded() (int64, error) {
	if text, err := a.State.Get(lastEndedKey); err == nil {
		return strconv.ParseInt(string(text), 10, 64)
	}
	// Older stores lack that record. In etcd this is slow.
	key, err := a.State.LastKey(endedPrefix)
	if key == "" {
		return 0, err
	}
	serial, _, err := parseEnded(key)
	return serial, err
}

// A Drop removes every trace of an application that is over.
type Drop struct {
	Serial         int64
	ID             yarn.ApplicationID
	State, History []store.Change
}

// Drops yields them in the order of their serials. It stops early if the store fails.
func (a *Archive) Drops() iter.Seq[Drop] {
	return func(yield func(Drop) bool) {
		for record := range a.State.Scan(endedPrefix) {
			serial, key, err := parseEnded(record.Key)
			state := []store.Change{store.Delete(record.Key), store.Delete(donePrefix + key), store.Delete(diagnosticsPrefix + key), store.DeletePrefix(attemptPrefix + key + "/")}
			if err != nil || !yield(Drop{serial, parseApplicationKey(key), state, dropHistory(key)}) {
				return
			}
		}
	}
}

// HasDropped reports whether any application that was over is gone, as far as the store can be read.
func (a *Archive) HasDropped() bool {
	last, _ := a.LastEnded()
	for record, err := range a.State.Scan(endedPrefix) {
		oldest, _, _ := parseEnded(record.Key)
		return err == nil && oldest > 1
	}
	return last > 0
}

// keptInARow is how many applications that the state store still has end the search for orphans, which are old.
const keptInARow = 1000

// Orphans yields the changes that remove the history of applications which another ResourceManager dropped,
// or this one just before a crash.
func (a *Archive) Orphans() iter.Seq[[]store.Change] {
	return func(yield func([]store.Change) bool) {
		for from, kept := containerPrefix, 0; kept < keptInARow; {
			next, _ := a.History.FirstKey(from)
			rest, found := strings.CutPrefix(next, containerPrefix)
			if !found {
				return
			}
			key, _, _ := strings.Cut(rest, "/")
			from = containerPrefix + key + "/\xff"
			// An application moves from the first to the second, so looking in this order cannot miss it.
			if !a.lacks(livePrefix+key) || !a.lacks(donePrefix+key) {
				kept++
			} else if kept = 0; !yield(dropHistory(key)) {
				return
			}
		}
	}
}

func (a *Archive) lacks(key string) bool {
	_, err := a.State.Get(key)
	return errors.Is(err, store.ErrNotFound)
}
