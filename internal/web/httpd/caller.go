package httpd

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
)

// These are Hadoop's.
const (
	// UserParameter is taken on trust without Kerberos, and means nothing with it.
	UserParameter = "user.name"
	// OnBehalfParameter is where a gateway such as Hue names its own user. It must not lend that one its rights.
	OnBehalfParameter = "doAs"
	// A delegation token is in one of these.
	TokenParameter = "delegation"
	TokenHeader    = "X-Hadoop-Delegation-Token"
	RMTokenHeader  = "Hadoop-YARN-RM-Delegation-Token"

	anonymous = "dr.who"
)

// provedKey has the Caller of each request to a port with Kerberos.
type provedKey struct{}

// Caller is who sent a request. With Kerberos, one whose Proof is ipc.Claimed is the anonymous
// user, or on an open route nobody, whose User is empty.
func Caller(r *http.Request) ipc.Caller {
	if caller, proved := r.Context().Value(provedKey{}).(ipc.Caller); proved {
		return caller
	}
	caller := ipc.Caller{User: cmp.Or(claimant(r), anonymous), Addr: addressOf(r)}
	if user := r.URL.Query().Get(OnBehalfParameter); user != "" {
		caller.User, caller.RealUser = user, caller.User
	}
	return caller
}

func claimant(r *http.Request) string {
	return cmp.Or(r.URL.Query().Get(UserParameter), userInCookie(r))
}

func addressOf(r *http.Request) *net.TCPAddr {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	return net.TCPAddrFromAddrPort(from)
}

// Peer is the address that a request came from, without its port.
func Peer(r *http.Request) netip.Addr { return addressOf(r).AddrPort().Addr().Unmap() }

// User is whom a request is for.
func User(r *http.Request) string { return Caller(r).User }

// TakesNames reports whether the port takes UserParameter on trust.
func TakesNames(r *http.Request) bool { return r.Context().Value(provedKey{}) == nil }

// ClaimedName is a request's UserParameter, where that means something.
func ClaimedName(r *http.Request) string {
	if !TakesNames(r) {
		return ""
	}
	return r.URL.Query().Get(UserParameter)
}

// HasTokenHeader reports whether a request has a delegation token where clients repeat it to whatever server they are redirected to.
func HasTokenHeader(r *http.Request) bool {
	return !TakesNames(r) && (r.Header.Get(TokenHeader) != "" || r.Header.Get(RMTokenHeader) != "")
}

// Scheme is the port's, and so that of every daemon's.
func Scheme(r *http.Request) string { return config.WebSecurity{HTTPS: r.TLS != nil}.Scheme() }

// WithScheme mends a link to a daemon that was made for plain HTTP.
func WithScheme(scheme, link string) string {
	if rest, plain := strings.CutPrefix(link, "http://"); plain {
		return scheme + "://" + rest
	}
	return link
}
