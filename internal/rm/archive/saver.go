package archive

import (
	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Saver turns a core's effects into batches, and tells the core when they are durable. It belongs to the core's owner.
type Saver struct {
	core *cluster.Cluster
	// saving lists the records on their way to the store, oldest first, and latest has each application's last.
	saving []savedApplication
	latest map[yarn.ApplicationID]store.Batch
	// lastEnded is the serial of the latest application to be over.
	lastEnded int64
}

type savedApplication struct {
	id    yarn.ApplicationID
	batch store.Batch
}

// Save gives appendBatch a step's changes to the state store, after any that must go with them. It returns
// that batch, or 0 if there was nothing to save, and what follows for the history store.
func (s *Saver) Save(effects cluster.Effects, with []store.Change, appendBatch func(...store.Change) store.Batch) (batch store.Batch, history []store.Change) {
	changes := with
	for _, change := range effects.Roster {
		changes = append(changes, SaveRoster(change))
	}
	if effects.Stretch != nil {
		changes = append(changes, saveStretch(*effects.Stretch))
	}
	for _, change := range effects.Labels {
		changes = append(changes, SaveLabel(change))
	}
	for _, host := range effects.HostLabels {
		changes = append(changes, SaveHostLabels(host))
	}
	for _, attempt := range effects.EndedAttempts {
		saves, drops := SaveAttempt(attempt)
		changes, history = append(changes, saves...), append(history, drops...)
	}
	for _, app := range effects.Applications {
		changes = append(changes, SaveApplication(app)...)
		if app.Over {
			s.lastEnded++
			changes = append(changes, SaveEnded(s.lastEnded, app.Report.ID)...)
		}
	}
	if len(changes) == 0 {
		return 0, history
	}
	batch = appendBatch(changes...)
	for _, app := range effects.Applications {
		s.saving = append(s.saving, savedApplication{app.Report.ID, batch})
		s.latest[app.Report.ID] = batch
	}
	return batch, history
}

// Durable is an input to the core: the batches up to this one are saved.
func (s *Saver) Durable(upTo store.Batch) {
	for len(s.saving) > 0 && s.saving[0].batch <= upTo {
		saved := s.saving[0]
		s.saving = s.saving[1:]
		if s.latest[saved.id] == saved.batch {
			delete(s.latest, saved.id)
		}
		s.core.Saved(saved.id)
	}
}

// Latest is the batch after which all of an application is durable, or 0 if it is now.
func (s *Saver) Latest(id yarn.ApplicationID) store.Batch { return s.latest[id] }

// Ended counts the applications that have ever come to be over.
func (s *Saver) Ended() int64 { return s.lastEnded }
