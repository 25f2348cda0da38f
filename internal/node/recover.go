package node

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var storeFormat = store.Format{Name: "nodemanager", Version: 1}

// The store's keys. records.proto says what each holds.
const (
	registrationKey = "registration"
	applicationKeys = "application/"
	containerKeys   = "container/"
	launchKeys      = "launch/"
	spentKeys       = "spent/"
	deletionKeys    = "deletion/"
)

func put(key string, record proto.Message) store.Change {
	value, err := proto.Marshal(record)
	if err != nil { // only invalid UTF-8 does this, which user names and diagnostics never hold
		panic(fmt.Sprintf("node: encoding the record %s: %v", key, err))
	}
	return store.Put(key, value)
}

// scan visits the records under a prefix one at a time, with the rest of their
// keys, until visit returns errEnough. A damaged record is named and skipped.
func scan[R any, P interface {
	*R
	proto.Message
}](n *Node, prefix string, visit func(name string, record P) error) error {
	for stored, err := range n.db.Scan(prefix) {
		if _, damaged := errors.AsType[*store.DamagedError](err); err != nil && !damaged {
			return err
		}
		record := P(new(R))
		if err == nil {
			err = proto.Unmarshal(stored.Value, record)
		}
		if err == nil {
			err = visit(strings.TrimPrefix(stored.Key, prefix), record)
		}
		if errors.Is(err, errEnough) {
			break
		}
		if err != nil {
			n.log.Warn("skipping a damaged record", "key", stored.Key, "error", err)
		}
	}
	return nil
}

var errEnough = errors.New("the scan has seen enough")

// load rebuilds the node's memory from its store, and starts nothing. It returns
// the process directories that belong to no live container.
func (n *Node) load() (orphans []string, err error) {
	err = errors.Join(
		scan(n, registrationKey, func(_ string, record *records.Registration) error {
			n.registration = record
			return nil
		}),
		scan(n, spentKeys, func(name string, record *records.Spent) error {
			id, err := yarn.ParseContainerID(name)
			if err == nil {
				n.spent[id] = record.UntilMillis
			}
			return err
		}),
		scan(n, applicationKeys, func(name string, record *records.Application) error {
			id, err := yarn.ParseApplicationID(name)
			if err == nil {
				n.applications[id] = &application{id: id, record: record}
			}
			return err
		}),
		scan(n, containerKeys, func(_ string, record *records.Container) error {
			if record.End != nil {
				n.ended[record.Grant.GetContainerId().Yarn()] = endedContainer{}
			} else {
				n.addContainerLocked(record)
			}
			return nil
		}),
	)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(n.dirs.processes)
	for _, entry := range entries {
		if id, err := yarn.ParseContainerID(entry.Name()); err == nil && n.live[id] == nil {
			orphans = append(orphans, n.dirs.processDir(id))
		}
	}
	return orphans, err
}

// resume takes up whatever the last node was doing.
func (n *Node) resume(orphans []string) {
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
	for id, app := range n.applications {
		if app.record.Finished {
			n.finishApplicationLocked(id)
		}
	}
	for _, dir := range orphans {
		n.workers.Go(func() { n.endOrphan(dir) })
	}
}

// endOrphan makes sure that nothing runs for a container whose record has ended
// or was damaged.
func (n *Node) endOrphan(dir string) {
	_ = process.Stop(dir) // there is no FIFO if nothing was started
	if p, err := process.Adopt(dir); err == nil {
		defer p.Close()
		if _, err := p.Wait(n.ctx); err != nil {
			return
		}
	}
	n.remove(dir)
}
