package node

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The store in testdata/format-1 is as that format's first release left it. Never write it again.
// It holds an application with a running, an ended and a forgotten container, and the deletion of another's logs.
func TestFormat1StillOpens(t *testing.T) {
	r := newRig(t)
	packed, err := os.Open("testdata/format-1/state.db.gz")
	must(t, err)
	unpacker, err := gzip.NewReader(packed)
	must(t, err)
	content, err := io.ReadAll(unpacker)
	must(t, err, packed.Close(), os.Mkdir(r.settings.StateDir, 0o700), os.WriteFile(r.storePath(), content, 0o600))
	running, ended, forgotten := r.grant().ID, r.grant().ID, r.grant()

	db, launch := r.openStore(), &pb.LaunchContext{}
	must(t, (&Node{db: db}).get(launchKeys+running.String(), launch), db.Close())
	if !strings.Contains(strings.Join(launch.Command, " "), "echo up") {
		t.Errorf("the launch context is %v", launch)
	}

	r.startNode()
	r.mustEnd(running, exitLost, "machine")
	r.mustEnd(ended, 42, "out of input")
	forgotten.Node = r.id.String()
	r.mustBe(r.tryStart(r.am(), r.sign(forgotten), bash("true")).container, ".YarnException", "relaunch the same container")
	r.with(func(rm *fakeRM) {
		if apps := pb.Map(rm.registrations[0].RunningApplications, (*pb.ApplicationID).Yarn); len(apps) != 1 || apps[0] != app {
			t.Errorf("the applications are %v", apps)
		}
	})
	r.node.mu.Lock()
	if keys := r.node.registration.ContainerKeys; len(keys) != 2 || keys[1].GetKeyId() != -7 {
		t.Errorf("the node has %d keys, and not the stored one", len(keys))
	}
	r.node.mu.Unlock()
	var deletions []string
	must(t, scan(r.node, deletionKeys, func(_ string, deletion *records.Deletion) error {
		deletions = append(deletions, filepath.Base(string(deletion.Paths[0])))
		return nil
	}))
	if over := (yarn.ApplicationID{ClusterTimestamp: app.ClusterTimestamp, Sequence: 2}); len(deletions) != 1 || deletions[0] != over.String() {
		t.Errorf("the deletions are %q", deletions)
	}
}
