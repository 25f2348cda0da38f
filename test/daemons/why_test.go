package daemons

import (
	"regexp"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestWhyUnderDev(t *testing.T) {
	const script = `
		"$0" config yarn.resourcemanager.webapp.address
		"$0" why Default --json && "$0" why "$(printf 'no\033[2Jsuch')"
		echo "status $?"
		said=$("$0" run -- sh -c 'exit 3' 2>&1 | sed -n 1p)
		"$0" why $said`
	dev := start(t, "dev", "-Dyarn.resourcemanager.webapp.address=127.0.0.1:0", "--", "sh", "-c", script, stock.Binary(t))
	for _, want := range []string{
		`(?m)^127\.0\.0\.1:[1-9]\d*$`, `"subject": "root.default"`, regexp.QuoteMeta(`"no\x1b[2Jsuch" holds no id`), `(?m)^status 1$`,
		`(?m)^application_\d+_0001, FINISHED`,
	} {
		dev.wantEnd(0, want)
	}
}

func TestWhyWithNothingToAskOrNobodyToAnswer(t *testing.T) {
	address := stock.ReserveAddress(t, "127.0.0.1")
	at := "-Dyarn.resourcemanager.address=" + address
	start(t, "why", at).wantEnd(2, "name an application")
	start(t, "why", at, "root").wantEnd(1, "cannot reach the ResourceManager at "+address+`.*connection refused`)
}
