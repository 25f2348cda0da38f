// Package web_test tries the daemons' web ports with a real KDC, curl, keytool and Hadoop's Java client.
package web_test

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.Main(m) }

const (
	ticketCache = "hadoop.security.kerberos.ticket.cache.path"
	httpAuth    = "hadoop.http.authentication."
	greeting    = "for alice's eyes"
)

var must = check.OK

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A site has ACLs, and lets hue act for alice and bob.
type site struct {
	kdc     *stock.KDC
	confDir string
	// rm is the web port's URL, once it is known.
	rm      string
	tickets map[string]string
	// curlOptions are for each call of curl.
	curlOptions []string
}

func newSite(t *testing.T) *site {
	stock.NeedTools(t, "curl")
	return &site{kdc: stock.StartKDC(t, ""), tickets: map[string]string{}}
}

// settings leaves out a key that is given as "".
func (s *site) settings(t *testing.T, overrides stock.Settings) stock.Settings {
	settings := s.kdc.Site(t).With(stock.Settings{
		"yarn.acl.enable": "true", "yarn.admin.acl": "yarn", "yarn.scheduler.capacity.root.acl_administer_queue": "yarn",
		"hadoop.proxyuser.hue.users": "alice,bob", "hadoop.proxyuser.hue.hosts": "127.0.0.1",
	}).With(overrides)
	for key, value := range settings {
		if value == "" {
			delete(settings, key)
		}
	}
	return settings
}

func (s *site) start(t *testing.T, overrides stock.Settings) *site {
	s.confDir = testcluster.Start(t, s.settings(t, overrides)).ConfDir
	// The settings name a relay, which would hide a caller's address.
	alice := s.as(t, "alice")
	rm := ipc.NewClient(alice.Security.Client(ipc.ClientConfig{User: "alice", Address: alice.ClientAddresses[0].String(), Protocol: protocol.Client}))
	metrics, err := protocol.GetMetrics.Call(t.Context(), rm, &pb.Empty{})
	must(t, cmp.Or(err, rm.Close()))
	s.rm = alice.Web.Scheme() + "://" + metrics.GetWebAddress()
	return s
}

func (s *site) load(t *testing.T) *config.Settings {
	settings, err := config.Load(config.Options{Dir: s.confDir})
	must(t, err)
	return settings
}

func (s *site) setting(t *testing.T, key string) string {
	return drive.Setting(t, s.confDir, key)
}

// ticket is the path of a user's ticket cache. That of "" does not exist.
func (s *site) ticket(t *testing.T, user string) string {
	if user != "" && s.tickets[user] == "" {
		s.tickets[user] = s.kdc.Kinit(t, user)
	}
	return cmp.Or(s.tickets[user], filepath.Join(t.TempDir(), "none"))
}

// as gives the settings of a user's commands.
func (s *site) as(t *testing.T, user string) config.Client {
	settings, err := s.load(t).With("the test", map[string]string{ticketCache: s.ticket(t, user)}).Client()
	must(t, err)
	return settings
}

type answer struct {
	t      *testing.T
	asked  string
	status int
	header http.Header
	body   string
}

func (a answer) want(status int, phrases ...string) answer {
	a.t.Helper()
	if a.status != status || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(a.body, p) }) {
		a.t.Errorf("%s\n got %d %.1500q\nwant %d %q", a.asked, a.status, a.body, status, phrases)
	}
	return a
}

func (a answer) lacks(phrases ...string) {
	a.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(a.body, phrase) {
			a.t.Errorf("%s: the answer has %q:\n%.1500s", a.asked, phrase, a.body)
		}
	}
}

// curl negotiates as a user. It gives no header.
func (s *site) curl(t *testing.T, user string, args ...string) answer {
	t.Helper()
	cmd := stock.Command(t, "curl", slices.Concat([]string{"-q", "-sS", "--noproxy", "*", "--negotiate", "-u", ":", "-w", "\n%{http_code}"}, s.curlOptions, args)...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+s.kdc.Conf, "KRB5CCNAME="+s.ticket(t, user))
	output := strings.TrimSpace(stock.Output(t, cmd))
	status, err := strconv.Atoi(output[len(output)-3:])
	must(t, err)
	return answer{t: t, asked: user + ": curl " + strings.Join(args, " "), status: status, body: output[:len(output)-3]}
}

// call takes "METHOD URL [BODY]", and headers as "Name: value". It follows no redirect.
func call(t *testing.T, transport http.RoundTripper, line string, headers ...string) answer {
	t.Helper()
	words := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(t.Context(), words[0], words[1], strings.NewReader(words[2]))
	must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := transport.RoundTrip(request)
	must(t, err)
	var body bytes.Buffer
	_, err = body.ReadFrom(response.Body)
	must(t, cmp.Or(err, response.Body.Close()))
	return answer{t, line, response.StatusCode, response.Header, body.String()}
}

func plain() *http.Transport { return &http.Transport{DisableKeepAlives: true} }

// An application is alice's, and vic may view it. The test is its ApplicationMaster, whose page shows what it was sent.
type application struct {
	id        yarn.ApplicationID
	client    *client.Client
	master    *client.Master
	container yarn.ContainerReport
	// node is the URL of its container's web port.
	node string
}

func echo(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", cmp.Or(map[string]string{".js": "text/javascript", ".png": "image/png"}[filepath.Ext(r.URL.Path)], "text/html"))
	_, _ = io.WriteString(w, r.Method+" "+r.RequestURI+"\n")
	_ = r.Header.Write(w)
}

// run returns once a container has written the greeting.
func (s *site) run(t *testing.T) *application { return s.runWith(t, echo) }

func (s *site) runWith(t *testing.T, pages http.HandlerFunc) *application {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	c := drive.Connect(t, s.confDir, ticketCache+"="+s.ticket(t, "alice"))
	a := &application{client: c}
	page := httptest.NewServer(pages)
	t.Cleanup(page.Close)
	a.id = drive.Submit(t, c, yarn.Submission{Unmanaged: true, AMLaunch: yarn.LaunchContext{ViewACL: "vic"}})
	a.master = drive.Register(t, c, a.id, yarn.Endpoint{TrackingURL: page.URL})

	a.master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: 1})
	var update client.Update
	for len(update.Granted) == 0 {
		var err error
		update, err = a.master.Next(ctx)
		must(t, err)
	}
	written := filepath.Join(stock.OpenDir(t), "written")
	launch, err := client.Command([]string{"bash", "-c", `echo "$1"; touch "$2"; while [ -e "$2" ]; do sleep 0.2; done`, "-", greeting, written}, nil)
	must(t, err)
	launch.ViewACL = "vic"
	must(t, a.master.Start(ctx, update.Granted[0], launch))
	stock.Await(t, "the container to write", func() bool { _, err := os.Stat(written); return err == nil })
	a.container, err = c.Container(ctx, update.Granted[0].ID)
	must(t, err)
	link, err := url.Parse(a.container.LogURL)
	must(t, err)
	a.node = link.Scheme + "://" + link.Host
	return a
}

// stdout is a path on both daemons.
func (a *application) stdout() string {
	return "/api/v1/containers/" + a.container.ID.String() + "/logs/stdout"
}
