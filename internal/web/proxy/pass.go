package proxy

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A notary signs a viewer's name, for one application and one use.
type notary struct {
	key    string
	strict bool
}

// A strict notary's pass is good in the period in which it is made, and in the next.
const passPeriod = 5 * time.Hour

// The uses, each named for where its value goes.
const (
	// passParameter proves that a request comes from a page of that application. Every sandboxed page has the origin "null".
	passParameter = "bobbin.pass"
	// viewerCookie keeps the viewer along the page's links. It proves nothing more, as browsers send it unasked, and to any port.
	viewerCookie = "bobbin-viewer"
)

// sign takes in the Host, so that a pass which another site reads through a name of its own is no good through the port's.
// With Kerberos it also takes in the visitor's address and the time, since a page can hand its pass to the application's owner.
func (n notary) sign(use string, r *http.Request, app yarn.ApplicationID, viewer string) string {
	return n.signAt(time.Now(), use, r, app, viewer)
}

func (n notary) signAt(at time.Time, use string, r *http.Request, app yarn.ApplicationID, viewer string) string {
	mac := hmac.New(sha256.New, []byte(n.key))
	fmt.Fprintf(mac, "%s %q %s %q", use, r.Host, app, viewer)
	if n.strict {
		fmt.Fprint(mac, httpd.Peer(r), at.Truncate(passPeriod).Unix())
	}
	return base64.RawURLEncoding.EncodeToString([]byte(viewer)) + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (n notary) verify(use string, r *http.Request, app yarn.ApplicationID, signed string) (viewer string, valid bool) {
	encoded, _, _ := strings.Cut(signed, ".")
	name, err := base64.RawURLEncoding.DecodeString(encoded)
	fits := func(at time.Time) bool {
		return hmac.Equal([]byte(signed), []byte(n.signAt(at, use, r, app, string(name))))
	}
	return string(name), err == nil && (fits(time.Now()) || fits(time.Now().Add(-passPeriod)))
}

// admitPage lets a page that is on its way to the viewer call its AM. With Kerberos only a ticket earns a new pass:
// one that a pass earned would never expire, and one that a delegation token earned would outlast its cancelling.
func (c *call) admitPage(reply *http.Response) {
	notary := c.proxy.notary
	if notary.strict && httpd.Caller(c.r).Proof == ipc.Token {
		return
	}
	if notary.strict && reply.StatusCode == http.StatusOK {
		c.proxy.readers.add(reader{httpd.Peer(c.r), c.app})
	}
	pass := c.pass
	if pass == "" {
		pass = notary.sign(passParameter, c.r, c.app, c.viewer)
	}
	addScript(reply, c.app, pass)
}

// Vouches reports whether a request is one that a page makes to its own AM. It is for httpd.Trust.
func (p *Proxy) Vouches(r *http.Request) bool {
	app, _, canonical, _ := splitPath(r)
	_, valid := p.notary.verify(passParameter, r, app, r.URL.Query().Get(passParameter))
	return canonical && valid && isSandboxed(r)
}

// Admits reports whether a request may come from nobody, because a sandboxed page can send no more with it. It is for httpd.Trust.
func (p *Proxy) Admits(r *http.Request) bool {
	app, rest, canonical, _ := splitPath(r)
	if !canonical {
		return r.URL.EscapedPath() == scriptPath && !httpd.MayChange(r)
	}
	v := &visit{r: r, app: app, rest: rest}
	if _, valid := p.notary.verify(passParameter, r, app, r.URL.Query().Get(passParameter)); valid {
		return true
	}
	if p.notary.strict {
		return v.isForFixture() && p.readers.has(reader{httpd.Peer(r), app})
	}
	_, remembered := p.rememberedViewer(v)
	return remembered || v.isForAsset()
}

func (p *Proxy) rememberedViewer(v *visit) (viewer string, valid bool) {
	cookie, err := v.r.Cookie(viewerCookie)
	if err != nil {
		return "", false
	}
	return p.notary.verify(viewerCookie, v.r, v.app, cookie.Value)
}

func isSandboxed(r *http.Request) bool { return r.Header.Get("Origin") == "null" }

// identify finds the viewer, and lets a page that has a pass read the reply.
func (p *Proxy) identify(v *visit) {
	query := v.r.URL.Query()
	if viewer, valid := p.notary.verify(passParameter, v.r, v.app, query.Get(passParameter)); valid {
		v.viewer, v.pass = viewer, query.Get(passParameter)
		if isSandboxed(v.r) {
			v.w.Header().Set("Access-Control-Allow-Origin", "null")
			v.w.Header().Set("Access-Control-Allow-Credentials", "true") // or a call that asks to send them fails; the AM gets none
			v.w.Header().Set("Access-Control-Expose-Headers", strings.Join(replyHeaders, ", "))
		}
		return
	}
	v.viewer = httpd.User(v.r)
	if p.notary.strict {
		return
	}
	if query.Has(httpd.UserParameter) {
		if v.wantsPage() {
			http.SetCookie(v.w, &http.Cookie{
				Name: viewerCookie, Value: p.notary.sign(viewerCookie, v.r, v.app, v.viewer),
				Path: source.ProxyPath(v.app), HttpOnly: true, Secure: v.r.TLS != nil, SameSite: http.SameSiteLaxMode,
			})
		}
	} else if viewer, valid := p.rememberedViewer(v); valid {
		v.viewer = viewer
	}
}

// answerPreflight reports whether the request was a browser's question about another. The AM has no say in that.
func (v *visit) answerPreflight() bool {
	method := v.r.Header.Get("Access-Control-Request-Method")
	switch {
	case v.r.Method != http.MethodOptions || method == "":
		return false
	case v.pass == "":
		v.demandPass()
	default:
		v.w.Header().Set("Access-Control-Allow-Methods", method)
		v.w.Header().Set("Access-Control-Allow-Headers", v.r.Header.Get("Access-Control-Request-Headers"))
		v.w.Header().Set("Access-Control-Max-Age", "600")
		v.w.WriteHeader(http.StatusNoContent)
	}
	return true
}

func (v *visit) demandPass() {
	v.say(http.StatusForbidden, "", "Only the application's own page may call it from a browser. If this is that page, reload it.")
}
