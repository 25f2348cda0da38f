package config

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Use is what Bobbin does with a key.
type Use string

// The uses.
const (
	Honoured Use = "honoured"
	// Ignored is a real key of YARN's daemons that has no effect.
	Ignored Use = "ignored"
	// Refused asks for something that Bobbin lacks.
	Refused Use = "unsupported"
	Unknown Use = "unknown"
	// ForOthers is read by applications, clients or other systems.
	ForOthers Use = "others"
)

var clientFamilies = []string{"yarn.app.mapreduce.", "yarn.app.container.", "yarn.application.", "yarn.client.", "yarn.service."}

// Use says what Bobbin does with a key, going by its name.
func (s *Settings) Use(name string) Use {
	switch {
	case s.Uses(name), name == executorClass.name, name == groupMapping.name, name == impersonation.name, name == authorizer.name, name == settingsProvider.name,
		slices.ContainsFunc(refused, func(f feature) bool { return f.name == name }):
		return Honoured
	case (&reader{Settings: s}).isUnknown(name):
		return Unknown
	case !strings.HasPrefix(name, "yarn.") || slices.ContainsFunc(clientFamilies, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
		return ForOthers
	}
	return Ignored
}

// ForApplications returns the settings as an application sees them that also reads the named file
// of the directory, and what is doubtful in that file. As in MapReduce, yarn-site.xml wins over it.
func (s *Settings) ForApplications(name string) (*Settings, []Problem, error) {
	path, there := s.sideFile(name)
	if !there {
		return s, nil, nil
	}
	merged := s.With("", nil)
	merged.warnings = nil
	if err := merged.readFile(name, path, map[string]Origin{}); err != nil {
		return s, nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(merged.entries)) {
		mine, site := merged.entries[key], s.entries[key]
		forDaemons := Reads(key) && (strings.HasPrefix(key, nm) || strings.HasPrefix(key, "yarn.scheduler."))
		if forDaemons && mine.raw != site.raw {
			fix := Fix{Text: "Move it to " + yarnSite + "."}
			merged.warnings = append(merged.warnings, merged.Problem(NoEffect, key, fix, "%s has no effect here: no daemon reads %s", key, name))
		}
		if site.file == yarnSite || site.origin == commandLine {
			merged.entries[key] = site
		}
	}
	return merged, Abridge(merged.warnings), nil
}

// Offer returns what a node is told to offer, in which zero means to measure, and the key that sets its memory.
func (s *Settings) Offer() (told yarn.Resources, memoryKey string, err error) {
	r := &reader{Settings: s}
	told, memoryKey = r.offers(), nodeMemory.name
	if typed := nodeTypePrefix + yarn.MemoryResource; r.text(key{name: typed}) != "" {
		if amount, _ := parseOffer(yarn.MemoryResource, r.text(key{name: typed})); amount > 0 {
			memoryKey = typed
		}
	}
	return told, memoryKey, r.err()
}

// NodeCount is how many nodes the settings lead one to expect, and what says so: the hosts of the
// include list or the workers file, or one if the cluster stays on loopback. It is 0 if nothing does.
func (s *Settings) NodeCount() (count int, source string) {
	r := &reader{Settings: s}
	if _, reason := r.offLoopback(); reason == "" {
		return 1, "the cluster is on loopback"
	}
	if count := len(r.hosts().Include); count > 0 {
		return count, "so many hosts are in " + includePath.name
	}
	if s.dir == "" {
		return 0, ""
	}
	workers, _ := readPlainHosts(filepath.Join(s.dir, "workers"))                 // only Hadoop's scripts need it
	if len(workers) == 0 || len(workers) == 1 && workers[0].name == "localhost" { // as it is shipped
		return 0, ""
	}
	return len(workers), "so many hosts are in the workers file"
}

// Exposure reports that the site has chosen to listen beyond loopback without authentication.
func (s *Settings) Exposure() (p Problem, exposed bool) {
	r := &reader{Settings: s}
	a, reason := r.offLoopback()
	if reason == "" || !r.boolean(trustNetwork) || r.usesKerberos() {
		return p, false
	}
	fix := Fix{Text: "Let only trusted machines reach the daemons' ports, with a firewall or a private network."}
	if _, still := (&reader{Settings: s.With("", map[string]string{a.Key: loopback})}).offLoopback(); still == "" && a.Key == rmHostname.name {
		fix = Fix{Key: a.Key, Try: loopback, Text: "That suits one machine. For more, let only trusted machines reach the daemons' ports."}
	}
	return s.Problem(Exposed, a.Key, fix, "%s takes the cluster beyond loopback with no authentication: anyone who reaches it can run code, under any user's name", a.Key), true
}

// ListDoubts returns what is doubtful in the lists of hosts and racks, which the ResourceManager logs as it starts.
func (s *Settings) ListDoubts() []Problem {
	r := &reader{Settings: s}
	return Problems(errors.Join(slices.Concat(r.hosts().Doubts, r.racks().Doubts)...))
}
