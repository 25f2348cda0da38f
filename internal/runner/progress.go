package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// progressInterval is the least time between lines of progress, so a quick job gets none.
const progressInterval = 2 * time.Second

// progress counts indexes by the events, and remembers what was last said of them.
type progress struct {
	running, succeeded, failed int

	line     string
	lastSaid time.Time
}

func (p *progress) count(e event) {
	if e.End == nil {
		p.running++
		return
	}
	p.running--
	if e.End.Status == yarn.ExitSuccess {
		p.succeeded++
	} else if !e.End.Again {
		p.failed++
	}
}

func (f *follower) showProgress(ctx context.Context) {
	p := &f.progress
	if time.Since(p.lastSaid) < progressInterval || f.report.State == "" || f.report.State.Ended() {
		return
	}
	waiting := f.job.Count - p.running - p.succeeded - p.failed
	var line string
	switch {
	case f.report.State != yarn.ApplicationRunning:
		line = fmt.Sprintf("waiting for the ApplicationMaster (%s). %s", f.report.State, f.report.Diagnostics)
	case f.events != nil && f.logs.hasGivenUp(f.events.node):
		line = fmt.Sprintf("%.0f%% of the indexes have ended", 100*f.report.Progress)
	default:
		line = fmt.Sprintf("%d running, %d waiting, %d succeeded, %d failed", p.running, waiting, p.succeeded, p.failed)
	}
	if line == p.line {
		return
	}
	p.line, p.lastSaid = line, time.Now()
	if f.report.State == yarn.ApplicationRunning && p.running == 0 && waiting > 0 {
		line += f.lackOfRoom(ctx)
	}
	f.screen.sayf("%s", line)
}

// lackOfRoom explains a wait if the nodes' reports do.
func (f *follower) lackOfRoom(ctx context.Context) string {
	nodes, err := f.cluster.Nodes(ctx, yarn.NodeRunning)
	if err != nil || len(nodes) == 0 {
		return ""
	}
	free := func(n yarn.NodeReport) int64 { return n.Capacity.MemoryMiB - n.Used.MemoryMiB }
	roomiest := slices.MaxFunc(nodes, func(a, b yarn.NodeReport) int { return cmp.Compare(free(a), free(b)) })
	if free(roomiest) >= f.job.Size.MemoryMiB {
		return ""
	}
	return fmt.Sprintf(": each needs %d MiB, and the roomiest node has %d of %d MiB free",
		f.job.Size.MemoryMiB, free(roomiest), roomiest.Capacity.MemoryMiB)
}

// describe tells of a failure. A program's own status needs no diagnostics: its output has been shown.
func (e *ending) describe() string {
	text := e.Status.Meaning()
	if e.Status == yarn.ExitInvalid {
		text = "could not start"
	} else if e.Status < 0 {
		text = fmt.Sprintf("ended with status %d: %s", e.Status, text)
	}
	if e.Again {
		text += "; trying again"
	}
	if e.Status < 0 {
		text += "\n" + e.Diagnostics
	}
	return text
}

func isOutage(err error) bool { return errors.Is(err, client.ErrUnreachable) }
