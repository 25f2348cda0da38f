package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// retryPause separates attempts at a commit that failed, as on a full disk.
const retryPause = 250 * time.Millisecond

// ErrClosed means that a journal closed before a batch was saved.
var ErrClosed = errors.New("the store is closed")

// Batch numbers a call to Journal.Append. Numbers count up from 1, and batches
// become durable in that order. Batch 0 is always durable.
type Batch uint64

// Committer is where a journal's batches go.
type Committer interface {
	// CommitBatches saves batches in order, each whole or not at all, and returns how many are durable:
	// at least one, unless it fails. The next call begins with the rest, which may have been saved after all.
	CommitBatches(batches [][]Change) (durable int, err error)
}

// Commit saves one batch, and returns once it is durable.
func Commit(target Committer, changes ...Change) error {
	_, err := target.CommitBatches([][]Change{changes})
	return err
}

// Journal commits batches in the background, as many to a commit as arrived during the last.
// A commit that fails is tried again until it succeeds, so a batch is never skipped.
// Writers keep the backlog bounded, by looking at Backlog before they take on new work.
type Journal struct {
	target   Committer
	onCommit func(Batch, error)
	wake     chan struct{}
	// hurry ends a rest. It and rests are nil unless the journal is lazy.
	hurry   chan struct{}
	rests   *rester
	closing chan struct{}
	closed  chan struct{}

	mu       sync.Mutex
	pending  [][]Change
	backlog  int
	appended Batch
	durable  Batch
	failure  error
	// since is when the attempt under way began, or zero.
	since time.Time
	// progress is closed, and replaced, after each attempt at a commit.
	progress chan struct{}
}

// NewJournal starts a journal. If onCommit is not nil, it hears of each attempt
// at a commit, with the last batch that is durable, before anyone waiting for that batch does.
func NewJournal(target Committer, onCommit func(Batch, error)) *Journal {
	j := newJournal(target, onCommit)
	go j.run()
	return j
}

// NewLazyJournal starts one for records that a crash may lose. While it is busy it rests
// between commits, for up to LongestRest, unless somebody waits.
func NewLazyJournal(target Committer) *Journal {
	j := newJournal(target, nil)
	j.hurry, j.rests = make(chan struct{}, 1), &rester{}
	go j.run()
	return j
}

func newJournal(target Committer, onCommit func(Batch, error)) *Journal {
	return &Journal{
		target:   target,
		onCommit: onCommit,
		wake:     make(chan struct{}, 1),
		closing:  make(chan struct{}),
		closed:   make(chan struct{}),
		progress: make(chan struct{}),
	}
}

// Append queues changes as one atomic batch, and returns at once.
func (j *Journal) Append(changes ...Change) Batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending = append(j.pending, slices.Clone(changes))
	j.backlog += sizeOf(changes)
	j.appended++
	if nudge(j.wake); j.backlog > restingBacklog {
		nudge(j.hurry)
	}
	return j.appended
}

func nudge(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// Last is the latest batch appended.
func (j *Journal) Last() Batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.appended
}

// Backlog is the number of bytes not yet durable, and the error if the latest commit failed.
func (j *Journal) Backlog() (size int, failure error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.backlog, j.failure
}

// Stalled is how long the commit under way has taken so far.
func (j *Journal) Stalled() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.since.IsZero() {
		return 0
	}
	return time.Since(j.since)
}

// Wait returns nil once the batch is durable. While commits are failing it returns
// their error instead of waiting; the batch stays queued, and may still be saved.
func (j *Journal) Wait(ctx context.Context, batch Batch) error {
	for {
		j.mu.Lock()
		durable, failure, progress := j.durable, j.failure, j.progress
		j.mu.Unlock()
		if durable >= batch {
			return nil
		}
		if failure != nil {
			return failure
		}
		nudge(j.hurry)
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close makes one last attempt at what is queued, and stops the journal. Call it once.
func (j *Journal) Close() error {
	close(j.closing)
	<-j.closed
	var err error
	for more := true; more && err == nil; {
		_, more, err = j.commit()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failure = ErrClosed
	close(j.progress)
	return err
}

func (j *Journal) run() {
	defer close(j.closed)
	var retry <-chan time.Time
	for wake := j.wake; ; {
		select {
		case <-wake:
		case <-retry:
		case <-j.closing:
			return
		}
		wake, retry = j.wake, nil
		changes, more, err := j.commit()
		if err != nil {
			wake, retry = nil, time.After(retryPause)
			continue
		}
		if j.rest(changes); more {
			nudge(j.wake)
		}
	}
}

func (j *Journal) rest(changes int) {
	if j.rests == nil {
		return
	}
	select {
	case <-time.After(j.rests.after(changes, time.Now())):
	case <-j.hurry:
	case <-j.closing:
	}
}

// commit makes one attempt. It counts the changes that it saved, and reports whether any batch is left.
func (j *Journal) commit() (count int, more bool, err error) {
	j.mu.Lock()
	batches, before := slices.Clip(j.pending), j.durable
	if len(batches) == 0 {
		j.mu.Unlock()
		return 0, false, nil
	}
	j.since = time.Now()
	j.mu.Unlock()

	saved, err := j.target.CommitBatches(batches)
	if j.onCommit != nil {
		j.onCommit(before+Batch(saved), err)
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	for _, changes := range batches[:saved] {
		count, j.backlog = count+len(changes), j.backlog-sizeOf(changes)
	}
	clear(j.pending[:saved])
	j.pending, j.durable, j.failure, j.since = j.pending[saved:], before+Batch(saved), err, time.Time{}
	close(j.progress)
	j.progress = make(chan struct{})
	return count, len(j.pending) > 0, err
}

func sizeOf(changes []Change) (size int) {
	for _, change := range changes {
		size += change.size()
	}
	return size
}
