package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
)

func TestAListingSaysHowMuchOfAnOpenLogWasSent(t *testing.T) {
	r := newUploadRig(t)
	r.settings.Aggregation.RollInterval = 10 * time.Millisecond
	r.asked = &pb.LogAggregationContext{RolledLogsIncludePattern: new("^stdout$")}
	r.startNode()
	id := r.start(bash(`echo up; ` + r.untilReleased()))
	r.await("the listing to count the upload", func() bool {
		_, listing := r.get("/api/v1/containers/"+id.String()+"/logs", "")
		return strings.Contains(listing, `"sent":3`)
	})
	if sent := r.node.sentBytes(id); len(sent) != 1 {
		t.Errorf("got %v, want no look at the logs that were never sent", sent)
	}
	must(t, os.WriteFile(filepath.Join(r.node.dirs.logs.OfContainer(id)[0], "stdout"), []byte("another log\n"), 0o600))
	if sent := r.node.sentBytes(id)["stdout"]; sent == 3 {
		t.Error("what was sent of one log counts for the next of its name")
	}
	r.release(id)
}
