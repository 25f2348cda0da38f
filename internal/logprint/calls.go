package logprint

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxCalls is how many questions are put to nodes at a time.
const maxCalls = 16

func atOnce[T any](all []T, do func(int, *T)) {
	var calls errgroup.Group
	calls.SetLimit(maxCalls)
	for i := range all {
		calls.Go(func() error { do(i, &all[i]); return nil })
	}
	_ = calls.Wait() // none fails
}

// A silence is why a node is left alone, and until when.
type silence struct {
	err   error
	until time.Time
}

// call asks a node until it answers or the retries are spent. It is then left alone for ten times as long as that took,
// so that a dead node's other containers cost nothing, and one that hangs does not hold up a follower for long.
func (p *Printer) call(ctx context.Context, node yarn.NodeID, retries int, ask func() error) error {
	p.mu.Lock()
	last := p.silent[node]
	p.mu.Unlock()
	began := time.Now()
	if began.Before(last.until) {
		return last.err
	}
	err := ask()
	for ; errors.Is(err, logread.ErrNoAnswer) && retries != 0; retries-- {
		peer.Sleep(ctx, p.Pause, nil)
		err = ask()
	}
	if errors.Is(err, logread.ErrNoAnswer) && node != (yarn.NodeID{}) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.silent == nil {
			p.silent = map[yarn.NodeID]silence{}
		}
		p.silent[node] = silence{err, time.Now().Add(10 * time.Since(began))}
	}
	return err
}
