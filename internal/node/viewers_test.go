package node

import (
	"net/http"
	"os/user"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestLogsAreKeptFromStrangers(t *testing.T) {
	r := newRig(t).lively()
	r.settings.Access.ACLs, r.settings.Access.Admins = true, acl.Parse("ops")
	r.settings.Access.Groups.Static = map[string][]string{"carol": {"auditors"}, "dr.who": nil}
	r.settings.LogRetention = time.Hour
	r.startNode()
	launch := bash("echo secret > $LOG_DIRS/out")
	launch.ApplicationAcls = []*pb.ApplicationACL{
		{AccessType: pb.AccessType_ACCESS_TYPE_VIEW_APP.Enum(), Acl: new("bob auditors")},
		{AccessType: pb.AccessType_ACCESS_TYPE_MODIFY_APP.Enum(), Acl: new("erin")},
	}
	id, owner := r.launch(launch), r.grant().User
	r.mustEnd(id, yarn.ExitSuccess)
	self, err := user.Current()
	must(t, err)

	page := "/node/containerlogs/" + id.String() + "/" + owner
	check := func() {
		t.Helper()
		for name, want := range map[string]int{
			owner: http.StatusOK, self.Username: http.StatusOK, "ops": http.StatusOK, "bob": http.StatusOK, "carol": http.StatusOK,
			"erin": http.StatusForbidden, "": http.StatusForbidden, "-x": http.StatusForbidden,
		} {
			for _, path := range []string{page, page + "/out", "/api/v1/containers/" + id.String() + "/logs", "/api/v1/containers/" + id.String() + "/logs/out"} {
				if status, body := r.get(path+"?user.name="+name, "localhost"); status != want {
					t.Errorf("%s as %q: %d %s, want %d", path, name, status, body, want)
				}
			}
		}
	}
	check()
	if _, body := r.get(page+"?user.name=bob", "localhost"); !strings.Contains(body, `/out?user.name=bob"`) {
		t.Errorf("the page's links lose the name: %s", body)
	}

	// The list lasts as long as the logs do.
	r.order(cleanUpOf(app))
	r.await("the application's record to go", func() bool {
		_, err := r.node.db.Get(applicationKeys + app.String())
		return err != nil
	})
	check()
}

func TestViewersGoWithTheLogs(t *testing.T) {
	for _, retention := range []time.Duration{0, time.Millisecond} {
		t.Run(retention.String(), func(t *testing.T) {
			r := newRig(t).lively()
			r.settings.Access.ACLs, r.settings.LogRetention = true, retention
			r.startNode()
			r.mustEnd(r.launch(bash("true")), yarn.ExitSuccess)
			saved := func() bool {
				_, err := r.node.db.Get(viewersKeys + app.String())
				return err == nil
			}
			if !saved() {
				t.Fatal("the viewers were not saved")
			}
			r.order(cleanUpOf(app))
			r.await("the viewers to go", func() bool { return !saved() })
		})
	}
}

// refuseEve tries the application's id as another user.
func (r *rig) refuseEve() {
	r.Helper()
	grant := r.grant()
	grant.User = "eve"
	_, key := r.keys()
	err := r.tryStart(r.dial(token.NM{Attempt: attempt, Node: r.id, User: "eve"}, key), r.sign(grant), bash("true")).err()
	if err == nil || !strings.Contains(err.Error(), "still has another user's") {
		r.Errorf("got %v, want a refusal", err)
	}
}

func TestAnIDThatIsUsedAgainOpensNoOldLogs(t *testing.T) {
	r := newRig(t).lively()
	r.settings.Access.ACLs, r.settings.LogRetention = true, time.Hour
	r.startNode()
	r.mustEnd(r.launch(bash("true")), yarn.ExitSuccess)
	r.order(cleanUpOf(app))
	r.await("the application to finish", func() bool {
		r.node.mu.Lock()
		defer r.node.mu.Unlock()
		return len(r.node.applications) == 0
	})
	r.refuseEve()
}

func TestLoopbackNodeRefusesForeignHosts(t *testing.T) {
	r := newRig(t).startNode()
	path := "/node/containerlogs/" + r.idle("").String() + "/ann/stdout"
	for host, want := range map[string]int{
		"localhost:1": http.StatusOK, "[::1]:1": http.StatusOK, "127.0.0.2": http.StatusOK,
		"example.com": http.StatusForbidden, "127.0.0.1.example.com:8042": http.StatusForbidden,
	} {
		if got, _ := r.get(path, host); got != want {
			t.Errorf("Host %s: got %d, want %d", host, got, want)
		}
	}
}
