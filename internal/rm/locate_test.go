package rm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/turns"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestRacks(t *testing.T) {
	m := newManaged(t, map[string]string{"core-site.xml": properties("net.topology.script.file.name=DIR/rack"), "rack": `#!/bin/sh
case $1 in
*.1) printf '/east/a/\r\n' ;;
*.2) echo /east; echo 'no such host' >&2; exit 3 ;;
*.3) echo east ;;
*.4) head -c 9000000 /dev/zero | tr '\0' / ;;
esac`})
	for last, want := range map[int]string{1: "/east/a", 2: "/default-rack", 3: "/default-rack", 4: "/default-rack", 5: "/default-rack"} {
		id := yarn.NodeID{Host: fmt.Sprint("127.0.0.", last), Port: 1}
		if m.join(id); m.nodeReport(id).Rack != want {
			t.Errorf("%s is in %.100s, want %s", id, m.nodeReport(id).Rack, want)
		}
	}
	if logs := m.logs.String(); strings.Count(logs, "cannot find a node's rack") != 4 || !strings.Contains(logs, "no such host") {
		t.Errorf("the log:\n%s", logs)
	}

	m.write("core-site.xml", properties("net.topology.node.switch.mapping.impl=org.apache.hadoop.net.TableMapping", "net.topology.table.file.name=DIR/table"))
	m.write("table", "127.0.0.1\t/west\n")
	m.start()
	if m.join(someNode); m.nodeReport(someNode).Rack != "/west" {
		t.Errorf("by the table it is in %s", m.nodeReport(someNode).Rack)
	}
}

func TestARackScriptIsStoppedAndGivenOnlyHostNames(t *testing.T) {
	script := filepath.Join(t.TempDir(), "rack")
	must(t, os.WriteFile(script, []byte("#!/bin/sh\ntouch $0.ran\nsleep 600\n"), 0o700))
	if _, err := runRackScript(t.Context(), script, "a b"); err == nil || !strings.Contains(err.Error(), "not a host name") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	failure := make(chan error)
	go func() { _, err := runRackScript(ctx, script, "n1"); failure <- err }()
	stock.Await(t, "the script to run", func() bool { _, err := os.Stat(script + ".ran"); return err == nil })
	cancel(turns.ErrNoAnswer)
	if err := <-failure; err == nil || !strings.Contains(err.Error(), "no answer within") {
		t.Errorf("got %v", err)
	}
}

func TestACrowdOfNodesWaitsForItsRacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rm := &RM{locator: newLocator(config.Racks{Script: "rack"})}
		for range turns.AtOnce {
			rm.locator.runs <- struct{}{}
		}
		if _, err := rm.stepLocated(t.Context(), &cluster.Registration{ID: someNode}, nil); !errors.Is(err, turns.ErrBusy) {
			t.Errorf("got %v", err)
		}
	})
}
