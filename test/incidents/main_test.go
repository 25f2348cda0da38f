// Package incidents retells what has gone wrong for people on YARN, with stock clients against
// Bobbin's daemons, and checks what Bobbin does instead.
package incidents

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) {
	stock.Main(m)
	// Only a whole run can tell, and only under CI is nothing skipped.
	whole := os.Getenv("CI") == "true"
	for _, name := range []string{"test.run", "test.skip", "test.list"} {
		whole = whole && flag.Lookup(name).Value.String() == ""
	}
	if codes := followed.lacking(); whole && len(codes) > 0 {
		fmt.Println("FAIL: no test that passed has followed the advice of", codes)
		os.Exit(1)
	}
}

var must = check.OK
