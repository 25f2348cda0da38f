package deploy

import (
	"embed"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/test/vm"
	"github.com/bobbin-cluster/bobbin/yarn"
)

//go:embed *.service yarn-site.xml
var files embed.FS

func TestUnits(t *testing.T) {
	if !vm.RunUnderSystemd(t) {
		return
	}
	install(t)
	if complaints := sh(t, "systemd-analyze verify --man=no /etc/systemd/system/bobbin-*.service"); complaints != "" {
		t.Errorf("systemd-analyze says:\n%s", complaints)
	}
	sh(t, "systemctl enable --now bobbin-resourcemanager bobbin-nodemanager")
	app := startApplication(t)
	hog := app.start("hog", "exec dd if=/dev/zero of=/dev/null bs=512M")
	neighbour := app.start("neighbour", "exit 42")
	stayer := app.start("stayer", "")

	for _, restart := range []string{
		"systemctl restart bobbin-nodemanager",
		"systemctl kill --kill-who=main --signal=KILL bobbin-nodemanager",
		"systemctl daemon-reload && systemctl restart bobbin-nodemanager",
	} {
		const mainPID = "systemctl show --value --property=MainPID bobbin-nodemanager"
		before := sh(t, mainPID)
		sh(t, restart)
		stock.Await(t, "a new node after "+restart, func() bool {
			now := sh(t, mainPID)
			return now != before && now != "0"
		})
		if status, err := app.master.Status(t.Context(), hog.Container); err != nil || status.State != yarn.ContainerRunning {
			t.Fatalf("after %s, the container is %+v, %v", restart, status, err)
		}
	}

	cgroup := strings.TrimPrefix(sh(t, "cat /proc/"+hog.pid+"/cgroup"), "0::")
	if limit := sh(t, "cat /sys/fs/cgroup"+cgroup+"/memory.max"); limit != fmt.Sprint(128<<20) || !strings.Contains(cgroup, "/bobbin-containers.service/") {
		t.Errorf("the container is in %s, with a limit of %s", cgroup, limit)
	}
	app.finish(hog, yarn.ExitPhysicalMemory)
	app.finish(neighbour, 42)
	app.finish(app.start("newcomer", "exit 7"), 7)

	sh(t, "systemctl restart bobbin-resourcemanager")
	app.finish(app.start("latecomer", "exit 8"), 8)

	sh(t, "test -d /proc/"+stayer.pid+" && systemctl stop bobbin-containers")
	stayer.awaitGone(t)
	if state := sh(t, "systemctl show --value --property=ActiveState bobbin-nodemanager"); state != "inactive" {
		t.Errorf("the node is %s without its containers' unit", state)
	}
}

// install does as the README says for a machine without the package.
func install(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	must(t, os.CopyFS("/tmp/deploy", files))
	sh(t, `cd /tmp/deploy
		mkdir -p /usr/local/bin /etc/bobbin
		cp `+self+` /usr/local/bin/bobbin
		echo bobbin:x:900:900::/:/bin/false >>/etc/passwd
		cp yarn-site.xml /etc/bobbin
		cp *.service /etc/systemd/system
		systemctl daemon-reload`)
	offerSmallContainers(t)
}

func offerSmallContainers(t *testing.T) {
	must(t, os.WriteFile("/etc/bobbin/core-site.xml", []byte(`<configuration>
		<property><name>yarn.resourcemanager.hostname</name><value>127.0.0.1</value></property>
		<property><name>yarn.scheduler.minimum-allocation-mb</name><value>128</value></property>
		</configuration>`), 0o644))
}
