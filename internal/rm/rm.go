// Package rm is the ResourceManager: a shell of ports, stores and clocks round package cluster.
//
// One lock guards the core, and is held for one step at a time, never across I/O. A step's
// records go to a journal, and a reply that shows an application waits until that application
// is durable. A grant never waits. Tokens are signed outside the lock.
//
// Starting is recovering: the era rises durably, and the keys, the roster and the
// live applications come back from the store, before any port is served.
//
// With the store in etcd, a Replica stands by until it is elected, and then runs an RM for one term. Nothing
// leaves that RM, as a reply or as a call to a node, unless its lease is known to hold at that moment.
package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/access"
	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/logclue"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/store/etcd"
	"github.com/bobbin-cluster/bobbin/internal/web/metrics"
	"github.com/bobbin-cluster/bobbin/internal/web/proxy"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/trend"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// A node that has missed heartbeats for at least this long gets no grants.
	shortestQuiet = 3 * time.Second
	// Nodes are asked for this many heartbeats a second for each processor, which leaves most of it for other work.
	heartbeatsPerProcessor = 2500
)

// Options configure a ResourceManager.
type Options struct {
	Settings config.ResourceManager
	Queues   queues.Site
	Logger   *slog.Logger
	Version  string
	// Reload reads the settings again, from wherever Settings came. Without it, nothing can be refreshed.
	Reload func() (*config.Settings, error)
	// Local means that it is part of bobbin run or bobbin dev, and no daemon.
	Local bool
}

// RM is an active ResourceManager, for one era.
type RM struct {
	settings  config.ResourceManager
	log       *slog.Logger
	version   string
	local     bool
	era       cluster.Era
	addresses Addresses
	tracking  source.Tracking
	proxy     *proxy.Proxy
	serving   *serving
	meters    *metrics.Meters
	auditLog  *auditLog
	// owned is what Start opened.
	owned []io.Closer

	// term is nil unless a Replica leads through this, and then resign asks it to stop.
	term   *etcd.Term
	resign func()

	state            store.Store
	archive          *archive.Archive
	journal, history *store.Journal
	keys             struct{ amrm, nm, container keyring }
	delegation       delegation
	policy           *access.Policy

	// ctx ends the background work, which is started under mu, and only while ctx is live.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	pruneDue   chan struct{}

	// revising is held from reading an application that is over until its change or its removal is durable.
	revising    sync.Mutex
	lateReports lateReports
	// shelf is nil unless logs are aggregated.
	shelf          *logstore.Shelf
	uploadSearches uploadSearches

	// refreshing lets one refresh run at a time.
	refreshing sync.Mutex
	reload     func() (*config.Settings, error)
	site       atomic.Pointer[queues.Site]

	// listing keeps a node from registering between the look-up of addresses for new host lists and their use.
	listing        sync.RWMutex
	listsByAddress bool
	locator        *locator

	// admission makes one step of looking for an application in the store and submitting it.
	admission sync.Mutex
	// newestSequence is the highest of this era to have been submitted.
	newestSequence atomic.Int32
	catalog        catalog
	holdups        holdups
	trend          trend.History
	lanes          lanes

	mu   sync.Mutex
	core *cluster.Cluster
	// staged changes join the batch of the step under way.
	staged  []store.Change
	saver   *archive.Saver
	alarm   *time.Timer
	alarmAt time.Time
	// finishing has the attempts that were told to repeat their last call, and so may connect though they have ended.
	finishing map[yarn.AttemptID]bool
	// absent adds up the long gaps between steps.
	lastStep time.Time
	absent   time.Duration
	// Each trouble is logged when it starts and ends, not at every step.
	storeFailing, historyFull bool
}

// Start recovers from the embedded store and begins to serve.
func Start(options Options) (_ *RM, err error) {
	var owned []io.Closer
	defer func() {
		if err != nil {
			err = errors.Join(err, closeAll(owned))
		}
	}()
	if err := checkAuditLog(options.Settings); err != nil {
		return nil, err
	}
	state, err := archive.OpenState(options.Settings.StateDir)
	if err != nil {
		return nil, err
	}
	owned = append(owned, state)
	state.Share(options.Logger)
	history, err := archive.OpenHistory(options.Settings.StateDir)
	if err != nil {
		return nil, err
	}
	owned = append(owned, history)
	// Binding comes first, so that a start which cannot serve leaves the era as it was.
	ports, err := bind(options.Settings, options.Logger)
	if err != nil {
		return nil, err
	}
	owned = append(owned, ports)

	rm, err := restore(options, ports.addresses, state, history)
	if err != nil {
		return nil, err
	}
	if err := rm.serve(ports); err != nil {
		return nil, errors.Join(err, rm.Close())
	}
	rm.owned = owned
	return rm, nil
}

func closeAll[T io.Closer](things []T) (err error) {
	for _, thing := range things {
		err = errors.Join(err, thing.Close())
	}
	return err
}

// serve opens a restored ResourceManager to callers, and starts its background work.
func (rm *RM) serve(ports *ports) (err error) {
	offered := service{
		clients: rm.handleClients, masters: rm.handleMasters, nodes: rm.handleNodes, admins: rm.handleAdmins,
		authenticate: rm.authenticateAM, delegated: rm.delegation.authenticate, authorize: rm.authorize, observe: rm.meters.Call, web: rm.webBackend(),
	}
	if rm.term != nil {
		offered.gate = rm.gate
	}
	if rm.serving, err = ports.serve(offered); err != nil {
		return err
	}
	for _, ring := range rm.keyrings() {
		rm.background.Go(func() { rm.roll(ring) })
	}
	rm.background.Go(rm.keepDelegation)
	rm.background.Go(rm.prune)
	rm.background.Go(rm.sweepLogs)
	rm.background.Go(rm.saveHoldings)
	rm.background.Go(rm.saveLateReports)
	rm.background.Go(rm.sampleUse)
	rm.startQueues()
	rm.log.Info("resourcemanager started", "clients", rm.addresses.Client, "scheduler", rm.addresses.Scheduler,
		"tracker", rm.addresses.Tracker, "admin", rm.addresses.Admin, "web", rm.addresses.Web, "epoch", rm.era.Epoch, "state", rm.settings.StateDir)
	return nil
}

// Addresses says where the ResourceManager listens.
func (rm *RM) Addresses() Addresses { return rm.addresses }

// KillAll kills every application that has not ended.
func (rm *RM) KillAll(reason string) {
	rm.step(func(core *cluster.Cluster) {
		for _, id := range core.ApplicationIDs() {
			core.Kill(id, reason)
		}
	})
}

// Close stops serving and saves what is pending. Applications run on, for the next start to take back.
func (rm *RM) Close() error {
	var stopErr error
	if rm.serving != nil {
		stopErr = rm.serving.Close()
	}
	rm.mu.Lock()
	rm.cancel()
	if rm.alarm != nil {
		rm.alarm.Stop()
	}
	rm.mu.Unlock()
	rm.background.Wait()
	if rm.shelf != nil {
		rm.shelf.Close()
	}
	rm.appendHoldings(math.MaxInt)
	return errors.Join(stopErr, rm.journal.Close(), rm.history.Close(), closeAll(rm.owned))
}

// restore raises the era and reads the state back. It closes neither store.
func restore(options Options, addresses Addresses, state store.Store, history *store.DB) (*RM, error) {
	rm := &RM{
		settings:  options.Settings,
		log:       options.Logger,
		version:   options.Version,
		reload:    options.Reload,
		local:     options.Local,
		addresses: addresses,
		tracking:  newTracking(options.Settings, addresses),
		meters:    metrics.NewMeters("rm"),
		auditLog:  newAuditLog(options.Settings),
		policy:    access.New(options.Settings.Access, options.Settings.Security, options.Logger),
		state:     state,
		archive:   &archive.Archive{State: state, History: history},
		finishing: map[yarn.AttemptID]bool{},
		pruneDue:  make(chan struct{}, 1),
		lanes:     newLanes(),
		catalog:   catalog{updating: make(chan struct{}, 1), withViewers: options.Settings.Access.OnlyViewable},
	}
	rm.proxy, rm.lateReports.due = rm.newProxy(), make(chan struct{}, 1)
	if rm.settings.Aggregation.Enabled {
		rm.shelf = logstore.NewShelf(rm.settings.Aggregation)
		rm.uploadSearches.clues, rm.uploadSearches.all = logclue.NewSearcher(1), map[yarn.ContainerID]*uploadSearch{}
	}
	rm.site.Store(&options.Queues)

	now := time.Now()
	era, saveEra, eraErr := rm.archive.NextEra(now)
	saveKeys, keysErr := rm.restoreKeys(now)
	if err := cmp.Or(eraErr, keysErr); err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	if err := store.Commit(state, append(saveKeys, saveEra)...); err != nil {
		return nil, fmt.Errorf("writing to the store: %w", err)
	}
	rm.era, rm.core = era, cluster.New(now, clusterConfig(rm.settings, rm.site.Load()), era)
	rm.configureNodes()
	var damaged []error
	saver, err := rm.archive.Restore(rm.core, rm.settings.Labels.Enabled, func(damage error) {
		rm.log.Error("starting without a stored record", "error", damage)
		damaged = append(damaged, damage)
	})
	if err != nil {
		return nil, err
	}
	var writeOffs []store.Change
	for _, damage := range damaged {
		writeOffs = append(writeOffs, saver.WriteOff(damage, now)...)
	}
	if len(writeOffs) > 0 {
		if err := store.Commit(state, writeOffs...); err != nil {
			return nil, fmt.Errorf("writing to the store: %w", err)
		}
	}
	rm.saver, rm.lastStep = saver, time.Now()
	rm.ctx, rm.cancel = context.WithCancel(context.Background())
	rm.journal, rm.history = store.NewJournal(state, rm.committed), store.NewLazyJournal(history)
	if err := rm.restoreDelegation(); err != nil {
		return nil, errors.Join(err, rm.Close())
	}
	return rm, nil
}

func clusterConfig(s config.ResourceManager, site *queues.Site) cluster.Config {
	return cluster.Config{
		Scheduler:         site.Config,
		Policy:            site.Policy,
		Placement:         site.Placement,
		MaxApplications:   site.Applications,
		ACLs:              s.Access.ACLs,
		MaxAttempts:       int32(s.MaxAttempts),
		GlobalMaxAttempts: int32(s.GlobalMaxAttempts),
		MaxPriority:       s.MaxPriority,
		MaxTags:           s.MaxTags,
		MaxTagLength:      s.MaxTagLength,
		DiagnosticsLimit:  s.MaxDiagnosticsBytes,
		AMExpiry:          s.AMExpiry,
		NodeQuiet:         shortestQuiet,
		Pacing:            cluster.Pacing{Interval: s.HeartbeatInterval, PerSecond: heartbeatsPerProcessor * runtime.GOMAXPROCS(0)},
		NodeExpiry:        s.NodeExpiry,
		GrantExpiry:       s.ContainerExpiry,
		AutoUpdate:        s.AutoUpdate,
		SchedulingWait:    s.SchedulingWait,
		UploadTimeout:     s.UploadTimeout,
	}
}
