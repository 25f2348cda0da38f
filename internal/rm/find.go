package rm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// application reads one from memory, or else from the store and without its diagnostics.
func (rm *RM) application(ctx context.Context, id yarn.ApplicationID) (app cluster.Application, err error) {
	var live bool
	err = rm.stepDurably(ctx, id, func(core *cluster.Cluster) error {
		app, live = liveApplication(core, id)
		return nil
	})
	if err != nil || live {
		return app, err
	}
	return rm.done(id)
}

// withApplication is stepDurably, and an error if the application is neither in memory nor in the store.
// It leaves memory only after it is in the store, so looking in that order cannot miss it.
func (rm *RM) withApplication(ctx context.Context, id yarn.ApplicationID, input func(*cluster.Cluster)) error {
	var live bool
	err := rm.stepDurably(ctx, id, func(core *cluster.Cluster) error {
		live = core.Live(id)
		input(core)
		return nil
	})
	if err != nil || live {
		return err
	}
	return rm.findDone(id)
}

func (rm *RM) findDone(id yarn.ApplicationID) error {
	_, err := rm.done(id)
	return err
}

func (rm *RM) done(id yarn.ApplicationID) (cluster.Application, error) {
	app, err := rm.archive.Done(id)
	if errors.Is(err, store.ErrNotFound) {
		err = yarn.ErrApplicationNotFound.Withf("Application with id '%s' doesn't exist in RM.", id)
	} else if archive.Damaged(err) {
		rm.skipRecord(err)
		err = fmt.Errorf("%s has ended, but how is not known, as %w", id, err)
	}
	return app, rm.orLater(err)
}

// liveContainers are in the order of their ids.
func (rm *RM) liveContainers(id yarn.ApplicationID) []yarn.ContainerReport {
	return gather(rm, func(core *cluster.Cluster) []yarn.ContainerID { return core.ContainerIDs(id) }, yarn.ContainerID.Compare, (*cluster.Cluster).ContainerReport)
}

func findContainer(sorted []yarn.ContainerReport, id yarn.ContainerID) (at int, found bool) {
	return slices.BinarySearchFunc(sorted, id, func(c yarn.ContainerReport, id yarn.ContainerID) int { return c.ID.Compare(id) })
}
