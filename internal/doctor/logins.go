package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/spnego"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

var (
	keytabUnfit  = explain.Define("conf-keytab", "A daemon's keytab is missing or damaged, or has no key for its principal.")
	keytabOpen   = explain.Define("conf-keytab-open", "Every user of this machine may read or change a keytab.")
	unmapped     = explain.Define("conf-principal-unmapped", "No rule turns a daemon's principal into a user name.")
	rulesTooWide = explain.Define("conf-rules-too-wide", "The rules give the daemons' user name to ordinary users, or to principals of another realm.")
)

const rulesKey = "hadoop.security.auth_to_local"

func (e *exam) checkLogins(site *kerberos.Site) {
	home, err := site.DefaultRealm()
	if err != nil {
		e.addWithFix(placeIn(e.r, "bobbin.security.krb5-conf"), explain.Code(config.Unreadable), explain.Error,
			fmt.Sprintf("the Kerberos settings cannot be read: %v", err), "Mend the file, or name the right one in bobbin.security.krb5-conf or KRB5_CONFIG.")
		e.unknown = append(e.unknown, "Keytabs and principals were not checked, as that takes the Kerberos settings.")
		return
	}
	var daemons []daemon
	realms := []string{home}
	for _, login := range e.r.DaemonLogins() {
		e.checkKeytabs(site, login)
		login.Principal.Realm = cmp.Or(login.Principal.Realm, home)
		realms = append(realms, login.Principal.Realm)
		if d, mapped := e.checkMapping(site, login); mapped {
			daemons = append(daemons, d)
		}
	}
	e.checkRules(site, daemons, realms)
}

// ifHere is an error where a daemon is known to run, and something milder where it only may.
func ifHere(runs config.Presence, otherwise explain.Severity) explain.Severity {
	if runs == config.PerhapsHere {
		return otherwise
	}
	return explain.Error
}

func (e *exam) checkKeytabs(site *kerberos.Site, login config.DaemonLogin) {
	e.checkKeytab(login, login.KeytabKey, login.Keytab, login.Principal.String(), func() error {
		_, err := site.Keytab(login.Keytab, login.Principal, login.Host).Principal()
		return err
	})
	if login.WebKeytab != "" {
		const principal = spnego.Service + "/" + kerberos.AnyHost
		e.checkKeytab(login, login.WebKeytabKey, login.WebKeytab, principal, func() error {
			_, err := site.Acceptors(login.WebKeytab, principal, func(p kerberos.Principal) bool { return p.Name == spnego.Service })
			return err
		})
	}
}

// checkKeytab says one thing of each key, though both daemons may go by it.
func (e *exam) checkKeytab(login config.DaemonLogin, key, path, principal string, read func() error) {
	at := placeIn(e.r, key)
	if slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Place == at }) {
		return
	}
	if err := safedir.CheckSecret(path); err != nil && !errors.As(err, new(*fs.PathError)) {
		e.addWithFix(at, keytabOpen, explain.Error, err.Error(), "Leave it to the daemon's user, or to that user's group.")
		return
	}
	if login.Runs == config.Elsewhere {
		return
	}
	switch err := read(); {
	case err == nil:
	case errors.Is(err, fs.ErrPermission):
		e.cannotRead(path)
	case errors.Is(err, fs.ErrNotExist):
		e.addWithFix(at, keytabUnfit, ifHere(login.Runs, explain.Note), fmt.Sprintf("%s cannot start on this machine: there is no %s", login.Daemon, path),
			fmt.Sprintf("If it is to run here, put the keys of %s there, or name their file in %s.", principal, key))
	default:
		e.addWithFix(at, keytabUnfit, ifHere(login.Runs, explain.Warning), fmt.Sprintf("%s cannot start on this machine: %v", login.Daemon, err),
			fmt.Sprintf("Add the keys of %s with kadmin's ktadd, or correct the principal or %s.", principal, key))
	}
}

func (e *exam) cannotRead(path string) {
	if text := "This user may not read " + path + ", so it was not checked."; !slices.Contains(e.unknown, text) {
		e.unknown = append(e.unknown, text)
	}
}

// A daemon is a principal, and the user that it goes by.
type daemon struct {
	kerberos.Principal
	user string
}

func (e *exam) checkMapping(site *kerberos.Site, login config.DaemonLogin) (_ daemon, mapped bool) {
	var first error
	for _, p := range login.Principal.On(login.Host) {
		user, err := site.User(p)
		if err == nil {
			return daemon{p, user}, true
		}
		first = cmp.Or(first, err)
	}
	e.addWithFix(placeIn(e.r, login.PrincipalKey), unmapped, ifHere(login.Runs, explain.Warning), fmt.Sprintf("%s is nobody to the other daemons: %v", login.Daemon, first),
		fmt.Sprintf("Add RULE:[2:$1@$0](%s@%s)s/.*/yarn/ to %s.", login.Principal.Name, login.Principal.Realm, rulesKey))
	return daemon{}, false
}

// anyRealm stands for those that no rule names.
const anyRealm = "OTHER.INVALID"

var namedRealm = lazy.Compile(`@(?:\\Q)?((?:[A-Z0-9_-]|\\?\.[A-Z0-9])+)`)

// checkRules tries the rules on principals that should not become a daemon's user, who administers the cluster.
func (e *exam) checkRules(site *kerberos.Site, daemons []daemon, own []string) {
	foreign := []string{anyRealm}
	for _, match := range namedRealm.FindAllStringSubmatch(e.r.Text(rulesKey), -1) {
		if realm := strings.ReplaceAll(match[1], `\`, ""); !slices.Contains(own, realm) {
			foreign = append(foreign, realm)
		}
	}
	said := map[string]bool{}
	try := func(d daemon, who, fix string, strangers ...kerberos.Principal) (found bool) {
		for _, p := range strangers {
			if user, _ := site.User(p); user == d.user {
				if !said[who+user] {
					e.addWithFix(placeIn(e.r, rulesKey), rulesTooWide, explain.Warning, fmt.Sprintf("the rules make %s the daemons' user %s, as with %s", who, user, p), fix)
				}
				said[who+user] = true
				return true
			}
		}
		return false
	}
	for _, d := range daemons {
		for _, realm := range own {
			try(d, "ordinary users", "Let the rule for the daemons match only their principals.",
				kerberos.Principal{Name: "anyone", Realm: realm}, kerberos.Principal{Name: "anyone", Host: "anywhere", Realm: realm})
		}
		for _, realm := range foreign {
			who := "principals of the realm " + realm
			fix := fmt.Sprintf("Unless that realm's administrators are this cluster's too, put first a rule that gives them another name, such as RULE:[1:$1@$0](%s@%s)s/.*/nobody/, and one like it for [2:$1@$0].", d.user, realm)
			if realm == anyRealm {
				who, fix = "principals of any realm that this one trusts", "Let each rule name its realm, as in RULE:[1:$1@$0](.*@"+d.Realm+")s/@.*//."
			}
			if try(d, who, fix, kerberos.Principal{Name: d.user, Realm: realm}, kerberos.Principal{Name: d.user, Host: d.Host, Realm: realm},
				kerberos.Principal{Name: d.Name, Host: d.Host, Realm: realm}) && realm == anyRealm {
				break
			}
		}
	}
}
