package rm

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
)

const (
	// With this many bytes waiting for the disk, history is dropped.
	maxHistoryBacklog = 32 << 20
	// The holdings of this many nodes are saved each second, at most.
	holdingsPerSecond = 100
)

// save appends a step's records to the journals. It runs under the lock, so that batches are in the order of steps.
func (rm *RM) save(effects cluster.Effects) store.Batch {
	batch, history := rm.saver.Save(effects, rm.staged, rm.journal.Append)
	rm.staged = nil
	rm.endTokens(effects)
	for _, app := range effects.Applications {
		if app.Over {
			rm.catalog.enter(app.Report, app.ACLs.View)
		}
	}
	for _, container := range effects.EndedContainers {
		rm.meters.Ending(container.ExitStatus)
	}
	if len(effects.EndedContainers) > 0 && rm.historyHasRoom() {
		for _, container := range effects.EndedContainers {
			history = archive.SaveContainer(history, container)
		}
	}
	if len(history) > 0 {
		rm.history.Append(history...)
	}
	return batch
}

func (rm *RM) historyHasRoom() bool {
	backlog, failure := rm.history.Backlog()
	full := backlog > maxHistoryBacklog
	if full && !rm.historyFull {
		rm.log.Warn("dropping the history of containers until its store catches up", "error", failure)
	}
	rm.historyFull = full
	return !full
}

// committed tells the core which applications have become durable.
func (rm *RM) committed(upTo store.Batch, failure error) {
	var wasFailing bool
	rm.step(func(*cluster.Cluster) {
		wasFailing, rm.storeFailing = rm.storeFailing, failure != nil
		rm.saver.Durable(upTo)
		if rm.saver.Ended() > int64(rm.settings.MaxCompletedApplications) {
			select {
			case rm.pruneDue <- struct{}{}:
			default:
			}
		}
	})
	switch {
	case failure != nil && !wasFailing:
		rm.log.Error("cannot save to the store; refusing new applications until it recovers", "error", failure)
	case failure == nil && wasFailing:
		rm.log.Info("the store has recovered")
	}
}

// saveHoldings takes no more until the last are saved, so that a store which is failing has no backlog of them.
func (rm *RM) saveHoldings() {
	for saved := true; saved && sleep(rm.ctx, time.Second); {
		saved = rm.outlast(rm.appendHoldings(holdingsPerSecond))
	}
}

func (rm *RM) appendHoldings(limit int) (last store.Batch) {
	var taken []cluster.Holdings
	rm.step(func(core *cluster.Cluster) { taken = core.TakeHoldings(limit) })
	for _, holdings := range taken {
		last = rm.journal.Append(archive.SaveHoldings(holdings))
	}
	return last
}

// await has callers try again if the store is failing or slow, since the batch stays queued and may yet be saved.
func (rm *RM) await(ctx context.Context, batch store.Batch) error {
	if batch == 0 {
		return nil
	}
	if err := waitUnlessSlow(ctx, rm.journal, batch); err != nil {
		return rm.later("The ResourceManager cannot save its state: %v", err)
	}
	return nil
}

// outlast waits until a batch is durable, through any failure of the store. It is false if the ResourceManager stops first.
func (rm *RM) outlast(batch store.Batch) bool {
	for rm.journal.Wait(rm.ctx, batch) != nil {
		if !sleep(rm.ctx, time.Second) {
			return false
		}
	}
	return true
}

func (rm *RM) skipRecord(damage error) { rm.log.Error("skipping a stored record", "error", damage) }

// sound passes on the records that can be read, and names the others in the log.
func sound[V any](log *slog.Logger, records iter.Seq2[V, error]) iter.Seq[V] {
	return func(yield func(V) bool) {
		for record, err := range records {
			if err != nil {
				log.Error("skipping a stored record", "error", err)
			} else if !yield(record) {
				return
			}
		}
	}
}
