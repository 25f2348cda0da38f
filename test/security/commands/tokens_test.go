package commands

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func credentialsOf(t *testing.T, tokens ...yarn.Token) []byte {
	t.Helper()
	var launch yarn.LaunchContext
	for _, token := range tokens {
		must(t, client.AddToken(&launch, token))
	}
	return launch.Credentials
}

// playTokens has oozie get a token for alice, with which a launcher that has no ticket works until it is cancelled.
func playTokens(t *testing.T, s site) yarn.Token {
	t.Helper()
	ctx, oozie := t.Context(), s.user(t, "oozie")
	issued, err := oozie.client("alice").NewToken(ctx, "oozie")
	must(t, err)
	if expires, err := oozie.client("").RenewToken(ctx, issued); err != nil || time.Until(expires) < time.Hour {
		t.Errorf("renewed until %v: %v", expires, err)
	}
	if _, err := s.user(t, "bob").client("").RenewToken(ctx, issued); err == nil {
		t.Error("bob renewed it")
	}

	foreign := yarn.Token{Identifier: []byte("another cluster's"), Kind: issued.Kind, Service: "127.0.0.1:1"}
	launcher := s.withoutTicket(t).holding(credentialsOf(t, foreign, issued))
	id := strings.TrimSpace(launcher.succeeds("run --detach -- sleep 600"))
	launcher.succeeds("application -status "+id, "User : alice")
	launcher.succeeds("application -kill " + id)
	launcher.fails("rmadmin -refreshQueues", "kinit")

	must(t, oozie.client("").CancelToken(ctx, issued))
	launcher.fails("node -list", "HADOOP_TOKEN_FILE_LOCATION")
	if _, err := oozie.client("").RenewToken(ctx, issued); err == nil || errors.Is(err, client.ErrUnreachable) {
		t.Errorf("renewing a cancelled token: %v", err)
	}
	return issued
}

func playProxyUser(t *testing.T, s site) {
	t.Helper()
	forAlice := s.user(t, "oozie").with("HADOOP_PROXY_USER=alice")
	forAlice.succeeds("run -- sh -c echo for alice", "[0] for alice")
	id := s.user(t, "alice").latest().ID.String()
	forAlice.succeeds("application -status "+id, "User : alice")
	forAlice.succeeds("logs "+id, "for alice")
	s.user(t, "oozie").succeeds("logs "+id, "for alice")
	forAlice.with("HADOOP_PROXY_USER=bob").fails("node -list", "bob", "hadoop.proxyuser.")
}

func TestProxyUsersAndLaunchers(t *testing.T) {
	t.Parallel()
	k := stock.StartKDC(t, "")
	s := startSite(t, k, stock.Bobbin, secured(t, k))
	playProxyUser(t, s)

	alice := s.user(t, "alice")
	id := alice.latest().ID.String()
	issued, err := alice.client("").NewToken(t.Context(), "")
	must(t, err)
	launcher := s.withoutTicket(t).holding(credentialsOf(t, issued))
	launcher.succeeds("why "+id, id)
	launcher.succeeds("logs "+id, "for alice")
	launcher.succeeds("run -- sh -c echo by token", "[0] by token")
	bobs, err := s.user(t, "bob").client("").NewToken(t.Context(), "")
	must(t, err)
	s.withoutTicket(t).holding(credentialsOf(t, bobs)).fails("logs "+id, "bob")
	s.user(t, "oozie").with("HADOOP_PROXY_USER=alice").succeeds("why "+id, id)

	// A container calls with the token that its application was given.
	c := alice.client("")
	victim := strings.TrimSpace(alice.succeeds("run --detach -- sleep 600"))
	launch, err := client.Command([]string{stock.Binary(t), "application", "-conf", s.conf, "-kill", victim}, nil)
	must(t, err)
	must(t, client.AddToken(&launch, issued))
	killer := drive.Submit(t, c, yarn.Submission{AMSize: yarn.Resources{MemoryMiB: 256, VCores: 1}, AMLaunch: launch, MaxAttempts: 1})
	_, err = c.Wait(t.Context(), killer)
	must(t, err)
	alice.succeeds("application -status "+victim, "State : KILLED")
}
