package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

var codeIdleMemory = Define("memory-idle", "The containers of a role used much less memory than they were granted.")

const (
	mostRoleSizes = 32
	// A role must have been measured for this long: to its end in an application that succeeded, or so far in one that runs.
	enoughOfFinished, enoughOfRunning = 2 * time.Second, 10 * time.Minute
	// leastIdleMiB is the least that is worth a word.
	leastIdleMiB = 512
)

// A roleTally sums up the containers of one role and size.
type roleTally struct {
	RoleUse
	role     *role
	heapMiB  int64
	measured int
	// The settled were measured for enoughOfRunning, and have ended or stopped growing. The unsettled are the others that run.
	settled, unsettled int
	// cutShort means that one of them failed, and starved that this may have been for want of memory.
	cutShort, starved   bool
	longest, total, cpu time.Duration
}

func (n *Endings) tally(c *witnessed) {
	i := slices.IndexFunc(n.uses, func(t *roleTally) bool {
		return t.role == c.role && t.GrantedMiB == c.Size.MemoryMiB && t.GrantedVCores == c.Size.VCores
	})
	if i < 0 {
		if i = len(n.uses); i == mostRoleSizes {
			if note := fmt.Sprintf("Use is given for only the first %d sizes of container.", mostRoleSizes); !slices.Contains(n.unknown, note) {
				n.unknown = append(n.unknown, note)
			}
			return
		}
		n.uses = append(n.uses, &roleTally{role: c.role, RoleUse: RoleUse{Role: c.role.name, GrantedMiB: c.Size.MemoryMiB, GrantedVCores: c.Size.VCores}})
	}
	t := n.uses[i]
	t.Containers++
	t.AskedMiB, t.AskedVCores = max(t.AskedMiB, c.Asked.MemoryMiB), max(t.AskedVCores, c.Asked.VCores)
	if c.abnormal() && (c.failedByItself() || c.ExitStatus == yarn.ExitPhysicalMemory) {
		t.cutShort, t.starved = true, t.starved || !c.gaveUp()
	}
	if c.seen.Enforcement != yarn.NotEnforced {
		t.EnforcedMiB = max(t.EnforcedMiB, c.seen.LimitBytes>>20)
	}
	if ended := c.State == yarn.ContainerComplete; c.sampled() >= enoughOfRunning && (ended || !c.growing()) {
		t.settled++
	} else if !ended {
		t.unsettled++
	}
	if c.seen.PeakMemoryBytes == 0 {
		return
	}
	t.measured++
	t.PeakMiB = max(t.PeakMiB, roundUp(c.seen.PeakMemoryBytes, 1<<20)>>20)
	if t.heapMiB == 0 {
		t.heapMiB = c.heapMiB()
	}
	if life := c.sampled(); life > 0 {
		t.longest, t.total, t.cpu = max(t.longest, life), t.total+life, t.cpu+c.seen.CPU
	}
}

// gaveUp is for one that chose status 1, with nothing worse than an error line in all its logs, as an executor does that has lost its driver.
func (c *witnessed) gaveUp() bool {
	return c.ExitStatus == 1 && c.seen.EndedBy == yarn.EndedByProgram && c.seen.Logs != nil && c.seen.Logs.Finished &&
		!slices.ContainsFunc(c.seen.Logs.Clues, func(clue yarn.Clue) bool { return clue.Kind != yarn.ClueErrorLine && clue.Kind != yarn.ClueUnreachable })
}

// roomyRoles says which other roles had memory to spare.
func (n *Endings) roomyRoles(but *role) (sentences []string) {
	const most = 2
	for _, t := range n.uses {
		if t.role != but && cmp.Or(t.role.heap, t.role.size) != "" && t.measured > 0 && !t.starved && t.PeakMiB*4 <= t.GrantedMiB*3 && len(sentences) < most {
			sentences = append(sentences, fmt.Sprintf("More memory for the %s: it used at most %d of its %d MiB.", t.Role, t.PeakMiB, t.GrantedMiB))
		}
	}
	return sentences
}

func (n *Endings) explainWaste(e *Explanation) {
	var containers, measured int
	for _, t := range n.uses {
		containers, measured = containers+t.Containers, measured+t.measured
		if t.total > 0 {
			t.UsedVCores = math.Round(100*t.cpu.Seconds()/t.total.Seconds()) / 100
		}
		e.Roles = append(e.Roles, t.RoleUse)
		if f, idle := n.idle(t); idle {
			e.Findings = append(e.Findings, f)
		}
	}
	if measured < containers {
		which := "its containers"
		if measured > 0 {
			which = fmt.Sprintf("%d of the %d containers", containers-measured, containers)
		}
		e.Unknown = append(e.Unknown, "What "+which+" used is not known: a Bobbin node says once it has sampled them, and Hadoop's never does.")
	}
}

// peaked says whether a role's peak can be trusted. That of work which was cut short, is young or has yet to get going cannot.
func (n *Endings) peaked(t *roleTally) bool {
	switch {
	case n.app.FinalStatus == yarn.FinalSucceeded:
		return t.longest >= enoughOfFinished
	case n.app.State != yarn.ApplicationRunning, t.role.isAM && n.heldUp:
		return false
	}
	return t.settled > t.unsettled
}

// idle proposes half as much again as the peak.
func (n *Endings) idle(t *roleTally) (Finding, bool) {
	// One container says nothing of the others that share its setting.
	if !n.peaked(t) || t.cutShort || n.scope.Sequence != 0 || t.PeakMiB*2 > t.GrantedMiB {
		return Finding{}, false
	}
	r := t.role
	try := max(roundUp(t.PeakMiB*3/2, adviceStepMiB), r.leastMiB)
	if r.smallHeap { // Take only from the heap, which then keeps enough however the framework divides the rest.
		try = max(roundUp(t.PeakMiB*3/2+cmp.Or(t.AskedMiB, t.GrantedMiB)-t.heapMiB, adviceStepMiB), r.leastMiB)
	}
	advice, size := Advice{Text: fmt.Sprintf("Ask for containers of %d MiB.", try)}, try
	switch {
	case r.heap != "" && t.heapMiB > 0:
		advice, size = Advice{Setting: r.heap, Value: r.written(t.heapMiB), Try: r.written(try)}, try+max(t.AskedMiB, t.heapMiB)-t.heapMiB
	case r.size != "":
		if advice = (Advice{Setting: r.size, Try: r.written(try), Text: r.heapNote}); t.AskedMiB > 0 {
			advice.Value = r.written(t.AskedMiB)
		}
	}
	size = roundUp(max(size, n.site.SmallestMiB), max(n.site.StepMiB, 1))
	if t.GrantedMiB-size < leastIdleMiB {
		return Finding{}, false
	}
	summary, caution := "No %s used more than %d of its %d MiB.", "Other input may need more."
	if n.app.FinalStatus != yarn.FinalSucceeded {
		summary, caution = "So far, no %s has used more than %d of its %d MiB.", "Later work may need more."
	}
	return Finding{
		Code: codeIdleMemory, Severity: Note, Advice: []Advice{advice},
		Summary: fmt.Sprintf(summary, t.Role, t.PeakMiB, t.GrantedMiB),
		Evidence: []string{fmt.Sprintf("Measured: %d of %d, the longest for %s. The smaller size frees %d MiB for each. %s",
			t.measured, t.Containers, t.longest.Round(time.Second), t.GrantedMiB-size, caution)},
	}, true
}
