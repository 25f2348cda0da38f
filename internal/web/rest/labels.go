package rest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// writeMap writes a Java map in the mapped notation.
func writeMap[T any](c *call, key string, items []T, entry func(T)) {
	if len(items) == 0 {
		c.null(key)
	} else {
		c.object(key, func() { objects(&c.document, "entry", items, entry) })
	}
}

func (c *call) writeLabel(p cluster.Partition) {
	c.text("name", cmp.Or(p.Name, yarn.NoLabel))
	c.flag("exclusivity", p.Exclusive)
}

func (c *call) writeCapacity(p cluster.Partition) {
	c.object("partitionInfo", func() { c.resources("resourceAvailable", p.Capacity) })
}

func getLabels(c *call) error {
	return c.replyMapped(func() {
		objects(&c.document, "nodeLabelInfo", c.cluster.Partitions()[1:], func(p cluster.Partition) {
			c.writeLabel(p)
			c.writeCapacity(p)
		})
	})
}

func getPartitions(c *call) error {
	return c.replyMapped(func() {
		objects(&c.document, "nodeLabelInfo", c.cluster.Partitions(), func(p cluster.Partition) {
			c.writeLabel(p)
			c.writeCapacity(p)
			c.count("activeNMs", p.Active)
		})
	})
}

func getLabelsOfNode(c *call) error {
	text := c.r.PathValue("node")
	id := yarn.NodeID{Host: text}
	if host, port, hasPort := strings.Cut(text, ":"); port == "0" {
		id.Host = host
	} else if hasPort {
		var err error
		if id, err = yarn.ParseNodeID(text); err != nil {
			return invalidNode(text)
		}
	}
	partitions := c.cluster.Partitions()
	holding := func(id yarn.NodeID) int {
		return slices.IndexFunc(partitions, func(p cluster.Partition) bool { return slices.Contains(p.Nodes, id) })
	}
	at := holding(id)
	if _, known := c.cluster.NodeDetail(id); at < 0 && !known { // One that is yet to come will have its host's.
		at = holding(yarn.NodeID{Host: id.Host})
	}
	return c.replyMapped(func() {
		if at >= 0 {
			c.object("nodeLabelInfo", func() { c.writeLabel(partitions[at]) })
		}
	})
}

func getNodeToLabels(c *call) error {
	type labelled struct {
		id        yarn.NodeID
		partition *cluster.Partition
	}
	var nodes []labelled
	for _, p := range c.cluster.Partitions() {
		for _, id := range p.Nodes {
			nodes = append(nodes, labelled{id, &p})
		}
	}
	return c.replyMapped(func() {
		writeMap(c, "nodeToLabels", nodes, func(n labelled) {
			c.text("key", n.id.String())
			c.object("value", func() { c.object("nodeLabelInfo", func() { c.writeLabel(*n.partition) }) })
		})
	})
}

func getLabelsToNodes(c *call) error {
	wanted := words(c.query["labels"])
	partitions := slices.DeleteFunc(c.cluster.Partitions(), func(p cluster.Partition) bool {
		return len(p.Nodes) == 0 || len(wanted) > 0 && !slices.Contains(wanted, p.Name)
	})
	return c.replyMapped(func() {
		writeMap(c, "labelsToNodes", partitions, func(p cluster.Partition) {
			c.object("key", func() { c.writeLabel(p) })
			c.object("value", func() {
				list(&c.document, "nodes", p.Nodes, func(key string, id yarn.NodeID) { c.text(key, id.String()) })
				c.writeCapacity(p)
			})
		})
	})
}
