package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsPostponed(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	runtime.GC() // so that none is due
	if postponeCollection(); gcPercent() <= 100 {
		t.Fatalf("the percentage is still %d", gcPercent())
	}
	for deadline := time.Now().Add(time.Minute); gcPercent() != 100; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("after many collections the percentage is %d", gcPercent())
		}
	}
}

func TestGOGCIsObeyedFromTheStart(t *testing.T) {
	t.Setenv("GOGC", "50")
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	if postponeCollection(); gcPercent() != 50 {
		t.Errorf("the percentage is %d", gcPercent())
	}
}
