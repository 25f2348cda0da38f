package cluster

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestARollAgreesWithAMapAtAnyLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var r roll
	want := map[yarn.ContainerID]*container{}
	for range 2000 {
		id := yarn.ContainerID{Epoch: random.Int32N(2), Sequence: random.Int64N(shortRoll)}
		id.Attempt.Application.Sequence = random.Int32N(2)
		if got := r.find(id); got != want[id] {
			t.Fatalf("among %d, %s is %p, want %p", len(r), id, got, want[id])
		}
		if k := want[id]; k != nil {
			r.remove(k)
			delete(want, id)
		} else {
			want[id] = &container{id: id}
			r.add(want[id])
		}
		if !slices.Equal(r, inOrder(want)) {
			t.Fatalf("after %s, the roll has %d of %d, or is out of order", id, len(r), len(want))
		}
	}
}
