// Package heap says how far the heap may grow between collections, unless GOGC does.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// firstGrowth moves the first collection from a heap of 4 MB to one of 12. The libraries' initializers
	// take most of the 4, so it would fall on every short command and on a daemon's first calls.
	firstGrowth = 300
	// After that the heap may double between collections, as is usual, while that adds no more than
	// ampleGarbage. A larger one is mostly containers, which last, so it need not grow by more than a third.
	usualGrowth, leastGrowth = 100, 33
	ampleGarbage             = 40 << 20
	frugalGarbage            = 12 << 20
)

var frugal atomic.Bool

// Tune is called once, as the process starts.
func Tune() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(firstGrowth)
		afterCollection(firstGrowth)
	}
}

// BeFrugal leaves less room for garbage. It is for a node, whose memory its containers could use.
func BeFrugal() { frugal.Store(true) }

func afterCollection(growth int) {
	runtime.AddCleanup(new(*byte), func(growth int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		next := growthFor(live[0].Value.Uint64())
		if next != growth {
			debug.SetGCPercent(next)
		}
		afterCollection(next)
	}, growth)
}

// growthFor is in percent.
func growthFor(live uint64) int {
	garbage := uint64(ampleGarbage)
	if frugal.Load() {
		garbage = frugalGarbage
	}
	return int(max(min(100*garbage/max(live, 1), usualGrowth), leastGrowth))
}
