package config

import (
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	policyFile = "hadoop-policy.xml"

	proxyPrefix   = "hadoop.proxyuser."
	rmProxyPrefix = rm + "proxyuser."
)

var (
	authorization = define("hadoop.security.authorization", "false", "Enforces `"+policyFile+"`, which says who may call each protocol, and from where.")
	defaultACL    = define("security.service.authorization.default.acl", "*", "In that file, the list of a protocol that has none.")
	onlyViewable  = define("yarn.webapp.filter-entity-list-by-user", "false", "With ACLs on, every list of applications has only those that the caller may view.")

	proxyKey  = lazy.Compile(`^(?:hadoop|yarn\.resourcemanager)\.proxyuser\.(\S+)\.(?:hosts|groups|users)$`)
	policyKey = lazy.Compile(`^security\.(?:service\.authorization\.default|(?:applicationclient|applicationmaster|resourcetracker|resourcemanager-administration|ha\.service|containermanagement)\.protocol)\.(?:acl|hosts)(?:\.blocked)?$`)
)

// Access is who may do what.
type Access struct {
	// ACLs makes queues, applications and logs keep out whom their lists do not admit.
	ACLs bool
	// OnlyViewable leaves those out of lists, too. It is false without ACLs.
	OnlyViewable bool
	Admins       acl.List
	Groups       Groups
	// Proxies is by the name of the user who acts for others.
	Proxies map[string]ProxyUser
	// Services is nil unless hadoop.security.authorization is on.
	Services *ServicePolicy
}

// ServicePolicy is a daemon's part of hadoop-policy.xml.
type ServicePolicy struct {
	Rules   map[Service]ServiceRule
	HasFile bool
}

// A ProxyUser may act for some users, from some machines.
type ProxyUser struct {
	For  acl.List
	From Machines
}

// A Service is a protocol, as the keys of hadoop-policy.xml name it.
type Service string

// The services that Bobbin has.
const (
	ClientService       Service = "security.applicationclient.protocol"
	MasterService       Service = "security.applicationmaster.protocol"
	TrackerService      Service = "security.resourcetracker.protocol"
	AdminService        Service = "security.resourcemanager-administration.protocol"
	AvailabilityService Service = "security.ha.service.protocol"
	ContainerService    Service = "security.containermanagement.protocol"
)

// A ServiceRule admits a caller who is in both of its lists and in neither of the blocked ones.
type ServiceRule struct {
	Users, BlockedUsers acl.List
	Hosts, BlockedHosts Machines
}

// Machines is a list of hosts. The zero value has none.
type Machines struct {
	All    bool
	Ranges []netip.Prefix
	Names  []string
}

// Proxies returns the ResourceManager's proxy users.
func (s *Settings) Proxies() (map[string]ProxyUser, error) { return part(s, (*reader).rmProxies) }

// Services returns the policy that is to replace the ResourceManager's, whatever hadoop.security.authorization now says.
func (s *Settings) Services(inForce *ServicePolicy) (*ServicePolicy, error) {
	fresh, err := part(s, (*reader).rmServices)
	if err == nil && inForce.HasFile && !fresh.HasFile {
		return nil, fmt.Errorf("%s is gone. To admit everyone, leave an empty <configuration/> in it", filepath.Join(s.dir, policyFile))
	}
	return fresh, err
}

// access is the ResourceManager's.
func (r *reader) access() Access {
	r.requireBuiltIn(settingsProvider)
	a := Access{ACLs: r.boolean(aclsEnabled), Admins: r.admins(), Groups: r.groups(), Proxies: r.rmProxies()}
	a.OnlyViewable = a.ACLs && r.boolean(onlyViewable)
	if r.boolean(authorization) {
		a.Services = r.rmServices()
	}
	return a
}

// nodeAccess reads nothing unless the node has something to enforce, so that a fault in it stops no other node.
func (r *reader) nodeAccess() Access {
	a := Access{ACLs: r.boolean(aclsEnabled)}
	a.OnlyViewable = a.ACLs && r.boolean(onlyViewable)
	if a.ACLs || r.isStrict() {
		a.Admins, a.Groups, a.Proxies = r.admins(), r.groups(), r.proxies(proxyPrefix)
	}
	if r.boolean(authorization) {
		a.Services = r.services(ContainerService)
	}
	return a
}

// isStrict reports whether the site relies on its lists to keep people out.
func (r *reader) isStrict() bool { return r.usesKerberos() || r.boolean(authorization) }

func (r *reader) rmProxies() map[string]ProxyUser { return r.proxies(proxyPrefix, rmProxyPrefix) }

// proxies takes each key from the last prefix that has it.
func (r *reader) proxies(prefixes ...string) (proxies map[string]ProxyUser) {
	r.requireBuiltIn(impersonation)
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		match := proxyKey.FindStringSubmatch(name)
		if match == nil || !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			continue
		}
		setting := func(suffix string) (k key) {
			for _, prefix := range prefixes {
				k = r.firstSet(key{name: prefix + match[1] + suffix}, k)
			}
			return k
		}
		users, groups := setting(".users"), setting(".groups")
		proxy := ProxyUser{For: acl.List{Users: r.list(users), Groups: r.list(groups)}, From: r.machines(setting(".hosts"))}
		if r.text(users) == "*" || r.text(groups) == "*" {
			proxy.For = acl.List{Everyone: true}
		}
		if proxies == nil {
			proxies = map[string]ProxyUser{}
		}
		proxies[match[1]] = proxy
	}
	return proxies
}

func (r *reader) rmServices() *ServicePolicy {
	return r.services(ClientService, MasterService, TrackerService, AdminService, AvailabilityService)
}

func (r *reader) services(wanted ...Service) *ServicePolicy {
	merged, err := r.withSideFile(policyFile)
	if err != nil {
		r.record(policyFile, err)
		return nil
	}
	file := &reader{Settings: merged}
	rules := map[Service]ServiceRule{}
	for _, service := range wanted {
		setting := func(suffix string) key {
			return file.firstSet(key{name: string(service) + suffix}, key{name: strings.TrimSuffix(defaultACL.name, ".acl") + suffix})
		}
		rule := ServiceRule{
			Users: file.accessList(setting(".acl")), BlockedUsers: file.accessList(setting(".acl.blocked")),
			Hosts: file.machines(setting(".hosts")), BlockedHosts: file.machines(setting(".hosts.blocked")),
		}
		rule.Hosts.All = rule.Hosts.All || !file.isSet(setting(".hosts"))
		rules[service] = rule
	}
	if err := file.err(); err != nil {
		r.record(policyFile, err)
	}
	return &ServicePolicy{Rules: rules, HasFile: merged != r.Settings}
}

// firstSet differs from either in that a blank value counts: as a list, it admits nobody.
func (r *reader) firstSet(specific, general key) key {
	if r.isSet(specific) {
		return specific
	}
	return general
}

func (r *reader) accessList(k key) acl.List {
	value, _, err := r.Lookup(k.name) // untrimmed, as a leading space means no users
	if err != nil {
		r.record(k.name, err)
	}
	return acl.Parse(value.Text)
}

// machines is as Hadoop's MachineList, in which * counts only if it stands alone.
func (r *reader) machines(k key) (m Machines) {
	if r.text(k) == "*" {
		return Machines{All: true}
	}
	for _, entry := range xmlconf.ParseList(r.text(k)) {
		if address, err := netip.ParseAddr(entry); err == nil {
			m.Ranges = append(m.Ranges, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if !strings.Contains(entry, "/") {
			m.Names = append(m.Names, entry)
		} else if prefix, err := netip.ParsePrefix(entry); err == nil {
			m.Ranges = append(m.Ranges, prefix)
		} else {
			r.fail(k, "%.100q is not a range such as 10.0.0.0/8", entry)
		}
	}
	return m
}

// isAccessKey reports whether the name is one of those above that have no fixed spelling.
func isAccessKey(name string) bool { return proxyKey.MatchString(name) || policyKey.MatchString(name) }
