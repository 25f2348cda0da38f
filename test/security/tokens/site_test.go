// Package tokens holds the ResourceManager's work with tokens to MIT's Kerberos, and to Hadoop's own clients and HDFS.
package tokens

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

var must = check.OK

func wantRefusal(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	check.Contains(t, err.Error(), phrases...)
}

// A site is a cluster in a realm. Its user hue may act for others.
type site struct {
	*testcluster.Cluster
	kdc      *stock.KDC
	confDir  string
	auditLog string
}

func siteSettings(t *testing.T, kdc *stock.KDC) stock.Settings {
	return kdc.Site(t).With(stock.Settings{
		"yarn.acl.enable": "true", "yarn.admin.acl": "admin", "yarn.scheduler.capacity.root.acl_administer_queue": " ",
		"hadoop.proxyuser.hue.hosts": "*", "hadoop.proxyuser.hue.users": "*",
	})
}

func startSite(t *testing.T, kdc *stock.KDC, settings stock.Settings) *site {
	t.Helper()
	s := &site{kdc: kdc, auditLog: filepath.Join(t.TempDir(), "audit.log")}
	s.Cluster = testcluster.Start(t, siteSettings(t, kdc).With(stock.Settings{"bobbin.audit.path": s.auditLog}).With(settings))
	s.confDir = s.ConfDir
	return s
}

func (s *site) restart() {
	s.StopRM()
	s.StartRM()
}

func (s *site) audited(t *testing.T) string {
	lines, err := os.ReadFile(s.auditLog)
	must(t, err)
	return string(lines)
}

// A user calls the cluster.
type user struct {
	t      *testing.T
	site   config.Client
	config ipc.ClientConfig
	rpc    *ipc.Failover
}

func (s *site) dial(t *testing.T, tickets string, call ipc.ClientConfig) *user {
	t.Helper()
	loaded, err := config.Load(config.Options{Dir: s.confDir, Overrides: []string{"hadoop.security.kerberos.ticket.cache.path=" + tickets}})
	must(t, err)
	u := &user{t: t}
	u.site, err = loaded.Client()
	must(t, err)
	call.Protocol = protocol.Client
	u.config = u.site.Security.Client(call)
	u.rpc = ipc.NewFailover(u.config, u.site.ClientAddresses.Strings()...)
	t.Cleanup(func() { _ = u.rpc.Close() })
	return u
}

// as logs in with a ticket, and holding with a token alone.
func (s *site) as(t *testing.T, principal, onBehalfOf string) *user {
	return s.dial(t, s.kdc.Kinit(t, principal), ipc.ClientConfig{OnBehalfOf: onBehalfOf})
}

func (s *site) holding(t *testing.T, held yarn.Token) *user {
	return s.dial(t, filepath.Join(t.TempDir(), "none"), ipc.ClientConfig{Token: func() yarn.Token { return held }})
}

// try waits out a restart or an election.
func try[Request, Response proto.Message](u *user, method protocol.Method[Request, Response], request Request) (response Response, err error) {
	u.t.Helper()
	stock.Await(u.t, "an answer to "+method.Name, func() bool {
		response, err = method.Call(u.t.Context(), u.rpc, request)
		return err == nil || isFinal(err)
	})
	return response, err
}

func isFinal(err error) bool {
	exception, answered := errors.AsType[*ipc.Error](err)
	return answered && exception.Class != ipc.StandbyException && exception.Class != ipc.RetriableException
}

func call[Request, Response proto.Message](u *user, method protocol.Method[Request, Response], request Request) Response {
	u.t.Helper()
	response, err := try(u, method, request)
	must(u.t, err)
	return response
}

func (u *user) fetch(renewer string) yarn.Token {
	u.t.Helper()
	return call(u, protocol.GetDelegationToken, &pb.DelegationRequest{Renewer: &renewer}).GetToken().Yarn()
}

func (u *user) renew(t yarn.Token) error {
	_, err := try(u, protocol.RenewDelegationToken, &pb.TokenRequest{Token: pb.FromToken(t)})
	return err
}

func (u *user) cancel(t yarn.Token) error {
	_, err := try(u, protocol.CancelDelegationToken, &pb.TokenRequest{Token: pb.FromToken(t)})
	return err
}

func (u *user) ping() error {
	_, err := try(u, protocol.GetMetrics, &pb.Empty{})
	return err
}

func credentials(tokens ...yarn.Token) []byte {
	var all token.Credentials
	for i, t := range tokens {
		all.Add(fmt.Sprint(i), t)
	}
	return all.Marshal()
}

// submit starts an application that waits for an unmanaged ApplicationMaster.
func (u *user) submit(cancel bool, tokens ...yarn.Token) yarn.ApplicationID {
	u.t.Helper()
	return u.send(&pb.Submission{UnmanagedAm: new(true), CancelTokensWhenComplete: &cancel, AmContainerSpec: &pb.LaunchContext{Tokens: credentials(tokens...)}})
}

func (u *user) send(m *pb.Submission) yarn.ApplicationID {
	u.t.Helper()
	m.ApplicationId = call(u, protocol.NewApplication, &pb.Empty{}).GetApplicationId()
	call(u, protocol.SubmitApplication, &pb.SubmitRequest{ApplicationSubmissionContext: m})
	return m.GetApplicationId().Yarn()
}

func (u *user) report(id yarn.ApplicationID) *pb.ApplicationReport {
	u.t.Helper()
	return call(u, protocol.GetApplication, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(id)}).GetApplicationReport()
}

func (u *user) kill(id yarn.ApplicationID) {
	u.t.Helper()
	call(u, protocol.KillApplication, &pb.KillRequest{ApplicationId: pb.FromApplicationID(id)})
}

// awaitFinding returns the text of the first with a code. It asks again after a failure, as why has little patience with a slow machine.
func (u *user) awaitFinding(id yarn.ApplicationID, code explain.Code) (text string) {
	u.t.Helper()
	name, err := u.site.Security.Login.User()
	must(u.t, err)
	var last explain.Explanation
	defer func() {
		if text == "" {
			u.t.Logf("why said: %+v, %v", last, err)
		}
	}()
	stock.Await(u.t, "why to give "+string(code), func() bool {
		last, err = web.Client{ResourceManager: u.site.ClientAddresses, User: name, RPC: u.config, Web: u.site.Web}.Why(u.t.Context(), id.String())
		if i := slices.IndexFunc(last.Findings, func(f explain.Finding) bool { return f.Code == code }); i >= 0 {
			text = fmt.Sprint(last.Findings[i])
		}
		return text != ""
	})
	return text
}

// http sends a request such as "GET /metrics" by SPNEGO. Its headers are pairs.
func (u *user) http(line, body string, headers ...string) (status int, reply string) {
	u.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	address := call(u, protocol.GetMetrics, &pb.Empty{}).GetWebAddress()
	request, err := http.NewRequestWithContext(u.t.Context(), method, "http://"+address+path, strings.NewReader(body))
	must(u.t, err)
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	security := u.site.Web
	if u.config.Token != nil {
		security.Login = nil
		request.Header.Set("X-Hadoop-Delegation-Token", token.Encode(u.config.Token()))
	}
	response, err := (&http.Client{Transport: security.Transport(&http.Transport{DisableKeepAlives: true})}).Do(request)
	must(u.t, err)
	defer response.Body.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(response.Body)
	must(u.t, err)
	return response.StatusCode, string(text)
}
