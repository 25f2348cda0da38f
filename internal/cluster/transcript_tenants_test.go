package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func init() { maps.Copy(commands, tenantCommands) }

//nolint:unparam // the commands share one signature
var tenantCommands = map[string]func(*story) error{
	// site starts afresh with the settings that follow, which are read as a site's files are.
	"site": func(s *story) error {
		s.dir = s.t.TempDir()
		s.world = newWorld(testConfig(), s.narrate)
		clear(s.ids)
		clear(s.names)
		if err := s.readSite(); err != nil {
			s.line.Fatalf(s.t, "%v", err)
		}
		s.config.ACLs = s.line.HasArg("acls")
		if s.line.HasArg("labels") {
			s.admin.labelSource = "centralized"
		}
		s.cluster = New(s.now, s.config, s.era)
		s.admin.restore(s.cluster)
		return nil
	},
	// edit replaces the files, for the next start.
	"edit": (*story).readSite,
	"refresh-queues": func(s *story) error {
		before := s.config
		err := s.readSite()
		if err == nil {
			s.step(func(c *Cluster) { err = c.RefreshQueues(s.config.Policy, s.config.Placement, s.config.MaxApplications) })
		}
		if err != nil {
			s.config = before
		}
		return err
	},
	"queues": func(s *story) error { s.sayQueue(s.cluster.QueueReport("root")); return nil },

	// run takes an attempt from its launch to its registration.
	"run": func(s *story) error {
		id := s.attempt()
		if am := s.cluster.apps[id.Application].attempt.am; am != nil {
			s.machine(am.node.ID.Host).start(s.granted[am.id])
			s.step(func(c *Cluster) { c.AMLaunched(am.id, nil) })
			if err := s.beat(s.machine(am.node.ID.Host)); err != nil {
				return err
			}
		}
		var err error
		s.step(func(c *Cluster) { _, err = c.RegisterAM(id, yarn.Endpoint{}) })
		s.responseIDs[id] = 0
		return err
	},
	"move": func(s *story) (err error) {
		s.step(func(c *Cluster) { err = c.Move(s.ids[s.subject()], s.text("to", ""), s.user()) })
		return err
	},
	"priority": func(s *story) (err error) {
		s.step(func(c *Cluster) { _, err = c.SetPriority(s.ids[s.subject()], int32(s.number("to", 0)), s.user()) })
		return err
	},
	"deadline": func(s *story) (err error) {
		s.step(func(c *Cluster) { _, err = c.SetDeadline(s.ids[s.subject()], s.now.Add(s.duration(s.text("in", "")))) })
		return err
	},
	"terms": func(s *story) error {
		r, _ := s.cluster.ApplicationReport(s.ids[s.subject()])
		parts := []string{fmt.Sprintf("in %s at priority %d, with %.0f%% of its share", r.Queue, r.Priority, 100*r.Usage.QueueShare)}
		for _, part := range []struct {
			shown bool
			text  string
		}{
			{!r.Deadline.IsZero(), fmt.Sprintf("a lifetime of %s", r.Deadline.Sub(r.Submitted))},
			{r.Label != "", "label " + r.Label},
			{r.AMLabel != "", "AM label " + r.AMLabel},
			{r.Usage.Reservations > 0, fmt.Sprintf("%d MiB reserved", r.Usage.Reserved.MemoryMiB)},
			{r.Usage.PreemptedMiBSeconds > 0, fmt.Sprintf("%d MiB-seconds preempted", r.Usage.PreemptedMiBSeconds)},
		} {
			if part.shown {
				parts = append(parts, part.text)
			}
		}
		s.say("%s", strings.Join(parts, "; "))
		return nil
	},
}

// readSite takes a fair scheduler's file, or else one key=value a line, in which CS. is the capacity scheduler's prefix.
func (s *story) readSite() error {
	file, content := "capacity-scheduler.xml", "<configuration>"
	var overrides []string
	if strings.HasPrefix(s.line.Input, "<") {
		file, content = "fair-scheduler.xml", s.line.Input
		overrides = []string{
			"yarn.resourcemanager.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
			"yarn.scheduler.fair.preemption=true", "yarn.scheduler.fair.user-as-default-queue=false",
		}
	} else {
		for line := range strings.SplitSeq(s.line.Input, "\n") {
			name, value, _ := strings.Cut(strings.Replace(line, "CS.", "yarn.scheduler.capacity.", 1), "=")
			content += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", name, strings.Trim(value, `"`))
		}
		content += "</configuration>"
	}
	if err := os.WriteFile(filepath.Join(s.dir, file), []byte(content), 0o600); err != nil {
		return err
	}
	settings, err := config.Load(config.Options{Dir: s.dir, Overrides: overrides})
	if err != nil {
		return err
	}
	site, err := queues.Load(settings)
	if err != nil {
		return yarn.ErrRefused.Withf("%v", err)
	}
	s.config.Scheduler, s.config.Policy, s.config.Placement, s.config.MaxApplications = site.Config, site.Policy, site.Placement, site.Applications
	s.config.DiagnosticsLimit = 2000
	return nil
}

// anonymous puts a site's story back in its own terms.
func (s *story) anonymous(text string) string {
	if s.dir == "" {
		return text
	}
	pairs := []string{s.dir + "/", "", "yarn.scheduler.capacity.", "CS."}
	for id, name := range s.names {
		pairs = append(pairs, id.String(), name)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (s *story) sayQueue(q *QueueReport) {
	for _, label := range []string{"", "gpu", "ssd"} {
		if r, has := q.Shares[label]; has && q.Policy.Leaf {
			s.say("%s%s: %d MiB in use, %d guaranteed; %d applications", q.Path, onLabel(label), r.Used.MemoryMiB, r.Guarantee.MemoryMiB, r.Applications)
		}
	}
	for _, child := range q.Children {
		s.sayQueue(child)
	}
}

func (s *story) user() acl.User {
	return acl.User{Name: s.text("user", alice.Name), Groups: s.list("groups")}
}

func (s *story) label(key string) string {
	if label := s.text(key, ""); label != "none" {
		return label
	}
	return yarn.NoLabel
}
