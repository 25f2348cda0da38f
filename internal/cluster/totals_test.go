package cluster

import (
	"testing"
	"time"
)

func TestARateIsOfTheLastWholeSecond(t *testing.T) {
	var r rate
	at := func(millis int64) time.Time { return time.UnixMilli(1e12 + millis) }
	for _, millis := range []int64{0, 500, 999, 1000} {
		r.add(at(millis))
	}
	for millis, want := range map[int64]int{1999: 3, 2000: 1, 3000: 0} {
		if got := r.last(at(millis)); got != want {
			t.Errorf("at %d ms the rate is %d, not %d", millis, got, want)
		}
	}
}
