// Package incidents retells what has gone wrong for people on YARN, with stock clients against
// Bobbin's daemons, and checks what Bobbin does instead.
package incidents

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
