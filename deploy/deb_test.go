package deploy

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// pack makes a .deb for amd64 round any file, and returns its path.
func pack(t *testing.T, binary, version string) string {
	t.Helper()
	stock.NeedTools(t, "dpkg", "dpkg-deb", "git")
	if _, err := os.Stat("../.git"); err != nil {
		t.Skip("the package takes its date from a git clone")
	}
	self, err := os.Executable()
	must(t, err)
	dir := t.TempDir()
	native := filepath.Join(dir, "bobbin")
	must(t, os.Symlink(self, native))
	cmd := stock.Command(t, "packaging/deb.sh", binary, "amd64", version, native, dir)
	cmd.Env = append(cmd.Environ(), "DPKG_DEB_COMPRESSOR_LEVEL=0", "GORACE=atexit_sleep_ms=0")
	stock.Output(t, cmd)
	debs, _ := filepath.Glob(filepath.Join(dir, "bobbin_*_amd64.deb"))
	if len(debs) != 1 {
		t.Fatalf("got the packages %q", debs)
	}
	return debs[0]
}

func TestDebContents(t *testing.T) {
	t.Parallel()
	deb, root := pack(t, "/bin/true", "v1.2.3"), t.TempDir()
	stock.Output(t, stock.Command(t, "dpkg-deb", "--raw-extract", deb, root))
	for path, want := range map[string]string{
		"DEBIAN/conffiles":         "/etc/bobbin/yarn-site.xml\n",
		"DEBIAN/control":           "Version: 1.2.3\n",
		"etc/bobbin/yarn-site.xml": "/var/lib/bobbin",
		"usr/lib/systemd/system/bobbin-containers.service":      "Delegate=yes",
		"usr/lib/systemd/system/bobbin-nodemanager.service":     "ExecStart=/usr/bin/bobbin nodemanager",
		"usr/lib/systemd/system/bobbin-resourcemanager.service": "ExecStart=/usr/bin/bobbin resourcemanager",
		"usr/share/bash-completion/completions/bobbin":          "__bobbin_bash_autocomplete bobbin",
		"usr/share/zsh/vendor-completions/_bobbin":              "#compdef bobbin",
		"usr/share/fish/vendor_completions.d/bobbin.fish":       "complete -c bobbin",
		"usr/share/doc/bobbin/copyright":                        "Apache License",
	} {
		if got, err := os.ReadFile(filepath.Join(root, path)); !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %q (%v)", path, want, err)
		}
	}
	if notices := sh(t, "zcat "+root+"/usr/share/doc/bobbin/NOTICES.gz"); !strings.Contains(notices, "== go.etcd.io/bbolt v") {
		t.Errorf("the notices lack a library:\n%.500s", notices)
	}
	for line := range strings.Lines(stock.Output(t, stock.Command(t, "dpkg-deb", "--contents", deb))) {
		fields := strings.Fields(line)
		mode, owner, path := fields[0], fields[1], fields[5]
		if owner != "root/root" || !slices.Contains([]string{"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}, mode) {
			t.Errorf("%s is %s, and %s's", path, mode, owner)
		}
		if filepath.Base(path) == "yarn" {
			t.Errorf("%s is Hadoop's, or the JavaScript tool's", path)
		}
	}

	first, err := os.ReadFile(deb)
	must(t, err)
	if second, err := os.ReadFile(pack(t, "/bin/true", "v1.2.3")); !bytes.Equal(first, second) {
		t.Errorf("a second build has other bytes (%v)", err)
	}
}

func TestDebVersionsSortAsGoVersionsDo(t *testing.T) {
	t.Parallel()
	earlier := "0~"
	for _, version := range []string{
		"v0.0.0-20260101000000-ffffffffffff", // before any tag
		"v0.0.0-20260102000000-000000000000+dirty",
		"v0.1.0-rc.1",
		"v0.1.0-rc.1.0.20260103000000-ffffffffffff",
		"v0.1.0",
		"v0.1.1-0.20260104000000-ffffffffffff",
		"v0.1.1-rc.1",
	} {
		later := strings.TrimSpace(stock.Output(t, stock.Command(t, "dpkg-deb", "--field", pack(t, "/bin/true", version), "Version")))
		if err := stock.Command(t, "dpkg", "--compare-versions", earlier, "lt", later).Run(); err != nil {
			t.Errorf("%s does not come before %s: %v", earlier, later, err)
		}
		earlier = later
	}
}
