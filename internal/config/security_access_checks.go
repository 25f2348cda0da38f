package config

import (
	"maps"
	"slices"
)

// A plugIn is a key that names a Java class, with the classes whose work Bobbin does itself.
type plugIn struct {
	key
	builtIn []string
	instead string
}

const hadoopSecurity = "org.apache.hadoop.security."

var (
	groupMapping = plugIn{
		key{name: "hadoop.security.group.mapping"},
		[]string{
			hadoopSecurity + "JniBasedUnixGroupsMappingWithFallback", hadoopSecurity + "JniBasedUnixGroupsMapping", hadoopSecurity + "ShellBasedUnixGroupsMapping",
			"JniBasedUnixGroupsMappingWithFallback", "JniBasedUnixGroupsMapping", "ShellBasedUnixGroupsMapping",
		},
		"asks the operating system for groups",
	}
	impersonation = plugIn{
		key{name: "hadoop.security.impersonation.provider.class"},
		[]string{hadoopSecurity + "authorize.DefaultImpersonationProvider"},
		"finds proxy users in the " + proxyPrefix + "* keys",
	}
	authorizer = plugIn{
		key{name: "yarn.authorization-provider"},
		[]string{"org.apache.hadoop.yarn.security.ConfiguredYarnAuthorizer"},
		"finds access lists in the settings files",
	}
	settingsProvider = plugIn{
		key{name: rm + "configuration.provider-class"},
		[]string{"org.apache.hadoop.yarn.LocalConfigurationProvider"},
		"reads access lists and " + policyFile + " from its own settings directory",
	}
)

// foreignClass is "" unless the site asks for a class that Bobbin cannot stand in for.
func (r *reader) foreignClass(p plugIn) string {
	if class := r.text(p.key); !slices.Contains(p.builtIn, class) {
		return class
	}
	return ""
}

func (r *reader) requireBuiltIn(p plugIn) {
	if r.foreignClass(p) != "" && r.isStrict() {
		r.failAs(Unsupported, p.key, Fix{Text: "Remove the key, if that gives the same answers."}, "Bobbin %s, and will not run as if it asked that class", p.instead)
	}
}

func (c *checker) checkAccess() {
	for _, p := range []plugIn{groupMapping, impersonation, authorizer, settingsProvider} {
		if class := c.foreignClass(p); class != "" && !c.isStrict() {
			c.warn(Unsupported, p.name, Fix{}, "%s has no effect: Bobbin %s, not %s", p.name, p.instead, class)
		}
	}
	c.checkListsOfUsers()
	if !c.usesKerberos() {
		return
	}
	if !c.boolean(aclsEnabled) {
		c.warn(OpenAccess, aclsEnabled.name, Fix{Text: "Set " + aclsEnabled.name + " to true."},
			"%s is false, so anyone with a Kerberos ticket may kill any application and read its logs", aclsEnabled.name)
	}
	if c.admins().Everyone {
		c.warn(OpenAccess, adminACL.name, Fix{Text: "Set " + adminACL.name + " to the administrators, as in `yarn ops` for the user yarn and the group ops."},
			"%s admits everyone, so anyone with a Kerberos ticket administers the cluster and all its applications", adminACL.name)
	}
}

// checkListsOfUsers warns of a list that names other people than it seems to. In a blocked one, that lets them in.
func (c *checker) checkListsOfUsers() {
	all := c.reader
	if c.boolean(authorization) {
		if merged, err := c.withSideFile(policyFile); err == nil { // or else the daemons refuse it
			all = &reader{Settings: merged}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all.entries)) {
		if name != adminACL.name && !isAccessKey(name) {
			continue
		}
		if text := all.text(key{name: name}); Lookalike(text) != "" {
			c.found = append(c.found, all.Problem(Doubtful, name, Fix{}, "%s is %.200q, %s", name, text, Lookalike(text)))
		}
	}
}
