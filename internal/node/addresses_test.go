package node

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

func TestWarningsOfAddresses(t *testing.T) {
	const tracker, own = "yarn.resourcemanager.resource-tracker.address=", "yarn.nodemanager.hostname="
	for _, c := range []struct{ rm, host, want string }{
		{"", "localhost", "set yarn.resourcemanager.hostname"},
		{"192.0.2.1:8031", "localhost", "set yarn.nodemanager.hostname"},
		{"192.0.2.1:8031", "127.0.1.1", "set yarn.nodemanager.hostname"},
		{"192.0.2.1:8031", "192.0.2.2", ""},
		{"127.0.0.1:8031", "localhost", ""},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(dir+"/core-site.xml", []byte("<configuration/>"), 0o600))
		overrides := []string{own + c.host, "bobbin.security.trust-network=true", "bobbin.state.dir=" + dir}
		if c.rm != "" {
			overrides = append(overrides, tracker+c.rm)
		}
		loaded, err := config.Load(config.Options{Dir: dir, Overrides: overrides})
		must(t, err)
		settings, err := loaded.Node()
		must(t, err)
		var log strings.Builder
		warnOfAddresses(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), settings) // which dials nothing
		got := log.String()
		if !strings.Contains(got, c.want) || (c.want != "") != strings.Contains(got, "core-site.xml in "+dir) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
