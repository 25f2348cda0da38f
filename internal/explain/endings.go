package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	codeAttemptFailed = Define("attempt-failed", "An attempt timed out or was failed on request.")
	codeDeclared      = Define("application-failed", "An application was refused or declared its own failure, and no container shows why.")
	codeKilled        = Define("application-killed", "An application was killed on request, or for its lifetime.")
)

const (
	// Only the earliest kinds of failure and the last are kept, and fewer are shown.
	keptFailures, shownFailures = 16, 3
	namedContainers             = 3
	// A failure that work outlived by this long is not what ended it.
	outlivedAfter = 10 * time.Minute
)

// Endings explains how the containers of one application ended, and what they wasted.
// It takes them one at a time, and its size does not depend on their number.
type Endings struct {
	app   yarn.ApplicationReport
	scope yarn.ContainerID
	site  SiteSizes

	attempts map[yarn.AttemptID]*endedAttempt
	// failures are in order of their first.
	failures []*failure
	abnormal int
	uses     []*roleTally
	// unwitnessed counts the abnormal endings that came with no evidence.
	unwitnessed int
	unknown     []string
	// heldUp means that the application waits for something.
	heldUp bool
	logged loggedCause
}

type endedAttempt struct {
	yarn.AttemptReport
	// explained means that its ApplicationMaster's container is among the failures.
	explained bool
}

// A failure is the containers of one role that ended in the same way.
type failure struct {
	first *witnessed
	code  Code
	// finding stands in for first's, where it was the attempt that failed and not its container.
	finding *Finding
	count   int
	named   []yarn.ContainerID
	last    time.Time
}

// NewEndings starts on an application. In scope, a zero attempt number means all of it, and a zero sequence a whole attempt.
func NewEndings(app yarn.ApplicationReport, scope yarn.ContainerID, site SiteSizes) *Endings {
	return &Endings{app: app, scope: scope, site: site, attempts: map[yarn.AttemptID]*endedAttempt{}}
}

// AddAttempt takes an attempt, which must come before its containers.
func (n *Endings) AddAttempt(report yarn.AttemptReport) {
	n.attempts[report.ID] = &endedAttempt{AttemptReport: report}
}

const amExitPhrase = "exited with  exitCode: "

// AddContainer takes a container that runs or has ended.
func (n *Endings) AddContainer(report yarn.ContainerReport) {
	attempt := n.attempts[report.ID.Attempt]
	isAM := attempt != nil && attempt.AMContainer == report.ID
	c := witness(report, isAM, n.app.Type)
	c.blamed = c.ranTheFailedTask(n.app)
	n.tally(c)
	if n.scope.Attempt.Number == 0 {
		if n.logged.add(c, n.app); n.logged.master == c {
			return
		}
	}
	failedAttempt := isAM && attempt.State == yarn.AttemptFailed && strings.Contains(attempt.Diagnostics, amExitPhrase)
	if !c.abnormal() && (!failedAttempt || c.ExitStatus != yarn.ExitSuccess) {
		return
	}
	if isAM {
		attempt.explained = true
	}
	if report.Evidence == nil && c.ExitStatus != yarn.ExitPreempted && c.ExitStatus != yarn.ExitAborted {
		n.unwitnessed++
	}
	n.addFailure(c, c.explain(n.site).Code, nil)
}

// earlier orders endings. An ApplicationMaster's comes after those heard of with it, as it may be their consequence.
func earlier(a, b *witnessed) int {
	if order := a.Finished.Compare(b.Finished); order != 0 || a.role.isAM == b.role.isAM {
		return cmp.Or(order, a.ID.Compare(b.ID))
	} else if a.role.isAM {
		return 1
	}
	return -1
}

// noticed allows for an ApplicationMaster that its node kills: its workers may notice, and exit, before it is
// all gone. One that ran out of memory, or that the cluster ended, has a cause of its own.
func (f *failure) noticed(later *failure) bool {
	const killing = 5 * time.Second
	worker, am := f.first, later.first
	return am.role.isAM && (later.code == codeMemoryLimit || later.code == codeVirtualLimit) &&
		!worker.role.isAM && worker.ExitStatus > 0 && f.code != codeHeapFull && f.code != codeMachineMemory &&
		worker.ID.Attempt == am.ID.Attempt && am.Finished.Sub(worker.Finished) <= killing
}

func (n *Endings) addFailure(c *witnessed, code Code, finding *Finding) {
	n.abnormal++
	i := slices.IndexFunc(n.failures, func(f *failure) bool {
		return f.code == code && f.first.role == c.role && f.first.ExitStatus == c.ExitStatus
	})
	if i < 0 {
		i, n.failures = len(n.failures), append(n.failures, &failure{first: c, code: code, finding: finding})
	}
	f := n.failures[i]
	if earlier(c, f.first) < 0 {
		f.first, f.finding = c, finding
	}
	if f.count++; len(f.named) < namedContainers {
		f.named = append(f.named, c.ID)
	}
	if c.Finished.After(f.last) {
		f.last = c.Finished
	}
	slices.SortFunc(n.failures, func(a, b *failure) int { return earlier(a.first, b.first) })
	if len(n.failures) > keptFailures {
		n.failures = slices.Delete(n.failures, keptFailures-1, keptFailures)
	}
}

var amExitWords = lazy.Compile(`(?s)` + amExitPhrase + `(-?\d{1,9}).*?Diagnostics: (.*)`)

// addAttemptFailures covers the attempts whose failure no container has shown.
func (n *Endings) addAttemptFailures() {
	for _, a := range n.attempts {
		if a.State != yarn.AttemptFailed || a.explained || n.scope.Sequence != 0 && n.scope != a.AMContainer {
			continue
		}
		a.explained = true
		report := yarn.ContainerReport{Finished: a.Finished}
		report.ID, report.ExitStatus = cmp.Or(a.AMContainer, yarn.ContainerID{Attempt: a.ID}), yarn.ExitInvalid
		c := witness(report, true, n.app.Type)
		f := Finding{Code: codeAttemptFailed, Summary: fmt.Sprintf("Attempt %d failed: %s.", a.ID.Number, firstLineOf(a.Diagnostics))}
		if m := amExitWords.FindStringSubmatch(a.Diagnostics); m != nil {
			status, _ := strconv.ParseInt(m[1], 10, 32)
			f.Summary = fmt.Sprintf("Attempt %d failed, as its ApplicationMaster ended with %d: %s.", a.ID.Number, status, firstLineOf(m[2]))
		} else if strings.HasPrefix(a.Diagnostics, "Error launching") {
			f = launchFailure(c.title(), "of the ApplicationMaster", a.Diagnostics)
		}
		n.addFailure(c, f.Code, &f)
	}
}

// shown starts with the task that a failed application itself blames, if any, and has the last failure, which may be the fatal one.
func (n *Endings) shown() []*failure {
	shown := slices.Clone(n.failures)
	for i := range shown {
		for ; i > 0 && shown[i-1].noticed(shown[i]); i-- {
			shown[i-1], shown[i] = shown[i], shown[i-1]
		}
	}
	blamed := slices.IndexFunc(shown, func(f *failure) bool {
		return f.first.blamed || n.app.FinalStatus == yarn.FinalFailed && !f.first.role.isAM &&
			slices.ContainsFunc(f.named, func(id yarn.ContainerID) bool { return strings.Contains(n.app.Diagnostics, id.String()) })
	})
	if blamed > 0 {
		shown = slices.Insert(slices.Delete(shown, blamed, blamed+1), 0, n.failures[blamed])
	}
	if len(shown) > shownFailures {
		shown = slices.Delete(shown, shownFailures-1, len(shown)-1)
	}
	return shown
}

// ToSearch lists the few containers whose logs may say more than is known, once all have been added.
func (n *Endings) ToSearch() (containers []yarn.ContainerReport) {
	for _, f := range n.shown() {
		if c := f.first; c.failedByItself() && c.Evidence != nil && c.seen.EndedBy != yarn.EndedByLauncher && (c.seen.Logs == nil || !c.seen.Logs.Finished) {
			containers = append(containers, c.ContainerReport)
		}
	}
	if n.logged.master != nil && !n.showsCause() {
		containers = append(containers, n.logged.master.ContainerReport)
	}
	return containers
}

// ToSearchOnceUploaded adds to ToSearch the failures on Hadoop's NodeManagers, which search nothing themselves.
func (n *Endings) ToSearchOnceUploaded() (containers []yarn.ContainerReport) {
	for _, f := range n.shown() {
		if c := f.first; c.failedByItself() && c.Evidence == nil {
			containers = append(containers, c.ContainerReport)
		}
	}
	return containers
}

// Searched takes the outcome for one of those.
func (n *Endings) Searched(id yarn.ContainerID, search yarn.LogSearch, err error) {
	candidates := []*witnessed{n.logged.master}
	for _, f := range n.shown() {
		candidates = append(candidates, f.first)
	}
	for _, c := range candidates {
		switch {
		case c == nil || c.ID != id:
		case err != nil:
			n.unknown = append(n.unknown, fmt.Sprintf("The logs of %s could not be searched in full: %v.", id, err))
		case c.seen.Logs == nil || search.Finished || search.SearchedBytes >= c.seen.Logs.SearchedBytes:
			if c.seen.Logs = &search; !search.Finished {
				n.unknown = append(n.unknown, fmt.Sprintf("The search of the logs of %s did not finish: it read %d of %d MiB, and the rest may hold a better clue.",
					id, search.SearchedBytes>>20, search.TotalBytes>>20))
			}
		}
	}
}

// Explain appends the findings, the earliest abnormal ending first. Any that e has are of what it waits for.
func (n *Endings) Explain(e *Explanation) {
	n.heldUp = slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Severity != Note })
	n.addAttemptFailures()
	whole := n.scope.Attempt.Number == 0
	if whole && (n.app.State == yarn.ApplicationKilled || n.app.FinalStatus == yarn.FinalKilled) {
		e.Findings = append(e.Findings, Finding{Code: codeKilled, Severity: Warning, Summary: "It was killed" + because(n.app.Diagnostics)})
	}
	others, shown := n.abnormal, n.shown()
	for i, f := range shown {
		finding := n.describe(f)
		finding.Severity = n.severity(f)
		if whole && n.app.State == yarn.ApplicationRunning {
			finding.Summary = "It is still running. Earlier: " + finding.Summary
		}
		switch {
		case finding.Severity != Error || n.severity(shown[0]) != Error:
		case earlier(shown[0].first, f.first) < 0:
			finding.Evidence = append(finding.Evidence, "This came later, and may be only a consequence.")
		case f.noticed(shown[0]):
			finding.Evidence = append(finding.Evidence, "This came as its ApplicationMaster was being killed, and may be only a consequence.")
		}
		if others -= f.count; others > 0 && i == len(shown)-1 {
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("Other containers that ended abnormally in other ways: %d.", others))
		}
		e.Findings = append(e.Findings, finding)
	}
	if whole && n.app.FinalStatus == yarn.FinalFailed {
		n.explainDeclared(e)
	}
	n.explainWaste(e)

	e.Unknown = append(e.Unknown, n.unknown...)
	if n.unwitnessed > 0 {
		e.Unknown = append(e.Unknown, fmt.Sprintf("No evidence came with %d of the abnormal endings, as none does from Hadoop's NodeManager. "+
			"Who ended them, what they used and what their logs say is known only as far as their diagnostics tell.", n.unwitnessed))
	}
}

func because(diagnostics string) string {
	if line := firstLineOf(diagnostics); line != "" {
		return ": " + line + "."
	}
	return ", and no reason was given."
}

// explainDeclared gives the application's own account, unless that only repeats an attempt's or points to the same container.
func (n *Endings) explainDeclared(e *Explanation) {
	if len(n.failures) > 0 && (n.app.State == yarn.ApplicationFailed || strings.Contains(n.app.Diagnostics, n.shown()[0].first.ID.String())) {
		return
	}
	f, known := missingService("It failed", n.app.Diagnostics)
	if !known {
		f, known = tokenFailure(n.app.Diagnostics)
	}
	if !known {
		f = Finding{Code: codeDeclared, Summary: "Its ApplicationMaster declared it failed" + because(n.app.Diagnostics)}
		if n.app.State == yarn.ApplicationFailed {
			f.Summary = "It failed" + because(n.app.Diagnostics)
		}
	}
	if f.Severity = Error; !known && n.showsCause() {
		f.Severity = Note
	} else if logged, found := n.logged.explain(n.site); found && !known {
		f = logged
	}
	e.Findings = append(e.Findings, f)
}

func (n *Endings) showsCause() bool {
	return slices.ContainsFunc(n.shown(), func(f *failure) bool { return n.severity(f) == Error })
}

func (n *Endings) severity(f *failure) Severity {
	succeeded := n.app.FinalStatus == yarn.FinalSucceeded
	attempt := n.attempts[f.first.ID.Attempt]
	failed, end := n.app.FinalStatus == yarn.FinalFailed, n.app.Finished
	if n.scope.Attempt.Number != 0 && attempt != nil {
		failed, end = failed || attempt.State == yarn.AttemptFailed, attempt.Finished
	}
	switch {
	case succeeded && n.scope.Attempt.Number == 0 && f.code != codeNeverUnregister:
		return Note
	case succeeded:
		return Warning
	case n.scope.Sequence != 0, failed && end.Sub(f.last) < outlivedAfter:
		return Error
	}
	return Warning
}

func (n *Endings) describe(f *failure) Finding {
	c := f.first
	var finding Finding
	if f.finding != nil {
		finding = *f.finding
	} else {
		finding = c.explain(n.site)
		finding.Evidence = slices.Insert(finding.Evidence, 0, f.whoAndWhen())
	}
	if c.ID.Sequence != 0 && c.ID != n.scope {
		finding.Subject = c.ID.String()
	}
	if clue, found := c.bestClue(); found && c.failedByItself() {
		finding.Quotes = []Quote{quoteOf(c.ID, clue)}
		if clue.Thread != "" {
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("The error was in the thread %q.", clue.Thread))
		}
	} else if finding.Code == codeProgramFailed && c.seen.Logs != nil && c.seen.Logs.Finished {
		finding.Evidence = append(finding.Evidence, "Its logs hold no error of a kind that Bobbin knows.")
	}
	switch finding.Code {
	case codeNeverUnregister:
		if n.app.Attempt.Number > c.ID.Attempt.Number {
			finding.Summary += " It was run again, so its side effects may have happened twice."
		}
	case codeMemoryLimit, codeHeapFull:
		finding.NoHelp = append(finding.NoHelp, n.roomyRoles(c.role)...)
	}
	return finding
}

func (f *failure) whoAndWhen() string {
	c := f.first
	text := fmt.Sprintf("Container %d of attempt %d ended with %d on %s at %s.",
		c.ID.Sequence, c.ID.Attempt.Number, c.ExitStatus, c.Node, timeOfDay(c.Finished))
	var alike []string
	for _, id := range f.named {
		if id != c.ID {
			alike = append(alike, fmt.Sprintf("container %d of attempt %d", id.Sequence, id.Attempt.Number))
		}
	}
	if more := f.count - 1 - len(alike); more > 0 {
		alike = append(alike, fmt.Sprintf("%d more", more))
	}
	if alike != nil {
		text += " So did " + strings.Join(alike, ", ") + "."
	}
	return text
}
