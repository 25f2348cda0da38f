package rm

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestASilentNodeIsNamedAndNotWaitedFor(t *testing.T) {
	node, f := silentPort(t), newFixture(t)
	live := make([]yarn.ContainerReport, maxAskedAbout+1)
	for i := range live {
		live[i].Node = node
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	unknown := strings.Join(f.addLiveEvidence(ctx, "alice", live), "\n")
	for _, phrase := range []string{"only the oldest 4000", "with running containers, 1 in 1 did not say", node.String()} {
		if !strings.Contains(unknown, phrase) {
			t.Errorf("no %q in %s", phrase, unknown)
		}
	}
}
