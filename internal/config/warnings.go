package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// MaxWarnings is how many warnings of one list are worded.
const MaxWarnings = 50

// Warnings returns what is doubtful in the settings, abridged. Those about queues
// come from package queues. It may resolve the ResourceManager's name.
func (s *Settings) Warnings() []Problem {
	c := checker{reader: &reader{Settings: s}, found: slices.Clone(s.warnings)}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.entries)), func(name string) bool { return !s.isSet(key{name: name}) })
	c.checkAggregation()
	c.checkBinding()
	c.checkProxy()
	c.checkWebGuards()
	c.checkZooKeeper()
	c.checkNodeTypes()
	c.checkRacks()
	c.checkAccess()
	c.checkHDFSSite()
	c.checkSafeguards()
	c.checkSensitiveKeys()
	c.checkNames(names)
	return abridge(c.found, c.skipped)
}

// Abridge sorts warnings by file and line. Past MaxWarnings, a last one counts the rest.
func Abridge(warnings []Problem) []Problem { return abridge(warnings, 0) }

func abridge(found []Problem, skipped int) []Problem {
	slices.SortStableFunc(found, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line))
	})
	shown := found[:min(len(found), MaxWarnings)]
	if more := len(found) - len(shown) + skipped; more > 0 {
		shown = append(shown, Problem{Code: NotShown, Origin: Origin{Source: "settings"}, Message: fmt.Sprintf("%d more warnings are not shown", more)})
	}
	return shown
}

type checker struct {
	*reader
	found   []Problem
	skipped int // counted, but not worded
}

func (c *checker) warn(code Code, name string, fix Fix, format string, args ...any) {
	c.found = append(c.found, c.Problem(code, name, fix, format, args...))
}

func (c *checker) checkNames(names []string) {
	for _, name := range names {
		switch {
		case known().isBool[name]:
			text := c.text(key{name: name})
			if _, ok := xmlconf.ParseBool(text); !ok {
				c.warn(BadValue, name, MendBool(name, text), "%s is %.200q, which is neither true nor false, so its default applies", name, text)
			}
		case !c.isUnknown(name):
		case len(c.found) >= MaxWarnings:
			c.skipped++ // the search for a suggestion takes a millisecond
		default:
			meant := suggest(name, nil)
			c.warn(UnknownKey, name, Renaming(meant), "%s", unknownKey(name, meant))
		}
	}
}

func unknownKey(name, meant string) string {
	if meant != "" {
		return fmt.Sprintf("unknown key %q; the nearest is %q", name, meant)
	}
	return fmt.Sprintf("unknown key %q", name)
}

// Missing returns the error for a key that Lookup did not find: it is real but
// unset, or it is unknown and the error names the nearest, in the files or out.
func (s *Settings) Missing(key string) error {
	if _, ok := known().isBool[currentName(key)]; ok {
		return fmt.Errorf("%s is not set, and Bobbin has no default for it", key)
	}
	return errors.New(unknownKey(key, suggest(key, slices.Sorted(maps.Keys(s.entries)))))
}

// checkBinding reports the keys that ask for more than loopback and do not get it.
func (c *checker) checkBinding() {
	var wide []key
	keys, hostname := []key{rmBindHost, nodeBindHost, nodeHostname, nodeAddress, c.nodeWebEndpoint().address}, rmHostname
	if c.boolean(haEnabled) {
		keys, hostname = append(keys, each(c.rmIDs(), rmBindHost.of)...), rmHostname.of("ID")
	}
	for _, k := range keys {
		if !c.isSet(k) || c.text(k) == "" || c.hostIsUnset(endpoint{address: k, hostname: nodeHostname}) {
			continue
		}
		if host, err := parseHost(c.text(k)); err == nil {
			if ip, _ := resolveLoopback(host); ip == "" {
				wide = append(wide, k)
			}
		}
	}
	if len(wide) == 0 {
		return
	}
	if _, reason := c.offLoopback(); reason == "" {
		for _, k := range wide {
			c.warn(NoEffect, k.name, Fix{Text: "Set " + hostname.name + " to an address that other machines reach, or remove this key."}, "the host in %s is ignored: everything stays on loopback while %s is unset or resolves to loopback", k.name, hostname.name)
		}
	}
}
