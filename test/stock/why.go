package stock

import (
	"encoding/json"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/explain"
)

// Why runs `bobbin why --json` against the cluster. It fails the test unless that answers.
func (c *Cluster) Why(t testing.TB, subject string) explain.Explanation {
	t.Helper()
	cmd := BobbinCommand(t, "why", "--json", "--conf", c.ConfDir, "--", subject)
	var e explain.Explanation
	must(t, json.Unmarshal([]byte(Output(t, cmd)), &e))
	return e
}
