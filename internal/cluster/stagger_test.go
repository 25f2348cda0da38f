package cluster

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func TestACrowdOfHeartbeatsIsSpreadOut(t *testing.T) {
	const nodes = 1000
	for name, c := range map[string]struct {
		interval, expiry, longest time.Duration
		// together is the most that are told the same.
		together int
	}{
		"one by one":                  {time.Second, time.Hour, 1199 * time.Millisecond, 5},
		"in groups, if they are many": {900 * time.Millisecond, time.Hour, 1100 * time.Millisecond, 50},
		"by a quarter at most":        {400 * time.Millisecond, time.Hour, 500 * time.Millisecond, 550},
		"closer, if they must be":     {200 * time.Millisecond, time.Hour, 250 * time.Millisecond, 750},
		"not towards their expiry":    {time.Second, 5 * time.Second, time.Second, nodes},
	} {
		t.Run(name, func(t *testing.T) {
			crowd := newChorus(t, nodes, c.expiry)
			crowd.cluster.config.Pacing = Pacing{Interval: c.interval}
			crowd.wait(crowd.interval)
			told := map[time.Duration]int{}
			for _, m := range crowd.members {
				orders, err := crowd.heartbeat(m, false)
				if err != nil {
					t.Fatal(err)
				}
				told[orders.Interval]++
			}
			longest, together := slices.Max(slices.Collect(maps.Keys(told))), slices.Max(slices.Collect(maps.Values(told)))
			if longest != c.longest || together != c.together {
				t.Errorf("the longest wait is %v, and %d come back together", longest, together)
			}
			if orders, err := crowd.heartbeat(crowd.members[0], false); err != nil || orders.Interval != c.interval {
				t.Errorf("a node with news is told to wait %v: %v", orders.Interval, err)
			}
		})
	}
}

func TestACrowdThatHasSpreadOutWaitsAsUsual(t *testing.T) {
	crowd := newChorus(t, 500, time.Hour)
	crowd.wait(crowd.interval)
	began, due := crowd.cluster.now, map[*machine]time.Time{}
	for round := range 2 {
		for _, m := range crowd.members {
			crowd.wait(max(due[m].Sub(crowd.cluster.now), 0))
			orders, err := crowd.heartbeat(m, false)
			if err != nil || round == 1 && orders.Interval != time.Second {
				t.Fatalf("in round %d, %s is told to wait %v: %v", round, m.id, orders.Interval, err)
			}
			due[m] = crowd.cluster.now.Add(orders.Interval)
		}
	}
	if took := crowd.cluster.now.Sub(began); took != 1099*time.Millisecond {
		t.Errorf("the last came back after %v", took)
	}
}
