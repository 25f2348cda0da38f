package archive

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Applications are dropped in the order in which they ended. By id, one that had run for months would go the moment it did.
const endedPrefix = "ended/"

// SaveEnded gives an application that is over the next serial, counting from 1.
func SaveEnded(serial int64, id yarn.ApplicationID) store.Change {
	return store.Put(fmt.Sprintf("%s%019d/%s", endedPrefix, serial, applicationKey(id)), nil)
}

func parseEnded(key string) (serial int64, application string, err error) {
	_, err = fmt.Sscanf(key, endedPrefix+"%d/%s", &serial, &application)
	return serial, application, err
}

// LastEnded is the highest serial in the store, or 0.
func (a *Archive) LastEnded() (int64, error) {
	key, err := a.State.LastKey(endedPrefix)
	if key == "" {
		return 0, err
	}
	serial, _, err := parseEnded(key)
	return serial, err
}

// DropEnded makes the changes, one list for each store, that remove
// every trace of at most limit applications, with serials up to last.
func (a *Archive) DropEnded(last int64, limit int) (state, history []store.Change) {
	for record := range a.State.Scan(endedPrefix) {
		serial, key, err := parseEnded(record.Key)
		if err != nil || serial > last || limit == 0 {
			break
		}
		limit--
		state = append(state, store.Delete(record.Key), store.Delete(donePrefix+key), store.Delete(diagnosticsPrefix+key), store.DeletePrefix(attemptPrefix+key+"/"))
		history = append(history, dropHistory(key)...)
	}
	return state, history
}
