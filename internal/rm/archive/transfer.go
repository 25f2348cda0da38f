package archive

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// No ResourceManager starts on a store that has either of these records.
const (
	// BackupKey is in a backup, whose era has been used since. Package state says what it holds.
	BackupKey = "backup"
	// UnfinishedKey holds the name of the `bobbin state` command that is filling the store.
	UnfinishedKey = "unfinished"
)

// IsPortable reports whether a record is copied from store to store as it is.
func IsPortable(key string) bool { return key != BackupKey && key != UnfinishedKey && key != eraKey }

// CheckWhole fails if a store is only part of one.
func CheckWhole(state store.Reader) error {
	command, err := state.Get(UnfinishedKey)
	switch {
	case err == nil:
		return fmt.Errorf("the store is incomplete, as `bobbin state %s` has not finished. If that was interrupted, run it again", command)
	case errors.Is(err, store.ErrNotFound):
		return nil
	}
	return err
}

// CheckNotBackup fails if a backup has been put where a store should be.
func CheckNotBackup(state store.Reader, path string) error {
	if _, err := state.Get(BackupKey); err == nil || Damaged(err) {
		return fmt.Errorf("%s is a backup, and starting on it would issue ids a second time. Move it elsewhere, and run `bobbin state restore` on it", path)
	}
	return nil
}

// IsAbout reports whether a key of either store belongs to an application.
func IsAbout(key string, id yarn.ApplicationID) bool {
	return strings.Contains(key+"/", "/"+applicationKey(id)+"/")
}

// Application reads one that is live or over, without its diagnostics.
func (a *Archive) Application(id yarn.ApplicationID) (cluster.Application, error) {
	record, err := get[ApplicationRecord](a.State, livePrefix+applicationKey(id))
	if errors.Is(err, store.ErrNotFound) {
		return a.Done(id)
	}
	return record.live(), err
}

// HasGrants reports whether there may be any of the ResourceManager's own tokens.
func (a *Archive) HasGrants() bool {
	for range a.State.Scan(delegationPrefix) {
		return true
	}
	return false
}

// KillLive yields, for each live application, the changes that make it over. One that has an outcome keeps it.
func (a *Archive) KillLive(now time.Time, reason string) iter.Seq2[[]store.Change, error] {
	return func(yield func([]store.Change, error) bool) {
		serial, err := a.LastEnded()
		if err != nil {
			yield(nil, err)
			return
		}
		for app, err := range a.Live() {
			report, attempt := &app.Report, app.Attempt
			if !report.State.Ended() {
				report.State, report.FinalStatus, report.Finished, report.Diagnostics = yarn.ApplicationKilled, yarn.FinalKilled, now, reason
			}
			switch report.State {
			case yarn.ApplicationFinished:
				attempt.State = yarn.AttemptFinished
			case yarn.ApplicationFailed:
				attempt.State = yarn.AttemptFailed
			default:
				attempt.State = yarn.AttemptKilled
			}
			attempt.Finished, attempt.Diagnostics = now, report.Diagnostics
			app.Over, serial = true, serial+1
			changes, _ := SaveAttempt(attempt)
			if !yield(append(append(changes, SaveApplication(app)...), SaveEnded(serial, report.ID)...), err) {
				return
			}
		}
	}
}
