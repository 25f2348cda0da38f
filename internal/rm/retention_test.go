package rm

import (
	"errors"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestHistoryWhoseRemovalWasLostGoesAtTheNextStart(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.MaxCompletedApplications = 1 })
	dropped, kept := f.run(yarn.Submission{Unmanaged: true}), f.run(yarn.Submission{Unmanaged: true})
	f.end(dropped)
	f.end(kept)
	eventually(t, "the older is dropped", func() bool { return f.archive.HasDropped() })

	containerOf := func(id yarn.ApplicationID) yarn.ContainerID {
		return yarn.ContainerID{Attempt: yarn.AttemptID{Application: id, Number: 1}, Sequence: 1}
	}
	for _, id := range []yarn.ApplicationID{dropped, kept} {
		report := yarn.ContainerReport{ContainerStatus: yarn.ContainerStatus{ID: containerOf(id)}}
		must(t, f.history.Wait(t.Context(), f.history.Append(archive.SaveContainer(nil, report)...)))
	}
	f.restart()

	eventually(t, "its history goes", func() bool {
		_, err := f.archive.Container(containerOf(dropped))
		return errors.Is(err, store.ErrNotFound)
	})
	_, err := f.archive.Container(containerOf(kept))
	must(t, err)
}
