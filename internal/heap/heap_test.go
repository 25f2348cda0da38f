package heap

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
	if Tune(); gcPercent() <= 100 {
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
	if Tune(); gcPercent() != 50 {
		t.Errorf("the percentage is %d", gcPercent())
	}
}

func TestALargeHeapGrowsByLess(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 100, 40: 100, 80: 50, 256: 33, 1 << 20: 33} {
		if got := growthFor(liveMiB << 20); got != want {
			t.Errorf("%d MiB may grow by %d%%, want %d%%", liveMiB, got, want)
		}
	}
}

func TestANodeLeavesLessRoomForGarbage(t *testing.T) {
	BeFrugal()
	defer frugal.Store(false)
	if small, large := growthFor(12<<20), growthFor(24<<20); small != 100 || large != 50 {
		t.Errorf("12 MiB may grow by %d%%, and 24 by %d%%", small, large)
	}
}
