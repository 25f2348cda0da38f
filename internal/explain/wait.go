package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// startPatience is how long a phase of an ApplicationMaster's start may take before that is worth a warning.
const startPatience = 30 * time.Second

var (
	codeNextInTurn    = Define("being-scheduled", "No limit binds, and the scheduler has yet to get to the request.")
	codePlaced        = Define("am-placed", "The ApplicationMaster has a container, and its node is being told to start it.")
	codeDownloading   = Define("am-downloading", "The ApplicationMaster's node is fetching its files.")
	codeNotRegistered = Define("am-not-registered", "The ApplicationMaster has been started, and has not called the ResourceManager.")
	codeMoreAsks      = Define("more-requests", "It waits for more containers than the other findings cover.")
)

// Findings gives the phase that the application is in, and every limit that holds it back.
func (w Wait) Findings() (findings []Finding) {
	if state := w.Master.State; state != yarn.AttemptScheduled && state != yarn.AttemptRunning {
		findings = []Finding{w.phase()}
		if findings[0].Severity != Note {
			findings = append(findings, w.Fleet.misnamed()...)
		}
		return findings
	}
	uncovered := w.Waiting
	for _, ask := range w.Asks {
		findings = append(findings, w.explainAsk(ask)...)
		uncovered -= int64(ask.Count)
	}
	if uncovered > 0 {
		findings = append(findings, Finding{Code: codeMoreAsks, Severity: Note, Summary: fmt.Sprintf("Behind these, it waits for %s more.", countOf(uncovered, "container"))})
	}
	if slices.ContainsFunc(w.Asks, WaitingAsk.LacksNodes) {
		findings = append(findings, w.Fleet.findings()...)
	}
	return findings
}

// phase is for an ApplicationMaster that has its container, or needs none, and has not registered.
func (w Wait) phase() Finding {
	m := w.Master
	since, lasted := timeOfDay(m.Since), wholeSeconds(w.Now.Sub(m.Since))
	f := Finding{Code: codeNotRegistered, Severity: Note}
	switch {
	case m.Restored:
		f.Summary = fmt.Sprintf("The ResourceManager restarted at %s, and its AM has not registered since.", since)
	case m.State != yarn.AttemptLaunched || !m.Listed && !m.Unmanaged:
		f.Code, f.Summary = codePlaced, fmt.Sprintf("The AM container %s is being started on %s.", m.Container, m.Node)
		f.Advice = []Advice{{Text: fmt.Sprintf("Check that the ResourceManager's host can reach %s, and see its log.", m.Node)}}
	case m.Unmanaged:
		f.Summary = fmt.Sprintf("Its AM is unmanaged, and has not registered since the submission at %s.", since)
		f.Advice = []Advice{{Text: "Whoever submitted it must start the AM: the cluster does not."}}
	case m.Preparing:
		f.Code, f.Summary = codeDownloading, fmt.Sprintf("Node %s has been fetching the files of its AM since %s, and has not started it yet.", m.Node, since)
		f.Advice = []Advice{{Text: "Look for large files among its resources, or a store that is slow to reach from that node."}}
	default:
		f.Summary = fmt.Sprintf("Its AM was started on %s at %s, and has not registered with the ResourceManager.", m.Node, since)
		f.Advice = []Advice{{Text: fmt.Sprintf("Read the logs of %s. An AM with no yarn-site.xml on its classpath dials 0.0.0.0:8030, "+
			"and Spark's registers only once it has reached its driver.", m.Container)}}
	}
	if lasted < startPatience {
		f.Advice = nil
		return f
	}
	f.Severity = Warning
	f.Evidence = []string{fmt.Sprintf("That has lasted %s. The attempt fails at %s unless the AM has registered (yarn.am.liveness-monitor.expiry-interval-ms).",
		lasted, timeOfDay(m.Deadline))}
	f.NoHelp = []string{"More room in the queue or the cluster: it waits for none."}
	return f
}

// Like reports whether one explanation serves for both asks.
func (a WaitingAsk) Like(b WaitingAsk) bool {
	return a.Asked == b.Asked && a.Label == b.Label && slices.EqualFunc(a.Refusals, b.Refusals, func(x, y sched.Refusal) bool {
		return x.Rule == y.Rule && x.Queue == y.Queue && x.Never == y.Never
	})
}

func (w Wait) explainAsk(ask WaitingAsk) (findings []Finding) {
	lead := fmt.Sprintf("It is running, but waits for %s of %s%s.", countOf(ask.Count, "container"), w.Amount(ask.Need), OnLabel(ask.Label))
	if ask.IsAM {
		lead = fmt.Sprintf("It is queued, and its AM needs %s%s.", w.Amount(ask.Need), OnLabel(ask.Label))
	}
	if len(ask.Limits) == 0 {
		return []Finding{{Code: codeNextInTurn, Severity: Note, Summary: lead + " No limit holds it back."}}
	}
	for _, l := range ask.Limits {
		// Where one key sets several limits, it must be enough for them all.
		for _, other := range ask.Limits {
			if other.Setting.Key == l.Setting.Key && l.Enough > 0 {
				l.Enough = max(l.Enough, other.Enough)
			}
		}
		f := w.limit(ask.Pending, l)
		f.Summary = lead + " " + f.Summary
		w.addHolders(&f, l.Holders, l.HolderCount)
		// It joins the line for the AMs' share only once it may run.
		if f.Code == codeRunningLimit || f.Code == codeAMShare && ruleCodes[ask.Limits[0].Rule] == codeAMShare {
			f.Evidence = append(f.Evidence, w.placeInLine(l))
		}
		w.addRoom(&f, ask, l)
		if ask.Preempting > 0 {
			f.Evidence = append(f.Evidence, beingPreempted)
		}
		if stuck, found := w.deadlock(ask, l); found {
			findings = append(findings, stuck)
		}
		// No other limit matters until it could fit at all.
		if l.Never && l.Rule >= sched.GangTooLarge {
			findings = slices.Insert(findings, 0, f)
		} else {
			findings = append(findings, f)
		}
	}
	return findings
}

func (w Wait) age(n Neighbour) time.Duration { return wholeSeconds(w.Now.Sub(n.Submitted)) }

func (w Wait) addHolders(f *Finding, holders []Neighbour, count int) {
	for _, h := range holders {
		who := fmt.Sprintf("%s (%s in %s, %s old)", h.App, h.User, h.Queue, w.age(h))
		if h.App == w.App {
			who = "This application"
		}
		line := fmt.Sprintf("%s holds %s", who, w.Amount(h.Held))
		if h.Reserved != (yarn.Resources{}) {
			line += ", and has " + w.Amount(h.Reserved) + " reserved"
		}
		f.Evidence = append(f.Evidence, line+".")
	}
	if more := count - len(holders); more > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The rest is held by %d more.", more))
	}
}

func (w Wait) placeInLine(l BindingLimit) string {
	place := fmt.Sprintf("It is number %d in line, and was submitted %s ago.", l.AheadCount+1, wholeSeconds(w.Now.Sub(w.Submitted)))
	var ahead []string
	for _, a := range l.Ahead {
		ahead = append(ahead, fmt.Sprintf("%s (%s, %s old)", a.App, a.User, w.age(a)))
	}
	if len(ahead) > 0 {
		place += " Ahead of it: " + listSome(ahead, l.AheadCount) + "."
	}
	return place
}
