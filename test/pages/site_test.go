package pages

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/test/browser"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/sim"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A site is a cluster of Bobbin's daemons.
type site struct {
	*stock.Cluster
	t *testing.T
	// url is that of the ResourceManager's web port, and admin its port for rmadmin.
	url, admin string
	ports      sim.Addresses
}

// startSite returns once the nodes, of 4 GiB, have registered.
func startSite(t *testing.T, nodes int, settings stock.Settings) *site {
	t.Helper()
	c := stock.StartCluster(t, stock.Bobbin, nodes, stock.Settings{
		"yarn.nodemanager.resource.memory-mb": "4096", "yarn.nodemanager.resource.cpu-vcores": "8",
	}.With(settings))
	c.AwaitListening(t)
	rm := settingsIn(t, c.ConfDir)
	s := &site{c, t, "http://" + rm.WebAddress.String(), rm.AdminAddress.String(), sim.Addresses{
		Clients: rm.ClientAddress.String(), Masters: rm.SchedulerAddress.String(), Nodes: rm.TrackerAddress.String(),
	}}
	s.awaitPage("/cluster/nodes", fmt.Sprintf("All <small>%d<", nodes))
	return s
}

func settingsIn(t *testing.T, dir string) config.ResourceManager {
	t.Helper()
	_, err := os.Stat(filepath.Join(dir, "yarn-site.xml"))
	must(t, err) // or the addresses would be the defaults, which may be another cluster's
	loaded, err := config.Load(config.Options{Dir: dir})
	must(t, err)
	settings, err := loaded.ResourceManager()
	must(t, err)
	return settings
}

func (s *site) get(path string) (status int, body string) {
	s.t.Helper()
	return drive.Get(s.t, s.url+path)
}

func (s *site) getJSON(path string, into any) {
	s.t.Helper()
	status, body := s.get(path)
	if status != http.StatusOK {
		s.t.Fatalf("%s: status %d: %s", path, status, body)
	}
	must(s.t, json.Unmarshal([]byte(body), into))
}

func (s *site) awaitPage(path, want string) {
	s.t.Helper()
	stock.Await(s.t, fmt.Sprintf("%s to have %q", path, want), func() bool {
		_, body := s.get(path)
		return strings.Contains(body, want)
	})
}

// run submits a job of `bobbin run`, and returns its application's id.
func (s *site) run(user, name, flags string, command ...string) string {
	s.t.Helper()
	args := append([]string{"run", "--conf", s.ConfDir, "--detach", "--name", name}, strings.Fields(flags)...)
	cmd := stock.BobbinCommand(s.t, append(append(args, "--"), command...)...)
	cmd.Env = append(cmd.Environ(), "HADOOP_USER_NAME="+user)
	return strings.TrimSpace(stock.Output(s.t, cmd))
}

// awaitState takes the word that pages have for it.
func (s *site) awaitState(app, user, state string) {
	s.t.Helper()
	stock.Await(s.t, app+" to be "+state, func() bool {
		_, body := s.get("/cluster/apps?q=" + app + "&user.name=" + user)
		return strings.Contains(body, "<span>"+state+"</span>")
	})
}

func (s *site) simulate() *sim.Cluster {
	played := sim.New(s.ports)
	s.t.Cleanup(func() { must(s.t, played.Close()) })
	return played
}

// serve starts an unmanaged application that has a page, and returns that page's path through the proxy too.
func (s *site) serve(trackingURL string) (app *sim.App, home string) {
	s.t.Helper()
	app, err := s.simulate().Submit(s.t.Context(), sim.Job{User: "ann", TrackingURL: trackingURL, Submission: yarn.Submission{Unmanaged: true}})
	must(s.t, err)
	stock.Await(s.t, "it to register", func() bool {
		_, err := app.Heartbeat(s.t.Context())
		must(s.t, err)
		return app.Running()
	})
	return app, "/proxy/" + app.ID().String() + "/"
}

// containerOf is the id of a container of an application's first attempt.
func containerOf(app string, number int) string {
	return fmt.Sprintf("container_%s_01_%06d", strings.TrimPrefix(app, "application_"), number)
}

func evaluate[T any](tab *browser.Tab, expression string) T {
	return browser.Get(tab, chromedp.Evaluate[T](expression))
}

func wantNoComplaints(t *testing.T, tab *browser.Tab, where string) {
	t.Helper()
	if complaints := tab.Complaints(); len(complaints) > 0 {
		t.Errorf("%s: the browser complained of %q", where, complaints)
	}
}
