package node

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/writable"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A keyringRig uploads logs under Kerberos, to a WebHDFS that refuses every token and notes which it was shown.
type keyringRig struct {
	*uploadRig
	service string

	seen  sync.Mutex
	shown []string // passwords
}

func newKeyringRig(t *testing.T) *keyringRig {
	r := &keyringRig{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		shown, _ := token.Decode(request.FormValue("delegation"))
		r.seen.Lock()
		r.shown = append(r.shown, string(shown.Password))
		r.seen.Unlock()
		w.WriteHeader(http.StatusForbidden)
		_ = json.NewEncoder(w).Encode(map[string]any{"RemoteException": map[string]string{"exception": "InvalidToken", "message": "not " + request.URL.String()}})
	}))
	t.Cleanup(server.Close)
	r.service = server.Listener.Addr().String()
	r.uploadRig = newUploadRig(t, "hadoop.security.authentication=kerberos", config.RemoteLogDirKey+"=webhdfs://"+r.service+"/logs")
	// The scripted RM asks for no ticket.
	login := kerberos.NewSite("/nonexistent", kerberos.Rules{}).Keytab("/nonexistent", kerberos.Principal{Name: "nm", Host: "localhost"}, "localhost")
	r.settings.Security = config.Security{FallBackToSimple: true, Login: login}
	r.settings.Aggregation.FileSystems.Login = func() *kerberos.Login { return login }
	return r
}

// issued returns credentials with a token whose password is its name.
func (r *keyringRig) issued(name string, millis int) []byte {
	identifier := writable.AppendStrings([]byte{0}, []byte("ann"), []byte("yarn"), nil)
	for _, number := range []int{millis, millis + 1000, 1, 1} {
		identifier = writable.AppendCount(identifier, number)
	}
	var credentials token.Credentials
	credentials.Add(r.service, yarn.Token{Identifier: identifier, Password: []byte(name), Kind: token.KindHDFS, Service: r.service})
	return credentials.Marshal()
}

func (r *keyringRig) runWith(credentials []byte) {
	r.Helper()
	launch := bash("echo hello")
	launch.Tokens = credentials
	r.mustEnd(r.start(launch), yarn.ExitSuccess)
}

// offer has the RM list credentials whenever the node's number is another, as Hadoop's does.
func (r *keyringRig) offer(number int64, credentials []byte) {
	r.Helper()
	r.with(func(rm *fakeRM) {
		rm.onHeartbeat = func(request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
			if rm.orders == nil {
				rm.orders = &pb.HeartbeatResponse{}
			}
			if rm.orders.TokenSequenceNo = &number; request.GetTokenSequenceNo() != number && credentials != nil {
				rm.orders.SystemCredentialsForApps = []*pb.SystemCredentials{{AppId: pb.FromApplicationID(app), CredentialsForApp: credentials}}
			}
			return nil, nil //nolint:nilnil // the usual reply
		}
	})
	r.awaitRM("the number's echo", func(rm *fakeRM) bool {
		return len(rm.heartbeats) > 0 && rm.heartbeats[len(rm.heartbeats)-1].GetTokenSequenceNo() == number
	})
}

func (r *keyringRig) awaitShown(names ...string) {
	r.Helper()
	r.await("an upload to show "+strings.Join(names, ", "), func() bool {
		r.seen.Lock()
		defer r.seen.Unlock()
		first := slices.Index(r.shown, names[0])
		return first >= 0 && slices.Equal(r.shown[first:min(len(r.shown), first+len(names))], names)
	})
}

func (r *keyringRig) awaitKeptAlive(want bool) {
	r.Helper()
	r.awaitRM("a change in the list to keep alive", func(rm *fakeRM) bool {
		ids := pb.Map(rm.lastHeartbeat().KeepAliveApplications, (*pb.ApplicationID).Yarn)
		return slices.Contains(ids, app) == want
	})
}

func (r *keyringRig) hasSavedTokens() bool {
	must(r, r.node.journal.Wait(r.Context(), r.node.journal.Last()))
	_, err := r.node.db.Get(tokenKeys + app.String())
	return err == nil
}

func TestUploadsShowTheNewestTokenFirst(t *testing.T) {
	r := newKeyringRig(t)
	r.startNode()
	r.offer(1, r.issued("the RM's", 4000)) // before the application has come here
	r.runWith(r.issued("first", 1000))
	r.runWith(r.issued("third", 3000))
	r.runWith(r.issued("second", 2000))
	r.awaitKeptAlive(false)

	r.offer(2, nil) // so that the next node has only its store
	must(t, r.node.Close())
	r.startNode()
	r.finish()
	r.awaitShown("the RM's", "third", "first")
	r.awaitReport("RUNNING_WITH_FAILURE", "has expired or was cancelled: not /webhdfs/v1/logs?delegation=...&op=")
	r.awaitKeptAlive(true)

	r.offer(3, r.issued("the RM's next", 5000))
	r.awaitShown("the RM's next", "third", "first")
}

func TestUploadIsGivenUpForWantOfAToken(t *testing.T) {
	r := newKeyringRig(t)
	r.settings.LogRetention = time.Millisecond
	r.startNode()
	r.runWith(nil)
	if !r.hasSavedTokens() {
		t.Error("the application has no record of tokens")
	}
	r.finish()
	r.awaitReport("FAILED", "there is no HDFS delegation token for "+r.service+". It keeps them")
	uploads := r.node.aggregation
	uploads.mu.Lock()
	uploads.uploads[app].refusedSince, uploads.rmMissed = time.Now().Add(-failAfter), time.Time{}
	uploads.mu.Unlock()
	r.awaitReport("FAILED", "there is no HDFS delegation token for "+r.service+". It has given up")
	r.awaitNo("logs/application_*")
	r.awaitKeptAlive(false)
	if r.hasSavedTokens() || len(r.shown) > 0 {
		t.Errorf("its record of tokens is left, or the server was called: %q", r.shown)
	}

	must(t, r.node.Close())
	r.startNode()
	r.with(func(rm *fakeRM) {
		if reports := rm.lastRegistration().LogAggregationReportsForApps; !hasReport(reports, "FAILED", "given up") {
			t.Errorf("the next node reports %v", reports)
		}
	})
}

func TestAnOutageIsNoReasonToGiveUp(t *testing.T) {
	// Each letter is a minute, in which the token is refused, HDFS is down, or the RM is missed as well.
	for _, c := range []struct {
		minutes  string
		kerberos bool
		givesUp  int
	}{
		{"tttttt", true, 5},
		{"tttttttttt", false, -1},
		{"hhhhhhhhhhtttttt", true, 15},
		{"tttthtttthtttt", true, -1},
		{"rrrrrrrrrrttttt", true, 14},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, u := &aggregation{node: &Node{}}, &upload{over: true}
			if c.kerberos {
				a.node.settings.Security.Login = &kerberos.Login{}
			}
			minute := strings.IndexFunc(c.minutes, func(event rune) bool {
				time.Sleep(time.Minute)
				if event == 'r' {
					a.missRM()
				}
				if event == 'h' {
					return a.hopelessLocked(u, &round{last: true}, files.ErrUnavailable)
				}
				return a.hopelessLocked(u, &round{last: true}, files.ErrTokenDead)
			})
			if minute != c.givesUp {
				t.Errorf("%+v: it gives up in minute %d", c, minute)
			}
		})
	}
}

func TestAnIDThatIsUsedAgainInheritsNothing(t *testing.T) {
	r := newKeyringRig(t)
	r.startNode()
	r.runWith(r.issued("ann's", 1000))
	r.refuseEve()

	r.finish()
	r.awaitShown("ann's")
	r.refuseEve()
}

func TestTokensGoWithTheirApplication(t *testing.T) {
	r := newKeyringRig(t)
	r.settings.Aggregation = config.Aggregation{}
	r.startNode()
	r.runWith(r.issued("first", 1000))
	if !r.hasSavedTokens() {
		t.Fatal("the token is not saved")
	}
	r.finish()
	r.await("the token to go", func() bool { return !r.hasSavedTokens() })
}
