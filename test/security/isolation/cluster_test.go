// Package isolation tests what keeps a machine's users, and their secrets, from each other.
// Its daemons are real processes, and its users are accounts that every Debian system has.
package isolation

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can be several users")
	}
}

var addressKeys = []string{
	"yarn.resourcemanager.address", "yarn.resourcemanager.scheduler.address", "yarn.resourcemanager.resource-tracker.address",
	"yarn.resourcemanager.admin.address", "yarn.resourcemanager.webapp.address", "yarn.resourcemanager.webapp.https.address",
	"yarn.nodemanager.address", "yarn.nodemanager.webapp.address", "yarn.nodemanager.webapp.https.address",
}

// A site is the settings of a kerberized cluster of one node, and its daemons once they are started.
type site struct {
	kdc       *stock.KDC
	dir, conf string
	settings  stock.Settings
	rm, node  *stock.Process
}

func newSite(t *testing.T) *site {
	s := &site{kdc: stock.StartKDC(t, ""), dir: stock.OpenDir(t)}
	s.conf = filepath.Join(s.dir, "conf")
	s.settings = s.kdc.Site(t).With(stock.Settings{
		"hadoop.tmp.dir":                              s.dir,
		"yarn.resourcemanager.hostname":               "127.0.0.1",
		"yarn.nodemanager.hostname":                   "127.0.0.1",
		"yarn.nodemanager.resource.memory-mb":         "8192",
		"yarn.nodemanager.resource.cpu-vcores":        "64",
		"yarn.nodemanager.disk-health-checker.enable": "false",
		"yarn.scheduler.minimum-allocation-mb":        "128",

		"yarn.scheduler.capacity.maximum-am-resource-percent":     "1",
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "50",
		"yarn.resourcemanager.connect.retry-interval.ms":          "50",
	})
	for _, key := range addressKeys {
		s.settings[key] = stock.ReserveAddress(t, "127.0.0.1")
	}
	for _, key := range []string{"mapreduce.shuffle.port", "spark.shuffle.service.port"} {
		_, s.settings[key], _ = net.SplitHostPort(stock.ReserveAddress(t, "127.0.0.1"))
	}
	must(t, os.Mkdir(s.conf, 0o755))
	return s
}

func (s *site) writeSettings(t *testing.T) {
	settings, err := config.Load(config.Options{Dir: s.conf, Defaults: s.settings})
	must(t, err)
	must(t, settings.WriteDir(s.conf))
}

// start runs each daemon from a shell, after prelude, and returns once the node has registered.
func (s *site) start(t *testing.T, prelude string) {
	s.writeSettings(t)
	daemon := func(role string) *stock.Process {
		p := stock.StartProcess(t, role, "bash", "-ec", prelude+"\n"+`exec "$@"`, "-", stock.Binary(t), role, "--conf", s.conf, "--log-level", "debug")
		t.Cleanup(func() { must(t, p.Stop()) })
		return p
	}
	s.rm, s.node = daemon("resourcemanager"), daemon("nodemanager")
	stock.Await(t, "the node to register", func() bool {
		if log := s.rm.Log() + s.node.Log(); strings.Contains("\n"+log, "\nbobbin: ") {
			t.Fatal("a daemon did not start")
		}
		return strings.Contains(s.node.Log(), "registered with the ResourceManager")
	})
}

func (s *site) client(t *testing.T, user string) *client.Client {
	return drive.Connect(t, s.conf, "hadoop.security.kerberos.ticket.cache.path="+s.kdc.Kinit(t, user))
}

// An application is an unmanaged one, with the test as its ApplicationMaster.
type application struct {
	site   *site
	user   string
	id     yarn.ApplicationID
	client *client.Client
	master *client.Master
}

func (s *site) submit(t *testing.T, user string) *application {
	a := &application{site: s, user: user, client: s.client(t, user)}
	a.id = drive.Submit(t, a.client, yarn.Submission{Unmanaged: true})
	a.master = drive.Register(t, a.client, a.id, yarn.Endpoint{})
	return a
}

func (a *application) next(t *testing.T) client.Update {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	update, err := a.master.Next(ctx)
	must(t, err)
	return update
}

// start runs a bash script in a container, with the resources, credentials and service data of with.
func (a *application) start(t *testing.T, with yarn.LaunchContext, script string, args ...string) yarn.Container {
	t.Helper()
	a.master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 512, VCores: 1}, Count: 1})
	var granted []yarn.Container
	for len(granted) == 0 {
		granted = a.next(t).Granted
	}
	launch, err := client.Command(append([]string{"bash", "-c", script, "-"}, args...), with.Env)
	must(t, err)
	launch.Resources, launch.Credentials, launch.ServiceData = with.Resources, with.Credentials, with.ServiceData
	must(t, a.master.Start(t.Context(), granted[0], launch))
	return granted[0]
}

// run is start for a script that ends.
func (a *application) run(t *testing.T, with yarn.LaunchContext, script string, args ...string) (end yarn.ContainerStatus, stdout string) {
	t.Helper()
	id := a.start(t, with, script, args...).ID
	for {
		ended := a.next(t).Ended
		if i := slices.IndexFunc(ended, func(s yarn.ContainerStatus) bool { return s.ID == id }); i >= 0 {
			return ended[i], a.stdout(id)
		}
	}
}

// output is run for a script that must succeed.
func (a *application) output(t *testing.T, script string, args ...string) string {
	t.Helper()
	end, stdout := a.run(t, yarn.LaunchContext{}, script, args...)
	if end.ExitStatus != 0 {
		t.Fatalf("%s's container ended with %d: %s", a.user, end.ExitStatus, end.Diagnostics)
	}
	return stdout
}

func (a *application) logDir(id yarn.ContainerID) string {
	return fmt.Sprintf("%s/logs/userlogs/%s/%s", a.site.dir, a.id, id)
}

func (a *application) stdout(id yarn.ContainerID) string {
	text, _ := os.ReadFile(a.logDir(id) + "/stdout") // one that never ran has none
	return string(text)
}
