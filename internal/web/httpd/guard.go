package httpd

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// namesSetting is where a site adds to a daemon's names.
const namesSetting = "bobbin.web.host-names"

// A guard keeps other sites' pages from using a visitor's browser against the port. Such a page either
// calls across origins, which the browser reveals, or points its own name at the port, which Host reveals.
type guard struct {
	onLoopback bool
	names      map[string]bool
	origins    http.CrossOriginProtection
	vouch      func(*http.Request) bool
}

func newGuard(onLoopback bool, trust Trust) *guard {
	known := map[string]bool{"localhost": true}
	for _, name := range trust.Names {
		known[plain(name)] = true
	}
	return &guard{onLoopback: onLoopback, names: known, vouch: trust.Vouch}
}

func plain(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// refusal is "" for a request that may go on.
func (g *guard) refusal(r *http.Request) string {
	host := plain((&url.URL{Host: r.Host}).Hostname())
	switch foreign := g.isForeign(host); {
	case foreign && g.onLoopback:
		return fmt.Sprintf("This port listens on loopback, and answers only to a loopback name. If %.100q is a gateway to it, add that to %s.", host, namesSetting)
	case foreign && MayChange(r):
		return fmt.Sprintf("Nothing can be changed through the name %.100q, which is not this daemon's. If it is a load balancer or gateway, add it to %s.", host, namesSetting)
	case g.origins.Check(r) != nil && (g.vouch == nil || !g.vouch(r)):
		return "A page from another origin may change nothing here. A gateway must pass on the Host header as the browser sent it."
	}
	return ""
}

// isForeign is false for any address beyond loopback, such as one that is translated: only a name can be pointed elsewhere.
func (g *guard) isForeign(host string) bool {
	address, err := netip.ParseAddr(host)
	return !g.names[host] && (err != nil || g.onLoopback && !address.IsLoopback())
}

// MayChange reports whether a request has a method that is guarded.
func MayChange(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodOptions
}
