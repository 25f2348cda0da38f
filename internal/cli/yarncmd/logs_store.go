package yarncmd

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/logprint"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxGuessedAttempts bounds the attempts that are made up from containers' ids.
const maxGuessedAttempts = 10_000

// aggregated is what a run knows of the application's aggregated logs.
type aggregated struct {
	standing logstore.Standing
	// store is nil if there are none to read. Of an application that no ResourceManager knows, noStore then says why.
	store   *logstore.Source
	noStore error
	rolls   bool
	// uploads are as of the latest look for containers, if that needed them.
	uploads logstore.Contents
}

// openStore does so once, as the caller. It makes no call unless the owner has to be found.
func (run *logsRun) openStore(ctx context.Context) error {
	if run.store != nil || run.noStore != nil {
		return nil //nolint:nilerr // that is said if nothing else is found
	}
	settings, err := run.settings.Aggregation()
	known := run.report.ID == run.application
	if known && !settings.Enabled && !run.standing.Enabled() {
		return nil
	} else if err != nil {
		return err
	}
	caller, owner := run.self.Files(), run.report.User
	if !known {
		owner = run.value("appOwner")
	}
	if owner == "" {
		if owner, run.noStore = logstore.FindOwner(ctx, settings, caller, run.application); run.noStore != nil {
			return ctx.Err()
		}
	}
	run.store, run.rolls = logstore.NewSource(settings, caller, owner, run.application), settings.RollInterval > 0
	run.store.Whole = run.wantsAll()
	return nil
}

func (run *logsRun) closeStore() {
	if run.store != nil {
		_ = run.store.Close() // only read
	}
}

// readUploads looks into every node's file. Unless some container is being sought, it spares a store that should have none, and may be down.
func (run *logsRun) readUploads(ctx context.Context, sought bool) (err error) {
	if run.store == nil || !run.rolls && (!run.ended || !sought && run.standing.Untouched()) {
		return nil
	}
	if run.uploads, err = run.store.Contents(ctx, run.isOn); err != nil {
		run.uploads.Doubts = []error{err}
	}
	return ctx.Err()
}

// withUploads adds the wanted containers that only the store has, and lets each container be read from there.
func (run *logsRun) withUploads(containers []logprint.Container, wanted func(yarn.ContainerID) bool) []logprint.Container {
	if run.store == nil {
		return containers
	}
	at := map[yarn.ContainerID]int{}
	for i, c := range containers {
		at[c.ID] = i
	}
	for _, placed := range run.uploads.Containers {
		if i, known := at[placed.ID]; known {
			containers[i].Uploaded = true
		} else if wanted(placed.ID) {
			at[placed.ID] = len(containers)
			containers = append(containers, logprint.Container{ID: placed.ID, Node: placed.Node, Ended: true, Uploaded: true})
		}
	}
	handovers := map[yarn.NodeID]*logstore.Handover{}
	for i, c := range containers {
		// The RM's containers come first, so one that only the store has is also sought on its node, if that is known.
		if handovers[c.Node] == nil {
			handovers[c.Node] = &logstore.Handover{ID: c.Node, Node: c.Source, Store: run.store, Standing: run.standing}
		}
		containers[i].Source = handovers[c.Node]
	}
	return containers
}

// uploadedAttempts stand in for those of a ResourceManager. An attempt's ApplicationMaster is taken to be its first container.
func (run *logsRun) uploadedAttempts() (attempts []yarn.AttemptReport) {
	for _, placed := range run.uploads.Containers {
		number := int(placed.ID.Attempt.Number)
		if number < 1 || number > maxGuessedAttempts {
			continue
		}
		for len(attempts) < number {
			attempts = append(attempts, yarn.AttemptReport{ID: yarn.AttemptID{Application: run.application, Number: int32(len(attempts) + 1)}, State: yarn.AttemptFinished})
		}
		if master := &attempts[number-1].AMContainer; master.Sequence == 0 || placed.ID.Compare(*master) < 0 {
			*master = placed.ID
		}
	}
	return attempts
}

// warnOfUploads names the files that cannot be read and the nodes that are amiss, where no gap has. It reports whether logs are missing for that.
func (run *logsRun) warnOfUploads() (lost bool) {
	gaps := run.printer.Gaps()
	whole := run.wantsAll()
	if whole || len(run.located) == 0 {
		for _, doubt := range run.uploads.Doubts {
			if !slices.ContainsFunc(gaps, func(g logprint.Gap) bool { return strings.Contains(g.Err.Error(), doubt.Error()) }) {
				run.warnf("aggregated logs may be missing: %v", doubt)
			}
			lost = true
		}
	}
	for _, node := range run.standing.Outstanding() {
		switch {
		case !run.isOn(node), slices.ContainsFunc(gaps, func(g logprint.Gap) bool { return g.Node == node && g.Lost() }):
		case !run.located[node] && whole && run.ended && run.attempt.Number == 0:
			run.warnf("missing the logs of node %s, which names no containers and %s", node, run.standing.Of(node))
			lost = true
		case run.located[node] && run.standing.Amiss(node):
			run.warnf("node %s %s", node, run.standing.Of(node))
		}
	}
	return lost
}

// whyNoUploads is a sentence for an application that has ended, and of which nothing was found.
func (run *logsRun) whyNoUploads() string {
	switch {
	case run.noStore != nil:
		return "Nor were aggregated logs found: " + run.noStore.Error() + ". -appOwner names the directory to look in."
	case run.store == nil:
		return ""
	case len(run.uploads.Files) > 0:
		return "What was asked for is not in " + run.store.Dir() + "."
	case run.standing.Succeeded() && len(run.uploads.Doubts) == 0:
		return "Nor has the store: " + run.store.Fate(run.standing).Error() + "."
	}
	return "Nothing that can be read is in " + run.store.Dir() + ", where " + config.RemoteRetentionKey + " says how long logs stay."
}

// explainedByUploads is true of a node's word that it has deleted logs, when the store has what it uploaded.
func (run *logsRun) explainedByUploads(doubt error) bool {
	return errors.Is(doubt, logread.ErrDeleted) && len(run.uploads.Files) > 0
}
