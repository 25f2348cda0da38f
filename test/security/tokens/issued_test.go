package tokens

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	unknown     = "can't be found in cache"
	tokenRoute  = "/ws/v1/cluster/delegation-token"
	tokenHeader = "Hadoop-YARN-RM-Delegation-Token"
)

func TestTheLifeOfAToken(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.StartKDC(t, ""), stock.Settings{"bobbin.resourcemanager.delegation.max-tokens-per-user": "2"})
	ann, oozie := s.as(t, "ann", ""), s.as(t, "oozie", "")
	kept, dropped := s.as(t, "hue", "ann").fetch("oozie@"+stock.Realm), ann.fetch("")
	_, err := try(ann, protocol.GetDelegationToken, &pb.DelegationRequest{Renewer: new("")})
	wantRefusal(t, err, yarn.ErrRefused, "max-tokens-per-user")

	holder := s.holding(t, kept)
	if owner := ann.report(holder.submit(false)).GetUser(); owner != "ann" {
		t.Errorf("the token's application belongs to %s", owner)
	}
	_, err = try(holder, protocol.GetDelegationToken, &pb.DelegationRequest{Renewer: new("")})
	for _, err := range []error{err, holder.renew(kept), holder.cancel(kept)} {
		wantRefusal(t, err, yarn.ErrRefused, "only with kerberos authentication")
	}
	admin := s.as(t, "admin", "")
	for _, err := range []error{ann.renew(kept), admin.renew(kept), admin.cancel(kept), s.as(t, "hue", "").cancel(kept)} {
		wantRefusal(t, err, yarn.ErrRefused, cluster.AccessDenied)
	}
	must(t, s.as(t, "hue", "oozie").renew(kept))
	must(t, s.as(t, "rm/localhost", "").renew(kept))
	forged := kept
	forged.Password = dropped.Password
	wantRefusal(t, s.holding(t, forged).ping(), yarn.ErrRefused)
	must(t, ann.cancel(dropped))

	s.restart()
	wantRefusal(t, s.holding(t, dropped).ping(), yarn.ErrInvalidToken, unknown)
	must(t, holder.ping())
	must(t, oozie.renew(kept))
	must(t, oozie.cancel(kept))
	wantRefusal(t, holder.ping(), yarn.ErrInvalidToken, unknown) // on the connection that is open
	wantRefusal(t, oozie.renew(kept), yarn.ErrRefused, ipc.InvalidToken, unknown)

	audit := s.audited(t)
	check.Contains(t, audit, `"action":"getDelegationToken","outcome":"done","user":"ann","realUser":"hue"`, `"details":{"owner":"ann","renewer":"oozie","sequence":"1"}`,
		`"action":"submitApplication","outcome":"done","user":"ann","realUser":"hue"`,
		`"action":"renewDelegationToken","outcome":"refused","user":"admin"`, `"action":"cancelDelegationToken","outcome":"done","user":"oozie"`)
	if strings.Contains(audit, token.Encode(kept)[:30]) || strings.Contains(audit, base64.StdEncoding.EncodeToString(kept.Password)) {
		t.Errorf("the audit log has a token: %s", audit)
	}
}

func TestATokenExpiresAndIsSwept(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.StartKDC(t, ""), stock.Settings{
		"yarn.resourcemanager.delegation.token.renew-interval": "500", "yarn.resourcemanager.delegation.token.remove-scan-interval": "100ms",
	})
	ann := s.as(t, "ann", "")
	holder := s.holding(t, ann.fetch("ann"))
	stock.Await(t, "the token to expire", func() bool { return holder.ping() != nil })
	wantRefusal(t, holder.ping(), yarn.ErrInvalidToken)
	stock.Await(t, "it to be swept", func() bool {
		_, metrics := ann.http("GET /metrics", "")
		return strings.Contains(metrics, "bobbin_rm_delegation_tokens 0")
	})
}

func TestTokensOverREST(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.StartKDC(t, ""), nil)
	ann, bob := s.as(t, "ann", ""), s.as(t, "bob", "")
	_, reply := ann.http("POST "+tokenRoute, `{"renewer":"bob"}`)
	var got struct {
		Token, Renewer, Owner, Kind string
		Expires                     int64 `json:"expiration-time"`
		MaxDate                     int64 `json:"max-validity"`
	}
	if json.Unmarshal([]byte(reply), &got) != nil || got.Renewer != "bob" || got.Owner != "ann@"+stock.Realm || got.Kind != token.KindRM || got.MaxDate-got.Expires != 6*86_400_000 {
		t.Fatal(reply)
	}
	issued, err := token.Decode(got.Token)
	must(t, err)
	holder := s.holding(t, issued)
	for _, step := range []struct {
		who          *user
		line, header string
		status       int
		words        string
	}{
		{holder, "GET /ws/v1/cluster/userinfo", "", http.StatusOK, `"ann"`},
		{holder, "POST " + tokenRoute, "", http.StatusForbidden, "Kerberos authenticated channel"},
		{holder, "DELETE " + tokenRoute, got.Token, http.StatusForbidden, "Kerberos authenticated channel"},
		{ann, "POST " + tokenRoute + "/expiration", got.Token, http.StatusForbidden, "non-matching renewer"},
		{bob, "POST " + tokenRoute + "/expiration", got.Token, http.StatusOK, `{"expiration-time":1`},
		{bob, "POST " + tokenRoute + "/expiration", "", http.StatusBadRequest, tokenHeader},
		{bob, "DELETE " + tokenRoute, got.Token[:25], http.StatusBadRequest, "Could not decode"},
		{ann, "DELETE " + tokenRoute, got.Token, http.StatusOK, ""},
		{ann, "DELETE " + tokenRoute, got.Token, http.StatusBadRequest, "found in cache"},
	} {
		if status, reply := step.who.http(step.line, "{}", tokenHeader, step.header); status != step.status || !strings.Contains(reply, step.words) || strings.Contains(reply, got.Token[:25]) {
			t.Errorf("%s gave %d %s, want %d with %q", step.line, status, reply, step.status, step.words)
		}
	}
}

func TestWithoutKerberosTokensAreIssuedButOutlastNoSwitchToIt(t *testing.T) {
	t.Parallel()
	state := stock.Settings{"bobbin.state.dir": t.TempDir()}
	var issued yarn.Token
	var id yarn.ApplicationID
	t.Run("before", func(t *testing.T) {
		plain := &site{confDir: testcluster.Start(t, state).ConfDir}
		admin := plain.dial(t, "none", ipc.ClientConfig{User: "admin"})
		issued, id = admin.fetch("admin/host@ELSEWHERE"), admin.submit(true)
		must(t, admin.renew(issued))
		must(t, admin.cancel(admin.fetch("")))
		if status, reply := admin.http("POST "+tokenRoute+"?user.name=admin", "{}"); status != http.StatusForbidden {
			t.Errorf("REST gave %d %s", status, reply)
		}
	})
	s := startSite(t, stock.StartKDC(t, ""), state)
	wantRefusal(t, s.holding(t, issued).ping(), yarn.ErrInvalidToken, unknown)
	if key := s.register(t, s.as(t, "admin", ""), id); key.IsZero() {
		t.Error("the application from before has no key for its clients")
	}
}

// register is an unmanaged ApplicationMaster's first call.
func (s *site) register(t *testing.T, owner *user, id yarn.ApplicationID) token.Key {
	t.Helper()
	amrm := owner.report(id).GetAmRmToken().Yarn()
	master := ipc.NewClient(ipc.ClientConfig{Address: owner.site.SchedulerAddresses[0].String(), Protocol: protocol.Master, Token: func() yarn.Token { return amrm }})
	defer master.Close() //nolint:errcheck // the call has been answered
	welcome, err := protocol.RegisterAM.Call(t.Context(), master, &pb.RegisterAMRequest{})
	must(t, err)
	return token.Key{Secret: welcome.GetClientToAmTokenMasterKey()}
}

func TestClientTokensGoOnlyToViewers(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.StartKDC(t, ""), nil)
	ann, bob, eve := s.as(t, "ann", ""), s.as(t, "bob", ""), s.as(t, "eve", "")
	id := ann.send(pb.FromSubmission(yarn.Submission{Unmanaged: true, AMLaunch: yarn.LaunchContext{ViewACL: "bob"}}))
	if bob.report(id).GetAmRmToken() != nil || s.as(t, "admin", "").report(id).GetAmRmToken() != nil {
		t.Error("others get the ApplicationMaster's token")
	}
	key, otherKey := s.register(t, ann, id), s.register(t, ann, ann.submit(false))

	bobs := bob.report(id).GetClientToAmToken().Yarn()
	if want := (token.Client{Attempt: yarn.AttemptID{Application: id, Number: 1}, User: "bob"}).Sign(key); string(bobs.Identifier) != string(want.Identifier) || !key.Signed(bobs) || otherKey.Signed(bobs) {
		t.Errorf("bob gets %q", bobs.Identifier)
	}
	for _, report := range append(call(eve, protocol.GetApplications, &pb.ApplicationsRequest{}).GetApplications(), eve.report(id)) {
		if report.GetClientToAmToken() != nil {
			t.Error("a stranger gets one")
		}
	}
	s.restart()
	if !s.register(t, ann, id).Signed(bobs) {
		t.Error("the key changed at a restart")
	}
	if ann.kill(id); ann.report(id).GetClientToAmToken() != nil {
		t.Error("there is a token after the end")
	}
}

func TestAnApplicationsOwnRMTokenIsRenewedHere(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.StartKDC(t, ""), nil)
	ann := s.as(t, "ann", "")
	launchers := ann.fetch("oozie")
	holder := s.holding(t, launchers)
	launcher, child := ann.submit(true, launchers), holder.submit(false, launchers)
	check.Contains(t, s.audited(t), `"action":"renewDelegationToken","outcome":"done","details"`)
	ann.kill(launcher)
	s.restart()
	must(t, holder.ping())
	ann.kill(child)
	stock.Await(t, "the token to be cancelled", func() bool { return holder.ping() != nil })

	late := ann.submit(true, launchers)
	if report := ann.report(late).Yarn(); report.State != yarn.ApplicationFailed {
		t.Errorf("with a cancelled token, it is %s", report.State)
	}
	check.Contains(t, ann.awaitFinding(late, "token-refused"), "Failed to renew token: RM_DELEGATION_TOKEN 1", unknown, "Submit it with new tokens")
}

func TestAnIDIsNotUsedAgainWhileItsTokensAreKept(t *testing.T) {
	t.Parallel()
	s := startSite(t, stock.StartKDC(t, ""), stock.Settings{
		"yarn.resourcemanager.max-completed-applications": "0", "yarn.log-aggregation-enable": "true", "yarn.nodemanager.remote-app-log-dir": "file://" + t.TempDir(),
	})
	ann := s.as(t, "ann", "")
	id := pb.FromApplicationID(ann.submit(true, ann.fetch("yarn")))
	ann.kill(id.Yarn())
	stock.Await(t, "it to be pruned", func() bool {
		_, err := try(ann, protocol.GetApplication, &pb.ApplicationRequest{ApplicationId: id})
		return err != nil
	})
	_, err := try(s.as(t, "eve", ""), protocol.SubmitApplication, &pb.SubmitRequest{ApplicationSubmissionContext: &pb.Submission{ApplicationId: id, UnmanagedAm: new(true)}})
	wantRefusal(t, err, yarn.ErrRefused, "has been used")
}

// Hadoop's client meets the standby first, with a ticket and with a token.
func TestHadoopsClientAndAFailover(t *testing.T) {
	t.Parallel()
	kdc := stock.StartKDC(t, "")
	pair := testcluster.StartPair(t, stock.StartEtcd(t, stock.EtcdOptions{}).Endpoints, siteSettings(t, kdc).With(stock.Settings{
		"hadoop.rpc.protection": "privacy", "yarn.client.failover-sleep-base-ms": "20", "yarn.client.failover-sleep-max-ms": "200",
		"yarn.client.failover-max-attempts": "200",
	}))
	s := &site{kdc: kdc, confDir: pair.ConfDir}
	realm, err := os.ReadFile(kdc.Conf)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(s.confDir, "krb5.conf"), realm, 0o644))
	client := stock.Compile(t, "java").With(s.confDir).Java(t, "Tokens")
	client.Env = append(client.Environ(), "KRB5CCNAME="+kdc.Kinit(t, "ann"))
	check.Contains(t, stock.Output(t, client), `owner=ann@BOBBIN.TEST renewer=ann
encodes alike: true
renewed for hours: 24
submitted by token as: ann
client token names: ann
client token fits the key: true
another's renewal: YarnException: org.apache.hadoop.security.AccessControlException
after cancelling: InvalidToken
`)

	ann := s.as(t, "ann", "")
	kept, carried := ann.fetch("ann"), ann.fetch("yarn")
	id := ann.submit(true, carried)
	pair.StopFirst()
	holder := s.holding(t, kept)
	must(t, holder.ping())
	must(t, ann.renew(kept))
	holder.kill(id)
	holder = s.holding(t, carried)
	stock.Await(t, "the next leader to cancel the application's token", func() bool { return holder.ping() != nil })
}
