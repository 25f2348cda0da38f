package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// checkedBytes is how much of a log must be as it was for the rest to count as its continuation.
const checkedBytes = 4096

// reachedUploadStep is replaced by tests, which kill the node there.
var reachedUploadStep = func(string) {}

// A round is one try at uploading what is new of an application's logs, as one file. A crash at any point
// only repeats it: the file's name is saved before it is written, and its content before anything is deleted.
type round struct {
	node        *Node
	id          yarn.ApplicationID
	user        string
	rolls, last bool
	parting     bool // the node is, so a live container counts as ended

	record   *records.Upload
	choice   logChoice
	dirs     logs.Dirs // as they were when it began
	badDirs  []string  // the others
	live     map[yarn.ContainerID]*pb.ContainerTokenIdentifier
	location string
	notes    []string // its keys under unwantedKeys and sentKeys, sorted

	wrote bool
	bytes int64
	// taken is kept only if more rounds are to come.
	taken map[yarn.ContainerID][]takenLog
	// denied is the first log that the node may not read.
	denied error
	// failure is why the node has given up, if it has.
	failure string
}

// A takenLog is one that the store has, up to its size in info.
type takenLog struct {
	sent *records.Sent_Log
	info fs.FileInfo
}

func (r *round) key() string { return uploadKeys + r.id.String() }

func (r *round) save(ctx context.Context, changes ...store.Change) error {
	if err := r.node.journal.Wait(ctx, r.node.journal.Append(append(changes, put(r.key(), r.record))...)); err != nil {
		return fmt.Errorf("the node cannot save its state: %w", err)
	}
	return nil
}

func (r *round) run(ctx context.Context) error {
	n := r.node
	uploader := logstore.Uploader{Settings: n.settings.Aggregation, Node: n.id, Application: r.id, User: files.User{Name: r.user}, Log: n.log}
	r.location = uploader.Location()
	if err := r.prepare(ctx); err != nil || !n.settings.Aggregation.Enabled {
		return err
	}
	some, err := r.hasNew()
	if err != nil {
		return err
	}
	if !some && r.record.FileName == "" {
		r.removeSent()
		return nil
	}
	uploader.User.Credentials, uploader.UID = n.resources.keyring.with(r.id, r.record.Credentials), r.owner(ctx)
	upload, err := uploader.Open(ctx)
	if err != nil {
		return err
	}
	defer upload.Close() //nolint:errcheck // every call has been answered

	if !some { // the logs have gone since the last try
		return upload.DropUnfinished(ctx, r.record.FileName)
	}
	if err := r.write(ctx, upload); err != nil {
		return err
	}
	if r.rolls {
		if err := upload.DropOldest(ctx); err != nil {
			n.log.Warn("cannot delete an application's oldest aggregated logs", "application", r.id, "error", err)
		}
	}
	if r.last {
		return nil
	}
	return r.settle(ctx)
}

// owner is the uid for what is made on file:. Where all containers are one user, any of them could change what that user owned.
func (r *round) owner(ctx context.Context) int {
	if users := r.node.users; users.switches && users.only == nil {
		if account, err := users.runAs(ctx, r.user); err == nil {
			return int(account.Uid)
		}
	}
	return -1
}

func (r *round) hasNew() (bool, error) {
	err := r.walk(func(yarn.ContainerID, *os.File, int64, int64) error { return errEnough })
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}

func (r *round) prepare(ctx context.Context) error {
	n := r.node
	r.live = map[yarn.ContainerID]*pb.ContainerTokenIdentifier{}
	n.mu.Lock()
	for id, c := range n.live {
		if id.Attempt.Application == r.id {
			r.live[id] = c.record.Grant
		}
	}
	n.mu.Unlock()
	// Each other container's end is thus in the store, with the policy's verdict.
	if err := n.journal.Wait(ctx, n.journal.Last()); err != nil {
		return fmt.Errorf("the node cannot save its state: %w", err)
	}
	r.record = &records.Upload{User: r.user}
	if err := n.get(r.key(), r.record); err != nil && !errors.Is(err, store.ErrNotFound) { // which follows damage
		return err
	}
	all := n.dirs.disks.Status().Logs
	r.choice, r.dirs, r.badDirs = chooseLogs(r.record.Context), logs.In(all.In(disks.Good, disks.Full).Paths()...), all.In(disks.Failed, disks.Hung).Paths()
	if len(r.dirs()) == 0 {
		return errors.New("none of its log directories can be read")
	}
	if err := n.aggregation.awaitDisks(all.In(disks.Hung).Paths()); err != nil && r.last && !r.parting {
		return err
	}
	for _, prefix := range []string{unwantedKeys, sentKeys} {
		for note := range n.db.Scan(prefix + r.id.String() + "/") {
			r.notes = append(r.notes, note.Key)
		}
	}
	slices.Sort(r.notes)
	return nil
}

func (r *round) hasNote(key string) bool {
	_, found := slices.BinarySearch(r.notes, key)
	return found
}

// walk visits what is to be uploaded: of each log, the bytes from one offset to another.
func (r *round) walk(visit func(id yarn.ContainerID, log *os.File, from, to int64) error) error {
	r.taken, r.denied = map[yarn.ContainerID][]takenLog{}, nil
	containers, err := r.dirs.Containers(r.id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, id := range containers {
		grant, live := r.live[id]
		if live && !wantsLogs(r.node.settings.Aggregation, grant, 0) || r.hasNote(containerKey(unwantedKeys, id)) {
			continue
		}
		if !r.last && !live && r.node.isLive(id) {
			continue // it has started since
		}
		if err := r.walkContainer(id, live, visit); err != nil {
			return err
		}
	}
	return err
}

func (r *round) walkContainer(id yarn.ContainerID, live bool, visit func(yarn.ContainerID, *os.File, int64, int64) error) error {
	var before map[string]*records.Sent_Log
	if sent := (&records.Sent{}); r.hasNote(containerKey(sentKeys, id)) && r.node.get(containerKey(sentKeys, id), sent) == nil {
		before = sentByPath(sent)
	}
	for log, err := range r.dirs.All(id) {
		if errors.Is(err, fs.ErrPermission) { // its container has seen to that, and no retry would help
			r.denied = cmp.Or(r.denied, err)
			continue
		} else if err != nil {
			return err
		}
		name := filepath.Base(log.Name())
		if wanted := r.rolls && r.choice.rolled.admits(name) || (!live || r.parting) && r.choice.ended.admits(name); !wanted {
			continue
		}
		info, err := log.Stat()
		if err != nil {
			return err
		}
		if !r.last {
			now := &records.Sent_Log{Path: []byte(log.Name()), Size: info.Size(), Checksum: checksumBefore(log, info.Size())}
			r.taken[id] = append(r.taken[id], takenLog{now, info})
		}
		var from int64
		if sent := before[log.Name()]; continues(log, sent) && sent.Size <= info.Size() {
			if from = sent.Size; from == info.Size() {
				continue
			}
		}
		if err := visit(id, log, from, info.Size()); err != nil {
			return err
		}
	}
	return nil
}

func checksumBefore(log io.ReaderAt, end int64) uint32 {
	b := make([]byte, min(end, checkedBytes))
	n, _ := log.ReadAt(b, end-int64(len(b))) // at worst, a log is sent again from its start
	return crc32.ChecksumIEEE(b[:n])
}

func (r *round) write(ctx context.Context, upload *logstore.Upload) (err error) {
	if r.record.FileName != "" {
		err = upload.DropUnfinished(ctx, r.record.FileName)
	} else if r.record.FileName, err = upload.NewName(ctx, r.rolls); err == nil {
		err = r.save(ctx)
	}
	if err != nil {
		return err
	}
	reachedUploadStep("named")
	acls := map[string]string{}
	for access, list := range r.record.Acls {
		acls[access] = string(list)
	}
	err = upload.Write(ctx, r.record.FileName, acls, func(w *logstore.Writer) error {
		r.bytes = 0
		return r.walk(func(id yarn.ContainerID, log *os.File, from, to int64) error {
			defer context.AfterFunc(ctx, func() { _ = log.Close() })() // a long log must not delay a stop
			defer reachedUploadStep("writing")
			r.bytes += to - from
			return errors.Join(ctx.Err(), w.Add(id, filepath.Base(log.Name()), to-from, io.NewSectionReader(log, from, to-from)))
		})
	})
	if r.wrote = err == nil; r.wrote {
		reachedUploadStep("written")
	}
	return err
}

// settle records what a running application has sent.
func (r *round) settle(ctx context.Context) error {
	r.record.FileName = ""
	if err := r.save(ctx, pb.Map(slices.Collect(maps.Keys(r.taken)), r.noteSent)...); err != nil {
		return err
	}
	reachedUploadStep("settled")
	r.removeSent()
	return nil
}

func (r *round) noteSent(id yarn.ContainerID) store.Change {
	return put(containerKey(sentKeys, id), &records.Sent{Logs: pb.Map(r.taken[id], func(t takenLog) *records.Sent_Log { return t.sent })})
}

// removeSent deletes the rolled logs that the store has whole, and that nothing writes to.
func (r *round) removeSent() {
	if !r.rolls || !r.node.settings.Aggregation.LocalCleanup {
		return
	}
	for id, taken := range r.taken {
		r.taken[id] = slices.DeleteFunc(taken, func(t takenLog) bool { return logs.RemoveIfDone(string(t.sent.Path), t.info, r.live[id] != nil) })
		if len(r.taken[id]) < len(taken) {
			r.node.journal.Append(r.noteSent(id))
		}
	}
}

// conclude follows the last round. In one batch it records the upload and schedules the deletion of the
// local logs, so that happens only once this is durable. It reports whether they go at once. It does no I/O.
func (r *round) conclude() (moved bool) {
	n, now := r.node, time.Now()
	settings, delay := n.settings.Aggregation, n.settings.DeleteDelay
	if !settings.Enabled || !settings.LocalCleanup || r.denied != nil || r.failure != "" || delay < 0 {
		delay = n.settings.LogRetention
	}
	kept := &records.Retention{User: r.user, FinishedMillis: now.UnixMilli(), DueMillis: now.Add(delay).UnixMilli()}
	switch {
	case r.failure != "":
		n.log.Warn("giving up on uploading logs", "application", r.id, "why", r.failure)
	case settings.Enabled:
		kept.UploadedTo, kept.NoneUploaded = []byte(r.location), !r.wrote && !slices.ContainsFunc(r.notes, isSentKey)
	default:
		n.log.Warn("logs that were waiting will not be uploaded, as aggregation has been turned off", "application", r.id, "due", now.Add(delay))
	}
	if doubts := r.doubts(); doubts != nil {
		n.log.Warn("the upload of logs was not quite as asked", "application", r.id, "why", strings.Join(doubts, " "))
	}
	deletion := &records.Deletion{DueMillis: kept.DueMillis, Paths: pb.Map(r.dirs.OfApplication(r.id), func(path string) []byte { return []byte(path) })}
	batch := n.journal.Append(append(n.resources.keyring.drop(r.id),
		put(r.key(), &records.Upload{User: r.user, DoneMillis: now.UnixMilli(), Failure: r.failure}),
		store.DeletePrefix(unwantedKeys+r.id.String()+"/"), store.DeletePrefix(sentKeys+r.id.String()+"/"),
		put(retentionKeys+r.id.String(), kept), schedule(r.id.String()+logsSuffix, deletion),
	)...)
	n.aggregation.working.Go(func() {
		_ = n.journal.Wait(n.ctx, batch) // a failed commit is tried again, and keepHouse looks each minute
		reachedUploadStep("concluded")
		nudge(n.deletions)
	})
	return delay == 0
}

func isSentKey(key string) bool { return strings.HasPrefix(key, sentKeys) }

func (r *round) doubts() []string {
	doubts := slices.Clone(r.choice.doubts)
	if r.denied != nil {
		doubts = append(doubts, fmt.Sprintf("Some logs could not be read, so all stay on the node for yarn.nodemanager.log.retain-seconds: %.300v.", r.denied))
	}
	for _, dir := range r.badDirs {
		doubts = append(doubts, fmt.Sprintf("Any logs in %s were left out, as its disk has failed.", dir))
	}
	return doubts
}

func (r *round) summary() string {
	text := fmt.Sprintf("Node %s had no more logs of %s to upload.", r.node.id, r.id)
	if r.wrote {
		text = fmt.Sprintf("Node %s uploaded %s of logs to %s at %s.", r.node.id, disks.Size(r.bytes), r.location, ui.Stamp(time.Now()))
	}
	return strings.Join(append([]string{text}, r.doubts()...), " ")
}
