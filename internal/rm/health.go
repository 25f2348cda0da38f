package rm

import (
	"context"
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// With this many bytes waiting for the store, or after a write has taken this long, submissions are refused.
	maxBacklog = 64 << 20
	slowStore  = 15 * time.Second
)

var errSlowStore = fmt.Errorf("the store has taken over %v to write", slowStore)

// troubleOf is why a journal should be given no new work, or nil.
func troubleOf(journal *store.Journal) error {
	switch backlog, failure := journal.Backlog(); {
	case failure != nil:
		return failure
	case backlog > maxBacklog:
		return fmt.Errorf("the store is %d MiB behind", backlog>>20)
	case journal.Stalled() > slowStore:
		return errSlowStore
	}
	return nil
}

// waitUnlessSlow does not wait at all behind a commit that is slow already.
func waitUnlessSlow(ctx context.Context, journal *store.Journal, batch store.Batch) error {
	ctx, cancel := context.WithTimeoutCause(ctx, slowStore-journal.Stalled(), errSlowStore)
	defer cancel()
	err := journal.Wait(ctx, batch)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (rm *RM) checkStore() error {
	err := troubleOf(rm.journal)
	if err == nil && rm.term == nil { // doubt about a term is for the gate, which sends callers on
		err = rm.state.Check()
	}
	if err != nil {
		return yarn.ErrRefused.Withf("The ResourceManager takes no applications while it cannot save them: %v", err)
	}
	return nil
}

func (rm *RM) health() web.Health {
	health := web.Health{State: web.Active, ID: rm.settings.HAID}
	if rm.term != nil {
		if doubt := rm.term.Check(); doubt != nil {
			health.State, health.Problems = web.Standby, []string{fmt.Sprintf("The ResourceManager grants nothing, because %v.", doubt)}
			return health
		}
	}
	if err := rm.checkStore(); err != nil {
		health.Problems = append(health.Problems, err.Error())
	}
	if failure := troubleOf(rm.history); failure != nil {
		health.Problems = append(health.Problems, fmt.Sprintf("The ResourceManager cannot save the history of containers: %v", failure))
	}
	if failure := rm.auditLog.check(); failure != nil {
		health.Problems = append(health.Problems, fmt.Sprintf("The ResourceManager cannot write its audit log: %v", failure))
	}
	return health
}
