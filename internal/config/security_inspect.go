package config

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/web/certs"
)

// KerberosSite is nil without Kerberos, or if its rules have faults.
func (s *Settings) KerberosSite() *kerberos.Site {
	r := &reader{Settings: s}
	if !r.usesKerberos() {
		return nil
	}
	if site := r.kerberosSite(); r.err() == nil {
		return site
	}
	return nil
}

// A DaemonLogin is who a daemon would log in as on this machine, for whoever looks for faults.
type DaemonLogin struct {
	Daemon                  string
	Principal               kerberos.Principal
	Keytab, Host            string
	PrincipalKey, KeytabKey string
	Runs                    Presence
	// WebKeytab is "" unless the site names keys for the web port.
	WebKeytab, WebKeytabKey string
}

// Presence is whether the settings put a daemon on this machine.
type Presence int

// Nodes may be anywhere, unless the cluster is on loopback.
const (
	Elsewhere Presence = iota
	PerhapsHere
	Here
)

// NodePresence is never Elsewhere.
func (s *Settings) NodePresence() Presence {
	if _, reason := (&reader{Settings: s}).offLoopback(); reason == "" {
		return Here
	}
	return PerhapsHere
}

// WebTLS is what the web ports would serve. It is false without HTTPS, or if its settings have faults.
func (s *Settings) WebTLS() (certs.Server, bool) {
	r := &reader{Settings: s}
	server := r.serverTLS()
	return server, r.usesHTTPS() && r.err() == nil
}

// DaemonLogins are the ResourceManager's and the node's, but for one whose settings have faults. It may resolve names.
func (s *Settings) DaemonLogins() (logins []DaemonLogin) {
	add := func(daemon string, principal, keytab, webPrincipal, webKeytab key, host string, runs Presence) {
		r := &reader{Settings: s}
		l := DaemonLogin{
			Daemon: daemon, Principal: r.principal(principal), Keytab: r.localPath(keytab, r.text(keytab)), Host: host,
			PrincipalKey: principal.name, KeytabKey: keytab.name, Runs: runs,
		}
		if r.err() != nil || l.Principal.Host == "" {
			return
		}
		r.security() // without a login, the port has no keys
		if port := r.daemonWebSecurity(webPrincipal, webKeytab, keytab).Port; r.err() == nil && port.KeytabSetting != "" {
			l.WebKeytab, l.WebKeytabKey = port.Keytab, port.KeytabSetting
		}
		logins = append(logins, l)
	}
	r := &reader{Settings: s}
	ids, runs := r.localIDs(), Here
	if id := r.text(haID); slices.Contains(ids, id) {
		ids = []string{id}
	} else if len(ids) == 0 {
		ids, runs = r.rmIDs(), Elsewhere
	}
	if len(ids) > 0 {
		add("the ResourceManager", rmPrincipal, rmKeytab, rmWebPrincipal, rmWebKeytab, r.address(r.endpointOf(clientEndpoint, ids[0])).Host, runs)
	}
	add("a node", nodePrincipal, nodeKeytab, nodeWebPrincipal, nodeWebKeytab, r.address(nodeEndpoint).Host, s.NodePresence())
	return logins
}
