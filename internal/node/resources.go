package node

import (
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/localize"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
)

// resources is the node's cache of what containers ask to have fetched, and
// the workers who touch users' files for it.
type resources struct {
	node    *Node
	cache   *localize.Cache
	workers *localize.Workers
	// relaunching keeps one user's slow downloads from taking all of Node.relaunches.
	relaunching *localize.Turns
	keyring     *keyring
}

func newResources(n *Node, workers *localize.Workers) (*resources, error) {
	keyring, err := loadKeyring(n)
	if err != nil {
		return nil, fmt.Errorf("recovering from %s: %w", n.settings.StateDir, err)
	}
	settings := n.settings.Cache
	return &resources{node: n, workers: workers, keyring: keyring, relaunching: localize.NewTurns(maxUserRelaunches), cache: localize.NewCache(localize.Options{
		Disks:        n.dirs.local,
		GoodDisks:    n.dirs.goodLocal,
		WorkingDisks: func() []string { return n.dirs.disks.Status().Local.In(disks.Good, disks.Full).Paths() },
		DB:           n.db,
		Journal:      n.journal,
		Workers:      workers,
		Log:          n.log,
		Boot:         n.boot,
		FileSystems:  n.settings.FileSystems,
		UserFetches:  settings.UserFetches,
		Limits:       localize.Limits{Bytes: settings.MaxUnpackedBytes, Entries: settings.MaxUnpackedEntries},
	})}, nil
}

// run does the cache's own work until the node's context ends.
func (r *resources) run() {
	n := r.node
	defer r.cache.Close()
	defer r.workers.Close()
	for due := time.Tick(n.settings.Cache.CleanupInterval); ; { // never, for an interval of zero
		r.cache.RemoveLeftovers() // each time, as a disk may have returned
		select {
		case <-due:
		case <-n.ctx.Done():
			return
		}
		if err := r.cache.Evict(n.ctx, n.settings.Cache.TargetBytes); err != nil && n.ctx.Err() == nil {
			n.log.Warn("cannot evict resources", "error", err)
		}
	}
}

// holdings is what one container keeps from being evicted.
type holdings struct{ names []string }

// hold replaces what the container held, as one whose launch is taken up again already holds some.
func (c *container) hold(names []string) {
	cache := c.node.resources.cache
	cache.Hold(names)
	cache.Release(c.holdings.names)
	c.holdings.names = names
}

// holdResources keeps what a recovered container uses from being evicted. It runs before run does.
func (c *container) holdResources() { c.hold(c.record.Holdings.GetNames()) }

// cleanUp lets go of an ended container's resources, and deletes its working directory. It can be repeated.
func (c *container) cleanUp() {
	c.hold(nil)
	c.node.removeAfter(c.node.settings.DeleteDelay, c.id.String(), c.workDir())
}

func (l *launch) client() localize.Client {
	return localize.Client{User: l.app.record.User, Application: l.app.id, RunAs: l.app.user}
}

// localize saves what the container holds, so that the next node spares it too.
func (l *launch) localize() (err error) {
	n, began := l.node, time.Now()
	l.noteCommand()
	l.usage.update(func(f *facts) { f.fetchingSince = began })
	defer func() {
		l.fetching = time.Since(began)
		l.usage.update(func(f *facts) { f.fetchingSince = time.Time{} })
	}()
	client, saved := l.client(), l.saved
	n.resources.keyring.take(l.app.id, l.context.Credentials)
	client.Credentials = n.resources.keyring.with(l.app.id, l.context.Credentials)
	if names := n.resources.cache.Names(client, l.context.Resources); len(names) > 0 {
		l.hold(names)
		n.mu.Lock()
		l.record.Holdings = &records.Holdings{Names: names}
		saved = n.journal.Append(l.save())
		n.mu.Unlock()
	}
	if l.links, l.counters, err = n.resources.cache.Fetch(l.ctx, client, l.context.Resources); err != nil {
		return err
	}
	return n.journal.Wait(l.ctx, saved)
}

func (l *launch) prepare() error {
	return l.node.resources.workers.Prepare(l.ctx, l.client(), localize.WorkDir{
		Path:  l.workDir(),
		Files: map[string][]byte{scriptFile: l.script().render(), tokensFile: l.context.Credentials},
		Links: l.links,
	})
}
