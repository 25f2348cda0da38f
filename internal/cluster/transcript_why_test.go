package cluster

import (
	"maps"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/test/proposals"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func init() { maps.Copy(commands, whyCommands) }

const dial = "rm:8031"

//nolint:unparam // the commands share one signature
var whyCommands = map[string]func(*story) error{
	"why": func(s *story) error {
		id := s.ids[s.subject()]
		record := s.stored[id]
		if peak, live := s.cluster.Demand(id); live {
			record.Report, _ = s.cluster.ApplicationReport(id)
			record.Demand = peak
		}
		var findings []explain.Finding
		if w, waits := s.cluster.Wait(id); waits {
			w.Fleet.Dial = dial
			findings = w.Findings()
		}
		s.sayFindings(append(findings, record.Demand.Findings(s.cluster.Sizing(), record.Report)...))
		return nil
	},
	"why-node": func(s *story) error {
		view, _ := s.cluster.NodeView(s.machine(s.subject()).id)
		view.Dial = dial
		s.sayFindings(view.Findings())
		return nil
	},
	"why-queue": func(s *story) error {
		view, _ := s.cluster.QueueView(s.subject())
		s.sayFindings(view.Findings())
		return nil
	},
	// join registers a node that tells of its host.
	"join": func(s *story) (err error) {
		m := s.machine(s.subject())
		m.capacity, m.responseID = s.size(8), 0
		r := Registration{ID: m.id, Capacity: m.capacity, Health: m.health(), Containers: m.list(), MisnamedAt: s.text("from", "")}
		r.Physical.MemoryMiB = int64(s.number("physical", 0))
		s.step(func(c *Cluster) { err = c.RegisterNode(r) })
		return err
	},
	// fetch has a node take a container, and report that it has yet to start the command.
	"fetch": func(s *story) (err error) {
		grant := s.container(s.subject())
		m := s.machine(grant.Node.Host)
		m.start(grant)
		beat := Heartbeat{ID: m.id, ResponseID: m.responseID, Health: m.health(), Preparing: []yarn.ContainerID{grant.ID}}
		beat.Containers = append(beat.Containers, m.containers[grant.ID].ContainerStatus)
		s.step(func(c *Cluster) {
			c.AMLaunched(grant.ID, nil)
			_, err = c.Heartbeat(beat)
		})
		m.responseID++
		return err
	},
}

func (s *story) sayFindings(findings []explain.Finding) {
	e := explain.Explanation{Findings: findings}
	e.Conclude("")
	if err := proposals.Check(findings); err != nil {
		s.say("%v", err)
	}
	for _, f := range e.Findings {
		s.say("%s %s%s: %s", f.Severity, f.Code, map[bool]string{true: ", never"}[f.Never], f.Summary)
		for _, line := range f.Evidence {
			s.say("- %s", line)
		}
		for _, a := range f.Advice {
			change := sched.Setting{Key: a.Setting, Value: a.Value, File: a.File, Line: a.Line}.String()
			if a.Try != "" {
				change += " -> " + a.Try
			}
			if change != "" {
				change += ". "
			}
			s.say("+ %s%s", change, a.Text)
		}
		for _, line := range f.NoHelp {
			s.say("x %s", line)
		}
	}
}
