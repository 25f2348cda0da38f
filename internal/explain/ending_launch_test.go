package explain

import (
	"strings"
	"testing"
)

// test/workloads/storage holds these phrases to what a node says.
func TestServerFailures(t *testing.T) {
	for said, want := range map[string]Code{
		"Access to hdfs://nn/a (1).jar was denied for eve (Permission denied (really)). Nodes read it as the submitter":  codeResourceDenied,
		"The server of hdfs://nn/a (1).jar was unavailable to n1 (gave up at try 9, after 2m0s: refused). Check that it": codeResourceUnavailable,
		"This node is not set up to read hdfs://nn/a (1).jar (cannot read it: encrypted). Change its settings":           codeResourceUnusable,
	} {
		f := launchFailure("It", "n1:8041", "Node n1:8041 could not localize the container's resources: "+said)
		if f.Code != want || !strings.HasSuffix(f.Summary, " hdfs://nn/a (1).jar.") || len(f.Evidence) != 1 || len(f.Advice) == 0 {
			t.Errorf("%s: got %+v", said, f)
		}
	}
}
