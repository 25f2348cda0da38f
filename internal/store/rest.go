package store

import (
	"math"
	"time"
)

// A commit rewrites every page that it touches, so a few large ones cost far less than many small ones.
const (
	// Changes count as recent for about this long.
	recency = 5 * time.Second
	// Each recent change beyond the first number adds the second to a rest.
	quietChanges  = 1000
	restPerChange = 250 * time.Microsecond
	// LongestRest is how far behind a lazy journal lets itself fall, unless its backlog reaches restingBacklog first.
	LongestRest    = 5 * time.Second
	restingBacklog = 8 << 20
)

// A rester says how long a lazy journal pauses after a commit: not at all under 200 changes a second, and longest from about 4,000.
type rester struct {
	recent float64
	last   time.Time
}

func (r *rester) after(changes int, now time.Time) time.Duration {
	r.recent, r.last = r.recent*math.Exp(-float64(now.Sub(r.last))/float64(recency))+float64(changes), now
	return min(time.Duration(max(r.recent-quietChanges, 0)*float64(restPerChange)), LongestRest)
}
