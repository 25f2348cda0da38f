package ipc

import (
	"context"
	"sync"
)

// budget counts the memory that a server's connections share.
//
// Requests claim it piece by piece as they arrive, so several could each hold a
// part and wait for the rest for ever. To prevent that, one claim at a time may
// overdraw. Replies exist before they are counted, and waiting would free
// nothing, so they are admitted up to twice the limit and refused beyond it.
type budget struct {
	limit int

	mu        sync.Mutex
	used      int
	overdrawn *claim
	waiting   int
	released  chan struct{} // closed at the next release; nil if nobody asked
}

// claim is one call's part of a budget.
type claim struct{ bytes int }

// take adds n bytes to a claim, waiting until they are free.
func (b *budget) take(ctx context.Context, c *claim, n int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.used+n > b.limit && b.overdrawn != c {
		if b.overdrawn == nil {
			b.overdrawn = c
			break
		}
		if b.released == nil {
			b.released = make(chan struct{})
		}
		released := b.released
		b.waiting++
		b.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
		}
		b.mu.Lock()
		b.waiting--
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	b.used += n
	c.bytes += n
	return nil
}

// takeNow adds n bytes to a claim unless the budget is spent twice over.
func (b *budget) takeNow(c *claim, n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used/2 >= b.limit {
		return false
	}
	b.used += n
	c.bytes += n
	return true
}

// release gives back all of a claim.
func (b *budget) release(c *claim) {
	if c.bytes == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= c.bytes
	c.bytes = 0
	if b.overdrawn == c {
		b.overdrawn = nil
	}
	if b.released != nil {
		close(b.released)
		b.released = nil
	}
}

// scarce reports whether memory that a slow peer holds is needed elsewhere.
func (b *budget) scarce() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waiting > 0 || b.used > b.limit
}
