package ipc

import (
	"iter"
	"sync"
)

// spareStacks is how many are kept between calls.
const spareStacks = 64

// stacks are lent to brief calls. A new goroutine has to grow its stack and wakes another thread, and the
// connection's own would stay grown, and be cold in the cache. A switch to a coroutine costs none of that.
type stacks struct {
	mu    sync.Mutex
	spare []*stack // the warmest is last
}

type stack struct {
	call   *call
	resume func() (struct{}, bool)
	stop   func()
}

// run returns once the call is answered.
func (s *stacks) run(c *call) {
	borrowed := s.borrow()
	borrowed.call = c
	borrowed.resume()
	borrowed.call = nil

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spare) == spareStacks {
		borrowed.stop()
		return
	}
	s.spare = append(s.spare, borrowed)
}

func (s *stacks) borrow() *stack {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.spare) - 1; last >= 0 {
		warmest := s.spare[last]
		s.spare = s.spare[:last]
		return warmest
	}
	fresh := &stack{}
	fresh.resume, fresh.stop = iter.Pull(func(yield func(struct{}) bool) {
		for more := true; more; more = yield(struct{}{}) {
			fresh.call.run()
		}
	})
	return fresh
}

// close comes after the last call.
func (s *stacks) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spare := range s.spare {
		spare.stop()
	}
	s.spare = nil
}
