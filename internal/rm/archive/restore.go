package archive

import (
	"errors"
	"iter"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Restore fills a new core, one record at a time, and returns its Saver. Labels stay unread unless the core has them on.
//
// It goes on without a damaged record, which it gives to skipped. It fails if an unknown number
// of records are out of reach: starting without them would kill their containers.
func (a *Archive) Restore(core *cluster.Cluster, labels bool, skipped func(error)) (_ *Saver, err error) {
	s := &Saver{core: core, latest: map[yarn.ApplicationID]store.Batch{}}
	if s.lastEnded, err = a.LastEnded(); err != nil {
		return nil, err
	}
	if labels {
		if err := errors.Join(Each(a.Labels(), skipped, core.RestoreLabel), Each(a.HostLabels(), skipped, core.RestoreHostLabels)); err != nil {
			return nil, err
		}
	}
	err = Each(a.Roster(), skipped, func(saved cluster.RosterChange) {
		if core.RestoreNode(saved.Node); saved.Drain != nil {
			core.RestoreDrain(saved.Node, *saved.Drain)
		}
	})
	if err == nil {
		err = Each(a.stretch(), skipped, core.RestoreStretch)
	}
	if err == nil {
		err = Each(a.Live(), skipped, core.RestoreApplication)
	}
	if err == nil {
		err = Each(a.Holdings(), skipped, core.RestoreHoldings)
	}
	return s, err
}

// Each passes on the records that are sound, and gives skipped the damage to any other. It returns any worse error.
func Each[V any](records iter.Seq2[V, error], skipped func(error), take func(V)) error {
	for record, err := range records {
		switch {
		case err == nil:
			take(record)
		case Damaged(err):
			skipped(err)
		default:
			return err
		}
	}
	return nil
}

// Damaged reports whether an error concerns one record, which no later read will mend.
func Damaged(err error) bool {
	_, one := errors.AsType[*store.DamagedError](err)
	return one
}
