package pages

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/browser"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func awaitLocation(t *testing.T, tab *browser.Tab, want string) {
	t.Helper()
	stock.Await(t, "the browser to be at "+want, func() bool {
		return tab.Text("main") != "" && strings.HasSuffix(browser.Get(tab, chromedp.Location()), want)
	})
}

// withACLs makes ann the owner of what she submits, and no administrator.
var withACLs = stock.Settings{
	"yarn.acl.enable": "true", "yarn.admin.acl": "admin", "yarn.scheduler.capacity.root.acl_administer_queue": "admin",
}

func TestFromTheOverviewToAFailureAndItsLog(t *testing.T) {
	t.Parallel()
	s, tab := startSite(t, 1, withACLs), browser.Open(t)
	app := s.run("ann", "nightly-load", "", "bash", "-c", "seq 30000 >&2; no-such-loader")
	s.awaitState(app, "ann", "Failed")

	tab.Visit(s.url + "/?user.name=ann")
	tab.AwaitText("#attention", "nightly-load failed")
	tab.Do(chromedp.Click("#attention a"))
	awaitLocation(t, tab, "/cluster/app/"+app+"?user.name=ann")
	tab.AwaitText("#why .quote", "no-such-loader")
	tab.Do(chromedp.Click("#why .quote a"))
	const lengthOfSeq = 168894
	awaitLocation(t, tab, fmt.Sprintf("/cluster/container/%s/logs/stderr?offset=%d&user.name=ann", containerOf(app, 2), lengthOfSeq))
	tab.AwaitText("main", "no-such-loader")
	wantNoComplaints(t, tab, "on the way")
}

func TestAccessListsAndKilling(t *testing.T) {
	t.Parallel()
	s, tab := startSite(t, 1, withACLs), browser.Open(t)
	app := s.run("ann", "payroll", "", "sh", "-c", "sleep 600 # confidential")
	container, node := containerOf(app, 2), s.Why(t, "127.0.0.1").Subject
	// What was worked out for the owner must not be kept for another.
	s.awaitPage("/cluster/container/"+container+"?user.name=ann", "confidential")
	s.awaitPage("/cluster/node/"+node+"?user.name=ann", container)
	for path, want := range map[string]int{
		"/cluster/app/" + app: http.StatusOK, "/cluster/node/" + node: http.StatusOK, "/cluster/nodes": http.StatusOK, "/cluster/apps": http.StatusOK,
		"/cluster/container/" + container: http.StatusForbidden, "/cluster/appattempt/appattempt" + strings.TrimPrefix(app, "application") + "_000001": http.StatusForbidden,
		"/api/v1/applications/" + app + "/usage": http.StatusForbidden, "/api/v1/containers/" + container + "/usage": http.StatusForbidden,
	} {
		status, body := s.get(path + "?user.name=eve")
		if status != want || strings.Contains(body, "confidential") || strings.Contains(body, "data-kills") || strings.Contains(body, "/logs") || strings.Contains(body, "data-app=") {
			t.Errorf("%s shows eve, with status %d:\n%s", path, status, body)
		}
	}
	s.tour(tab, stop{"application-withheld", "/cluster/app/" + app + "?user.name=eve", []string{"payroll", "The rest is withheld"}})

	tab.Do(chromedp.Click("#withheld button"), chromedp.SendKeys("#identity input", "ann"+kb.Enter))
	awaitLocation(t, tab, app+"?user.name=ann")
	tab.AwaitText("#containers", "Running 2")
	// Enter alone must not kill.
	tab.Do(chromedp.Click("#kill"), chromedp.KeyEvent(kb.Enter))
	if evaluate[bool](tab, `document.querySelector("#killing").open`) {
		t.Error("Enter left the dialog open")
	}
	s.awaitState(app, "ann", "Running")

	tab.Do(chromedp.Click("#kill"))
	tab.AwaitText("#killing", "Kill payroll?")
	tab.Screenshot("kill")
	wantNoComplaints(t, tab, "before the kill")
	evaluate[any](tab, `history.replaceState(null, "", "?user.name=eve"); document.querySelector("[data-kills]").click()`)
	tab.AwaitText("#killing .refusal", "eve")
	evaluate[any](tab, `window.fetch = async () => new Response("This needs a ticket.", {status: 401}); document.querySelector("[data-kills]").click()`)
	tab.AwaitText("#killing .refusal", "This needs a ticket.")
	tab.Visit(s.url + "/cluster/app/" + app + "?user.name=ann")
	tab.Complaints() // of the refusal

	tab.Do(chromedp.Click("#kill"), chromedp.Click("[data-kills]"))
	tab.AwaitText("#state", "Killed")
	tab.AwaitText("#why", "ann")
	if tab.Text("#kill") != "" {
		t.Error("it can be killed again")
	}
	wantNoComplaints(t, tab, "after the kill")
}

func TestPagesRefreshThemselves(t *testing.T) {
	t.Parallel()
	s, tab := startSite(t, 1, nil), browser.Open(t)
	first := s.run("ann", "first", "", "sleep", "600")
	tab.Screen(800, false)
	tab.Visit(s.url + "/cluster/apps")
	tab.Do(chromedp.EmulateViewport(800, 250), chromedp.SendKeys("#filter [name=q]", "half typ"))
	evaluate[any](tab, `document.querySelector("#list a").focus(); getSelection().selectAllChildren(document.querySelector("#list .id"))`)
	const held = `[document.activeElement.textContent, getSelection().toString(), document.querySelector("#filter [name=q]").value, scrollY > 0].join()`

	s.run("ann", "second", "", "sleep", "600")
	tab.AwaitText("#list", "second")
	if got, want := evaluate[string](tab, held), "first,"+first+",half typ,true"; got != want {
		t.Errorf("the focus, selection, typed text and scroll are %q, want %q", got, want)
	}
	wantNoComplaints(t, tab, "while refreshing")
}

func TestAPageOutlastsItsResourceManager(t *testing.T) {
	t.Parallel()
	c, tab := testcluster.Start(t, nil), browser.Open(t)
	tab.Visit("http://" + settingsIn(t, c.ConfDir).WebAddress.String() + "/cluster/nodes")
	tab.AwaitText("#list", "Running")
	c.StopRM()
	tab.AwaitText("#outage", "unreachable")
	tab.AwaitText("#list", "Running")
	tab.Screenshot("unreachable")
	c.StartRM()
	c.AddNode(nil)
	tab.AwaitText("main .tabs", "All 2")
	if outage, pulse := tab.Text("#outage"), tab.Text("#pulse"); outage != "" || pulse != "Live" {
		t.Errorf("it still says %q and %q", outage, pulse)
	}
}

func TestKeyboardAndSearch(t *testing.T) {
	t.Parallel()
	s, tab := startSite(t, 1, nil), browser.Open(t)
	app := s.run("ann", "Weekly report", "", "sleep", "600")
	s.awaitPage("/cluster/app/"+app, containerOf(app, 1))
	node := s.Why(t, "127.0.0.1").Subject

	tab.Visit(s.url + "/cluster")
	tab.Do(chromedp.KeyEvent(kb.Tab))
	tab.AwaitText(":focus", "Skip to the content")
	tab.Do(chromedp.KeyEvent("p"))
	tab.AwaitText("#pulse", "Paused")
	tab.Do(chromedp.KeyEvent("?"))
	tab.AwaitText("#keys[open]", "Next and previous row")
	tab.Do(chromedp.KeyEvent(kb.Escape), chromedp.KeyEvent("ga"))
	tab.AwaitText("h1", "Applications")
	stock.Await(t, "the scripts", func() bool { return tab.Text("#pulse") == "Live" })
	tab.Do(chromedp.KeyEvent("j" + kb.Enter))
	tab.AwaitText("h1", "Weekly report")
	tab.AwaitText("#pulse", "Live")
	// Unlike a keyboard, the driver types the slash as well.
	tab.Do(chromedp.KeyEvent("/" + kb.Backspace + "weekly ann" + kb.Enter))
	awaitLocation(t, tab, "/cluster/apps?q=weekly+ann")
	tab.AwaitText("#list", "Weekly report")
	wantNoComplaints(t, tab, "by keyboard")

	for text, want := range map[string]string{
		"INFO Client: Application report for " + app + " (state: RUNNING)": "/cluster/app/" + app,
		"job" + strings.TrimPrefix(app, "application"):                     "/cluster/app/" + app,
		"/var/log/" + app + "/" + containerOf(app, 1) + "/stderr":          "/cluster/container/" + containerOf(app, 1),
		node: "/cluster/node/" + node, "root.default": "/cluster/queue/root.default", "default": "/cluster/apps",
	} {
		response, err := http.Get(s.url + "/cluster/search?" + url.Values{"q": {text}, "user.name": {"ann"}}.Encode())
		must(t, err)
		must(t, response.Body.Close())
		if at := response.Request.URL; at.Path != want || at.Query().Get("user.name") != "ann" || response.StatusCode != http.StatusOK {
			t.Errorf("%q leads to %s (%s), want %s", text, at, response.Status, want)
		}
	}
	for path, want := range map[string]int{
		"/cluster/apps/NEW_SAVING": 200, "/cluster/apps/finished": 200, "/cluster/nodes/lost?page=99": 200, "/cluster/nodelabels": 200, "/cluster/?span=x": 200,
		"/cluster/apps?from=application_1_0001": 200, "/cluster/app/" + app + "?page=-1&show=x": 200,
		"/cluster/apps?within=x": 400, "/cluster/apps?from=x": 400, "/cluster/app/x": 400, "/cluster/node/x": 400,
		"/cluster/apps/x": 404, "/cluster/x": 404, "/cluster/queue/x": 404, "/cluster/node/x:1": 404, "/cluster/scheduler?label=x": 404, "/cluster/scheduler?resource=x": 404,
	} {
		if status, body := s.get(path); status != want || !strings.Contains(body, "</main>") {
			t.Errorf("%s: status %d, want %d:\n%s", path, status, want, body)
		}
	}
}
