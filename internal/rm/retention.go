package rm

import (
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/store"
)

const (
	// pruneBatch bounds the applications dropped in one round.
	pruneBatch = 1000
	// crowdedParts is into how many parts the finished applications are cut, of which one goes when etcd is crowded.
	crowdedParts = 10
	// prunePause follows a round that was not full, as each costs etcd a walk of all that are kept.
	prunePause = 250 * time.Millisecond
)

// prune keeps the applications that are over within their limit, and within etcd's room.
func (rm *RM) prune() {
	var crowded <-chan struct{}
	if rm.term != nil {
		crowded = rm.term.Crowded()
	}
	if rm.term != nil || rm.archive.HasDropped() {
		rm.dropOrphans()
	}
	// Those up to the serial pruned are gone, and those up to wanted are to go.
	var pruned, wanted int64
	for short := false; ; {
		var ended int64
		rm.step(func(*cluster.Cluster) { ended = rm.saver.Ended() })
		if wanted = max(wanted, ended-int64(rm.settings.MaxCompletedApplications)); short {
			wanted = max(wanted, rm.makeRoom(ended))
		}
		for more := wanted > pruned; more; {
			pruned, more = rm.dropSome(pruned, wanted)
		}
		sleep(rm.ctx, prunePause)
		select {
		case <-rm.pruneDue:
			short = false
		case <-crowded:
			short = true
		case <-rm.ctx.Done():
			return
		}
	}
}

// makeRoom returns the serial up to which applications are to go, so that a share of those that are kept do.
func (rm *RM) makeRoom(ended int64) int64 {
	for oldest := range rm.archive.Drops() {
		count := 1 + (ended-oldest.Serial)/crowdedParts
		rm.log.Warn("etcd is close to its quota, so the oldest finished applications are dropped", "dropped", count, "setting", "bobbin.store.etcd.quota-mb")
		return oldest.Serial + count - 1
	}
	return 0
}

// dropSome returns once they are gone from the store, so that the next round does not find them again.
func (rm *RM) dropSome(pruned, upTo int64) (_ int64, more bool) {
	rm.revising.Lock()
	defer rm.revising.Unlock()
	var last store.Batch
	dropped := 0
	for drop := range rm.archive.Drops() {
		if drop.Serial > upTo {
			pruned = upTo
			break
		}
		rm.catalog.drop(drop.ID)
		rm.history.Append(drop.History...)
		last, pruned = rm.journal.Append(drop.State...), drop.Serial
		if dropped++; dropped == pruneBatch {
			break
		}
	}
	return pruned, rm.outlast(last) && dropped == pruneBatch && rm.ctx.Err() == nil
}

func (rm *RM) dropOrphans() {
	for changes := range rm.archive.Orphans() {
		if rm.history.Wait(rm.ctx, rm.history.Append(changes...)) != nil {
			return
		}
	}
}
