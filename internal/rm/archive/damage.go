package archive

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// undecodableError is damage that the checksum was made over.
type undecodableError struct {
	key   string
	cause error
}

func (e undecodableError) Error() string {
	return fmt.Sprintf("the record %q is damaged: %v", e.key, e.cause)
}

func (e undecodableError) Unwrap() error { return &store.DamagedError{Key: e.key} }

// WriteOff makes the changes, if there are any, that settle a record which Restore skipped. An application becomes one
// that has failed, with no user: those who wait for it get an end and a cause, and its launch context's secrets go.
func (s *Saver) WriteOff(damage error, now time.Time) []store.Change {
	damaged, ok := errors.AsType[*store.DamagedError](damage)
	if !ok {
		return nil
	}
	if strings.HasPrefix(damaged.Key, holdingsPrefix) || damaged.Key == stretchKey {
		return []store.Change{store.Delete(damaged.Key)}
	}
	id := parseApplicationKey(strings.TrimPrefix(damaged.Key, livePrefix))
	if damaged.Key != livePrefix+applicationKey(id) {
		return nil
	}
	s.lastEnded++
	return append(SaveEnded(s.lastEnded, id), SaveApplication(cluster.Application{Over: true, Report: yarn.ApplicationReport{
		ID: id, Name: "(lost record)", State: yarn.ApplicationFailed, FinalStatus: yarn.FinalFailed, Finished: now,
		Diagnostics: fmt.Sprintf("The ResourceManager lost this application at a restart, as %v. Whatever it still ran is stopped, and how far it had got is not known.", damage),
	}})...)
}

// WrittenOff reports whether an application is only what WriteOff left of it.
func WrittenOff(report yarn.ApplicationReport) bool { return report.User == "" }
