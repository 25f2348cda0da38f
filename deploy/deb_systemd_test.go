//go:build interop

package deploy

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/test/vm"
)

// describeTheVM tells dpkg what is there already. It would otherwise take /usr/bin away with the package.
const describeTheVM = `mkdir -p /var/lib/dpkg/info; cd /var/lib/dpkg
printf '%s\n' /usr /usr/bin /etc >info/base.list
printf '%s\n' 'Package: base' 'Status: install ok installed' 'Version: 1' 'Architecture: all' \
	'Provides: systemd-sysusers' 'Maintainer: none' 'Description: the VM' >status`

func TestDebUnderSystemd(t *testing.T) {
	if !vm.Inside() {
		vm.RunUnderSystemd(t, debianWithPackages(t)...)
		return
	}
	const rm, node = "bobbin-resourcemanager", "bobbin-nodemanager"
	show := func(property string, units ...string) string {
		return strings.Join(strings.Fields(sh(t, "systemctl show --value --property="+property+" "+strings.Join(units, " "))), " ")
	}
	wantStopped := func(when string) {
		t.Helper()
		if states := show("ActiveState", rm, node, "bobbin-containers"); states != "inactive inactive inactive" {
			t.Errorf("after %s, the units are %s", when, states)
		}
	}

	sh(t, describeTheVM)
	sh(t, "dpkg --install /debs/old.deb")
	wantStopped("installing")
	if states := show("UnitFileState", rm, node); states != "disabled disabled" {
		t.Errorf("after installing, the daemons are %s", states)
	}

	offerSmallContainers(t)
	sh(t, `cp -r /etc/bobbin /etc/site
		echo BOBBIN_CONF=/etc/site >>/etc/default/bobbin
		systemctl enable --now `+rm+" "+node)
	app := startApplication(t)
	survivor, stayer := app.start("survivor", "exit 42"), app.start("stayer", "")
	rmPID, nodePID := show("MainPID", rm), show("MainPID", node)
	sh(t, "dpkg --install /debs/new.deb")
	if show("MainPID", rm) == rmPID || show("MainPID", node) == nodePID {
		t.Error("the upgrade left an old daemon running")
	}
	app.finish(survivor, 42)
	sh(t, "grep /etc/site /proc/"+show("MainPID", rm)+"/cmdline; grep /etc/site /proc/"+show("MainPID", node)+"/cmdline")
	if out := sh(t, "bobbin run --conf /etc/site -- echo hello 2>&1"); !strings.Contains(out, "[0] hello") {
		t.Errorf("bobbin run said:\n%s", out)
	}

	sh(t, "test -d /proc/"+stayer.pid+"; dpkg --remove bobbin")
	wantStopped("removal")
	stayer.awaitGone(t)
	sh(t, "test ! -e /usr/bin/bobbin; test -d /var/log/bobbin; test -s /etc/bobbin/yarn-site.xml")

	sh(t, `dpkg --purge bobbin
		test ! -e /etc/bobbin/yarn-site.xml
		test -s /etc/site/yarn-site.xml
		test -s /var/lib/bobbin/resourcemanager/state.db
		test -s /var/lib/bobbin/nodemanager/state.db`)
	if left := sh(t, "find /etc/systemd /var/cache /var/log -name 'bobbin*'"); left != "" {
		t.Errorf("the purge left:\n%s", left)
	}
}

// debianWithPackages is two versions of the package, and as much of the host's Debian as installing them takes.
func debianWithPackages(t *testing.T) []vm.Extra {
	const perlModules = "/usr/lib/x86_64-linux-gnu/perl-base"
	programs := []string{"dpkg", "dpkg-deb", "dpkg-split", "ldconfig", "tar", "rm", "perl", "deb-systemd-helper", "deb-systemd-invoke", "systemd-sysusers"}
	stock.NeedTools(t, programs...)
	binary := filepath.Join(t.TempDir(), "bobbin")
	build := stock.Command(t, "go", "build", "-ldflags=-s", "-o", binary, "../cmd/bobbin")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	stock.Output(t, build)

	extras := []vm.Extra{
		{Path: "/debs/old.deb", From: pack(t, binary, "v1.0.0")},
		{Path: "/debs/new.deb", From: pack(t, binary, "v1.0.1")},
		{Path: "/bin/sh", From: "/bin/sh"}, // busybox's would run its own dpkg and rm
		{Path: perlModules, From: perlModules},
	}
	for _, program := range programs {
		path, err := exec.LookPath(program)
		must(t, err)
		extras = append(extras, vm.Extra{Path: "/bin/" + program, From: path})
	}
	return extras
}
