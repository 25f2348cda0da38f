package config

import (
	_ "embed" // for hadoop-keys.txt
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// renamed maps Hadoop's deprecated keys to their successors.
var renamed = map[string]string{
	"dfs.df.interval":                       "fs.df.interval",
	"dfs.nfs.exports.allowed.hosts":         "nfs.exports.allowed.hosts",
	"dfs.umaskmode":                         "fs.permissions.umask-mode",
	"fs.default.name":                       "fs.defaultFS",
	"hadoop.configured.node.mapping":        "net.topology.configured.node.mapping",
	"topology.node.switch.mapping.impl":     "net.topology.node.switch.mapping.impl",
	"topology.script.file.name":             "net.topology.script.file.name",
	"topology.script.number.args":           "net.topology.script.number.args",
	"yarn.client.max-nodemanagers-proxies":  "yarn.client.max-cached-nodemanagers-proxies",
	rm + "display.per-user-apps":            "yarn.webapp.filter-entity-list-by-user",
	rm + "system-metrics-publisher.enabled": "yarn.system-metrics-publisher.enabled",
	rm + "zk-acl":                           "hadoop.zk.acl",
	rm + "zk-address":                       "hadoop.zk.address",
	rm + "zk-auth":                          "hadoop.zk.auth",
	rm + "zk-num-retries":                   "hadoop.zk.num-retries",
	rm + "zk-retry-interval-ms":             "hadoop.zk.retry-interval-ms",
	rm + "zk-timeout-ms":                    "hadoop.zk.timeout-ms",
}

func currentName(name string) string {
	if successor, ok := renamed[name]; ok {
		return successor
	}
	return name
}

var resourceTypeKey = lazy.Compile(`^yarn\.resource-types\..+\.(units|type|(minimum|maximum|increment)-allocation)$`)

// Reads reports whether Bobbin takes a value from the named key. Any other key matters
// only to applications, or is one that Bobbin warns of or refuses.
func Reads(name string) bool {
	families := []string{adminEnv.name + ".", nodeTypePrefix, queueRoot, capacity + "user.", webHeaderPrefix}
	return slices.ContainsFunc(families, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		healthScriptKey.MatchString(name) || resourceTypeKey.MatchString(name) || logFormatKey.MatchString(name) || serviceKey.MatchString(name) ||
		isAccessKey(name) ||
		slices.ContainsFunc(table, func(k key) bool { return k.name == name })
}

//go:embed hadoop-keys.txt
var hadoopKeys string

// A catalogue is the keys that exist, in Bobbin or in Hadoop's YARN.
type catalogue struct {
	isBool   map[string]bool // has every key that is known by its whole name
	families []string        // prefixes under which any name may be real
	vital    []string        // the keys that change what Bobbin does
}

var known = sync.OnceValue(func() catalogue {
	c := catalogue{isBool: make(map[string]bool)}
	for line := range strings.Lines(hadoopKeys) {
		name, kind, _ := strings.Cut(strings.TrimSpace(line), " ")
		if prefix, isFamily := strings.CutSuffix(name, "*"); isFamily {
			c.families = append(c.families, prefix)
		} else if name != "#" {
			c.isBool[name] = kind == "bool"
		}
	}
	keys := slices.Clone(table)
	for _, f := range refused {
		keys = append(keys, f.key())
	}
	for _, k := range keys {
		c.isBool[k.name], c.vital = k.isBool(), append(c.vital, k.name)
	}
	return c
})

const (
	queueRoot = capacity + "root."

	slipEdits = 2 // how far a slip of the hand takes a name
)

// isUnknown reports whether nothing reads name, as far as Bobbin can tell. The
// keys of other systems (fs.*, spark.*) pass, unless one is a slip away from ours.
func (r *reader) isUnknown(name string) bool {
	c := known()
	if _, ok := c.isBool[name]; ok || Reads(name) || r.isForOneRM(name) {
		return false
	}
	if nearest(name, c.vital, slipEdits) != "" {
		return true
	}
	if slices.ContainsFunc(c.families, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return false
	}
	system, _, _ := strings.Cut(strings.ToLower(name), ".")
	return system == "yarn" || system == "bobbin"
}

// isForOneRM reports whether name is a real key followed by a high-availability id.
func (r *reader) isForOneRM(name string) bool {
	return strings.HasPrefix(name, rm) && slices.ContainsFunc(r.list(haIDs), func(id string) bool {
		_, ok := known().isBool[strings.TrimSuffix(name, "."+id)]
		return ok
	})
}

// nearest returns the first candidate that is fewest edits from name, letter
// case aside, or "" if none is within maxEdits.
func nearest(name string, candidates []string, maxEdits int) string {
	name, best := strings.ToLower(name), ""
	for _, candidate := range candidates {
		if gap := len(name) - len(candidate); max(gap, -gap) > maxEdits {
			continue
		}
		if edits := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); edits <= maxEdits {
			best, maxEdits = candidate, edits-1
		}
	}
	return best
}

// suggest returns the key that was most likely meant, of the real ones and
// extra, or "" if none is at all alike.
func suggest(name string, extra []string) string {
	const anyEdits = 100
	candidates := slices.Concat(known().vital, extra, slices.Sorted(maps.Keys(known().isBool)))
	if slip := nearest(name, candidates, slipEdits+1); slip != "" {
		return slip
	}
	if i := slices.IndexFunc(candidates, func(c string) bool { return strings.HasSuffix(c, "."+name) }); i >= 0 {
		return candidates[i]
	}
	if rest, ok := strings.CutPrefix(name, capacity); ok && strings.Contains(rest, ".") && !strings.HasPrefix(name, queueRoot) {
		return queueRoot + rest // a queue's path starts at the root
	}
	return nearest(name, candidates, anyEdits)
}
