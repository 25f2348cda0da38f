package rm

import (
	"errors"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestHistoryWhoseRemovalWasLostGoesAtTheNextStart(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.MaxCompletedApplications = 1 })
	dropped, kept := f.run(yarn.Submission{Unmanaged: true}), f.run(yarn.Submission{Unmanaged: true})
	f.end(dropped)
	f.end(kept)
	stock.Await(t, "the older to be dropped", f.archive.HasDropped)

	containerOf := func(id yarn.ApplicationID) yarn.ContainerID {
		return yarn.ContainerID{Attempt: yarn.AttemptID{Application: id, Number: 1}, Sequence: 1}
	}
	for _, id := range []yarn.ApplicationID{dropped, kept} {
		report := yarn.ContainerReport{ContainerStatus: yarn.ContainerStatus{ID: containerOf(id)}}
		must(t, f.history.Wait(t.Context(), f.history.Append(archive.SaveContainer(nil, report)...)))
	}
	f.restart()

	stock.Await(t, "its history to go", func() bool {
		_, err := f.archive.Container(containerOf(dropped))
		return errors.Is(err, store.ErrNotFound)
	})
	_, err := f.archive.Container(containerOf(kept))
	must(t, err)
}

func TestOnlyTheLatestEndedApplicationsAreKept(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.MaxCompletedApplications = 2 })
	stream := f.run(yarn.Submission{Name: "stream", Unmanaged: true})
	var ids []yarn.ApplicationID
	for _, name := range []string{"a", "b", "restart", "c", "d"} {
		if name == "restart" {
			f.restart()
			continue
		}
		ids = append(ids, f.run(yarn.Submission{Name: name, Unmanaged: true}))
		f.end(ids[len(ids)-1])
	}
	stock.Await(t, "a and b to be dropped", func() bool { return f.list(&pb.ApplicationsRequest{}) == "stream c d" })
	f.end(stream)
	stock.Await(t, "c to go before an older application that ended later", func() bool { return f.list(&pb.ApplicationsRequest{}) == "stream d" })
	if _, err := f.archive.Attempt(yarn.AttemptID{Application: ids[0], Number: 1}); err == nil {
		t.Error("an attempt outlives its application")
	}
}
