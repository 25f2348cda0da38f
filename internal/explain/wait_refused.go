package explain

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// SeemsRefused reports whether an attempt gave back the first few of its containers, and no node saw them run. A node
// tells only the ApplicationMaster that it will not start one, and Spark then asks for another, without end.
func SeemsRefused(ended iter.Seq[yarn.ContainerReport], am yarn.ContainerID) bool {
	const enough = 3
	released := 0
	for c := range ended {
		if c.ID == am {
			continue
		}
		if c.Evidence != nil || !strings.HasPrefix(c.Diagnostics, "Container released by application") {
			return false
		}
		if released++; released == enough {
			return true
		}
	}
	return false
}

// AnyStarted reports whether some node took one of these workers. Hadoop's nodes send no evidence, but
// one that was refused has no status of its own, and is soon given back.
func AnyStarted(containers iter.Seq[yarn.ContainerReport], am yarn.ContainerID, now time.Time) bool {
	const soon = 2 * time.Minute
	for c := range containers {
		until, ended := now, c.State == yarn.ContainerComplete
		if ended {
			until = c.Finished
		}
		if c.ID != am && (c.Evidence != nil || ended && c.ExitStatus >= 0 || until.Sub(c.Created) > soon) {
			return true
		}
	}
	return false
}

// AddRefusal leads with a node's refusal, if the ApplicationMaster has logged one. Any lack of room is then beside the point.
// Where other nodes have started its containers it is only a warning, so that it hides no failure of theirs.
func (e *Explanation) AddRefusal(am yarn.ContainerID, logs yarn.LogSearch, anyStarted bool) {
	if slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Code == codeServiceMissing }) {
		return
	}
	lead, severity := "Its containers cannot start", Error
	if anyStarted {
		lead, severity = "Some of its containers could not start", Warning
	}
	for _, clue := range logs.Clues {
		if f, lacking := missingService(lead, clue.Text); lacking {
			f.Severity, f.Never = severity, !anyStarted
			f.Quotes = []Quote{quoteOf(am, clue)}
			e.Findings = slices.Insert(e.Findings, 0, f)
			return
		}
	}
}
