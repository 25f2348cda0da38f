package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bobbin-cluster/bobbin/internal/turns"
)

const (
	maxRemembered = 50_000
	// maxName is the longest that a user's or a host's can be.
	maxName = 255
)

// A memo remembers what a directory says of names. While the directory fails, its last answer stands.
type memo[T any] struct {
	what   string
	lookUp func(ctx context.Context, name string) ([]T, error)
	log    *slog.Logger

	flights singleflight.Group
	line    turns.Line

	mu    sync.Mutex
	known map[string]answer[T]
	// epoch rises to make every answer old, even one that is on its way.
	epoch int
}

type answer[T any] struct {
	values []T
	// err is set only if the directory has never answered.
	err     error
	epoch   int
	expires time.Time
}

// lifetimes are how long an answer is kept, and how long an empty one or a failure.
type lifetimes struct {
	full, empty time.Duration
	// lingers lets an answer that has run out serve while the next is on its way.
	lingers bool
}

func newMemo[T any](what string, lookUp func(context.Context, string) ([]T, error), log *slog.Logger) *memo[T] {
	return &memo[T]{what: what, lookUp: lookUp, log: log, line: turns.NewLine(), known: map[string]answer[T]{}}
}

func (m *memo[T]) expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
}

// find returns a slice that the caller must not change.
func (m *memo[T]) find(ctx context.Context, name string, keep lifetimes) ([]T, error) {
	if len(name) > maxName {
		return nil, nil
	}
	m.mu.Lock()
	last, asked := m.known[name]
	epoch := m.epoch
	m.mu.Unlock()
	if last.epoch == epoch && time.Now().Before(last.expires) {
		return last.values, last.err
	}
	// The outcome is shared, so the look-up does not end with one caller's context.
	flight := m.flights.DoChan(fmt.Sprint(epoch, " ", name), func() (any, error) {
		values, err := m.ask(context.WithoutCancel(ctx), name)
		next := answer[T]{values, err, epoch, time.Now().Add(keep.full)}
		if err != nil || len(values) == 0 {
			next.expires = time.Now().Add(keep.empty)
		}
		if err != nil {
			m.log.Warn("cannot look up "+m.what, "name", name, "error", err)
			if asked && last.err == nil {
				next.values, next.err = last.values, nil
			}
		}
		if !errors.Is(err, turns.ErrBusy) { // which says nothing of the directory
			m.remember(name, next)
		}
		return next.values, next.err
	})
	if keep.lingers && last.epoch == epoch && len(last.values) > 0 {
		return last.values, nil
	}
	select {
	case outcome := <-flight:
		return outcome.Val.([]T), outcome.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (m *memo[T]) ask(ctx context.Context, name string) (values []T, err error) {
	err = m.line.Take(ctx, func(ctx context.Context) (err error) {
		values, err = m.lookUp(ctx, name)
		return err
	})
	return values, err
}

func (m *memo[T]) remember(name string, a answer[T]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.known) == maxRemembered {
		clear(m.known)
	}
	m.known[name] = a
}
