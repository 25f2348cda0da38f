package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func init() { maps.Copy(commands, adminCommands) }

//nolint:unparam // the commands share one signature
var adminCommands = map[string]func(*story) error{
	// host says what DNS and the rack script know of a machine.
	"host": func(s *story) error {
		m := s.machine(s.subject())
		m.addresses, m.rack = s.list("address"), s.text("rack", "")
		return nil
	},
	// lists edits the files. An excluded host may have a timeout of its own, as in n1/30s.
	"lists": func(s *story) error {
		s.admin.lists = HostLists{Include: map[string]bool{}, Exclude: map[string]*time.Duration{}}
		for _, host := range s.list("include") {
			s.admin.lists.Include[host] = true
		}
		for _, entry := range s.list("exclude") {
			host, timeout, has := strings.Cut(entry, "/")
			if s.admin.lists.Exclude[host] = nil; has {
				s.admin.lists.Exclude[host] = new(s.duration(timeout))
			}
		}
		return nil
	},
	"refresh-nodes": func(s *story) error {
		var timeout *time.Duration
		if s.line.HasArg("graceful") {
			timeout = new(s.duration(s.text("graceful", "-1s")))
		}
		addresses := map[string][]string{}
		for _, host := range s.cluster.Hosts() {
			addresses[host] = s.machine(host).addresses
		}
		s.step(func(c *Cluster) { c.RefreshNodes(s.admin.lists, addresses, timeout) })
		return nil
	},
	"end-drains": func(s *story) error { s.step((*Cluster).EndDrains); return nil },
	"nodes": func(s *story) error {
		for _, n := range s.cluster.nodesInOrder() {
			r := n.report()
			line := fmt.Sprintf("%s is %s in %s, with %d of %d MiB in use", r.ID.Host, r.State, r.Rack, r.Used.MemoryMiB, r.Capacity.MemoryMiB)
			if slices.Contains(s.cluster.Draining(), r.ID) {
				line += fmt.Sprintf(", timeout %s", r.DecommissionTimeout)
			}
			if r.Label != "" {
				line += ", label " + r.Label
			}
			s.say("%s", line)
		}
		return nil
	},
	"resize-nodes": func(s *story) (err error) {
		s.step(func(c *Cluster) { err = c.ResizeNodes(s.nodeSizes()) })
		return err
	},
	"refresh-sizes": func(s *story) (err error) {
		if s.step(func(c *Cluster) { err = c.RefreshNodeSizes(s.nodeSizes()) }); err == nil {
			s.admin.sizes = s.nodeSizes()
		}
		return err
	},

	"enable-labels": func(s *story) error {
		s.admin.labelSource = s.subject()
		s.cluster.EnableLabels(s.subject() == "distributed")
		return nil
	},
	"add-labels": func(s *story) (err error) {
		var labels []Label
		for _, kind := range []string{"exclusive", "shared"} {
			for _, name := range s.list(kind) {
				labels = append(labels, Label{name, kind == "exclusive"})
			}
		}
		s.step(func(c *Cluster) { err = c.AddLabels(labels) })
		return err
	},
	"remove-labels": func(s *story) (err error) {
		s.step(func(c *Cluster) { err = c.RemoveLabels(s.list("named")) })
		return err
	},
	// replace-labels has a line for each host or node: its name, and then its labels.
	"replace-labels": func(s *story) (err error) {
		labels := map[yarn.NodeID][]string{}
		for line := range strings.Lines(s.line.Input) {
			words := strings.Fields(line)
			id, notAnID := yarn.ParseNodeID(words[0])
			if notAnID != nil {
				id.Host = words[0]
			}
			labels[id] = words[1:]
		}
		s.step(func(c *Cluster) { err = c.ReplaceLabels(labels, s.line.HasArg("known-only")) })
		return err
	},
	"report-labels": func(s *story) (err error) {
		s.step(func(c *Cluster) { err = c.ReportLabels(s.machine(s.subject()).id, s.list("named")) })
		return err
	},
	"check-label": func(s *story) error { return s.cluster.checkLabel(s.subject()) },
	"labels": func(s *story) error {
		assigned := s.cluster.NodeLabels()
		for _, label := range s.cluster.Labels() {
			ids := slices.DeleteFunc(slices.SortedFunc(maps.Keys(assigned), yarn.NodeID.Compare), func(id yarn.NodeID) bool { return assigned[id] != label.Name })
			s.say("%s, exclusive: %t, on %v", label.Name, label.Exclusive, ids)
		}
		return nil
	},
}

func (s *story) nodeSizes() map[yarn.NodeID]NodeSize {
	sizes := map[yarn.NodeID]NodeSize{}
	for _, host := range s.list("on") {
		sizes[s.machine(host).id] = NodeSize{s.size(8), s.duration(s.text("overcommit", "-1ms"))}
	}
	return sizes
}

func (s *story) sayAdminOrders(m *machine, orders Orders) {
	if orders.Shutdown != "" {
		s.say("%s: shut down: %s", m.id.Host, orders.Shutdown)
	}
	if orders.Capacity != nil {
		s.say("%s: offer %s", m.id.Host, orders.Capacity)
		m.capacity = *orders.Capacity
	}
}
