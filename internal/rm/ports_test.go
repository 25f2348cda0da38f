package rm

import (
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestOnlyAnAdminPortThatNobodyChoseGivesWay(t *testing.T) {
	first := newFixture(t)
	taken := netip.MustParseAddrPort(first.Addresses().Admin)
	second := newFixture(t, func(s *config.ResourceManager) { s.AdminAddress.Port, s.AdminAnyPort = int(taken.Port()), true })
	if got := netip.MustParseAddrPort(second.Addresses().Admin); got == taken || got.Addr() != taken.Addr() {
		t.Errorf("the second admin address is %s; want another port beside %s", got, taken)
	}
	if log := second.logs.String(); !strings.Contains(log, "yarn.resourcemanager.admin.address") {
		t.Errorf("no warning names the setting:\n%s", log)
	}

	chosen := second.settings
	chosen.AdminAnyPort, chosen.StateDir = false, t.TempDir()
	if _, err := Start(Options{Settings: chosen, Logger: slog.New(slog.DiscardHandler)}); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a start on a chosen port that is taken: %v; want it refused", err)
	}
}

func TestAWebPortThatIsTakenGivesWayAndIsStillFound(t *testing.T) {
	first := newFixture(t)
	taken := netip.MustParseAddrPort(first.Addresses().Web)
	second := newFixture(t, func(s *config.ResourceManager) { s.WebAddress.Port = int(taken.Port()) })
	if log := second.logs.String(); !strings.Contains(log, "yarn.resourcemanager.webapp.address") {
		t.Errorf("no warning names the setting:\n%s", log)
	}
	second.join(yarn.NodeID{Host: "127.0.0.2", Port: 1})
	if e, err := second.askWhy("alice", "127.0.0.2"); err != nil || e.Subject != "127.0.0.2:1" {
		t.Errorf("about a node of the second: got %+v, %v", e, err)
	}
}
