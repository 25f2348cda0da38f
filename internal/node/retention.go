package node

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// rememberDeletion is how long after logs were due to go the node can say what became of them.
const rememberDeletion = 7 * 24 * time.Hour

// logsSuffix follows an application's id in the name of the deletion of its logs.
const logsSuffix = "/logs"

// noteRetention records how long a finished application's logs are to stay.
func (n *Node) noteRetention(id yarn.ApplicationID, user string) {
	now := time.Now()
	n.journal.Append(put(retentionKeys+id.String(), &records.Retention{User: user, FinishedMillis: now.UnixMilli(), DueMillis: now.Add(n.settings.LogRetention).UnixMilli()}))
}

// retainLogs sees to their deletion when that time is up.
func (n *Node) retainLogs(id yarn.ApplicationID) {
	n.removeAfter(n.settings.LogRetention, id.String()+logsSuffix, n.dirs.logs.OfApplication(id)...)
	if n.settings.LogRetention == 0 {
		n.journal.Append(store.Delete(viewersKeys + id.String()))
	}
}

// retentionOf is nil for an application that has not finished here, or is forgotten.
func (n *Node) retentionOf(id yarn.ApplicationID) *records.Retention {
	kept := &records.Retention{}
	if n.get(retentionKeys+id.String(), kept) != nil {
		return nil
	}
	return kept
}

// retained is the logs of one finished application.
type retained struct {
	id    yarn.ApplicationID
	until time.Time
	paths []string
}

// retainedLogs lists the logs that await their deletion, oldest first. Some may be gone already.
func (n *Node) retainedLogs() (all []retained) {
	const most = 100_000
	err := scan(n, deletionKeys, func(key string, deletion *records.Deletion) error {
		_, name, _ := strings.Cut(key, "/")
		name, isLogs := strings.CutSuffix(name, logsSuffix)
		if id, err := yarn.ParseApplicationID(name); isLogs && err == nil {
			all = append(all, retained{id, time.UnixMilli(deletion.DueMillis), texts(deletion.Paths)})
		}
		if len(all) == most {
			return errEnough
		}
		return nil
	})
	if err != nil {
		n.log.Warn("cannot read which logs are retained", "error", err)
	}
	return all
}

// pruneLogs deletes finished applications' logs, oldest first, until a disk has
// 2% of its size to spare. If it would be full even without them, they stay.
// Logs that await their upload are not among them.
func (n *Node) pruneLogs(d disks.Dir) {
	dirs := n.dirs.disks.Status().Logs.On(d.Device).Paths()
	if len(dirs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, surveyTime)
	defer cancel()
	var doomed []retained
	room := d.Room
	for _, app := range n.retainedLogs() {
		if room >= d.Total/50 || ctx.Err() != nil {
			break
		}
		var use disks.Use
		app.paths = slices.DeleteFunc(app.paths, func(path string) bool { return !slices.Contains(dirs, filepath.Dir(path)) })
		for _, path := range app.paths {
			use.Measure(ctx, path, nil)
		}
		if use.Bytes > 0 {
			doomed, room = append(doomed, app), room+use.Bytes
		}
	}
	if room < 0 && ctx.Err() == nil {
		return
	}
	for _, app := range doomed {
		n.log.Warn("deleting a finished application's logs early, as their disk is nearly full",
			"application", app.id, "directories", app.paths, "due", app.until, "setting", d.Setting, "limit", d.Limit)
		n.notePruning(app, d.Path)
		n.remove(app.paths...)
	}
}

func (n *Node) notePruning(app retained, fullDirectory string) {
	kept := n.retentionOf(app.id)
	if kept == nil {
		kept = &records.Retention{DueMillis: app.until.UnixMilli()}
	}
	kept.PrunedMillis, kept.FullDirectory = time.Now().UnixMilli(), []byte(fullDirectory)
	n.journal.Append(put(retentionKeys+app.id.String(), kept))
}

// fateOfLogs says when and why an application's logs were deleted, or returns "" if they were not.
func (n *Node) fateOfLogs(id yarn.ApplicationID) string {
	kept := n.retentionOf(id)
	due := time.UnixMilli(kept.GetDueMillis())
	gone := kept.GetPrunedMillis() != 0 || !time.Now().Before(due)
	switch {
	case gone && len(kept.GetUploadedTo()) > 0 && !kept.NoneUploaded:
		return fmt.Sprintf("The logs of %s were uploaded to %s at %s, and then deleted from this node. Read them with: bobbin logs %[1]s",
			id, strings.ToValidUTF8(string(kept.UploadedTo), "?"), ui.Stamp(time.UnixMilli(kept.FinishedMillis)))
	case gone && kept.GetNoneUploaded():
		return fmt.Sprintf("This node uploaded no logs of %s, as it had none that the policy and the patterns of log aggregation chose. Any others were deleted at %s.",
			id, ui.Stamp(time.UnixMilli(cmp.Or(kept.PrunedMillis, kept.DueMillis))))
	case kept.GetPrunedMillis() != 0:
		return fmt.Sprintf("The logs of %s were deleted at %s, because the disk of %s was nearly full. They were to stay until %s.",
			id, ui.Stamp(time.UnixMilli(kept.PrunedMillis)), strings.ToValidUTF8(string(kept.FullDirectory), "?"), ui.Stamp(due))
	case kept == nil || !gone:
		return ""
	}
	return fmt.Sprintf("The logs of %s were kept until %s, %s after it finished, and then deleted. To keep logs longer, raise yarn.nodemanager.log.retain-seconds.",
		id, ui.Stamp(due), ui.Duration(due.Sub(time.UnixMilli(kept.FinishedMillis))))
}

// forgetDeletions stops at the first record that must stay. Ids are close enough to the order in which applications finish.
func (n *Node) forgetDeletions(now time.Time) {
	err := scan(n, retentionKeys, func(id string, kept *records.Retention) error {
		if now.Sub(time.UnixMilli(kept.DueMillis)) < rememberDeletion {
			return errEnough
		}
		n.journal.Append(store.Delete(retentionKeys + id))
		return nil
	})
	if err != nil {
		n.log.Warn("cannot read which logs were deleted", "error", err)
	}
}
