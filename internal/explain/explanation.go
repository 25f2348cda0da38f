// Package explain turns facts into findings: why something waits, why it ended, and what it wasted.
//
// It is pure, and decides nothing: the scheduler's refusals and the nodes' evidence come in as
// values, and every view (bobbin why, its JSON, an application's diagnostics) is made from the
// same findings. A finding states its evidence, and says that it does not know when it does not.
//
// The JSON names and the codes are kept from release to release. The sentences are not.
package explain

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Explanation answers why about one application, attempt, container, node or queue.
type Explanation struct {
	// Subject is an id, or a queue's path.
	Subject string `json:"subject"`
	Kind    Kind   `json:"kind"`
	State   string `json:"state,omitempty"`
	// FinalStatus is what the ApplicationMaster of a FINISHED application declared.
	FinalStatus string `json:"finalStatus,omitempty"`
	// Answer is one line in plain words. It is the first finding's summary, if there is one.
	Answer string `json:"answer"`
	// Findings start with the cause.
	Findings []Finding `json:"findings"`
	// Roles is what each kind of container asked for, got and used.
	Roles []RoleUse `json:"roles,omitempty"`
	// Related holds the other applications of the same workflow.
	Related []Relative `json:"related,omitempty"`
	// Unknown says what could not be found out, and why.
	Unknown []string `json:"unknown,omitempty"`
}

// Kind is what an Explanation is about.
type Kind string

// The kinds.
const (
	KindApplication Kind = "application"
	KindAttempt     Kind = "attempt"
	KindContainer   Kind = "container"
	KindNode        Kind = "node"
	KindQueue       Kind = "queue"
)

// Finding is one thing that is so.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	// Subject is the id that it is about, if that is not the explanation's own.
	Subject string `json:"subject,omitempty"`
	// Never means that waiting will not help.
	Never    bool     `json:"never,omitempty"`
	Evidence []string `json:"evidence,omitempty"`
	Quotes   []Quote  `json:"quotes,omitempty"`
	Advice   []Advice `json:"advice,omitempty"`
	// NoHelp lists what people try in vain.
	NoHelp []string `json:"noHelp,omitempty"`
}

// Code names a kind of finding, in lower case with hyphens.
type Code string

// Severity says how much a finding matters.
type Severity string

// A healthy subject has no Error.
const (
	// Error is why something failed, or can never go on.
	Error Severity = "error"
	// Warning is why something waits, or may yet go wrong.
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Compare orders severities, the gravest first.
func (s Severity) Compare(other Severity) int {
	order := []Severity{Error, Warning, Note}
	return slices.Index(order, s) - slices.Index(order, other)
}

// Quote is a piece of a container's log.
type Quote struct {
	Container string `json:"container"`
	File      string `json:"file"`
	Offset    int64  `json:"offset"`
	Text      string `json:"text"`
}

func quoteOf(container yarn.ContainerID, clue yarn.Clue) Quote {
	return Quote{Container: container.String(), File: clue.File, Offset: clue.Offset, Text: clue.Text}
}

// Advice is one change to make. Any one of a finding's is meant to be enough.
type Advice struct {
	// Setting has Value, written at Line of File, as far as those are known.
	Setting string `json:"setting,omitempty"`
	Value   string `json:"value,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	// Try is a value for Setting, exactly as it would be written.
	Try string `json:"try,omitempty"`
	// Text is a sentence: all of the advice if there is no Setting, and otherwise what else to know.
	Text string `json:"text,omitempty"`
}

// RoleUse sums up the containers of one role and size. A figure that is not known is zero.
type RoleUse struct {
	Role       string `json:"role"`
	Containers int    `json:"containers"`
	AskedMiB   int64  `json:"askedMiB,omitempty"`
	GrantedMiB int64  `json:"grantedMiB"`
	// EnforcedMiB is the limit that nodes held them to, and PeakMiB the most that any one used.
	EnforcedMiB   int64   `json:"enforcedMiB,omitempty"`
	PeakMiB       int64   `json:"peakMiB,omitempty"`
	AskedVCores   int32   `json:"askedVCores,omitempty"`
	GrantedVCores int32   `json:"grantedVCores"`
	UsedVCores    float64 `json:"usedVCores,omitempty"`
}

// Relative is another application of the same workflow.
type Relative struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	State  string `json:"state"`
	Answer string `json:"answer"`
}
