// Package load keeps a ResourceManager busy with simulated nodes and applications, over Hadoop's wire.
// It cannot tell whose ResourceManager that is.
//
// Every caller waits for its reply before it starts its pause, as real ones do, so a slow server gets fewer
// calls. The first error stops everything: a node that is told to register again, or a container
// that does not end as it was meant to, spoils a measurement.
//
// The nodes listen on every interface, so a load belongs in a private network namespace.
package load

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/test/sim"
)

const (
	// MaxConnections is how many nodes get a connection of their own. Beyond that, node n shares that of
	// node n mod MaxConnections, as one process may not have enough file descriptors.
	MaxConnections = 5000
	// joining is how many nodes register, or applications are submitted, at once.
	joining = 32
)

var errClosed = errors.New("the load was closed")

// A Load runs until it is closed, or fails.
type Load struct {
	shape   Shape
	cluster *sim.Cluster

	ctx     context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup

	heartbeats, calls, granted, started, held, finished, interval atomic.Int64
}

// Counts say how far a load has come.
type Counts struct {
	// Heartbeats are nodes', and Calls are ApplicationMasters'.
	Heartbeats, Calls int64
	// Granted containers have reached their ApplicationMaster. Started ones were still wanted by then, and Held ones have not ended since.
	Granted, Started, Held int64
	// Finished counts applications.
	Finished int64
	// Interval is the last that a node was told to wait.
	Interval time.Duration
}

// Start returns once every node has registered and every application has been submitted.
func Start(ctx context.Context, rm sim.Addresses, shape Shape) (*Load, error) {
	l := &Load{shape: shape, cluster: sim.New(rm)}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	if err := l.cluster.Crowd(MaxConnections); err != nil {
		l.fail(err)
	}
	l.join(shape.Nodes, l.addNode)
	l.join(shape.Applications, l.addApplication)
	if l.Err() != nil {
		return nil, l.Close()
	}
	return l, nil
}

// join adds callers, and leaves each running. Each has its own seeded source of chance.
func (l *Load) join(count int, add func(n int, random *rand.Rand) (run func() error, err error)) {
	var group errgroup.Group
	group.SetLimit(joining)
	for n := 0; n < count && l.Err() == nil; n++ {
		group.Go(func() error {
			run, err := add(n, rand.New(rand.NewPCG(uint64(n), uint64(count))))
			if err != nil {
				l.fail(err)
				return err
			}
			l.running.Go(func() { l.fail(run()) })
			return nil
		})
	}
	_ = group.Wait() // it is the cause in l.ctx
}

func (l *Load) addNode(_ int, random *rand.Rand) (run func() error, err error) {
	node, err := l.cluster.NewNode(l.shape.nodeSize())
	if err != nil {
		return nil, err
	}
	return func() error {
		// A random start spreads the heartbeats, as they are on a cluster that has run for a while.
		for pause, first := time.Duration(0), true; l.sleep(pause); first = false {
			if pause, err = node.Heartbeat(l.ctx); err != nil {
				return err
			}
			l.heartbeats.Add(1)
			if l.interval.Store(int64(pause)); first {
				pause = partOf(pause, random)
			}
		}
		return l.Err()
	}, node.Register(l.ctx)
}

// sleep is false once the load has stopped.
func (l *Load) sleep(pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-l.ctx.Done():
		return false
	}
}

// Wait lets the load run for a while. It returns early if that fails.
func (l *Load) Wait(d time.Duration) error {
	l.sleep(d)
	return l.Err()
}

// Err is what stopped the load, if anything has.
func (l *Load) Err() error { return context.Cause(l.ctx) }

// Counts are since the start.
func (l *Load) Counts() Counts {
	return Counts{l.heartbeats.Load(), l.calls.Load(), l.granted.Load(), l.started.Load(), l.held.Load(), l.finished.Load(), time.Duration(l.interval.Load())}
}

// Close drops every connection, and returns the error that had stopped the load, if any had.
func (l *Load) Close() error {
	l.fail(errClosed)
	l.running.Wait()
	if err := l.Err(); !errors.Is(err, errClosed) {
		return errors.Join(err, l.cluster.Close())
	}
	return l.cluster.Close()
}
