package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// secondOpinion is how long a listing of the store may take when the node has answered.
const secondOpinion = 3 * time.Second

// A Handover is the [logread.Source] of one node's logs, wherever they are by now.
//
// A node deletes a log only once its upload is in the store. So the node is asked first and the store after it, and
// no log can be in neither answer. The node is not asked at all once the store is known to have everything.
type Handover struct {
	ID yarn.NodeID
	// Node is nil if it is not known where to ask, and Store if logs are not aggregated. One must be set.
	Node     logread.Source
	Store    *Source
	Standing Standing

	// silent means that the node did not answer the last time.
	silent atomic.Bool
}

// A held is a log in the store.
type held struct {
	logread.File
	spot
}

// versioned is its name if a later log has its own.
func (h held) versioned() string {
	return h.OwnName() + "@" + strconv.FormatInt(cmp.Or(h.upload.rolled, h.upload.Modified).UnixMilli(), 10) + "." + strconv.Itoa(h.index)
}

// A holding is what the store has of one container.
type holding struct {
	logs []held
	// final means that the node has made its one and only upload. exists is the survey's.
	final, exists bool
	// doubt is why there may be more.
	doubt error
}

func (h *Handover) look(ctx context.Context, id yarn.ContainerID, since time.Time, patience time.Duration) holding {
	v, err := h.Store.surveySince(ctx, since, patience)
	if err != nil {
		return holding{doubt: err}
	}
	found := holding{exists: v.exists}
	for _, u := range v.uploads {
		if !IsFileOf(u.Name, h.ID) {
			continue
		}
		logs, place, err := u.logsOf(ctx, id)
		found.final, found.doubt = found.final || u.rolled.IsZero(), cmp.Or(found.doubt, err)
		for i, log := range logs {
			file := logread.File{Name: log.name, Size: log.size, Modified: u.Modified, Upload: u.Name, Order: int64(place)*maxLogs + int64(i)}
			found.logs = append(found.logs, held{file, spot{u, id, place, i}})
		}
	}
	if len(found.logs) == 0 && len(v.doubts) > 0 {
		found.doubt = cmp.Or(found.doubt, v.doubts[0])
	}
	return found
}

// settled reports whether the store should have all that there is.
func (h *Handover) settled() bool {
	if h.Node == nil || h.Standing.report == nil || h.Standing.done(h.ID) {
		return true
	}
	h.Store.mu.Lock()
	defer h.Store.mu.Unlock()
	return slices.ContainsFunc(h.Store.known, func(u *upload) bool { return u.rolled.IsZero() && IsFileOf(u.Name, h.ID) })
}

// List is part of logread.Source.
func (h *Handover) List(ctx context.Context, id yarn.ContainerID) (logread.Listing, error) {
	if h.Store == nil {
		return h.Node.List(ctx, id)
	}
	var found holding
	if h.settled() {
		if found = h.look(ctx, id, h.Standing.heard, surveyPatience); len(found.logs) > 0 && found.doubt == nil {
			return logread.Listing{Files: merge(found.logs, nil)}, nil
		}
	}
	local, err := logread.Listing{}, h.notStored(id)
	if h.Node != nil {
		local, err = h.Node.List(ctx, id)
		h.silent.Store(errors.Is(err, logread.ErrNoAnswer))
		rolls := h.Store.settings.RollInterval > 0
		if err == nil && local.Growing && !rolls {
			return local, nil
		}
		found = h.look(ctx, id, time.Now(), h.patienceAfter(err))
		if err == nil {
			if local.Files = merge(found.logs, local.Files); rolls {
				local.Doubt = found.doubt
			}
			return local, nil
		}
	}
	if len(found.logs) == 0 {
		return logread.Listing{}, h.absence(id, err, found)
	}
	listing := logread.Listing{Files: merge(found.logs, nil), Doubt: found.doubt}
	if !found.final && !h.settled() && !errors.Is(err, fs.ErrNotExist) {
		listing.Doubt = cmp.Or(listing.Doubt, h.outstanding(err))
	}
	return listing, nil
}

// notStored stands for the node's answer where there is no node to ask.
func (h *Handover) notStored(id yarn.ContainerID) error {
	return logread.Missing(fmt.Sprintf("%s has no logs of %s", h.Store.Dir(), id), false)
}

// patienceAfter is short unless all depends on the store: a log that is not written yet is asked for often.
func (h *Handover) patienceAfter(nodes error) time.Duration {
	if nodes == nil || h.Standing.running() && h.Store.settings.RollInterval == 0 && !errors.Is(nodes, logread.ErrDeleted) {
		return secondOpinion
	}
	return surveyPatience
}

// merge leaves out the node's copy of what it has uploaded. Of logs that have one name, the latest keeps it.
func merge(uploaded []held, local []logread.File) (all []logread.File) {
	latest := map[string]held{}
	for _, log := range uploaded {
		latest[log.Name] = log
	}
	local = slices.DeleteFunc(local, func(file logread.File) bool {
		log, there := latest[file.Name]
		if there && !log.upload.rolled.IsZero() && (file.Size != log.Size || file.Modified.After(log.upload.rolled)) {
			delete(latest, file.Name)
			return false
		}
		return there
	})
	for _, log := range uploaded {
		if latest[log.Name].spot != log.spot {
			log.Name, log.Original = log.versioned(), log.Name
		}
		all = append(all, log.File)
	}
	return append(all, local...)
}

// Open is part of logread.Source.
func (h *Handover) Open(ctx context.Context, id yarn.ContainerID, name string, span logread.Span) (*logread.Reader, error) {
	if h.Store == nil {
		return h.Node.Open(ctx, id, name, span)
	}
	var found holding
	if h.settled() || h.silent.Load() {
		found = h.look(ctx, id, h.Standing.heard, surveyPatience)
	}
	log, there := found.named(name)
	err := h.notStored(id)
	if !there && h.Node != nil {
		var part *logread.Reader
		if part, err = h.Node.Open(ctx, id, name, span); err == nil {
			return part, nil
		}
		found = h.look(ctx, id, time.Now(), h.patienceAfter(err))
		log, there = found.named(name)
	}
	switch {
	case there:
		return h.Store.read(ctx, log.spot, log.Size, span)
	case len(found.logs) > 0 && found.doubt == nil && (found.final || errors.Is(err, fs.ErrNotExist)):
		return nil, logread.Missing(fmt.Sprintf("%s has no such log of %s, though it has others", h.Store.Dir(), id), false)
	}
	return nil, h.absence(id, err, found)
}

func (found holding) named(name string) (held, bool) {
	for _, log := range slices.Backward(found.logs) {
		if log.Name == name || len(name) > len(log.Name) && log.versioned() == name {
			return log, true
		}
	}
	return held{}, false
}

// outstanding adds the ResourceManager's word on the upload to the node's error.
func (h *Handover) outstanding(nodes error) error {
	if h.Standing.running() && !h.Standing.Amiss(h.ID) || !h.Standing.Enabled() || errors.Is(nodes, yarn.ErrAccessDenied) {
		return nodes
	}
	return fmt.Errorf("%w; it %s", nodes, h.Standing.Of(h.ID))
}

// absence says why neither the node nor the store has a container's logs.
func (h *Handover) absence(id yarn.ContainerID, nodes error, found holding) error {
	done, awaited := h.Standing.done(h.ID), h.Standing.running() || h.Standing.outstanding[h.ID] != nil
	switch {
	case errors.Is(nodes, yarn.ErrAccessDenied):
		return nodes
	case found.doubt != nil && (found.final || !awaited || errors.Is(nodes, logread.ErrDeleted)):
		return unreadable(found.doubt)
	case h.Standing.running():
		return h.outstanding(nodes)
	case found.final || done && found.exists:
		return logread.Missing(fmt.Sprintf("%s is not among the logs in %s: it never started, or the aggregation policy or patterns left it out", id, h.Store.Dir()), false)
	case done:
		return h.Store.Fate(h.Standing)
	case errors.Is(nodes, fs.ErrNotExist) && !awaited:
		return nodes
	}
	return h.outstanding(nodes)
}
