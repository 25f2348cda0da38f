package config

import (
	"cmp"
	"os"
	"regexp"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
)

var (
	authentication = define("hadoop.security.authentication", "simple", "`kerberos` makes every caller prove who it is. With `simple`, callers are who they say.")
	rpcProtection  = define("hadoop.rpc.protection", "authentication", "`integrity` signs RPC, and `privacy` encrypts it too. It may be a list, from which clients choose.")
	simpleFallback = define("ipc.client.fallback-to-simple-auth-allowed", "false", "Whether a client with Kerberos talks to a server without.")
	nameRules      = define("hadoop.security.auth_to_local", "DEFAULT", "The rules that turn principals into user names.")
	nameMechanism  = define("hadoop.security.auth_to_local.mechanism", "hadoop", "`MIT` lets those names hold `@` and `/`.")
	krb5Conf       = define("bobbin.security.krb5-conf", "", "The Kerberos settings file, or several with `:` between. Unset, it is `$KRB5_CONFIG`, or else `/etc/krb5.conf`.")
	ticketCache    = define("hadoop.security.kerberos.ticket.cache.path", "", "Where commands find the user's ticket. Unset, it is `$KRB5CCNAME`, or else where `kinit` puts it.")

	rmPrincipal   = define(rm+"principal", "", "Who the ResourceManager is, such as `rm/_HOST@EXAMPLE.COM`. Its callers need this too.")
	rmPattern     = define(rm+"principal.pattern", "", "A glob, such as `rm/*@EXAMPLE.COM`, for the principals that callers accept in its place.")
	rmKeytab      = define(rm+"keytab", "/etc/krb5.keytab", "The file with its keys.")
	nodePrincipal = define(nm+"principal", "", "Who nodes are. The ResourceManager lets nobody else register one.")
	nodeKeytab    = define(nm+"keytab", "/etc/krb5.keytab", "The file with a node's keys.")
)

// Security is how a process proves who it is, and whom it expects to meet. Reading it opens no file.
type Security struct {
	// Login is nil without Kerberos. A daemon's is its keytab, and a client's the ticket cache.
	Login *kerberos.Login
	// These are as the settings have them, with kerberos.AnyHost for each daemon's host. A client may lack either.
	ResourceManager, Node kerberos.Principal
	// ResourceManagerPattern, unless it is nil, has the principals that its callers accept.
	ResourceManagerPattern *regexp.Regexp
	// Protection applies to connections by token too, with or without Kerberos.
	Protection       sasl.Protections
	FallBackToSimple bool
	// OwnerOnly is for a cluster inside a command: its ports serve only this process's own user.
	OwnerOnly bool
}

// Kerberos reports whether callers must prove who they are.
func (s Security) Kerberos() bool { return s.Login != nil }

// Client returns c with all that a caller of the cluster's daemons needs from here, whether or not it has a token.
func (s Security) Client(c ipc.ClientConfig) ipc.ClientConfig {
	c.Login, c.Server, c.ServerPattern = s.Login, s.ResourceManager, s.ResourceManagerPattern
	c.Protection, c.FallBackToSimple = s.Protection, s.FallBackToSimple
	return c
}

// Acceptor checks the tickets of a daemon's callers. It is nil without Kerberos.
func (s Security) Acceptor() (*kerberos.Acceptor, error) {
	if !s.Kerberos() {
		return nil, nil //nolint:nilnil // as the comment says
	}
	return s.Login.Acceptor()
}

func (r *reader) usesKerberos() bool {
	mode := strings.ToLower(r.text(authentication))
	if mode != "simple" && mode != "kerberos" {
		r.fail(authentication, "want simple or kerberos")
	}
	return mode == "kerberos"
}

// logInAs makes a daemon's keytab the login of all that is read afterwards.
func (r *reader) logInAs(principal, keytab key, host string) {
	if !r.usesKerberos() {
		return
	}
	for _, k := range []key{rmPrincipal, nodePrincipal} {
		if r.text(k) == "" {
			r.fail(authentication, "that needs %s", k.name)
		} else if r.principal(k).Host == "" {
			r.fail(k, "want a principal with a host, such as yarn/_HOST@EXAMPLE.COM")
		}
	}
	r.login = r.kerberosSite().Keytab(r.localPath(keytab, r.text(keytab)), r.principal(principal), host)
}

func (r *reader) security() (s Security) {
	for _, text := range r.list(rpcProtection) {
		level, err := sasl.ParseProtection(text)
		if err != nil {
			r.fail(rpcProtection, "%v", err)
		}
		s.Protection = append(s.Protection, level)
	}
	if !r.isSet(rpcProtection) {
		s.Protection = nil
	}
	if !r.usesKerberos() {
		return s
	}
	if r.login == nil {
		r.login = r.kerberosSite().TicketCache(cmp.Or(r.text(ticketCache), os.Getenv("KRB5CCNAME")))
	}
	s.Login, s.ResourceManager, s.Node = r.login, r.principal(rmPrincipal), r.principal(nodePrincipal)
	s.FallBackToSimple = r.boolean(simpleFallback)
	s.ResourceManagerPattern = r.principalPattern(rmPattern, "rm/*@EXAMPLE.COM")
	return s
}

func (r *reader) kerberosSite() *kerberos.Site {
	rules, err := kerberos.ParseRules(r.text(nameRules))
	if err != nil {
		r.fail(nameRules, "%v", err)
	}
	mechanism := strings.ToLower(r.text(nameMechanism))
	if rules.MIT = mechanism == "mit"; !rules.MIT && mechanism != "hadoop" {
		r.fail(nameMechanism, "want hadoop or MIT")
	}
	return kerberos.NewSite(cmp.Or(r.text(krb5Conf), os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), rules)
}

func (r *reader) principal(k key) kerberos.Principal {
	if r.text(k) == "" {
		return kerberos.Principal{}
	}
	p, err := kerberos.ParsePrincipal(r.text(k))
	if err != nil {
		r.fail(k, "want a principal, such as yarn/_HOST@EXAMPLE.COM")
	}
	return p
}

// principalPattern is nil if the key is not set.
func (r *reader) principalPattern(k key, example string) *regexp.Regexp {
	if r.text(k) == "" {
		return nil
	}
	pattern, err := kerberos.ParsePattern(r.text(k))
	if err != nil {
		r.fail(k, "want a glob, such as %s", example)
	}
	return pattern
}
