package node

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const housekeepingInterval = time.Minute

// removeAfter deletes directories now, later, or for a negative delay never.
// Deleting now needs no record, and so frees space when the store's disk is
// full. If it fails, it gets one more try later.
func (n *Node) removeAfter(delay time.Duration, name string, paths ...string) {
	if delay < 0 || delay == 0 && n.remove(paths...) {
		return
	}
	deletion := &records.Deletion{DueMillis: time.Now().Add(cmp.Or(delay, housekeepingInterval)).UnixMilli()}
	for _, path := range paths {
		deletion.Paths = append(deletion.Paths, []byte(path))
	}
	key := fmt.Sprintf("%s%019d/%s", deletionKeys, deletion.DueMillis, name)
	_ = n.journal.Wait(n.ctx, n.journal.Append(put(key, deletion))) // a failed commit is tried again
	nudge(n.deletions)
}

// remove follows no symbolic link at or below a path. The directories above it
// must be ones that a container's user cannot replace.
func (n *Node) remove(paths ...string) (all bool) {
	all = true
	for _, path := range paths {
		if err := n.resources.workers.Remove(path); err != nil {
			n.log.Warn("cannot delete a directory", "error", err)
			all = false
		}
	}
	return all
}

// keepHouse runs the deletions that fall due, and lets old ids go.
func (n *Node) keepHouse() {
	ticker := time.NewTicker(housekeepingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-time.After(n.deleteDue()):
		case <-n.deletions:
		case now := <-ticker.C:
			n.expire(now.UnixMilli())
		case <-n.ctx.Done():
			return
		}
	}
}

// deleteDue returns how long it is until the next deletion.
func (n *Node) deleteDue() (next time.Duration) {
	next = housekeepingInterval
	var last store.Batch
	err := scan(n, deletionKeys, func(name string, deletion *records.Deletion) error {
		if wait := time.Until(time.UnixMilli(deletion.DueMillis)); wait > 0 || n.ctx.Err() != nil {
			next = wait
			return errEnough
		}
		for _, path := range deletion.Paths {
			n.remove(string(path))
		}
		last = n.journal.Append(store.Delete(deletionKeys + name))
		return nil
	})
	if err != nil {
		n.log.Warn("cannot read which directories are due for deletion", "error", err)
	}
	_ = n.journal.Wait(n.ctx, last) // at worst, the next scan repeats a deletion
	return next
}

func (n *Node) expire(now int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.finished, func(_ yarn.ApplicationID, until int64) bool { return until < now })
	for id, until := range n.spent {
		if until < now {
			delete(n.spent, id)
			n.journal.Append(store.Delete(spentKeys + id.String()))
		}
	}
}
