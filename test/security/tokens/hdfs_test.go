package tokens

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

type hdfs struct {
	*stock.HDFS
	kdc *stock.KDC
	// private is a file that only ann may read.
	private yarn.LocalResource
}

func startHDFS(t *testing.T) hdfs {
	h := hdfs{kdc: stock.StartKDC(t, "")}
	h.HDFS = stock.StartHDFS(t, stock.HDFSOptions{KDC: h.kdc, Settings: stock.Settings{
		"hadoop.proxyuser.yarn.hosts": "*", "hadoop.proxyuser.yarn.users": "ann",
	}})
	h.Run(t, "dfs", "-touchz", "/private")
	h.Run(t, "dfs", "-chown", "ann", "/private")
	h.Run(t, "dfs", "-chmod", "600", "/private")
	modified, err := strconv.ParseInt(strings.TrimSpace(h.Run(t, "dfs", "-stat", "%Y", "/private")), 10, 64)
	must(t, err)
	h.private = yarn.LocalResource{URL: url.URL{Scheme: "hdfs", Host: strings.TrimPrefix(h.URL, "hdfs://"), Path: "/private"}, Modified: time.UnixMilli(modified)}
	return h
}

// On a slow machine these tokens lapse between renewals, so nothing is read with them. The NameNode renews them until its hourly sweep.
func TestShortLivedHDFSTokens(t *testing.T) {
	t.Parallel()
	h := hdfs{kdc: stock.StartKDC(t, "")}
	h.HDFS = stock.StartHDFS(t, stock.HDFSOptions{KDC: h.kdc, Settings: stock.Settings{"dfs.namenode.delegation.token.renew-interval": "2000"}})
	h.Settings["yarn.resourcemanager.delegation-token-renewer.thread-retry-interval"] = "1s" // which follows a reply that came after the expiry
	stock.Together(t, map[string]func(*testing.T){
		"renewed, then cancelled": h.renewedThenCancelled, "cancelled after a restart": h.cancelledAfterARestart,
		"stopped in a renewal": h.stoppedInARenewal, "killed": h.killed,
	})
}

func TestHDFSTokensAtSubmission(t *testing.T) {
	t.Parallel()
	h := startHDFS(t)
	stock.Together(t, map[string]func(*testing.T){"refused or left alone": h.refusedOrLeftAlone, "fetched": h.fetched, "a silent NameNode": h.silentNameNode})
}

func (h hdfs) awaitRenewal(t *testing.T, held yarn.Token) {
	t.Helper()
	before, _ := h.TokenExpiry(t, held)
	stock.Await(t, "a renewal", func() bool {
		expires, _ := h.TokenExpiry(t, held)
		return expires.After(before)
	})
}

func (h hdfs) isCancelled(t *testing.T, held yarn.Token) bool {
	expires, _ := h.TokenExpiry(t, held)
	return expires.IsZero()
}

func (h hdfs) renewedThenCancelled(t *testing.T) {
	s := startSite(t, h.kdc, h.Settings)
	ann := s.as(t, "ann", "")
	shared, kept := h.Token(t, "ann", "yarn"), h.Token(t, "ann", "yarn")
	launcher, child, keeper := ann.submit(true, shared), ann.submit(false, shared), ann.submit(false, kept)
	h.awaitRenewal(t, shared)
	ann.kill(launcher)
	ann.kill(keeper)
	s.restart()
	h.awaitRenewal(t, shared)
	h.awaitRenewal(t, shared)
	ann.kill(child)
	stock.Await(t, "the cancellation", func() bool { return h.isCancelled(t, shared) })
	if h.isCancelled(t, kept) {
		t.Error("a token was cancelled against its application's wish")
	}
	stock.Await(t, "the metrics to show it", func() bool {
		_, metrics := ann.http("GET /metrics", "")
		return strings.Contains(metrics, `bobbin_application_token_calls_total{action="cancel",outcome="done"} 1`) && strings.Contains(metrics, `bobbin_application_tokens{state="renewing"} 0`)
	})
}

func (h hdfs) cancelledAfterARestart(t *testing.T) {
	state := h.Settings.With(stock.Settings{"bobbin.state.dir": t.TempDir()})
	held := h.Token(t, "ann", "yarn")
	t.Run("while it is kept for the logs", func(t *testing.T) {
		ann := startSite(t, h.kdc, state.With(stock.Settings{"yarn.log-aggregation-enable": "true", "yarn.nodemanager.remote-app-log-dir": "file://" + t.TempDir()})).as(t, "ann", "")
		ann.kill(ann.submit(true, held))
		h.awaitRenewal(t, held)
	})
	startSite(t, h.kdc, state)
	stock.Await(t, "the cancellation", func() bool { return h.isCancelled(t, held) })
}

func (h hdfs) refusedOrLeftAlone(t *testing.T) {
	s := startSite(t, h.kdc, h.Settings)
	ann, eve := s.as(t, "ann", ""), s.as(t, "eve", "")
	check.Contains(t, ann.awaitFinding(ann.submit(true, h.Token(t, "ann", "oozie")), "token-refused"), "non-matching renewer", "yarn.resourcemanager.principal")

	anns := h.Token(t, "ann", "yarn")
	guessed := anns
	guessed.Password = []byte("a guess")
	if report := eve.report(eve.submit(true, guessed)).Yarn(); report.State != yarn.ApplicationFailed || h.isCancelled(t, anns) {
		t.Errorf("with the wrong password it is %s, or the token is cancelled: %s", report.State, report.Diagnostics)
	}

	// Nothing listens there, so a call would fail the application.
	anns.Service = stock.ReserveAddress(t, "127.0.0.1")
	check.Contains(t, ann.awaitFinding(ann.submit(true, anns), "token-not-renewed"), anns.Service, "bobbin.resourcemanager.token-namenodes")

	lapsed := h.Token(t, "ann", "")
	h.SetTokenExpiry(t, lapsed, time.Now().Add(-time.Hour))
	id, _ := h.localize(t, ann, lapsed)
	check.Contains(t, ann.awaitFinding(id, "token-expired"), "could not start", "--keytab")
}

// localize submits an ApplicationMaster that needs the private file, and makes a local one if it starts.
func (h hdfs) localize(t *testing.T, u *user, tokens ...yarn.Token) (_ yarn.ApplicationID, started string) {
	started = filepath.Join(stock.OpenDir(t), "started")
	return u.send(pb.FromSubmission(yarn.Submission{MaxAttempts: 1, AMSize: yarn.Resources{MemoryMiB: 128, VCores: 1}, AMLaunch: yarn.LaunchContext{
		Commands: []string{"touch", started}, Resources: map[string]yarn.LocalResource{"private": h.private}, Credentials: credentials(tokens...),
	}})), started
}

var fetching = stock.Settings{"yarn.resourcemanager.proxy-user-privileges.enabled": "true"}

func (h hdfs) localizeWithNoToken(t *testing.T, ann *user) {
	id, started := h.localize(t, ann)
	stock.Await(t, "it to end", func() bool { return ann.report(id).Yarn().State.Ended() })
	if _, err := os.Stat(started); err != nil {
		t.Errorf("it did not start: %s", ann.report(id).GetDiagnostics())
	}
}

func (h hdfs) fetched(t *testing.T) {
	s := startSite(t, h.kdc, h.Settings.With(fetching))
	ann, bob := s.as(t, "ann", ""), s.as(t, "bob", "")
	h.localizeWithNoToken(t, ann)
	stock.Await(t, "the fetched token to be cancelled", func() bool {
		_, metrics := ann.http("GET /metrics", "")
		return strings.Contains(metrics, `{action="cancel",outcome="done"} 1`)
	})
	check.Contains(t, bob.awaitFinding(bob.submit(true), "token-refused"), "Failed to fetch HDFS tokens for bob", "not allowed to impersonate", "hadoop.proxyuser")
}

func (h hdfs) silentNameNode(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close() //nolint:errcheck // nothing was sent
	s := startSite(t, h.kdc, h.Settings.With(stock.Settings{
		"bobbin.resourcemanager.token-namenodes": "hdfs://" + silent.Addr().String(), "yarn.resourcemanager.delegation-token-renewer.thread-timeout": "1s",
	}))
	ann, lost := s.as(t, "ann", ""), h.Token(t, "ann", "yarn")
	lost.Service = silent.Addr().String()
	check.Contains(t, ann.awaitFinding(ann.submit(true, lost), "token-refused"), lost.Service, "no answer came in 1s", "excludeHadoopFileSystems")
}
