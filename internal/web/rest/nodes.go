package rest

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/web/hadoopjson"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var nodeStates = []yarn.NodeState{
	yarn.NodeNew, yarn.NodeRunning, yarn.NodeUnhealthy, yarn.NodeDecommissioning,
	yarn.NodeDecommissioned, yarn.NodeLost, yarn.NodeRebooted, yarn.NodeShutdown,
}

func getNodes(c *call) error {
	var states []yarn.NodeState
	for _, word := range words(c.query["states"]) {
		state, err := constant("NodeState", word, nodeStates)
		if err != nil {
			return err
		}
		if !slices.Contains(states, state) {
			states = append(states, state)
		}
	}
	s := stream[cluster.NodeDetail]{
		call: c, key: "node", members: c.writeNode,
		wanted: func(n cluster.NodeDetail) bool { return len(states) == 0 || slices.Contains(states, n.State) },
	}
	return s.under("nodes", func(sink source.Sink[cluster.NodeDetail]) error { return c.cluster.NodeDetails(c.ctx, sink) })
}

func getNode(c *call) error {
	text := c.r.PathValue("node")
	id, err := yarn.ParseNodeID(text)
	if err != nil {
		return invalidNode(text)
	}
	n, known := c.cluster.NodeDetail(id)
	if !known {
		return hadoopjson.NotFound.Errorf("nodeId, %.300s, is not found", text)
	}
	c.reply("node", func() { c.writeNode(n) })
	return nil
}

func invalidNode(text string) error {
	return hadoopjson.IllegalArgument.Errorf("Invalid NodeId [%.300s]. Expected host:port", text)
}

func (c *call) writeNode(n cluster.NodeDetail) {
	var free yarn.Resources
	scheduled := n.State == yarn.NodeRunning || n.State == yarn.NodeDecommissioning
	if scheduled {
		free = n.Capacity.Minus(n.Used)
	} else if n.State != yarn.NodeUnhealthy {
		n.HTTPAddress = ""
	}
	c.text("rack", n.Rack)
	c.text("state", string(n.State))
	c.text("id", n.ID.String())
	c.text("nodeHostName", n.ID.Host)
	c.text("nodeHTTPAddress", n.HTTPAddress)
	c.number("lastHealthUpdate", millis(n.HealthTime))
	c.text("version", n.Version)
	c.text("healthReport", n.HealthReport)
	c.number("numContainers", int64(n.Containers))
	c.number("usedMemoryMB", n.Used.MemoryMiB)
	c.number("availMemoryMB", free.MemoryMiB)
	c.number("usedVirtualCores", int64(n.Used.VCores))
	c.number("availableVirtualCores", int64(free.VCores))
	if n.Label != "" {
		list(&c.document, "nodeLabels", []string{n.Label}, c.text)
	}
	if scheduled {
		c.resources("usedResource", n.Used)
		c.resources("availableResource", free)
	}
	c.resources("totalResource", n.Capacity)

	// There are no opportunistic containers, allocation tags or attributes.
	for _, key := range []string{"numRunningOpportContainers", "usedMemoryOpportGB", "usedVirtualCoresOpport", "numQueuedContainers"} {
		c.number(key, 0)
	}
	c.empty("allocationTags")
	c.empty("nodeAttributesInfo")

	c.percent("memUtilization", n.MemoryPart)
	c.percent("cpuUtilization", n.CorePart)
	c.object("resourceUtilization", func() {
		machine, containers := n.Measured.Machine, n.Measured.Containers
		c.number("nodePhysicalMemoryMB", int64(machine.MemoryMiB))
		c.number("nodeVirtualMemoryMB", int64(machine.VirtualMiB))
		c.float("nodeCPUUsage", machine.Cores)
		c.number("aggregatedContainersPhysicalMemoryMB", int64(containers.MemoryMiB))
		c.number("aggregatedContainersVirtualMemoryMB", int64(containers.VirtualMiB))
		c.float("containersCPUUsage", containers.Cores)
	})
}
