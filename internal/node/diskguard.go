package node

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// A disk is looked at again before this many bytes a second could fill it.
	fastestWrites             = 1 << 30
	shortestLook, longestLook = 100 * time.Millisecond, 5 * time.Second

	reactionTime = 2 * time.Second  // for a look and a stop
	reliefTime   = 10 * time.Second // for a stopped container's files to go

	surveyTime            = 20 * time.Second
	applicationSurveyTime = 5 * time.Second
)

// Evidence's reasons for the stops that disks cause.
const (
	filledByLogs    = "disk-filled-by-logs"
	filledByScratch = "disk-filled-by-scratch"
	overLogLimit    = "log-limit"
	noUsableDisk    = "disks-failed"
)

// watchDisks checks the disks at the site's interval, and between checks looks at
// their free space, more often the less there is. It does no I/O of its own.
func (h *health) watchDisks() {
	n, set := h.node, h.node.dirs.disks
	guards := map[uint64]*diskGuard{}
	ask := func(question func(context.Context)) {
		ctx, cancel := context.WithTimeout(n.ctx, shortestLook)
		defer cancel()
		question(ctx)
	}
	for nextCheck := time.Now().Add(h.settings.DiskInterval); ; {
		wait, due := longestLook, time.Now().After(nextCheck)
		if due {
			ask(set.Check)
			nextCheck = time.Now().Add(h.settings.DiskInterval)
			h.conclude("disks", "")
		} else {
			ask(set.Look)
			h.publish()
		}
		for device, d := range set.Status().Devices() {
			if guards[device] == nil {
				guards[device] = &diskGuard{node: n}
			}
			if work := guards[device].consider(d, due); work != nil {
				h.tasks.Go(work)
			}
			wait = min(wait, time.Duration(max(d.Room, -d.Room)/(fastestWrites/1000))*time.Millisecond)
		}
		select {
		case <-time.After(min(max(wait, shortestLook), time.Until(nextCheck))):
		case <-h.recheck:
			nextCheck = time.Time{}
		case <-n.ctx.Done():
			return
		}
	}
}

// A diskGuard keeps one file system from reaching its threshold.
type diskGuard struct {
	node *Node
	busy atomic.Bool // hands the rest over between watchDisks and the guard's work

	history  disks.History
	seen     disks.Dir
	seenAt   time.Time
	took     time.Duration // the last survey
	relieved time.Time
}

// consider returns the work that the disk calls for, if any.
func (g *diskGuard) consider(d disks.Dir, checked bool) (work func()) {
	if g.busy.Load() {
		return nil
	}
	// A disk is near its threshold within 1% of its size, or up to 5% if it is filling fast.
	rate := float64(d.Used()-g.seen.Used()) / time.Since(g.seenAt).Seconds()
	margin := min(max(d.Total/100, int64(rate*(reactionTime+2*g.took).Seconds())), d.Total/20)
	g.seen, g.seenAt = d, time.Now()
	near := d.Room < margin
	survey := g.history.Due(d, near)
	if !survey && !d.Overdue() && (!near || !checked) {
		return nil
	}
	set := g.node.dirs.disks
	g.busy.Store(true)
	return func() {
		defer g.busy.Store(false)
		var culprits []disks.Culprit
		if survey {
			began := time.Now()
			culprits, g.took = g.history.Add(g.node.surveyDisk(d)), time.Since(began)
		}
		switch d = set.Remeasure(d); {
		case d.Room >= margin:
		case g.node.stopCulprits(d, culprits):
			g.relieved = time.Now().Add(reliefTime)
		case time.Now().After(g.relieved):
			g.node.pruneLogs(d)
			if d.Overdue() && set.Remeasure(d).Room < 0 {
				set.Condemn(d.Device)
				g.node.health.publish()
			}
		}
	}
}

// surveyDisk measures what each application holds on a disk.
func (n *Node) surveyDisk(disk disks.Dir) disks.Survey {
	ctx, cancel := context.WithTimeout(n.ctx, surveyTime)
	defer cancel()
	dirs := n.dirs.disks.Status()
	here := placement{local: dirs.Local.On(disk.Device).Paths(), logs: dirs.Logs.On(disk.Device).Paths()}

	live := map[yarn.ApplicationID][]*container{}
	parents := map[*container]int{}
	var pids []int
	for _, c := range n.liveContainers() {
		live[c.app.id] = append(live[c.app.id], c)
		if pid := c.parentPID(); pid != 0 {
			parents[c], pids = pid, append(pids, pid)
		}
	}
	writers := disks.Writers(ctx, pids, slices.Concat(here.local, here.logs))

	survey := disks.Survey{Space: disk.Space, OneOfSeveral: len(dirs.Devices()) > 1, Applications: map[yarn.ApplicationID]disks.Holder{}}
	for id, user := range n.applicationUsers() {
		ctx, cancel := context.WithTimeout(ctx, applicationSurveyTime)
		holder := disks.Holder{Containers: map[yarn.ContainerID]disks.Holding{}}
		own := map[string]bool{}
		measure := func(dirs []string, name string, skip func(string) bool) int64 {
			var use disks.Use
			for _, dir := range dirs {
				use.Measure(ctx, filepath.Join(dir, name), skip)
			}
			return use.Bytes
		}
		local, logs := here.appDirs(user, id), here.appLogDirs(id)
		for _, c := range live[id] {
			name := c.id.String()
			own[name] = true
			holder.Containers[c.id] = disks.Holding{Logs: measure(logs, name, nil), Scratch: measure(local, name, nil), Writing: writers[parents[c]]}
		}
		both := slices.Concat(local, logs)
		holder.Shared = measure(both, "", func(entry string) bool { return !isShared(entry) })
		holder.Inert = measure(both, "", func(entry string) bool { return isShared(entry) || own[entry] })
		holder.Unknown = ctx.Err() != nil
		survey.Applications[id] = holder
		cancel()
	}
	return survey
}

// isShared reports whether an entry of an application's directory is for all of its containers to write.
func isShared(entry string) bool { return entry != "filecache" && !disks.IsContainers(entry) }

// parentPID returns 0 for a container that is not running.
func (c *container) parentPID() int {
	p, err := process.Adopt(c.node.dirs.processDir(c.id))
	if err != nil {
		return 0
	}
	defer p.Close()
	pid, _ := p.Parent()
	return pid
}

// stopCulprits reports whether any of them was still there to stop.
func (n *Node) stopCulprits(d disks.Dir, culprits []disks.Culprit) (stopped bool) {
	room := disks.Size(d.Room) + " short of"
	if d.Room < 0 {
		room = disks.Size(-d.Room) + " past"
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, culprit := range culprits {
		c := n.live[culprit.ID]
		if c == nil {
			continue
		}
		why := stopReason{yarn.ExitLogsTooLarge, filledByScratch, fmt.Sprintf(
			"Container %s is filling the disk of %s on node %s.\n"+
				"It holds %s there, and its application %s more. Of the last %s written to the disk it added %s: "+
				"%s of logs, %s in its working directory or in deleted files, and %s in its application's directory.\n"+
				"The disk has %s in all, and is %s %s=%v.\nKilling container.",
			c.id, d.Path, n.id, disks.Size(culprit.Holds), disks.Size(culprit.ApplicationHolds), disks.Size(max(culprit.Disk, culprit.Bytes())), disks.Size(culprit.Bytes()),
			disks.Size(culprit.Logs), disks.Size(culprit.Scratch), disks.Size(culprit.Shared), disks.Size(d.Total), room, d.Setting, d.Limit)}
		if culprit.Logs > culprit.Bytes()/2 {
			why.code = filledByLogs
			why.diagnostics += fmt.Sprintf(" Each of its logs on that disk is cut to its first %s.", disks.Size(keptOfLog(d)))
		}
		if stopped = true; c.record.Stop == nil {
			c.log.Warn("stopping a container that is filling a disk", "directory", d.Path, "added", disks.Size(culprit.Bytes()), "reason", why.code)
		}
		n.stopLocked(c, why)
	}
	return stopped
}
