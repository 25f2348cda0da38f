package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// firstGrowth moves the first collection from a heap of 4 MB to one of 12. The libraries' initializers
	// take most of the 4, so it would fall on every short command and on a daemon's first calls.
	firstGrowth = 300
	// After that the heap may double between collections, as is usual, while that adds no more than
	// ampleGarbage. A larger one is mostly containers, which last, so it need not grow by more than a third.
	usualGrowth, leastGrowth = 100, 33
	ampleGarbage             = 40 << 20
)

// tuneCollector sets, in percent, how far the heap may grow before each collection, unless GOGC does.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(firstGrowth)
		afterCollection(firstGrowth)
	}
}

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

func growthFor(live uint64) int {
	return int(max(min(100*ampleGarbage/max(live, 1), usualGrowth), leastGrowth))
}
