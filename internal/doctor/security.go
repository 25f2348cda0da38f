package doctor

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/sched"
)

var (
	openAccess    = fromConfig(config.OpenAccess, "With Kerberos, access lists are off, or everyone administers the cluster or all its queues.")
	openProxy     = explain.Define("conf-open-proxy-user", "A proxy user may act for anyone, from any host.")
	trustLeftOn   = explain.Define("conf-trust-left-on", "The network is trusted, although Kerberos needs no such trust.")
	hdfsPrincipal = explain.Define("conf-hdfs-principal", "HDFS is used with Kerberos, and the settings do not say who its NameNodes are.")
)

func (e *exam) usesKerberos() bool {
	return strings.EqualFold(e.r.Text("hadoop.security.authentication"), "kerberos")
}

// checkSecurity reads files of this machine, and calls neither a KDC nor a daemon.
func (e *exam) checkSecurity() {
	e.checkCertificate(time.Now())
	if !e.usesKerberos() {
		return
	}
	e.checkPlainSPNEGO()
	e.checkProxyUsers()
	e.checkTrust()
	e.checkHDFSPrincipal()
	if site := e.r.KerberosSite(); site != nil {
		e.checkLogins(site)
	}
}

// checkQueueAdministrators finds the default that undoes yarn.acl.enable: a queue's administrators have every right over its applications.
func (e *exam) checkQueueAdministrators(site queues.Site) {
	if !e.usesKerberos() || !e.r.Boolean("yarn.acl.enable") {
		return
	}
	if root := sched.New(time.Time{}, site.Config, site.Policy).Queue(sched.RootPath).Policy(); root.Administer.Everyone {
		setting := root.Settings[sched.KnobAdminister]
		e.addWithFix(placeOfKnob(setting), openAccess, explain.Warning,
			fmt.Sprintf("everyone administers the root queue (%s), so anyone with a Kerberos ticket may see and kill any application", setting.Key),
			"Set it to the administrators, or to one space for nobody.")
	}
}

func (e *exam) checkProxyUsers() {
	const prefix = "hadoop.proxyuser."
	isOpen := func(key string) bool { return slices.Contains(e.r.List(key), "*") }
	for _, key := range e.r.Names(prefix) {
		stem, isHosts := strings.CutSuffix(key, ".hosts")
		if isHosts && isOpen(key) && (isOpen(stem+".users") || isOpen(stem+".groups")) {
			e.addWithFix(placeIn(e.r, key), openProxy, explain.Warning,
				fmt.Sprintf("%s may act for any user from any host, so whoever gets its keytab can be an administrator", strings.TrimPrefix(stem, prefix)),
				fmt.Sprintf("List the hosts that it runs on in %s, or the people that it serves in %s.users or .groups.", key, stem))
		}
	}
}

func (e *exam) checkTrust() {
	const key = "bobbin.security.trust-network"
	if e.r.Boolean(key) {
		e.addWithFix(placeIn(e.r, key), trustLeftOn, explain.Warning,
			key+" is not needed with Kerberos, and would let a daemon that lacks the Kerberos settings start open to the network", "Remove the key.")
	}
}

// checkHDFSPrincipal looks at each file system that the settings name, once.
func (e *exam) checkHDFSPrincipal() {
	systems, err := e.r.FileSystems()
	if err != nil {
		return
	}
	type use struct {
		key string
		on  url.URL
	}
	uses := []use{{"fs.defaultFS", systems.Default}}
	if aggregation, _ := e.r.Aggregation(); aggregation.Enabled {
		uses = append(uses, use{config.RemoteLogDirKey, aggregation.Place.Root})
	}
	if staging := e.r.Text("bobbin.run.staging-dir"); !strings.HasPrefix(staging, "/") {
		uses = append(uses, use{"bobbin.run.staging-dir", systems.Qualify(staging)})
	}
	seen := map[string]bool{}
	for _, u := range uses {
		if u.on.Scheme != "hdfs" || seen[u.on.Host] {
			continue
		}
		seen[u.on.Host] = true
		if hdfs, err := systems.HDFS(u.on); err == nil && hdfs.Kerberos != nil && hdfs.Kerberos.NameNode == (kerberos.Principal{}) {
			e.addWithFix(placeIn(e.r, u.key), hdfsPrincipal, explain.Warning,
				fmt.Sprintf("dfs.namenode.kerberos.principal is not set, so no ticket can be shown to hdfs://%s: tokens can be neither fetched nor renewed", u.on.Host),
				"Copy that key from the NameNodes' hdfs-site.xml to the one in this directory.")
		}
	}
}
