package web_test

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// elsewhere calls from another of loopback's addresses.
func elsewhere() *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext}
}

func TestProxyLendsNobodysIdentity(t *testing.T) {
	s := newSite(t).start(t, nil)
	app, other := s.run(t), s.run(t)
	home := s.rm + "/proxy/" + app.id.String() + "/"
	as := func(user string) http.RoundTripper { return s.as(t, user).Web.Transport(plain()) }
	const browsing, sandboxed = "Accept: text/html", "Origin: null"

	for _, asset := range []string{"main.js", "plot.png"} {
		call(t, plain(), "GET "+home+asset).want(http.StatusUnauthorized)
		call(t, as("bob"), "GET "+home+asset).want(http.StatusForbidden, "bob may not view").lacks("user.name")
		call(t, as("vic"), "GET "+home+asset).want(http.StatusOK, "proxy-user=vic")
	}
	call(t, as("bob"), "GET "+home+"?user.name=alice", browsing).want(http.StatusForbidden)
	call(t, plain(), "GET "+home+"main.js").want(http.StatusUnauthorized)

	issued, err := app.client.NewToken(t.Context(), "alice")
	must(t, err)
	encoded, alice := token.Encode(issued), as("alice")
	for _, a := range []answer{
		call(t, alice, "GET "+home), // with a ticket
		call(t, alice, "GET "+home), // with the cookie
		call(t, as("hue"), "GET "+home+"?doAs=alice"),
		call(t, plain(), "GET "+home+"?delegation="+encoded, "X-Hadoop-Delegation-Token: "+encoded, "Hadoop-YARN-RM-Delegation-Token: "+encoded),
	} {
		a.want(http.StatusOK, "Cookie: proxy-user=alice\r\n").lacks("Negotiate", "hadoop.auth", "doAs", encoded)
	}

	page := call(t, as("vic"), "GET "+home, browsing).want(http.StatusOK, "data-pass")
	pass := "?bobbin.pass=" + regexp.MustCompile(`data-pass="(.*?)"`).FindStringSubmatch(page.body)[1]
	call(t, plain(), "GET "+s.rm+"/proxy/"+other.id.String()+"/?delegation="+encoded, browsing).want(http.StatusOK).lacks("data-pass")
	call(t, plain(), "GET "+s.rm+"/proxy/sandbox.js").want(http.StatusOK)

	// The page's fixtures may now be had from the viewer's address, and nothing else.
	call(t, plain(), "GET "+home+"main.js").want(http.StatusOK).lacks("proxy-user")
	call(t, plain(), "GET "+home+"static/logo.png").want(http.StatusOK)
	call(t, as("bob"), "GET "+home+"main.js").want(http.StatusForbidden)
	call(t, elsewhere(), "GET "+home+"main.js").want(http.StatusUnauthorized)
	for _, address := range []string{home, home + "plot.png", home + "static/../plot.png", s.rm + "/proxy/" + other.id.String() + "/main.js"} {
		call(t, plain(), "GET "+address).want(http.StatusUnauthorized)
	}

	// Its pass has the viewer's rights, to its own application, from that address.
	call(t, plain(), "GET "+home+"api"+pass, sandboxed).want(http.StatusOK, "proxy-user=vic")
	call(t, plain(), "POST "+home+"api"+pass, sandboxed).want(http.StatusForbidden, "vic may not change")
	call(t, elsewhere(), "GET "+home+"api"+pass, sandboxed).want(http.StatusUnauthorized)
	for _, address := range []string{s.rm + "/proxy/" + other.id.String() + "/", s.rm + app.stdout(), home + "../../cluster/apps"} {
		if a := call(t, plain(), "GET "+address+pass, sandboxed); a.status != http.StatusTemporaryRedirect { // to the clean path
			a.want(http.StatusUnauthorized)
		}
	}

	// A browser may add the visitor's ticket to whatever the page asks for.
	call(t, alice, "POST "+s.rm+"/ws/v1/cluster/apps/new-application"+pass, sandboxed).want(http.StatusForbidden, "another origin")
	unseen := []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: no-cors"}
	call(t, alice, "GET "+s.rm+"/proxy/"+other.id.String()+"/jobs/job/kill?id=1", unseen...).want(http.StatusForbidden, "own page")
	call(t, alice, "GET "+s.rm+"/proxy/"+other.id.String()+"/jobs/job/kill/a.png?id=1", unseen...).want(http.StatusForbidden, "own page")
	call(t, alice, "GET "+s.rm+"/proxy/"+other.id.String()+"/jobs/job/kill/a.js?id=1", unseen...).want(http.StatusOK).lacks("id=1", "alice")
	if a := call(t, alice, "GET "+s.rm+app.stdout()+pass, sandboxed); a.header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("the page could read the visitor's logs")
	}
}

func TestDataDoesNotPassForAnAsset(t *testing.T) {
	s := newSite(t).start(t, nil)
	app := s.runWith(t, func(w http.ResponseWriter, r *http.Request) {
		// Each route takes any path below its own, and the others give the type that is asked for.
		route := path.Base(path.Dir(r.URL.Path))
		kinds := map[string]string{"plot": "image/png", "download": "application/octet-stream", "fonts": "application/octet-stream"}
		w.Header().Set("Content-Type", cmp.Or(kinds[route], r.Header.Get("Accept"), "application/json"))
		_, _ = io.WriteString(w, cmp.Or(map[string]string{"fonts": "wOF2 glyphs"}[route], greeting))
	})
	home := "GET " + s.rm + "/proxy/" + app.id.String() + "/"
	call(t, s.as(t, "alice").Web.Transport(plain()), home, "Accept: text/html").want(http.StatusOK, "data-pass")

	call(t, plain(), home+"fonts/a.woff2").want(http.StatusOK, "wOF2 glyphs")
	for _, rest := range []string{"api/a.js", "plot/a.js", "download/a.woff2"} {
		call(t, plain(), home+rest, "Accept: text/javascript").want(http.StatusForbidden).lacks(greeting)
	}
}

// curl and most libraries repeat a header that they do not know to whatever server they are redirected to.
func TestNoRedirectTakesATokenElsewhere(t *testing.T) {
	history := httptest.NewServer(http.HandlerFunc(echo))
	t.Cleanup(history.Close)
	s := newSite(t).start(t, nil)
	app := s.runWith(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, cmp.Or(r.URL.Query().Get("to"), history.URL), http.StatusFound)
	})
	issued, err := app.client.NewToken(t.Context(), "alice")
	must(t, err)
	home, encoded := "GET "+s.rm+"/proxy/"+app.id.String()+"/", token.Encode(issued)
	call(t, plain(), home+"?to=/jobs", "X-Hadoop-Delegation-Token: "+encoded).want(http.StatusFound)
	check := func(status int) {
		t.Helper()
		for _, header := range []string{"X-Hadoop-Delegation-Token: ", "Hadoop-YARN-RM-Delegation-Token: "} {
			call(t, plain(), home, header+encoded).want(status, "http://127.0.0.1:", "token would follow")
		}
		if to := call(t, plain(), home+"?delegation="+encoded).want(http.StatusFound).header.Get("Location"); strings.Contains(to, encoded) {
			t.Error("the token is in the Location")
		}
	}
	check(http.StatusBadGateway)

	must(t, app.master.Finish(t.Context(), yarn.FinalSucceeded, ""))
	stock.Await(t, "the application to end", func() bool {
		report, err := app.client.Application(t.Context(), app.id)
		must(t, err)
		return report.State.Ended()
	})
	check(http.StatusConflict)
}
