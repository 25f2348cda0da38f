// Package timers keeps deadlines for code that reads no clock. It is pure.
package timers

import (
	"container/heap"
	"slices"
	"time"
)

// Timer is a deadline, kept inside the thing that it ends.
type Timer struct {
	Fire func()
	// Fixed is for a time of day, which Postpone leaves alone.
	Fixed bool
	at    time.Time
	// serial orders timers that are due together. position is 1 + the heap index, or 0 if not set.
	serial   uint64
	position int
	// These are set instead of position while it is in a line.
	line          *Line
	before, after *Timer
}

// IsSet reports whether the timer has yet to fire.
func (t *Timer) IsSet() bool { return t.position != 0 || t.line != nil }

func (t *Timer) precedes(other *Timer) bool {
	order := t.at.Compare(other.at)
	return order < 0 || order == 0 && t.serial < other.serial
}

// At is when the timer is due, or last was.
func (t *Timer) At() time.Time { return t.at }

// Heap holds the timers that are set. The zero value is ready.
type Heap struct {
	pending byDeadline
	serial  uint64
	lines   []*Line
	lined   int // timers
}

// Set starts a timer, or moves it.
func (h *Heap) Set(t *Timer, at time.Time) {
	if t.line != nil {
		h.Stop(t)
	}
	h.serial++
	t.at, t.serial = at, h.serial
	if t.IsSet() {
		heap.Fix(&h.pending, t.position-1)
	} else {
		heap.Push(&h.pending, t)
	}
}

// Stop does nothing to a timer that is not set.
func (h *Heap) Stop(t *Timer) {
	if t.line != nil {
		t.line.remove(t)
		h.lined--
	} else if t.IsSet() {
		heap.Remove(&h.pending, t.position-1)
	}
}

// Postpone moves every timer that is not Fixed.
func (h *Heap) Postpone(by time.Duration) {
	for _, t := range h.pending {
		if !t.Fixed {
			t.at = t.at.Add(by)
		}
	}
	heap.Init(&h.pending)
	for _, l := range h.lines {
		for t := l.first; t != nil; t = t.after {
			t.at = t.at.Add(by)
		}
	}
}

// Len counts the timers that are set.
func (h *Heap) Len() int { return len(h.pending) + h.lined }

// Next is the earliest deadline, or zero if there is none.
func (h *Heap) Next() time.Time {
	if t := h.earliest(); t != nil {
		return t.at
	}
	return time.Time{}
}

// FireDue fires the timers that are due by now, the earliest first.
func (h *Heap) FireDue(now time.Time) {
	for t := h.earliest(); t != nil && !t.at.After(now); t = h.earliest() {
		h.Stop(t)
		t.Fire()
	}
}

func (h *Heap) earliest() (t *Timer) {
	if len(h.pending) > 0 {
		t = h.pending[0]
	}
	for _, l := range h.lines {
		if l.first != nil && (t == nil || l.first.precedes(t)) {
			t = l.first
		}
	}
	return t
}

type byDeadline []*Timer

func (h byDeadline) Len() int { return len(h) }

func (h byDeadline) Less(i, j int) bool { return h[i].precedes(h[j]) }

func (h byDeadline) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i+1, j+1
}

func (h *byDeadline) Push(x any) {
	t := x.(*Timer)
	*h = append(*h, t)
	t.position = len(*h)
}

func (h *byDeadline) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	*h, t.position = slices.Delete(*h, last, last+1), 0
	return t
}
