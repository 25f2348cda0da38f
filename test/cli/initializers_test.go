package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// Every command, daemon and localizer pays for every package's initializers. Use package lazy, or sync.OnceValue.
func TestInitializersAllocateLittle(t *testing.T) {
	const limit = 64 << 10
	cmd := stock.Command(t, "env", "GODEBUG=inittrace=1", stock.Binary(t), "version")
	trace, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, trace)
	}
	checked := 0
	for line := range strings.Lines(string(trace)) {
		var (
			name      string
			at, took  float64
			allocated int
		)
		_, err := fmt.Sscanf(line, "init github.com/bobbin-cluster/bobbin/%s @%f ms, %f ms clock, %d bytes", &name, &at, &took, &allocated)
		if err != nil || name == "internal/hadoop/pb" { // which is generated
			continue
		}
		if checked++; allocated > limit {
			t.Errorf("%s allocates %d KiB before main, and the limit is %d", name, allocated>>10, limit>>10)
		}
	}
	if checked == 0 {
		t.Errorf("no package of ours is in the trace:\n%s", trace)
	}
}
