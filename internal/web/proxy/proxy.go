// Package proxy serves an ApplicationMaster's (AM's) own pages and API under /proxy/APP/.
//
// It trusts neither the address that an AM registers nor what is served there. It connects only where the
// application could itself listen, follows no redirect, and passes on a short list of headers each way.
// Every reply is sandboxed, so a browser gives it an origin that is no one else's.
// A pass then lets a page call its own AM, and nothing else.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Pattern is where to mount a Proxy.
const Pattern = "/proxy/"

// Master is what the ResourceManager knows of an application's AM, and what a caller may do with it.
type Master struct {
	TrackingURL string
	Ended       bool
	// Node runs the AM, and is zero for an unmanaged one. NodeWeb is its web address.
	Node    yarn.NodeID
	NodeWeb string
	// Submitter is the IP address from which a client submitted the application, or "".
	Submitter          string
	MayView, MayModify bool
}

// Find looks an application up, for a caller.
type Find func(context.Context, source.Caller, yarn.ApplicationID) (Master, error)

// Proxy is an http.Handler.
type Proxy struct {
	find  Find
	reach Reach
	// silence is how long an AM may leave a call waiting for its next byte, or zero for as long as a call may last.
	silence time.Duration
	notary  notary
	readers readers
	slots   httpd.Slots[yarn.ApplicationID]
}

// New makes one. The passes that it issues are good for as long as it lasts.
func New(find Find, reach Reach, silence time.Duration, kerberos bool) *Proxy {
	return &Proxy{
		find: find, reach: reach, silence: silence, notary: notary{rand.Text(), kerberos},
		slots: httpd.Slots[yarn.ApplicationID]{ToOne: maxCallsToOne, ToAll: maxCalls},
	}
}

// A visit is one request under an application's path.
type visit struct {
	w   http.ResponseWriter
	r   *http.Request
	app yarn.ApplicationID
	// rest is what follows /proxy/APP/, still escaped.
	rest   string
	viewer string
	// pass is set if the request comes from one of the application's own pages.
	pass string
}

func splitPath(r *http.Request) (app yarn.ApplicationID, rest string, canonical bool, err error) {
	path, isOurs := strings.CutPrefix(r.URL.EscapedPath(), Pattern)
	// Hadoop's AmIpFilter adds this when it sends on a visitor who came to the AM's own port.
	path, sentOn := strings.CutPrefix(path, "redirect/")
	name, rest, slash := strings.Cut(path, "/")
	app, err = yarn.ParseApplicationID(name)
	return app, rest, err == nil && isOurs && !sentOn && slash && name == app.String(), err
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == scriptPath {
		serveScript(w, r)
		return
	}
	app, rest, canonical, err := splitPath(r)
	v := &visit{w: w, r: r, app: app, rest: rest}
	switch {
	case err != nil:
		v.say(http.StatusNotFound, "", "An application's page is at /proxy/ID/, with an id such as application_1700000000000_0001.")
	case !canonical:
		w.Header().Set("Location", withQuery(source.ProxyPath(app)+rest, r.URL.RawQuery))
		w.WriteHeader(http.StatusTemporaryRedirect)
	default:
		p.serve(v)
	}
}

func (p *Proxy) serve(v *visit) {
	p.identify(v)
	if v.answerPreflight() {
		return
	}
	caller := source.CallerOf(v.r)
	if caller.User != v.viewer {
		caller = source.Caller{User: v.viewer, Addr: caller.Addr}
	}
	master, err := p.find(v.r.Context(), caller, v.app)
	if err != nil {
		v.say(source.Status(err), "", err.Error())
		return
	}
	master.MayView = master.MayView && v.viewer != "" // nobody, whom Admits let in
	site, err := parseSite(master.TrackingURL)
	switch container, isLog := site.logOf(v.app); {
	case !master.MayView && (master.Ended || err != nil || isLog || !p.opensAsset(v)):
		v.forbid("view")
	case !master.MayModify && httpd.MayChange(v.r):
		v.forbid("change")
	case p.isPlanted(v) && !v.isForFixture():
		v.demandPass()
	case errors.Is(err, errNoSite):
		v.sendTo(v.ownPage(source.PagePath(v.app)), "It has no page of its own just now.")
	case err != nil:
		v.say(http.StatusBadGateway, "The application's address is not right", fmt.Sprintf("Its tracking URL, %.300q, %v.", master.TrackingURL, err))
	case isLog:
		v.sendTo(v.ownPage("/cluster/container/"+container.String()+"/logs"), "Its page is a container's log.")
	case master.Ended && httpd.HasTokenHeader(v.r):
		v.say(http.StatusConflict, "", fmt.Sprintf("%s has ended, and its page is at %.300q. You are not sent there, since your delegation token would follow.", v.app, &site.URL))
	case master.Ended:
		v.sendTo(site.locate(v.rest, v.r.URL.RawQuery).String(), "It has ended.")
	default:
		p.forward(v, master, site)
	}
}

func (v *visit) forbid(deed string) {
	text := fmt.Sprintf("User %.100s may not %s %s.", cmp.Or(v.viewer, "without a ticket"), deed, v.app)
	if httpd.TakesNames(v.r) {
		text += " Say who you are with ?" + httpd.UserParameter + "=NAME."
	}
	v.say(http.StatusForbidden, "", text)
}

// ownPage is a path on the ResourceManager, for the same viewer.
func (v *visit) ownPage(path string) string {
	if user := httpd.ClaimedName(v.r); user != "" {
		return withParameter(path, httpd.UserParameter, user)
	}
	return path
}

// sendTo redirects a request that only reads. Another would arrive as a GET, and seem to have worked.
func (v *visit) sendTo(address, why string) {
	if httpd.MayChange(v.r) {
		v.say(http.StatusConflict, "", fmt.Sprintf("Nothing was sent to %s. %s", v.app, why))
		return
	}
	v.w.Header().Set("Cache-Control", "no-store")
	http.Redirect(v.w, v.r, address, http.StatusFound)
}

// say answers in the ResourceManager's own voice.
func (v *visit) say(status int, title, text string) {
	// A page with a pass could read the reply, so it gets the bare words.
	if !v.wantsPage() || v.pass != "" {
		v.w.Header().Set("Cache-Control", "no-store")
		http.Error(v.w, text, status)
		return
	}
	var links []ui.Link
	if v.app != (yarn.ApplicationID{}) && status != http.StatusNotFound {
		links = []ui.Link{{Text: "See how the application is doing", URL: source.PagePath(v.app)}}
	}
	ui.Message(v.w, v.r, ui.Page{Status: status, Title: title, Section: ui.Applications}, text, links...)
}

// isNavigation goes by a header that browsers send over plain HTTP too, which Sec-Fetch-Mode is not.
func (v *visit) isNavigation() bool {
	return v.r.Header.Get("Upgrade-Insecure-Requests") != "" || v.r.Header.Get("Sec-Fetch-Mode") == "navigate"
}

// isPlanted is true of a call that any page may have had the browser make unseen, with the visitor's ticket.
// Spark kills a job on a GET, whatever follows in the path, so one for a fixture must go in nobody's name and with no parameters.
func (p *Proxy) isPlanted(v *visit) bool {
	site := v.r.Header.Get("Sec-Fetch-Site")
	return p.notary.strict && v.pass == "" && (site == "cross-site" || site == "same-site") && v.r.Header.Get("Sec-Fetch-Mode") != "navigate"
}

// wantsPage is false when a page's script fetches HTML, such as a template.
func (v *visit) wantsPage() bool {
	return strings.Contains(v.r.Header.Get("Accept"), "text/html") && (v.pass == "" || v.isNavigation())
}
