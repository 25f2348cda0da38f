package config

import (
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	scriptMapping = "org.apache.hadoop.net.ScriptBasedMapping"
	tableMapping  = "org.apache.hadoop.net.TableMapping"

	dynamicFile   = "dynamic-resources.xml"
	dynamicPrefix = "yarn.resource.dynamic."
)

var (
	rackMapping = define("net.topology.node.switch.mapping.impl", scriptMapping, "Racks come from a script, unless this names `TableMapping` in the same package.")
	rackScript  = define("net.topology.script.file.name", "", "A program that is given a host's address and prints its rack.")
	rackTable   = define("net.topology.table.file.name", "", "For `TableMapping`, a file with a host and its rack on each line.")

	labelsEnabled = define("yarn.node-labels.enabled", "false", "Lets nodes have labels, and asks name them.")
	labelsSource  = define("yarn.node-labels.configuration-type", "centralized", "Administrators assign labels, unless this is `distributed`: then each node names its own.")

	dynamicNodes = define(dynamicPrefix+"nodes", "", "The ids of the nodes whose sizes are in `"+dynamicFile+"`.")
)

// Labels says whether nodes have labels, and whether each names its own.
type Labels struct {
	Enabled, Distributed bool
}

func (r *reader) nodeLabels() Labels {
	if !r.boolean(labelsEnabled) {
		return Labels{}
	}
	source := r.text(labelsSource)
	if source != labelsSource.fallback && source != "distributed" {
		r.fail(labelsSource, "want centralized or distributed; Bobbin cannot load the class that delegated-centralized needs")
	}
	return Labels{Enabled: true, Distributed: source == "distributed"}
}

// Racks says where a node's rack comes from. With neither a Script nor a Table, all are in the default one.
type Racks struct {
	Script string
	// Table is by name in lower case, or by address.
	Table map[string]string
	// Doubts are about a table or lines of it that cannot be used. Hadoop starts without them too.
	Doubts []error
}

func (r *reader) racks() (racks Racks) {
	switch r.text(rackMapping) {
	case scriptMapping, scriptMapping + "WithDependency":
		racks.Script = r.text(rackScript)
	case tableMapping:
		doubt := func(at Origin, problem string) {
			if len(racks.Doubts) < MaxWarnings {
				racks.Doubts = append(racks.Doubts, Problem{Code: Doubtful, Origin: at, Message: problem})
			}
		}
		if r.text(rackTable) == "" {
			doubt(r.entries[rackMapping.name].origin, "TableMapping has no table; set "+rackTable.name)
			break
		}
		racks.Table = map[string]string{}
		err := readWords(r.localPath(rackTable, r.text(rackTable)), beforeHash, func(at xmlconf.Position, words []string) error {
			if host, _ := hostKey(words[0]); len(words) == 2 && strings.HasPrefix(words[1], "/") {
				racks.Table[host] = words[1]
			} else {
				doubt(originAt(at), "this line is ignored; write a host, a space and a rack that starts with /")
			}
			return nil
		})
		if err != nil {
			doubt(r.entries[rackTable.name].origin, rackTable.name+" cannot be read: "+err.Error())
		}
	}
	return racks
}

func (c *checker) checkRacks() {
	if class := c.text(rackMapping); class != tableMapping && strings.TrimSuffix(class, "WithDependency") != scriptMapping {
		c.warn(Unsupported, rackMapping.name, Fix{}, "%s has no effect: Bobbin cannot load %s, so every node is in /default-rack; use %s or %s", rackMapping.name, class, scriptMapping, tableMapping)
	}
}

// NodeSize is what dynamic-resources.xml says of one node.
type NodeSize struct {
	Capacity yarn.Resources
	// Overcommit is how long the node's containers may hold more. If it is negative, there is no limit.
	Overcommit time.Duration
}

// NodeSizes reads dynamic-resources.xml, if there is one, on top of the other files.
func (s *Settings) NodeSizes() (map[yarn.NodeID]NodeSize, error) {
	s = s.With("", nil)
	if path, there := s.sideFile(dynamicFile); there {
		file, err := xmlconf.ReadFile(path)
		if err != nil {
			return nil, err
		}
		s.warnings = nil
		finals := map[string]Origin{}
		for _, property := range file.Properties {
			if s.entries[property.Name].origin != commandLine {
				s.merge(dynamicFile, property, finals)
			}
		}
	}
	return part(s, (*reader).nodeSizes)
}

func (r *reader) nodeSizes() (sizes map[yarn.NodeID]NodeSize) {
	for _, name := range r.list(dynamicNodes) {
		id, err := yarn.ParseNodeID(name)
		if err != nil {
			r.fail(dynamicNodes, "%v", err)
		}
		number := func(suffix string, least, otherwise int) int {
			if k := (key{name: dynamicPrefix + name + "." + suffix}); r.isSet(k) {
				return r.integer(k, int64(least))
			}
			return otherwise
		}
		if sizes == nil {
			sizes = map[yarn.NodeID]NodeSize{}
		}
		sizes[id] = NodeSize{ // with Hadoop's defaults
			Capacity:   yarn.Resources{MemoryMiB: int64(number("memory", 0, 8192)), VCores: int32(number("vcores", 0, 8))},
			Overcommit: time.Duration(number("overcommittimeout", -1, -1)) * time.Millisecond,
		}
	}
	return sizes
}

func (r *reader) dynamicSizes() map[yarn.NodeID]NodeSize {
	sizes, err := r.NodeSizes()
	if err != nil {
		r.record(dynamicFile, err)
	}
	return sizes
}
