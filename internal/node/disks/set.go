package disks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

// longestReprieve is how long a good directory that a check found full waits for [Set.Condemn].
const longestReprieve = 30 * time.Second

// State is what a directory is fit for.
type State string

// The states of a directory.
const (
	Good   State = "good"
	Full   State = "full"   // it can be read and cleared
	Failed State = "failed" // calls on it fail
	Hung   State = "hung"   // calls on it do not return
)

// A Dir is a directory as it was last seen.
type Dir struct {
	Path  string
	State State
	Err   error // why it is Failed or Hung
	Space
	// Room is the bytes left before it is full or, if negative, those to clear.
	Room int64
	// Setting is the key that decides Room, and Limit its value.
	Setting string
	Limit   float64
	// FoundFull is when a check found it full, if it has been ever since. It stays
	// Good for a short while, in which room may be made.
	FoundFull time.Time
}

// Overdue reports whether d is in use although a check found it full.
func (d Dir) Overdue() bool { return d.State == Good && !d.FoundFull.IsZero() }

type watched struct {
	Dir
	askedAt     time.Time // zero unless a call is in flight
	checkWanted bool
}

// A Set is a node's local and log directories. It is safe for concurrent use.
type Set struct {
	local, logs []string
	settings    config.Health
	inspect     Inspector
	patience    time.Duration
	calls       sync.WaitGroup

	mu   sync.Mutex
	dirs map[string]*watched
}

// NewSet returns directories that count as hung until their first check has
// ended, and whenever a call on them takes longer than patience.
func NewSet(local, logs []string, settings config.Health, inspect Inspector, patience time.Duration) *Set {
	s := &Set{local: local, logs: logs, settings: settings, inspect: inspect, patience: patience,
		dirs: map[string]*watched{}}
	for _, path := range slices.Concat(local, logs) {
		s.dirs[path] = &watched{Dir: Dir{Path: path, State: Hung, Err: errors.New("its first check has not ended")}}
	}
	return s
}

// Check tests every directory, and waits for the results until ctx ends. Those
// that come later still count.
func (s *Set) Check(ctx context.Context) { s.ask(ctx, true) }

// Look is a cheap Check, which only measures. It can find that a full disk has
// room again, but leaves it to a check to find one full: a peak between two
// checks costs no containers.
func (s *Set) Look(ctx context.Context) { s.ask(ctx, false) }

// Wait returns once no call is in flight.
func (s *Set) Wait() { s.calls.Wait() }

func (s *Set) ask(ctx context.Context, check bool) {
	s.mu.Lock()
	answers, asked := make(chan struct{}, len(s.dirs)), 0
	for path, d := range s.dirs {
		d.checkWanted = d.checkWanted || check
		switch {
		case !d.askedAt.IsZero():
			if time.Since(d.askedAt) > s.patience {
				d.State, d.Err = Hung, fmt.Errorf("no answer within %v", s.patience)
			}
		case d.checkWanted || d.State != Failed:
			thorough := d.checkWanted || d.State == Hung
			d.askedAt, d.checkWanted = time.Now(), false
			asked++
			s.calls.Go(func() {
				space, err := s.inspect(path, thorough)
				s.record(d, thorough, space, err)
				answers <- struct{}{}
			})
		}
	}
	s.mu.Unlock()
	for range asked {
		select {
		case <-answers:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Set) record(d *watched, thorough bool, space Space, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	d.askedAt = time.Time{}
	if !thorough && (err != nil || d.State == Hung) {
		d.checkWanted = true
		return
	}
	d.Space = space
	s.measure(&d.Dir)
	switch over := d.Room < 0; {
	case err != nil && (!over || !errors.Is(err, syscall.ENOSPC)):
		d.State, d.Err, d.FoundFull = Failed, err, time.Time{}
	case !over:
		d.State, d.Err, d.FoundFull = Good, nil, time.Time{}
	case thorough || !d.FoundFull.IsZero():
		if d.FoundFull.IsZero() {
			d.FoundFull = now
		}
		if d.State != Good || now.Sub(d.FoundFull) > longestReprieve {
			d.State, d.Err = Full, nil
			s.measure(&d.Dir)
		}
	}
}

// measure holds a full directory to the watermarks, and any other to the thresholds.
func (s *Set) measure(d *Dir) {
	full, limit := s.settings.Full, s.settings.Full
	if d.State == Full {
		limit = s.settings.Return
	}
	var byPercent bool
	d.Room, byPercent = d.room(limit)
	switch {
	case byPercent && limit.Percent == full.Percent:
		d.Setting, d.Limit = config.MaxUtilizationKey, limit.Percent
	case byPercent:
		d.Setting, d.Limit = config.LowUtilizationKey, limit.Percent
	case limit.MinFreeMiB == full.MinFreeMiB:
		d.Setting, d.Limit = config.MinFreeKey, float64(limit.MinFreeMiB)
	default:
		d.Setting, d.Limit = config.HighFreeKey, float64(limit.MinFreeMiB)
	}
}

// Remeasure returns d with its space as it is now. It waits for the disk, however long that takes.
func (s *Set) Remeasure(d Dir) Dir {
	if space, err := s.inspect(d.Path, false); err == nil {
		d.Space = space
		s.measure(&d)
	}
	return d
}

// Condemn takes those of a device's directories out of use that a check found full.
func (s *Set) Condemn(device uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.dirs {
		if d.Device == device && d.Overdue() {
			d.State = Full
			s.measure(&d.Dir)
		}
	}
}

// Status returns every directory as it was last seen.
func (s *Set) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := func(paths []string) (dirs Dirs) {
		for _, path := range paths {
			dirs = append(dirs, s.dirs[path].Dir)
		}
		return dirs
	}
	return Status{Local: list(s.local), Logs: list(s.logs), minHealthy: s.settings.MinHealthyDisks}
}
