package cluster

import (
	"container/heap"
	"slices"
	"time"
)

// timer is a deadline, kept inside the thing that it ends.
type timer struct {
	fire func()
	at   time.Time
	// serial orders timers that are due together. position is 1 + the heap index, or 0 if not set.
	serial   uint64
	position int
}

func (t *timer) isSet() bool { return t.position != 0 }

// timers is a heap with the earliest deadline on top.
type timers struct {
	pending []*timer
	serial  uint64
}

// set starts a timer, or moves it.
func (ts *timers) set(t *timer, at time.Time) {
	ts.serial++
	t.at, t.serial = at, ts.serial
	if !t.isSet() {
		heap.Push(ts, t)
	} else {
		heap.Fix(ts, t.position-1)
	}
}

func (ts *timers) stop(t *timer) {
	if t.isSet() {
		heap.Remove(ts, t.position-1)
	}
}

func (ts *timers) next() time.Time {
	if len(ts.pending) == 0 {
		return time.Time{}
	}
	return ts.pending[0].at
}

func (ts *timers) fireDue(now time.Time) {
	for len(ts.pending) > 0 && !ts.pending[0].at.After(now) {
		heap.Pop(ts).(*timer).fire()
	}
}

func (ts *timers) Len() int { return len(ts.pending) }

func (ts *timers) Less(i, j int) bool {
	a, b := ts.pending[i], ts.pending[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.serial < b.serial
}

func (ts *timers) Swap(i, j int) {
	p := ts.pending
	p[i], p[j] = p[j], p[i]
	p[i].position, p[j].position = i+1, j+1
}

func (ts *timers) Push(x any) {
	t := x.(*timer)
	ts.pending = append(ts.pending, t)
	t.position = len(ts.pending)
}

func (ts *timers) Pop() any {
	last := len(ts.pending) - 1
	t := ts.pending[last]
	ts.pending, t.position = slices.Delete(ts.pending, last, last+1), 0
	return t
}
