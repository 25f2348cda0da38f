package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// leftovers are what the last node left undone, besides its live containers.
type leftovers struct {
	uncleaned []*container       // ended, but not cleaned up
	orphans   []yarn.ContainerID // not live, but with a process directory
}

// load rebuilds the node's memory from its store, and starts nothing.
func (n *Node) load() (left leftovers, err error) {
	err = errors.Join(n.loadRegistration(), n.loadSpent(), n.loadApplications(), n.loadContainers(),
		scan(n, cleanUpKeys, func(name string, record *records.Container) error {
			err := checkContainer(name, record)
			if err == nil {
				left.uncleaned = append(left.uncleaned, n.newContainerLocked(record))
			}
			return err
		}),
	)
	if err != nil {
		return leftovers{}, err
	}
	entries, err := os.ReadDir(n.dirs.processes)
	for _, entry := range entries {
		if id, err := yarn.ParseContainerID(entry.Name()); err == nil && n.live[id] == nil {
			if !n.knownLocked(id) {
				n.writeOff(id, "has no record of it")
			}
			left.orphans = append(left.orphans, id)
		}
	}
	return left, err
}

func (n *Node) loadRegistration() error {
	return scan(n, registrationKey, func(_ string, record *records.Registration) error {
		n.registration = record
		return nil
	})
}

func (n *Node) loadSpent() error {
	return scanOr(n, spentKeys, func(name string, record *records.Spent) error {
		id, err := yarn.ParseContainerID(name)
		if err == nil {
			n.spent[id] = record.UntilMillis
		}
		return err
	}, func(name string) {
		if id, err := yarn.ParseContainerID(name); err == nil {
			n.journal.Append(n.spendLocked(id, time.Now().Add(rememberFor).UnixMilli()))
		}
	})
}

func (n *Node) loadApplications() error {
	return scan(n, applicationKeys, func(name string, record *records.Application) error {
		id, err := yarn.ParseApplicationID(name)
		if err == nil {
			n.applications[id] = &application{id: id, record: record}
		}
		return err
	})
}

func (n *Node) loadContainers() error {
	return scanOr(n, containerKeys, func(name string, record *records.Container) error {
		if err := checkContainer(name, record); err != nil {
			return err
		}
		if record.End == nil {
			n.addContainerLocked(record).listed = true
		} else {
			n.addEndedLocked(record.Grant)
		}
		return nil
	}, func(name string) {
		if id, err := yarn.ParseContainerID(name); err == nil {
			n.writeOff(id, "found its record "+containerKeys+name+" damaged")
		}
	})
}

func checkContainer(name string, record *records.Container) error {
	if id := record.Grant.GetContainerId().Yarn(); id.String() != name {
		return fmt.Errorf("it describes %s", id)
	}
	return nil
}

// writeOff gives an end to a container that the node cannot account for, so
// that the RM hears of it and its token stays spent.
func (n *Node) writeOff(id yarn.ContainerID, why string) {
	n.log.Warn("ending a container that the node cannot account for", "container", id)
	record := lostRecord(id, fmt.Sprintf("node %s restarted and %s, so it ended whatever still ran.\n", n.id, why))
	n.addEndedLocked(record.Grant).unsaved = record
	n.journal.Append(put(containerKeys+id.String(), record), store.Delete(launchKeys+id.String()))
}

// resume takes up whatever the last node was doing.
func (n *Node) resume(left leftovers) {
	for _, c := range n.live {
		c.holdResources()
	}
	for _, c := range left.uncleaned {
		c.holdResources()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.live)+len(n.ended) > 0 {
		n.log.Info("recovered containers", "live", len(n.live), "ended", len(n.ended))
	}
	for _, c := range n.live {
		if c.record.Stop != nil {
			c.interrupt()
		}
		n.walk(c, c.adopt)
	}
	for _, c := range left.uncleaned {
		c.app.containers.Add(1)
		n.workers.Go(func() {
			defer c.app.containers.Done()
			defer c.interrupt()
			c.cleanUpForGood()
		})
	}
	for id, app := range n.applications {
		if app.record.Finished {
			n.finishApplicationLocked(id)
		}
	}
	for _, id := range left.orphans {
		n.workers.Go(func() { n.endOrphan(id) })
	}
}

// adopt finds out what became of a container that an earlier node admitted.
func (c *container) adopt() (*process.Process, *records.Ending) {
	p, err := process.Adopt(c.node.dirs.processDir(c.id))
	switch {
	case err == nil:
		// The last node may have died between starting the parent and giving it its order.
		// Nothing shows that until the parent has found out and exited.
		if end := c.watch(p); end == nil || !c.wasAbandoned() {
			return nil, end
		}
	case !errors.Is(err, process.ErrNeverStarted):
		return nil, c.giveUp(err)
	case c.record.Launched:
		return nil, c.giveUp(errors.New("it was launched, but its status file is missing or empty"))
	case c.record.BootId != c.node.boot: // the directory was not synced, so it proves nothing
		return nil, c.ending(process.Exit{Kind: process.Lost})
	}
	return c.relaunch()
}

// giveUp ends a container that cannot be adopted. It returns nil if the node gives up first.
func (c *container) giveUp(cause error) *records.Ending {
	c.log.Error("cannot adopt the container, so ending it", "error", cause)
	if c.endProcesses() != nil {
		return nil
	}
	return c.ending(process.Exit{Kind: process.Lost})
}

// wasAbandoned reports whether a parent that has exited never started the command.
func (c *container) wasAbandoned() bool {
	p, err := process.Adopt(c.node.dirs.processDir(c.id))
	if err != nil {
		return false
	}
	defer p.Close()
	exit, _ := p.Wait(c.node.ctx)
	return errors.Is(exit.Err, process.ErrNeverStarted) && c.record.BootId == c.node.boot
}

// endOrphan makes sure that nothing runs for a container that is not live.
func (n *Node) endOrphan(id yarn.ContainerID) {
	dir := n.dirs.processDir(id)
	p, err := process.Adopt(dir)
	if err == nil {
		defer p.Close()
		if err = process.Stop(dir); err == nil {
			_, err = p.Wait(n.ctx)
		}
	}
	if err != nil {
		err = process.End(n.ctx, dir, func(variable string) bool { return n.couldMark(id, variable) })
	}
	if err == nil {
		n.remove(dir)
	}
}

// couldMark recognizes the mark of a container whose user and disk are no longer known.
func (n *Node) couldMark(id yarn.ContainerID, variable string) bool {
	path, named := strings.CutPrefix(variable, tokensVariable+"=")
	return named && strings.HasSuffix(path, "/"+filepath.Join(id.String(), tokensFile)) &&
		slices.ContainsFunc(n.dirs.local, func(dir string) bool { return isBelow(dir, path) })
}

func isBelow(dir, path string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}
