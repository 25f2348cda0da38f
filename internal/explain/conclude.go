package explain

import (
	"slices"
)

// Conclude puts the gravest findings first, and answers with the first unless all are notes.
// Findings of one severity keep their order, so add the cause before its consequences.
func (e *Explanation) Conclude(ifAllIsWell string) {
	slices.SortStableFunc(e.Findings, func(a, b Finding) int { return a.Severity.Compare(b.Severity) })
	e.Answer = ifAllIsWell
	if len(e.Findings) > 0 && e.Findings[0].Severity != Note {
		e.Answer = e.Findings[0].Summary
	}
	if e.Findings == nil {
		e.Findings = []Finding{}
	}
}
