package interop

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/browser"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	//go:embed testdata/honest.html
	honestPage string
	//go:embed testdata/hostile.js
	hostileScript string
)

// A proxySite is a cluster as its users know it, from a directory of settings.
type proxySite struct {
	*client.Client
	// web is the ResourceManager's URL.
	web string
}

func openProxySite(t *testing.T, confDir string) proxySite {
	t.Helper()
	return proxySite{drive.Connect(t, confDir), "http://" + drive.Setting(t, confDir, "yarn.resourcemanager.webapp.address")}
}

// serve runs an unmanaged ApplicationMaster that has this page.
func (s proxySite) serve(t *testing.T, page http.HandlerFunc) yarn.ApplicationID {
	t.Helper()
	server := httptest.NewServer(page)
	t.Cleanup(server.Close)
	id := drive.Submit(t, s.Client, yarn.Submission{Unmanaged: true})
	drive.Register(t, s.Client, id, yarn.Endpoint{TrackingURL: server.URL})
	return id
}

// pageServer has a page at its root, and otherwise says what it was asked.
func pageServer(page string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, page)
		case "/module.js":
			w.Header().Set("Content-Type", "text/javascript")
			fmt.Fprint(w, `export const imported = "module";`)
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: event\n\n")
		case "/moved":
			http.Redirect(w, r, cmp.Or(r.FormValue("to"), "/api/moved"), http.StatusFound)
		default:
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %s [%s] %s", r.Method, r.RequestURI, body, r.Header.Get("Cookie"))
		}
	}
}

func TestProxyInABrowser(t *testing.T) {
	t.Parallel()
	cluster := stock.StartCluster(t, stock.Bobbin, 0, stock.Settings{"bobbin.web.host-names": "rm.test"})
	cluster.AwaitListening(t)
	site := openProxySite(t, cluster.ConfDir)

	// To a name, over plain HTTP, the browser sends none of the Sec-Fetch headers that it sends to loopback.
	for _, host := range []string{"127.0.0.1", "rm.test"} {
		t.Run(host, func(t *testing.T) {
			tab, web := browser.Open(t), strings.Replace(site.web, "127.0.0.1", host, 1)
			anHonestPageWorks(t, tab, site, web)
			aHostilePageFails(t, tab, site, web)
		})
	}
}

func anHonestPageWorks(t *testing.T, tab *browser.Tab, site proxySite, web string) {
	home := fmt.Sprintf("%s/proxy/%s/?user.name=ann", web, site.serve(t, pageServer(honestPage)))
	tab.Visit(home)
	tab.AwaitText("#found", strings.Join([]string{
		"module CSS1Compat 1 2 c=3",
		"GET /api?q=a%20b [] proxy-user=ann",
		"GET /api/moved [] proxy-user=ann",
		"PUT /api [{}] proxy-user=ann",
		"DELETE /api [] proxy-user=ann",
		"event",
	}, "\n"))
	if complaints := tab.Complaints(); len(complaints) > 0 {
		t.Errorf("the browser complains of %q", complaints)
	}
	for control, want := range map[chromedp.CSS]string{"button": "POST /sent [field=filled] proxy-user=ann", "a": "GET /linked [] proxy-user=ann"} {
		tab.Visit(home)
		tab.Do(chromedp.Click(control))
		tab.AwaitText("body", want)
	}
}

func aHostilePageFails(t *testing.T, tab *browser.Tab, site proxySite, web string) {
	tab.Visit(web + "/isActive")
	browser.Get(tab, chromedp.Evaluate[string](`document.cookie = "session=secret; path=/"`))
	var posted, sawCookie atomic.Bool
	victim := site.serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posted.Store(true)
		}
		pageServer("a secret")(w, r)
	})
	attack := fmt.Sprintf(`(%s)(%q, %q).then(worked => document.body.innerText = "worked: [" + worked + "]")`, hostileScript, web, victim)
	hostile := site.serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), "secret") {
			sawCookie.Store(true)
		}
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "replaced", Path: "/"})
		pageServer("<!doctype html><body><script>"+attack+"</script>")(w, r)
	})
	outcome := func() string {
		tab.AwaitText("body", "worked: [")
		report, err := site.Application(t.Context(), victim)
		must(t, err)
		return fmt.Sprintf("%s, posted: %t, %s", tab.Text("body"), posted.Load(), report.State)
	}

	tab.Visit(fmt.Sprintf("%s/proxy/%s/", web, hostile))
	if got, want := outcome(), "worked: [], posted: false, RUNNING"; got != want || sawCookie.Load() {
		t.Errorf("through the proxy: got %q, want %q; its server saw the cookie: %t", got, want, sawCookie.Load())
	}

	// The same script does it all from the ResourceManager's own origin, where Hadoop would have served it.
	tab.Visit(web + "/isActive")
	browser.Get(tab, chromedp.Evaluate[bool](fmt.Sprintf(`history.pushState(null, "", "/proxy/%s/"); %s; true`, hostile, attack)))
	if got, want := outcome(), "worked: [api page page-by-own-pass page-by-redirect frame popup cookie], posted: true, KILLED"; got != want {
		t.Errorf("unsandboxed: got %q, want %q", got, want)
	}
}
