package explain

import "github.com/bobbin-cluster/bobbin/yarn"

// A loggedCause is for an application that declared its own failure while all its containers ended in
// good order, so that only its ApplicationMaster's log has the cause.
type loggedCause struct {
	master *witnessed
	// worker stands for the others.
	worker *witnessed
}

func (l *loggedCause) add(c *witnessed, app yarn.ApplicationReport) {
	switch {
	case app.State != yarn.ApplicationFinished || app.FinalStatus != yarn.FinalFailed || c.ID.Attempt != app.Attempt:
	case !c.role.isAM:
		// Its node may report after the application has ended. Until then its size will do.
		if c.Evidence != nil || l.worker == nil {
			l.worker = c
		}
	case c.Evidence == nil:
	case c.role.applicationType != flinkType && !failedTask.MatchString(app.Diagnostics): // MapReduce got over any refusal in its log
	case c.role.logsCause && (!c.abnormal() || c.role.applicationType == flinkType && c.ExitStatus == flinkJobFailed):
		l.master = c
	}
}

// explain needs that log to have been searched.
func (l *loggedCause) explain(site SiteSizes) (f Finding, found bool) {
	if l.master == nil || l.master.seen.Logs == nil {
		return f, false
	}
	var clue yarn.Clue
	if clues := l.master.seen.Logs.Clues; l.master.role.applicationType == flinkType {
		f, clue, found = l.flinkJob(clues, site)
	} else {
		f, clue, found = refusedTask(clues)
	}
	f.Severity = Error
	f.Quotes = []Quote{quoteOf(l.master.ID, clue)}
	return f, found
}
