package archive

import (
	"fmt"
	"math"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Stores that were released have these keys.
func TestKeysArePaddedAsPrintfDoes(t *testing.T) {
	for _, n := range []int64{0, 1, 42, 99_999, 1_700_000_000_000, math.MaxInt64, -1, -123_456, math.MinInt64} {
		small := int32(n)
		id := yarn.ContainerID{Attempt: yarn.AttemptID{Application: yarn.ApplicationID{ClusterTimestamp: n, Sequence: small}, Number: small}, Epoch: small, Sequence: n}
		if got, want := containerKey(containerPrefix, id), fmt.Sprintf("container/%019d-%010d/%010d/%07d-%013d", n, small, small, small, n); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
