package config

import (
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// Each part that `yarn rmadmin` refreshes has a method of its own, so that a fault in one holds up no other.

var (
	adminAddress = define(rm+"admin.address", "${"+rm+"hostname}:8033", "Where `yarn rmadmin` calls. If it is unset and 8033 is taken, a free port is used, with a warning.")
	aclsEnabled  = define("yarn.acl.enable", "false", "Enforces the access lists of queues and applications.")
	adminACL     = define("yarn.admin.acl", "", "Who administers the cluster, besides the ResourceManager's own user. Unset, it is everyone.")

	staticGroups  = define("hadoop.user.group.static.mapping.overrides", "dr.who=;", "Groups that need no look-up, as `user=group,group;user=`.")
	groupsCache   = define("hadoop.security.groups.cache.secs", "300", "How long a user's groups are remembered.")
	noGroupsCache = define("hadoop.security.groups.negative-cache.secs", "30", "How long it is remembered that a user has none.")

	adminEndpoint = endpoint{adminAddress, rmHostname, rmBindHost, 8033}
)

// Groups says how to find a user's groups.
type Groups struct {
	// Static wins over the operating system.
	Static                  map[string][]string
	Remember, RememberEmpty time.Duration
}

// part reads one part of the settings, or returns all that is wrong with it.
func part[T any](s *Settings, read func(*reader) T) (T, error) {
	r := &reader{Settings: s}
	return read(r), r.err()
}

// Admins returns yarn.admin.acl.
func (s *Settings) Admins() (acl.List, error) { return part(s, (*reader).admins) }

// Groups returns how to find a user's groups.
func (s *Settings) Groups() (Groups, error) { return part(s, (*reader).groups) }

// MaxPriority returns the highest priority that an application may have.
func (s *Settings) MaxPriority() (int32, error) {
	return part(s, func(r *reader) int32 { return int32(r.integer(maxPriority, 0)) })
}

func (r *reader) admins() acl.List {
	r.requireBuiltIn(authorizer)
	if !r.isSet(adminACL) {
		return acl.List{Everyone: true}
	}
	return r.accessList(adminACL)
}

func (r *reader) groups() Groups {
	r.requireBuiltIn(groupMapping)
	g := Groups{
		Static:        map[string][]string{},
		Remember:      r.duration(groupsCache, time.Second, 0),
		RememberEmpty: r.duration(noGroupsCache, time.Second, -1),
	}
	for mapping := range strings.SplitSeq(r.text(staticGroups), ";") {
		user, groups, _ := strings.Cut(mapping, "=")
		switch user = strings.TrimSpace(user); {
		case strings.Contains(groups, "=") || user == "" && groups != "":
			r.fail(staticGroups, "want user=group,group with a semicolon between users, not %q", strings.TrimSpace(mapping))
		case user != "":
			g.Static[user] = xmlconf.ParseList(groups)
		}
	}
	return g
}
