//go:build interop

package commands

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestAgainstHadoopsResourceManager(t *testing.T) {
	k := stock.StartKDC(t, "")
	s := startSite(t, k, stock.HadoopYARN, secured(t, k).With(stock.Settings{"hadoop.rpc.protection": "privacy"}))
	playCommands(t, s)
	playProxyUser(t, s)
	ended := s.user(t, "alice").latest().ID.String()
	playTokens(t, s)
	playUnmanagedMaster(t, s.user(t, "oozie").client("alice"), s.user(t, "bob").client(""))

	alice := s.user(t, "alice")
	alice.fails("node -list -D hadoop.security.authentication=simple", "wants Kerberos")
	alice.fails("node -list -D hadoop.rpc.protection=integrity", "hadoop.rpc.protection")

	// Hadoop's own client finds the token that ours named.
	issued, err := alice.client("").NewToken(t.Context(), "")
	must(t, err)
	launcher := s.withoutTicket(t).holding(credentialsOf(t, issued))
	cli := stock.Hadoop(t).With(s.conf).Java(t, "org.apache.hadoop.yarn.client.cli.NodeCLI", "-list")
	cli.Env = slices.Concat(cli.Environ(), launcher.env, []string{"KRB5CCNAME=" + launcher.cache})
	if listing := stock.Output(t, cli); !strings.Contains(listing, "Total Nodes:1") {
		t.Errorf("Hadoop's client printed %s", listing)
	}
	launcher.fails("logs "+ended, "kinit")
	alice.fails("why root.default", "is Hadoop's")

	c := alice.client("")
	id := drive.Submit(t, c, yarn.Submission{Unmanaged: true})
	if _, err := c.UnmanagedMaster(t.Context(), id); !errors.Is(err, yarn.ErrAccessDenied) {
		t.Errorf("an unmanaged ApplicationMaster with its own ticket: %v", err)
	}
}
