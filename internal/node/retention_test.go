package node

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestANodeSaysWhyItDeletedLogsEarly(t *testing.T) {
	r := newRig(t).lively()
	r.settings.LogRetention = time.Hour
	r.startNode()
	id := r.launch(bash("head -c 100000 /dev/urandom > $LOG_DIRS/out"))
	r.mustEnd(id, yarn.ExitSuccess)
	r.order(cleanUpOf(app))
	r.await("the logs to be retained", func() bool { return len(r.node.retainedLogs()) == 1 })
	for _, path := range []string{"/ws/v1/node/apps?state=FINISHED", "/ws/v1/node/apps/" + app.String()} {
		if _, body := r.get(path, "localhost"); !strings.Contains(body, `"state":"FINISHED","user":"`+r.grant().User+`"`) {
			t.Errorf("%s: %s", path, body)
		}
	}

	full := r.node.dirs.disks.Status().Logs[0]
	full.Total, full.Room = 1<<20, 0
	r.node.pruneLogs(full)
	says := func(want string) func() bool {
		return func() bool {
			status, body := r.get("/api/v1/containers/"+id.String()+"/logs/out", "localhost")
			return status == http.StatusNotFound && strings.Contains(body, want)
		}
	}
	r.await("the reason", says("because the disk of "+full.Path+" was nearly full"))
	r.node.forgetDeletions(time.Now().Add(rememberDeletion))
	must(t, r.node.journal.Wait(t.Context(), r.node.journal.Last()))
	if !says("nearly full")() {
		t.Error("the reason was forgotten too soon")
	}
	r.node.forgetDeletions(time.Now().Add(time.Hour + rememberDeletion))
	r.await("the reason to be forgotten", says("past its retention time"))
}
