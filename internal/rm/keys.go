package rm

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
)

// keyring holds the keys of one kind of token, and only ones that are durable.
//
// A key is replaced in two moves. Each interval a next key is made and handed out. After the
// overlap, in which everyone who is alive has called and received it, it becomes the current one.
type keyring struct {
	kind              string
	interval, overlap time.Duration
	keys              atomic.Pointer[archive.Keys]
}

func (r *keyring) use(keys archive.Keys) {
	keys.Current = keys.Current.Prepared()
	r.keys.Store(&keys)
}

func (r *keyring) ring() token.Ring   { return r.keys.Load().Ring }
func (r *keyring) current() token.Key { return r.ring().Current }

func (r *keyring) newest() token.Key {
	ring := r.ring()
	if ring.Next.IsZero() {
		return ring.Current
	}
	return ring.Next
}

func (rm *RM) keyrings() []*keyring {
	return []*keyring{&rm.keys.amrm, &rm.keys.nm, &rm.keys.container}
}

// restoreKeys reads the keys, and returns the changes that save any which it had to make.
func (rm *RM) restoreKeys(now time.Time) (changes []store.Change, err error) {
	s := rm.settings
	rm.keys.amrm = keyring{kind: token.KindAMRM, interval: s.AMRMKeyInterval, overlap: s.AMExpiry * 3 / 2}
	rm.keys.nm = keyring{kind: token.KindNM, interval: s.NMKeyInterval, overlap: s.NodeExpiry * 3 / 2}
	rm.keys.container = keyring{kind: token.KindContainer, interval: s.ContainerKeyInterval, overlap: s.NodeExpiry * 3 / 2}

	for _, r := range rm.keyrings() {
		keys, err := rm.archive.Keys(r.kind)
		if errors.Is(err, store.ErrUnavailable) {
			return nil, err
		}
		if err != nil {
			if !errors.Is(err, store.ErrNotFound) {
				rm.log.Error("replacing keys that cannot be read; tokens signed with them will be refused", "error", err)
			}
			// A random id keeps a node from taking this key for one of another cluster.
			keys = archive.Keys{Ring: token.Ring{Current: token.NewKey(rand.Int32())}, NewestMade: now}
			changes = append(changes, archive.SaveKeys(r.kind, keys))
		}
		r.use(keys)
	}
	return changes, nil
}

// roll replaces a ring's keys until the ResourceManager stops. A restart
// begins the overlap again, as nobody could fetch the next key meanwhile.
func (rm *RM) roll(r *keyring) {
	for {
		keys := *r.keys.Load()
		handOut := keys.Next.IsZero()
		switch {
		case handOut && sleep(rm.ctx, time.Until(keys.NewestMade.Add(r.interval))):
			keys.Next, keys.NewestMade = token.NewKey(keys.Current.ID+1), time.Now()
		case !handOut && rm.sleepAwake(r.overlap):
			keys.Ring = token.Ring{Current: keys.Next}
		default:
			return
		}

		if !rm.outlast(rm.journal.Append(archive.SaveKeys(r.kind, keys))) {
			return
		}
		r.use(keys)
		if handOut {
			continue
		}
		if r.kind == token.KindNM {
			rm.step((*cluster.Cluster).NMKeyRolled)
		}
		rm.log.Info("key rolled", "token", r.kind, "id", keys.Current.ID)
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
