package rm

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/store"
)

// doubtPatience lets a call wait out a hiccup of etcd's, which is cheaper than a stock client's back-off.
const doubtPatience = time.Second

// confirm returns nil if nobody else can be the active ResourceManager.
func (rm *RM) confirm(ctx context.Context) error {
	if rm.term == nil || rm.term.Check() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, doubtPatience)
	defer cancel()
	if err := rm.term.Confirm(ctx); err != nil {
		return notActive(rm.settings.HAID, err)
	}
	return nil
}

func (rm *RM) gate(ctx context.Context, called, _ string) error {
	if called == protocol.Availability {
		return nil
	}
	return rm.confirm(ctx)
}

// later has a caller repeat its call. A stock client that can fail over gives up at its second RetriableException.
func (rm *RM) later(format string, args ...any) error {
	if rm.term != nil {
		return ipc.Errorf(ipc.StandbyException, format, args...)
	}
	return ipc.Errorf(ipc.RetriableException, format, args...)
}

// orLater takes the outcome of a read.
func (rm *RM) orLater(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return rm.later("The ResourceManager cannot read its store: %v", err)
	}
	return err
}
