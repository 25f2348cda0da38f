package pages

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bobbin-cluster/bobbin/test/browser"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// Hadoop's NodeManager serves no ranges, searches or clues. The ResourceManager makes up for that.
func TestLogViewerWithHadoopsNodeManager(t *testing.T) {
	t.Parallel()
	c := stock.StartMixedCluster(t, stock.Bobbin, stock.HadoopYARN, 1, nil)
	c.AwaitListening(t)
	s := &site{Cluster: c, t: t, url: "http://" + c.WebAddress}
	gate := filepath.Join(stock.OpenDir(t), "gate")
	app := s.run("ann", "logs", "", "bash", "-c", `cd "$LOG_DIRS"; echo a short log; touch "$1"; until [ -e "$0" ]; do sleep 0.2; done`, gate, hostileName)
	container := containerOf(app, 2)
	api := "/api/v1/containers/" + container + "/logs"
	s.awaitPage(api, "onerror")
	s.awaitPage(api+"/stdout/search?q=short", `"offset":2,`)

	v := logViewer{browser.Open(t), t, filepath.Join(s.Dir, "node1", "logs", app, container)}
	end := v.write("stderr", 0, logLines(0, 12_000)+logTrace+logLines(12_000, 5000))
	v.write(hostileName, 0, hostileLine+"\n")
	v.Screen(1280, false)
	v.Visit(s.url + "/cluster/container/" + container + "/logs")
	v.awaitOnScreen("line 16999.")
	v.write("stderr", end, logLines(17_000, 1))
	v.awaitOnScreen("line 17000.")
	v.press("e")
	v.awaitOnScreen("OutOfMemoryError")
	v.fill("/", "line 300."+kb.Enter)
	v.awaitOnScreen("line 300.")
	v.press("]]")
	v.awaitOnScreen(hostileLine)

	must(t, os.WriteFile(gate, nil, 0o644))
	v.AwaitText("#log-state", "Ended")
	s.awaitState(app, "ann", "Succeeded")
	v.Visit(fmt.Sprintf("%s/cluster/container/%s/logs/stderr?offset=%d", s.url, container, len(logLines(0, 9000))))
	v.AwaitText("#log-rows .here", "line 9000.")
}
