package explain

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestOnlyWorkThatHasSettledIsToldToShrink(t *testing.T) {
	start, attempt := time.Unix(1700000000, 0), yarn.AttemptID{Number: 1}
	// used is a running container of 4096 MiB, whose memory went from early to late.
	used := func(age time.Duration, early, late int64) yarn.ContainerReport {
		report := yarn.ContainerReport{Evidence: &yarn.Evidence{
			Launched: start, PeakMemoryBytes: late << 20,
			History: []yarn.Sample{{Time: start.Add(age / 2), MemoryBytes: early << 20}, {Time: start.Add(age), MemoryBytes: late << 20}},
		}}
		report.State, report.Size.MemoryMiB = yarn.ContainerRunning, 4096
		return report
	}
	settled, young, growing := used(time.Hour, 600, 620), used(time.Minute, 600, 600), used(time.Hour, 300, 600)
	ended, unheard := growing, settled
	ended.State, unheard.Evidence = yarn.ContainerComplete, nil

	type all = []yarn.ContainerReport
	for name, c := range map[string]struct {
		containers   all
		isAM, waits  bool
		unregistered bool
		shrinks      bool
	}{
		"settled":                    {containers: all{settled}, shrinks: true},
		"mostly settled":             {containers: all{settled, ended, young}, shrinks: true},
		"young":                      {containers: all{young}},
		"growing":                    {containers: all{growing}},
		"just scaled up":             {containers: all{settled, young, young}},
		"mostly on silent nodes":     {containers: all{settled, unheard, unheard}},
		"one is busy":                {containers: all{settled, settled, used(time.Minute, 9, 3000)}},
		"workers that wait for more": {containers: all{settled}, waits: true, shrinks: true},
		"an AM":                      {containers: all{settled}, isAM: true, shrinks: true},
		"an AM that waits":           {containers: all{settled}, isAM: true, waits: true},
		"an AM yet to register":      {containers: all{settled}, isAM: true, unregistered: true},
	} {
		app := yarn.ApplicationReport{State: yarn.ApplicationRunning, Type: "TEZ"}
		if c.unregistered {
			app.State = yarn.ApplicationAccepted
		}
		endings := NewEndings(app, yarn.ContainerID{}, SiteSizes{})
		if c.isAM {
			endings.AddAttempt(yarn.AttemptReport{ID: attempt, AMContainer: yarn.ContainerID{Attempt: attempt, Sequence: 1}})
		}
		for i, container := range c.containers {
			container.ID = yarn.ContainerID{Attempt: attempt, Sequence: int64(i + 1)}
			endings.AddContainer(container)
		}
		var e Explanation
		if c.waits {
			e.Findings = []Finding{{Severity: Warning}}
		}
		endings.Explain(&e)
		if slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Code == codeIdleMemory }) != c.shrinks || e.Roles[0].PeakMiB == 0 {
			t.Errorf("%s: got %+v", name, e)
		}
	}
}

func TestContainersThatWereNeverSampledAreCounted(t *testing.T) {
	sampled := &yarn.Evidence{PeakMemoryBytes: 1 << 20}
	for want, evidence := range map[string][]*yarn.Evidence{
		"What its containers used is not known":        {nil},
		"What 2 of the 3 containers used is not known": {nil, sampled, nil},
	} {
		endings := NewEndings(yarn.ApplicationReport{State: yarn.ApplicationRunning}, yarn.ContainerID{}, SiteSizes{})
		for i, heard := range evidence {
			container := yarn.ContainerReport{Evidence: heard}
			container.ID.Sequence, container.State = int64(i+1), yarn.ContainerRunning
			endings.AddContainer(container)
		}
		var e Explanation
		endings.Explain(&e)
		if len(e.Unknown) != 1 || !strings.HasPrefix(e.Unknown[0], want) {
			t.Errorf("got %q, want %q", e.Unknown, want)
		}
	}
}
