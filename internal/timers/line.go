package timers

import "time"

// A Line is for timers that all run for as long. They are then due in the order in which they
// were set, so setting and stopping one costs the same however many there are. The zero value is ready.
type Line struct {
	first, last *Timer
	known       bool // to its Heap
}

// SetInLine is Set. A timer that would be out of order in the line goes in the heap.
func (h *Heap) SetInLine(l *Line, t *Timer, at time.Time) {
	h.Stop(t)
	if t.Fixed || l.last != nil && at.Before(l.last.at) {
		h.Set(t, at)
		return
	}
	if !l.known {
		l.known, h.lines = true, append(h.lines, l)
	}
	h.serial++
	t.at, t.serial, t.line, t.before = at, h.serial, l, l.last
	if l.last == nil {
		l.first = t
	} else {
		l.last.after = t
	}
	l.last = t
	h.lined++
}

func (l *Line) remove(t *Timer) {
	if t.before == nil {
		l.first = t.after
	} else {
		t.before.after = t.after
	}
	if t.after == nil {
		l.last = t.before
	} else {
		t.after.before = t.before
	}
	t.line, t.before, t.after = nil, nil, nil
}
