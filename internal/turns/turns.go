// Package turns bounds the questions that are out at once to something slow, such as DNS, a directory or a site's script.
package turns

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// AtOnce is how many look-ups of one kind may run.
	AtOnce = 16
	// timeout bounds a look-up, and again the wait for its turn.
	timeout = 8 * time.Second
)

var (
	// ErrNoAnswer is the cause of the context of a look-up that has taken too long.
	ErrNoAnswer = fmt.Errorf("no answer within %s", timeout)
	// ErrBusy says nothing of the answer, so it is worth asking again.
	ErrBusy = errors.New("too many look-ups are waiting")
)

// A Line is for one kind of look-up.
type Line chan struct{}

// NewLine has nobody in it.
func NewLine() Line { return make(Line, AtOnce) }

// Take runs a look-up when its turn comes.
func (l Line) Take(ctx context.Context, lookUp func(context.Context) error) error {
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
	case <-time.After(timeout):
		return ErrBusy
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, ErrNoAnswer)
	defer cancel()
	return lookUp(ctx)
}
