package isolation

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func wantRefusal(t *testing.T, cmd *exec.Cmd, phrases ...string) {
	t.Helper()
	said, err := cmd.CombinedOutput()
	if check.Contains(t, string(said), phrases...); err == nil {
		t.Errorf("%q succeeded", cmd.Args)
	}
}

func TestDaemonsNameABadKeytab(t *testing.T) {
	s := newSite(t)
	s.writeSettings(t)
	for _, role := range []string{"resourcemanager", "nodemanager"} {
		key := "yarn." + role + ".keytab"
		keys, err := os.ReadFile(s.settings[key])
		must(t, err)
		open, damaged := filepath.Join(s.dir, role+".open"), filepath.Join(s.dir, role+".damaged")
		must(t, os.WriteFile(open, keys, 0o600))
		must(t, os.Chmod(open, 0o644))
		must(t, os.WriteFile(damaged, []byte("no keys"), 0o600))
		for path, cause := range map[string]string{
			open: "open to every user (mode 0644)", damaged: "not a keytab", open + ".gone": "no such file", s.kdc.Keytab(t, "other/localhost"): "has no key for",
		} {
			wantRefusal(t, stock.BobbinCommand(t, role, "--conf", s.conf, "-D", key+"="+path), key+": ", path, cause)
		}
	}
}

func TestANodeThatIsNotRootMustBeToldToShareItsUser(t *testing.T) {
	needRoot(t)
	s := newSite(t)
	for _, key := range []string{"yarn.nodemanager.keytab", "hadoop.http.authentication.kerberos.keytab"} {
		for _, path := range []string{s.settings[key], filepath.Dir(s.settings[key])} {
			must(t, os.Chown(path, int(credential(t, "games").Uid), -1))
		}
	}
	s.writeSettings(t)
	// With no ResourceManager, a node that has started stops again.
	args := []string{"nodemanager", "--conf", s.conf, "-Dyarn.resourcemanager.connect.max-wait.ms=1"}
	wantRefusal(t, commandAs(t, "games", stock.Binary(t), args...), "must run as root", "bobbin.security.shared-container-user=true")
	wantRefusal(t, commandAs(t, "games", stock.Binary(t), append(args, "-Dbobbin.security.shared-container-user=true")...), `containers_run_as="the node's own user"`)
}

func TestSystemAccountsRunNothingUnlessTheSiteSaysSo(t *testing.T) {
	needRoot(t)
	s := newSite(t)
	s.start(t, "")
	end, _ := s.submit(t, "games").run(t, yarn.LaunchContext{}, "true")
	check.Contains(t, end.Diagnostics, "below the minimum allowed 1000")
	if got := s.submit(t, "nobody").output(t, "id -un"); strings.TrimSpace(got) != "nobody" {
		t.Errorf("it ran as %q", got)
	}
}
