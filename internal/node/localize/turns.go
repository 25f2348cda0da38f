package localize

import (
	"context"
	"sync"
)

// turns bounds how much of something each user does at once.
type turns struct {
	limit int

	mu     sync.Mutex
	queues map[string]*queue // only of users who have or want a turn
}

type queue struct {
	members int // guarded by turns.mu
	taken   chan struct{}
}

func newTurns(limit int) *turns { return &turns{limit: limit, queues: map[string]*queue{}} }

func (t *turns) take(ctx context.Context, user string) (done func(), err error) {
	t.mu.Lock()
	q := t.queues[user]
	if q == nil {
		q = &queue{taken: make(chan struct{}, t.limit)}
		t.queues[user] = q
	}
	q.members++
	t.mu.Unlock()

	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if q.members--; q.members == 0 {
			delete(t.queues, user)
		}
	}
	select {
	case q.taken <- struct{}{}:
		return func() { <-q.taken; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
