package httpd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/spnego"
)

// A gate finds out who sent each request, and turns away those that must say and do not.
type gate struct {
	Trust
	log   *slog.Logger
	noted *rate.Sometimes
}

type denial struct {
	status int
	text   string
}

func deny(status int, format string, args ...any) *denial {
	return &denial{status, fmt.Sprintf(format, args...)}
}

// admit has answered the request, unless it returns a copy that knows its Caller.
func (g gate) admit(w http.ResponseWriter, r *http.Request) (_ *http.Request, admitted bool) {
	var denied *denial
	if g.Keys.kerberos {
		var caller ipc.Caller
		caller, denied = g.prove(w, r)
		if denied == nil {
			denied = g.checkMetrics(r, caller)
		}
		if r = from(caller, r); denied == nil {
			r.URL = withoutCredentials(*r.URL)
			r.RequestURI = r.URL.RequestURI()
		}
	} else {
		r, denied = r.WithContext(r.Context()), g.believe(r)
	}
	if denied == nil {
		return r, true
	}
	if g.Divert != nil && g.Divert(w, r) {
		return nil, false
	}
	if denied.status == http.StatusUnauthorized && g.Keys.kerberos {
		w.Header().Set("WWW-Authenticate", spnego.Scheme)
	} else if denied.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "PseudoAuth") // as Hadoop has it
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, denied.text, denied.status)
	return nil, false
}

func from(caller ipc.Caller, r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), provedKey{}, caller))
}

// withoutCredentials keeps them out of the links and redirects that routes make from a request's parameters.
func withoutCredentials(u url.URL) *url.URL {
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return unescape(name) == UserParameter || unescape(name) == TokenParameter
	}), "&")
	return &u
}

// isOpen is true of what load balancers and supervisors ask, and of the pages' own assets.
func isOpen(r *http.Request) bool {
	return onlyReads(r) && (path.Dir(r.URL.Path) == "/static" || slices.Contains([]string{"/api/v1/health", "/api/v1/ready", "/isActive"}, r.URL.Path))
}

// onlyReads is false of a path with escapes, which a route might divide otherwise than it seems to.
func onlyReads(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.URL.RawPath == ""
}

func (g gate) believe(r *http.Request) *denial {
	if g.Keys.NameRequired && claimant(r) == "" && !isOpen(r) && (g.Open == nil || !g.Open(r)) {
		return deny(http.StatusUnauthorized, "Say who you are with ?%s=NAME, since hadoop.http.authentication.simple.anonymous.allowed is false.", UserParameter)
	}
	if caller := Caller(r); caller.RealUser != "" && g.ActFor != nil {
		return g.checkProxy(r, caller)
	}
	return nil
}

func (g gate) prove(w http.ResponseWriter, r *http.Request) (ipc.Caller, *denial) {
	caller, denied := g.authenticate(w, r)
	caller.Addr = addressOf(r)
	if denied != nil {
		g.noted.Do(func() { g.log.Warn("refused a caller of the web port", "peer", r.RemoteAddr, "reason", denied.text) })
	}
	switch k := g.Keys; {
	case caller.User != "":
		return g.lend(r, caller)
	case isOpen(r), g.Open != nil && g.Open(from(caller, r)):
		return caller, nil
	case denied != nil:
		return caller, denied
	case g.isAnonymous(r), onlyReads(r) && slices.Contains(k.OpenPaths, r.URL.Path):
		caller.User = k.StaticUser
		return caller, nil
	case k.tickets == nil:
		return caller, deny(http.StatusForbidden, "%s", k.keyless)
	}
	return caller, deny(http.StatusUnauthorized, "This needs a Kerberos ticket. Run kinit, and use a browser that may negotiate with this host, "+
		"or curl --negotiate -u : (with --location-trusted to follow a redirect).")
}

// isAnonymous is false for a caller who wants to be known: one with a token, or Hadoop's client, which negotiates only if it is challenged.
func (g gate) isAnonymous(r *http.Request) bool {
	return g.Keys.Anonymous && !MayChange(r) && tokenOf(r) == "" && (!isHandshake(r) || g.Keys.tickets == nil)
}

// authenticate returns nobody, and no denial, for a request that offers nothing that this port could check.
func (g gate) authenticate(w http.ResponseWriter, r *http.Request) (nobody ipc.Caller, _ *denial) {
	if g.Keys.tickets == nil {
		return nobody, nil
	}
	if authorization := r.Header.Get("Authorization"); spnego.IsNegotiate(authorization) {
		session, proof, err := spnego.Accept(g.Keys.tickets, authorization)
		if err != nil {
			return nobody, deny(http.StatusUnauthorized, "The Kerberos ticket is refused: %v.", err)
		}
		w.Header().Set("WWW-Authenticate", proof)
		http.SetCookie(w, g.Keys.cookieFor(r, session))
		return ipc.Caller{User: session.User, Proof: ipc.Kerberos, Principal: session.Client}, nil
	}
	if token := tokenOf(r); token != "" && g.Delegated != nil && g.Keys.Delegation {
		caller, err := g.Delegated(token)
		if err != nil {
			return nobody, forbid(err)
		}
		return caller, nil
	}
	caller, _ := g.Keys.bearer(r)
	return caller, nil
}

func tokenOf(r *http.Request) string {
	token := cmp.Or(r.Header.Get(TokenHeader), r.URL.Query().Get(TokenParameter))
	// There, the header names a token to renew or cancel, and not the caller.
	if strings.HasPrefix(r.URL.Path, "/ws/v1/cluster/delegation-token") {
		return token
	}
	return cmp.Or(token, r.Header.Get(RMTokenHeader))
}

func unescape(text string) string {
	plain, _ := url.QueryUnescape(text) // "" if it is malformed
	return plain
}

func (g gate) checkMetrics(r *http.Request, caller ipc.Caller) *denial {
	if g.Keys.AdminMetrics && r.URL.Path == "/metrics" && (g.IsAdmin == nil || !g.IsAdmin(r.Context(), caller)) {
		return deny(http.StatusForbidden, "User %.100s is not in yarn.admin.acl, and hadoop.security.instrumentation.requires.admin keeps the metrics for those who are.", caller.User)
	}
	return nil
}

func forbid(err error) *denial {
	status := http.StatusForbidden
	exception, is := errors.AsType[*ipc.Error](err)
	if !is {
		return deny(status, "%v", err)
	}
	if exception.Class == ipc.RetriableException || exception.Class == ipc.StandbyException {
		status = http.StatusServiceUnavailable
	}
	return deny(status, "%s", exception.Message)
}
