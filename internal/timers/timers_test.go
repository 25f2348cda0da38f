package timers

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A line may change what timers cost, and nothing else.
func TestLinesFireAsTheHeapDoes(t *testing.T) {
	const count = 20
	for seed := range uint64(50) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Unix(0, 0)
		var plain, lined Heap
		var lines [2]Line
		var inPlain, inLined [count]Timer
		var want, got []int
		for i := range count {
			inPlain[i] = Timer{Fire: func() { want = append(want, i) }, Fixed: i == 0}
			inLined[i] = Timer{Fire: func() { got = append(got, i) }, Fixed: i == 0}
		}
		for range 500 {
			i, span := random.IntN(count), time.Duration(random.IntN(8))
			switch random.IntN(8) {
			case 0:
				plain.Stop(&inPlain[i])
				lined.Stop(&inLined[i])
			case 1:
				plain.Set(&inPlain[i], now.Add(span))
				lined.Set(&inLined[i], now.Add(span))
			case 2:
				plain.Postpone(span / 4)
				lined.Postpone(span / 4)
			case 3:
				now = now.Add(span)
				plain.FireDue(now)
				lined.FireDue(now)
			default:
				plain.Set(&inPlain[i], now.Add(5+span/3))
				lined.SetInLine(&lines[i%2], &inLined[i], now.Add(5+span/3))
			}
			if !slices.Equal(got, want) || !lined.Next().Equal(plain.Next()) || lined.Len() != plain.Len() || inLined[i].IsSet() != inPlain[i].IsSet() {
				t.Fatalf("seed %d: %v have fired and %d are set, the next for %v; want %v, %d and %v", seed, got, lined.Len(), lined.Next(), want, plain.Len(), plain.Next())
			}
		}
		if len(got) == 0 {
			t.Fatalf("seed %d: nothing fired", seed)
		}
	}
}
