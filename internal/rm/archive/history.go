package archive

import (
	"iter"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	attemptPrefix   = "attempt/"
	containerPrefix = "container/"
	evidencePrefix  = "evidence/"

	// KeptAttempts are the latest of an application that runs for ever. Of each, its first container and its latest are kept.
	KeptAttempts   = 100
	keptContainers = 100_000
)

// SaveAttempt makes the changes, one list for each store, that save an attempt which has ended.
func SaveAttempt(report yarn.AttemptReport) (state, history []store.Change) {
	state = []store.Change{put(attemptPrefix+attemptKey(report.ID), pb.FromAttemptReport(report))}
	if old := (yarn.AttemptID{Application: report.ID.Application, Number: report.ID.Number - KeptAttempts}); old.Number > 0 {
		state = append(state, store.Delete(attemptPrefix+attemptKey(old)))
		history = dropHistory(attemptKey(old))
	}
	return state, history
}

// dropHistory takes the key of an application or an attempt.
func dropHistory(key string) []store.Change {
	return []store.Change{store.DeletePrefix(containerPrefix + key + "/"), store.DeletePrefix(evidencePrefix + key + "/")}
}

// Attempt reads an attempt that has ended.
func (a *Archive) Attempt(id yarn.AttemptID) (yarn.AttemptReport, error) {
	record, err := get[pb.AttemptReport](a.State, attemptPrefix+attemptKey(id))
	return record.Yarn(), err
}

// Attempts yields an application's attempts that have ended, in order.
func (a *Archive) Attempts(id yarn.ApplicationID) iter.Seq2[yarn.AttemptReport, error] {
	return scan(a.State, attemptPrefix+applicationKey(id)+"/", (*pb.AttemptReport).Yarn)
}

func containerKey(prefix string, id yarn.ContainerID) string {
	key := appendAttemptKey(append(make([]byte, 0, 96), prefix...), id.Attempt)
	key = appendPadded(append(key, '/'), int64(id.Epoch), 7)
	return string(appendPadded(append(key, '-'), id.Sequence, 13))
}

// SaveContainer appends the changes to the history store that save a container which has ended.
func SaveContainer(changes []store.Change, report yarn.ContainerReport) []store.Change {
	const usualSize = 240
	changes = append(changes, store.Put(containerKey(containerPrefix, report.ID), pb.AppendContainerReport(make([]byte, 0, usualSize), report)))
	old := report.ID
	if old.Sequence -= keptContainers; old.Sequence > 1 {
		changes = append(changes, store.Delete(containerKey(containerPrefix, old)), store.Delete(containerKey(evidencePrefix, old)))
	}
	return changes
}

// Container reads a container that has ended.
func (a *Archive) Container(id yarn.ContainerID) (yarn.ContainerReport, error) {
	record, err := get[pb.ContainerReport](a.History, containerKey(containerPrefix, id))
	return record.Yarn(), err
}

// Containers yields an attempt's containers that have ended, in order.
func (a *Archive) Containers(id yarn.AttemptID) iter.Seq2[yarn.ContainerReport, error] {
	return scan(a.History, containerPrefix+attemptKey(id)+"/", (*pb.ContainerReport).Yarn)
}

// SaveEvidence makes the change to the history store that saves a node's account of a container.
// It has a key of its own, as it comes later than the record of a container that was ended here.
func SaveEvidence(id yarn.ContainerID, evidence *pb.Evidence) store.Change {
	return put(containerKey(evidencePrefix, id), evidence)
}

// Evidence reads what SaveEvidence saved. It is nil if there is none, or it cannot be read.
func (a *Archive) Evidence(id yarn.ContainerID) *yarn.Evidence {
	record, _ := get[pb.Evidence](a.History, containerKey(evidencePrefix, id))
	return record.Yarn()
}
