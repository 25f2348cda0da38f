package explain

import (
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// AddMasterClues adds, to the finding that an ApplicationMaster has not registered, what its logs say of that.
// It calls search only if there is such a finding.
func (e *Explanation) AddMasterClues(am yarn.ContainerID, search func() (yarn.LogSearch, error)) {
	i := slices.IndexFunc(e.Findings, func(f Finding) bool { return f.Code == codeNotRegistered })
	if i < 0 {
		return
	}
	found, err := search()
	if err != nil {
		e.Unknown = append(e.Unknown, fmt.Sprintf("The logs of %s could not be searched: %v.", am, err))
	}
	if len(found.Clues) == 0 {
		return
	}
	f, clue := &e.Findings[i], found.Clues[max(0, slices.IndexFunc(found.Clues, func(c yarn.Clue) bool { return c.Kind == yarn.ClueUnreachable }))]
	f.Quotes = append(f.Quotes, quoteOf(am, clue))
	if clue.Kind == yarn.ClueUnreachable {
		f.Summary += " Its log shows an address that it cannot reach: " + firstLineOf(clue.Text)
	}
}
