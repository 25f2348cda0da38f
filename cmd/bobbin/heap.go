package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// postponeCollection moves the first garbage collection from a heap of 4 MB to one of 12. The libraries'
// initializers take most of the 4, so it would fall on every short command and on a daemon's first calls.
func postponeCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(300)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
