package config

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/restype"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// nodeTypePrefix, before the name of a resource type, is the key for how much of it a node offers.
const nodeTypePrefix = nm + "resource-type."

// A node's own label.
var (
	ownLabelProvider = define(nm+"node-labels.provider", "", "`config` or `script` has the node report its own label. Unset, administrators assign it.")
	ownLabelName     = define(nm+"node-labels.provider.configured-node-partition", "", "With `config`, the label.")
	ownLabelScript   = define(nm+"node-labels.provider.script.path", "", "With `script`, a program that prints `NODE_PARTITION:` and the label.")
	ownLabelArgs     = define(nm+"node-labels.provider.script.opts", "", "Its arguments, between commas.")
	ownLabelInterval = define(nm+"node-labels.provider.fetch-interval-ms", "600000", "The time between its runs; -1 runs it once.")
	ownLabelTimeout  = define(nm+"node-labels.provider.fetch-timeout-ms", "1200000", "How long it may run.")
	ownLabelResync   = define(nm+"node-labels.resync-interval-ms", "120000", "How often the node repeats a label that has not changed.")
)

var resourcePlugins = key{name: nm + "resource-plugins"}

// offers reads what a node offers. As in Hadoop, the keys of its types win for memory and vcores too, unless they come to zero.
func (r *reader) offers() yarn.Resources {
	offered := yarn.Resources{MemoryMiB: int64(r.offered(nodeMemory)), VCores: int32(r.offered(nodeVCores))}
	custom := map[string]int64{}
	for _, name := range r.nodeTypes() {
		k := key{name: nodeTypePrefix + name}
		amount, err := parseOffer(name, r.text(k))
		switch {
		case err != nil:
			r.fail(k, "%v", err)
		case name == yarn.MemoryResource:
			offered.MemoryMiB = cmp.Or(amount, offered.MemoryMiB)
		case name == yarn.VCoresResource:
			offered.VCores = cmp.Or(int32(amount), offered.VCores)
		default:
			custom[name] = amount
		}
	}
	offered.Custom = yarn.Custom(custom)
	return offered
}

func (r *reader) nodeTypes() (names []string) {
	for _, setting := range slices.Sorted(maps.Keys(r.entries)) {
		if name, ok := strings.CutPrefix(setting, nodeTypePrefix); ok && r.text(key{name: setting}) != "" {
			names = append(names, name)
		}
	}
	return names
}

// parseOffer gives memory in whole MiB, and any other type without a unit.
func parseOffer(name, text string) (int64, error) {
	if name != yarn.MemoryResource && name != yarn.VCoresResource {
		return ParseCustom(name, text)
	}
	amount, err := ParseQuantity(text, "")
	if name == yarn.MemoryResource {
		amount >>= 20
	}
	if amount > math.MaxInt32 {
		return 0, restype.ErrRange
	}
	return amount, err
}

// ParseCustom reads how much of a custom type a node offers or a container wants, such as 4 or 5Gi, and gives it without a unit.
func ParseCustom(name, text string) (int64, error) {
	if err := restype.CheckName(name); err != nil {
		return 0, err
	}
	amount, err := ParseQuantity(text, "")
	if err != nil {
		return 0, err
	}
	return restype.Count(amount, "")
}

// checkNodeTypes reports the offers that will not count, or not as Hadoop's would.
func (c *checker) checkNodeTypes() {
	declared := c.list(key{name: "yarn.resource-types"})
	for _, name := range c.nodeTypes() {
		k := key{name: nodeTypePrefix + name}
		switch amount, err := parseOffer(name, c.text(k)); {
		case err != nil || name == yarn.VCoresResource: // the node reports the error
		case name == yarn.MemoryResource:
			if amount == 0 {
				c.warn(NoEffect, k.name, Fix{}, "%s has no effect: %q is less than 1 MiB, since without a unit such as Mi or Gi it counts bytes", k.name, c.text(k))
			}
		case !slices.Contains(declared, name):
			c.warn(NoEffect, k.name, Fix{}, "%s has no effect unless the ResourceManager's yarn.resource-types lists %s, which it does not here", k.name, name)
		}
	}
	if c.text(resourcePlugins) != "" {
		c.warn(Unsupported, resourcePlugins.name, Fix{}, "%s has no effect: Bobbin neither finds devices nor keeps a container to its own; it counts what %sNAME offers",
			resourcePlugins.name, nodeTypePrefix)
	}
}

// OwnLabel is how a node comes by the label that it reports. With the zero value it reports none, and administrators assign one.
type OwnLabel struct {
	Reported bool
	Name     string // unless there is a Script; empty means no label
	Resync   time.Duration

	Script            string
	Args              []string
	Interval, Timeout time.Duration // a negative Interval runs it once
}

func (r *reader) ownLabel() OwnLabel {
	provider := strings.ToLower(r.text(ownLabelProvider))
	if provider == "" {
		return OwnLabel{}
	}
	l := OwnLabel{Reported: true, Resync: r.duration(ownLabelResync, time.Millisecond, 0)}
	switch provider {
	case "config":
		l.Name = r.text(ownLabelName)
		if err := CheckLabel(l.Name); err != nil {
			r.fail(ownLabelName, "%v", err)
		}
	case "script":
		if r.text(ownLabelScript) == "" {
			r.fail(ownLabelProvider, "%s must name the script", ownLabelScript.name)
			break
		}
		l.Script = r.localPath(ownLabelScript, r.text(ownLabelScript))
		l.Args = strings.FieldsFunc(r.text(ownLabelArgs), func(c rune) bool { return c == ',' })
		l.Interval, l.Timeout = r.duration(ownLabelInterval, time.Millisecond, -1), r.duration(ownLabelTimeout, time.Millisecond, 1)
		if l.Interval == 0 {
			r.fail(ownLabelInterval, "want at least 1, or -1 to run the script once")
		}
	default:
		r.fail(ownLabelProvider, "want config or script; Bobbin cannot load a Java class")
	}
	return l
}

var ownLabelPattern = lazy.Compile(`^([0-9A-Za-z][\w-]{0,254})?$`)

// CheckLabel refuses what Hadoop does not accept as the name of a node label. Empty, for none, passes.
func CheckLabel(name string) error {
	if !ownLabelPattern.MatchString(name) {
		return errors.New("want one label of at most 255 letters, digits, dashes and underscores, which starts with a letter or a digit")
	}
	return nil
}
