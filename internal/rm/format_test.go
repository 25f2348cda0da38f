package rm

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func unpackStores(t *testing.T, from, to string) {
	t.Helper()
	must(t, os.MkdirAll(to, 0o700))
	for _, name := range []string{"state.db", "history.db"} {
		packed, err := os.Open(filepath.Join(from, name+".gz"))
		must(t, err)
		unpacker, err := gzip.NewReader(packed)
		must(t, err)
		content, err := io.ReadAll(unpacker)
		must(t, err)
		must(t, packed.Close())
		must(t, os.WriteFile(filepath.Join(to, name), content, 0o600))
	}
}

// The stores in testdata/format-1 are as that format's first release left them. Never write them again.
// They hold one node, an application that is over, and one whose second attempt waits for room.
func TestFormat1StillOpens(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) {
		unpackStores(t, "testdata/format-1", s.StateDir)
		s.NMKeyInterval, s.SchedulingWait = 200*365*24*time.Hour, time.Hour
	})
	const timestamp = 1798204118614
	over, waiting := yarn.ApplicationID{ClusterTimestamp: timestamp, Sequence: 1}, yarn.ApplicationID{ClusterTimestamp: timestamp, Sequence: 2}

	if r := f.report(over).Yarn(); r.State != yarn.ApplicationFinished || r.FinalStatus != yarn.FinalFailed || r.Diagnostics != "out of input" || r.User != "alice" {
		t.Errorf("the application that is over: %+v", r)
	}
	firstAttempt := &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(yarn.AttemptID{Application: over, Number: 1})}
	if got := call(t, protocol.GetContainers, f.clients, firstAttempt).GetContainers(); len(got) != 1 || got[0].Yarn().Node != someNode {
		t.Errorf("its containers: %v", got)
	}

	r := f.report(waiting).Yarn()
	if r.Name != "stream" || r.Tags[0] != "nightly" || r.Attempt.Number != 2 || r.Deadline.UnixMilli() != 8105404118620 || !strings.Contains(r.Diagnostics, "waits for its nodes") {
		t.Errorf("the application that waits: %+v", r)
	}
	if launch, err := f.archive.Launch(waiting); err != nil || launch.GetCommand()[0] != "true" {
		t.Errorf("its launch context: %v, %v", launch, err)
	}
	if key := f.join(someNode).GetNmTokenMasterKey().GetKeyId(); key != 2050272217 || f.era.Epoch != 1 {
		t.Errorf("the key is %d, and the epoch %d", key, f.era.Epoch)
	}
	call(t, protocol.FailAttempt, f.clients, &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(r.Attempt)})
	if got := f.report(waiting).GetDiagnostics(); !strings.Contains(got, "failed 2 times in previous") {
		t.Errorf("after one more failure: %s", got)
	}
}
