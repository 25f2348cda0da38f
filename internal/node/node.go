// Package node is the node daemon, Bobbin's NodeManager. It starts containers
// for whoever holds their tokens, tells the ResourceManager (RM) about them, and
// serves their logs.
//
// One goroutine walks each live container through its steps, one talks to the
// RM, and one deletes what is due. Node.mu guards what they share, and is never
// held across I/O. Changes go to the journal under it, so the store sees them in
// the order in which they happened.
//
// A container is saved before its start is acknowledged, and its end before
// that is reported. Its processes do not depend on the daemon. So a node that
// is killed loses nothing: the next one adopts what still runs, reports how the
// rest ended, and finishes the launches and clean-ups that were under way. What
// it cannot account for it ends. No token works twice, and no command runs twice.
//
// A Node changes nothing in its process, so several can share one.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/access"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/node/localize"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/owner"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/metrics"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// stopGrace bounds each of the waits in a clean stop.
const stopGrace = 1500 * time.Millisecond

// Options configure a node.
type Options struct {
	Settings config.Node
	Logger   *slog.Logger // nil means slog.Default()
	// RunAsCaller runs containers as the node's own user, even if that is root.
	RunAsCaller bool
	// EndWithProcess stops the containers if this process dies, for a node that
	// nobody will start again to adopt them.
	EndWithProcess bool
	Version        string
}

// Node is a running node daemon.
type Node struct {
	settings config.Node
	log      *slog.Logger
	id       yarn.NodeID
	webPort  int
	version  string
	boot     string
	users    users
	policy   *access.Policy
	dirs     layout
	host     hostEnvironment
	tethers  bool // Options.EndWithProcess

	limits    *limits
	resources *resources
	health    *health
	label     *ownLabel
	glances   *logs.Searcher
	auxiliary *auxiliary

	aggregation *aggregation

	db      *store.DB
	journal *store.Journal
	corrupt sync.Once // see noteCorruption
	rpc     *ipc.Server
	web     *httpd.Server
	routes  httpd.Routes
	meters  *metrics.Meters
	contact atomic.Pointer[contact]

	// ctx ends when the node gives up waiting for its workers.
	ctx     context.Context
	abandon context.CancelFunc
	workers sync.WaitGroup
	walkers sync.WaitGroup // the containers that have not ended

	changed    chan struct{} // asks for a heartbeat
	deletions  chan struct{} // says that one was scheduled
	relaunches chan struct{} // holds a place for each that is under way
	registered chan struct{}
	heard      chan struct{} // closed once the RM's first orders have been obeyed
	leave      context.CancelFunc
	done       chan struct{}
	reason     error // set before done is closed

	// registering keeps starts out while a registration is on its way, so that
	// none is missing from it or checked against the keys that it replaces.
	registering sync.RWMutex
	// unanswered keeps them out until the next, if it had no reply: a new RM may have taken it as all that runs here.
	unanswered bool

	mu           sync.Mutex
	registration *records.Registration
	applications map[yarn.ApplicationID]*application // those not finished
	live         map[yarn.ContainerID]*container
	ended        map[yarn.ContainerID]*endedContainer
	unclaimed    map[yarn.ApplicationID]unclaimed
	// What is gone is remembered, until these times, to refuse a late start.
	spent    map[yarn.ContainerID]int64
	finished map[yarn.ApplicationID]int64
}

// Start recovers the node's state, binds its ports, and begins to register in
// the background.
func Start(options Options) (*Node, error) {
	n, err := start(options, false)
	if errors.Is(err, store.ErrCorrupt) {
		cmp.Or(options.Logger, slog.Default()).Error("cannot recover from the store as it is", "error", err)
		return start(options, true)
	}
	return n, err
}

func start(options Options, salvage bool) (_ *Node, err error) {
	settings := options.Settings
	n := &Node{
		settings:     settings,
		log:          cmp.Or(options.Logger, slog.Default()),
		version:      options.Version,
		meters:       metrics.NewMeters("node"),
		host:         readHostEnvironment(settings),
		tethers:      options.EndWithProcess,
		changed:      make(chan struct{}, 1),
		deletions:    make(chan struct{}, 1),
		relaunches:   make(chan struct{}, maxRelaunches),
		registered:   make(chan struct{}),
		heard:        make(chan struct{}),
		done:         make(chan struct{}),
		registration: &records.Registration{},
		applications: map[yarn.ApplicationID]*application{},
		live:         map[yarn.ContainerID]*container{},
		ended:        map[yarn.ContainerID]*endedContainer{},
		unclaimed:    map[yarn.ApplicationID]unclaimed{},
		spent:        map[yarn.ContainerID]int64{},
		finished:     map[yarn.ApplicationID]int64{},
	}
	n.policy = access.New(settings.Access, settings.Security, n.log)
	var undo []func() error
	defer func() {
		if err != nil {
			for _, step := range undo {
				_ = step()
			}
		}
	}()

	physical, err := measureMachine(os.DirFS("/"))
	if err != nil {
		return nil, fmt.Errorf("measuring the machine: %w", err)
	}
	if n.boot, err = process.BootID(); err != nil {
		return nil, err
	}
	if n.users, err = newUsers(settings, options.RunAsCaller); err != nil {
		return nil, err
	}
	if n.dirs, err = newLayout(settings, n.log); err != nil {
		return nil, err
	}
	workers := localize.NewWorkers(n.users.switches)
	// The check starts a process, which takes as long as opening the store does.
	var reach errgroup.Group
	log := n.log
	reach.Go(func() error { return n.dirs.checkReach(n.users, workers, log) })
	undo = append(undo, reach.Wait, func() error { workers.Close(); return nil })
	if n.db, err = n.openStore(salvage); err != nil {
		return nil, err
	}
	undo = append(undo, n.db.Close)
	webKeys, err := httpd.LoadKeys(settings.Web, n.log)
	if err != nil {
		return nil, err
	}
	rpcListener, err := n.listen(settings.Address)
	if err != nil {
		return nil, err
	}
	undo = append(undo, rpcListener.Close)
	webListener, err := n.listen(settings.WebAddress)
	if err != nil {
		return nil, err
	}
	undo = append(undo, webListener.Close)
	n.id = yarn.NodeID{Host: settings.Host, Port: int32(rpcListener.Addr().(*net.TCPAddr).Port)}
	n.webPort = webListener.Addr().(*net.TCPAddr).Port
	n.log = n.log.With("node", n.id)
	n.auxiliary = newAuxiliary(n)
	undo = append(undo, n.auxiliary.unbind)

	n.ctx, n.abandon = context.WithCancel(context.Background())
	undo = append(undo, func() error { n.abandon(); return nil })
	n.journal = store.NewJournal(n.db, func(_ store.Batch, err error) { n.noteCorruption(err) })
	undo = slices.Insert(undo, 0, n.journal.Close)
	left, err := n.load()
	if err != nil {
		return nil, fmt.Errorf("recovering from %s: %w", settings.StateDir, err)
	}

	if err := reach.Wait(); err != nil {
		return nil, err
	}
	if n.aggregation, err = loadAggregation(n); err != nil {
		return nil, fmt.Errorf("recovering from %s: %w", settings.StateDir, err)
	}
	if n.health, err = newHealth(n); err != nil {
		return nil, err
	}
	if n.label, err = newOwnLabel(n); err != nil {
		return nil, err
	}
	if err := n.findUnclaimed(); err != nil {
		return nil, fmt.Errorf("recovering from %s: %w", settings.StateDir, err)
	}
	if n.resources, err = newResources(n, workers); err != nil {
		return nil, err
	}
	if n.limits, err = newLimits(n, physical); err != nil {
		return nil, err
	}
	n.glances = logs.NewSearcher(n.dirs.logs, maxGlances)
	t := newTracker(n, physical)
	n.resume(left)
	for _, work := range []func(){n.keepHouse, n.aggregation.run, n.health.run, n.label.run, n.resources.run, n.limits.run} {
		n.workers.Go(work)
	}
	n.serveContainers(rpcListener)
	n.serveWeb(webListener, webKeys)
	n.auxiliary.run()
	n.workers.Go(func() { warnOfAddresses(n.ctx, n.log, settings) })
	n.log.Info("node started", "web", n.HTTPAddress(), "offers", t.offered, "machine", physical, "containers_run_as", n.users.String())

	var staying context.Context
	staying, n.leave = context.WithCancel(context.Background())
	go func() {
		defer close(n.done)
		reason := t.run(staying)
		// Decommissioning is no failure, or a supervisor would start the node again.
		if t.decommissioned {
			n.log.Warn("node decommissioned", "reason", reason)
			n.reason = n.stop(staying, t, reason)
		} else {
			n.reason = errors.Join(reason, n.stop(staying, t, reason))
		}
	}()
	return n, nil
}

func (n *Node) listen(address config.Address) (net.Listener, error) {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%s): %w", address, address.Source(), err)
	}
	if n.settings.Security.OwnerOnly {
		return owner.Only(listener, n.log), nil
	}
	return listener, nil
}

// ID returns the name under which the node registers.
func (n *Node) ID() yarn.NodeID { return n.id }

// HTTPAddress returns the host and port at which the node serves logs.
func (n *Node) HTTPAddress() string { return net.JoinHostPort(n.id.Host, fmt.Sprint(n.webPort)) }

// Registered is closed once an RM has accepted the node.
func (n *Node) Registered() <-chan struct{} { return n.registered }

// Done is closed once the node has stopped: after Close, or by itself because
// the RM told it to or stayed out of reach.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close ends the node's containers, reports them and unregisters, unless the node
// is supervised and leaves them to the next. Beyond the containers' kill delay it
// takes a few seconds at most. If the node had stopped by itself, Close says why,
// unless it was decommissioned.
// It may be called more than once.
func (n *Node) Close() error {
	n.leave()
	<-n.done
	return n.reason
}

// stop is brief once staying has ended.
func (n *Node) stop(staying context.Context, t *tracker, reason error) error {
	_ = n.rpc.Close() // awaits the handlers, so no container is added from here on
	if _, dismissed := errors.AsType[dismissal](reason); n.settings.Supervised && !n.tethers && !dismissed {
		n.log.Info("leaving the containers running for the next start, as yarn.nodemanager.recovery.supervised is true")
	} else {
		n.endContainers()
		t.unregister()
	}
	if t.decommissioned {
		n.aggregation.flush(staying)
	}
	_ = t.rm.Close() // nothing is in flight
	// A handler may be stuck on a disk, like any worker.
	n.workers.Go(func() { _ = n.web.Close() })
	n.abandon()
	if !waitFor(&n.workers, stopGrace) {
		n.log.Warn("some work on files has not finished; the next start will take it up")
	}
	n.log.Info("node stopped")
	return errors.Join(n.journal.Close(), n.db.Close())
}

func (n *Node) endContainers() {
	n.mu.Lock()
	for _, c := range n.live {
		n.stopLocked(c, stoppedWithNode)
	}
	n.mu.Unlock()
	if !waitFor(&n.walkers, n.settings.KillDelay+stopGrace) {
		n.log.Warn("some containers have not ended yet; the next start will find them")
	}
}

// waitFor is bounded because a call on a hung file system cannot be interrupted.
func waitFor(group *sync.WaitGroup, limit time.Duration) bool {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// nudge wakes the reader of a channel of capacity one. Nudges that it has not seen yet merge.
func nudge(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
