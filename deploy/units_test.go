// Package deploy tests the files that set Bobbin up as system services.
package deploy

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/test/vm"
	"github.com/bobbin-cluster/bobbin/yarn"
)

//go:embed *.service yarn-site.xml
var files embed.FS

// TestMain lets this binary be installed as bobbin, since the VM has no other.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "bobbin" {
		os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
	}
	m.Run()
}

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
	stock.Await(t, "the last container to end", func() bool {
		_, err := os.Stat("/proc/" + stayer.pid)
		return err != nil
	})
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

// An application is an unmanaged one, with the test as its ApplicationMaster.
type application struct {
	t      *testing.T
	master *client.Master
}

func startApplication(t *testing.T) application {
	ctx := t.Context()
	c, err := client.New(client.Config{Dir: "/etc/bobbin"})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	stock.Await(t, "the node to register", func() bool {
		nodes, _ := c.Nodes(ctx, yarn.NodeRunning)
		return len(nodes) == 1
	})
	id, _, err := c.NewApplication(ctx)
	must(t, err)
	must(t, c.Submit(ctx, yarn.Submission{ID: id, Unmanaged: true}))
	master, err := c.UnmanagedMaster(ctx, id)
	must(t, err)
	t.Cleanup(func() { must(t, master.Close()) })
	_, err = master.Register(ctx, yarn.Endpoint{})
	must(t, err)
	return application{t, master}
}

// A waiter is a running container that does nothing until its gate is written to.
type waiter struct {
	yarn.Container
	gate, pid string
}

func (a application) start(name, then string) waiter {
	a.t.Helper()
	a.master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: 1})
	update := a.next()
	if len(update.Granted) != 1 || len(update.Ended) != 0 {
		a.t.Fatalf("got %+v, want one grant", update)
	}
	w := waiter{Container: update.Granted[0], gate: "/tmp/" + name}
	launch, err := client.Command([]string{"bash", "-c", `mkfifo "$0"; echo $$ >"$0.pid"; read <"$0"; ` + then, w.gate}, nil)
	must(a.t, err)
	must(a.t, a.master.Start(a.t.Context(), w.Container, launch))
	stock.Await(a.t, name+" to start", func() bool {
		line, _ := os.ReadFile(w.gate + ".pid")
		w.pid = strings.TrimSpace(string(line))
		return w.pid != ""
	})
	return w
}

func (a application) finish(w waiter, want yarn.ExitStatus) {
	a.t.Helper()
	sh(a.t, "timeout 60 sh -c 'echo >"+w.gate+"'")
	if ended := a.next().Ended; len(ended) != 1 || ended[0].ID != w.ID || ended[0].ExitStatus != want {
		a.t.Fatalf("got %+v, want %s alone to end, with %d", ended, w.ID, want)
	}
}

func (a application) next() client.Update {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), time.Minute)
	defer cancel()
	for {
		update, err := a.master.Next(ctx)
		must(a.t, err)
		if len(update.Granted)+len(update.Ended) > 0 {
			return update
		}
	}
}

func sh(t *testing.T, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
