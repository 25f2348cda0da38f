// Package logs has stock NodeManagers aggregate logs to real HDFS, and reads them with the stock `yarn logs`, with Bobbin's, and through the pages.
package logs

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK

// zone is neither UTC nor a whole number of hours from it, so that a time in the wrong zone shows.
const zone = "TZ=Asia/Kolkata"

// A site aggregates to /logs in HDFS, with ACLs on. Its applications are ann's.
type site struct {
	*stock.Cluster
	t    *testing.T
	hdfs *stock.HDFS
	web  string
	// names stand in lines and patterns as {NAME}.
	names map[string]string

	toStock   io.Writer
	fromStock *bufio.Reader
}

func startSite(t *testing.T, ofRM, ofNodes stock.Implementation, nodes int, settings stock.Settings) *site {
	s := &site{t: t, hdfs: stock.StartHDFS(t, stock.HDFSOptions{}), names: map[string]string{}}
	classes := stock.Compile(t, "../../interop/java/commands")
	s.hdfs.Run(t, "dfs", "-mkdir", "/logs")
	s.hdfs.Run(t, "dfs", "-chmod", "1777", "/logs")
	// The nodes need the log server's address before the harness has chosen the ResourceManager's, so this stands in between.
	logServer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+s.web+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}))
	s.Cluster = stock.StartMixedCluster(t, ofRM, ofNodes, nodes, stock.Settings{
		"yarn.log-aggregation-enable": "true", config.RemoteLogDirKey: s.hdfs.URL + "/logs", "yarn.acl.enable": "true", "yarn.admin.acl": "ops",
		"yarn.log.server.url": "http://" + logServer.Listener.Addr().String() + config.LogServerPath,
	}.With(settings))
	s.findWeb()
	logServer.Start()
	t.Cleanup(logServer.Close)

	cmd := classes.With(s.ConfDir).Java(t, "-Duser.language=en", "-Duser.country=US", "Commands")
	cmd.Env = append(cmd.Environ(), zone, "HADOOP_USER_NAME=ann")
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
	s.toStock, s.fromStock = in, bufio.NewReader(out)

	s.AwaitListening(t)
	s.await("node -list", fmt.Sprintf("(?s)(RUNNING.*){%d}", nodes))
	return s
}

func (s *site) findWeb() {
	s.web = drive.Setting(s.t, s.ConfDir, "yarn.resourcemanager.webapp.address")
}

func (s *site) expand(text string) string {
	for name, value := range s.names {
		text = strings.ReplaceAll(text, "{"+name+"}", value)
	}
	return text
}

func (s *site) matches(pattern, text string) bool {
	return regexp.MustCompile(s.expand(pattern)).MatchString(text)
}

// said is what came of a command.
type said struct {
	stdout, stderr string
	status         int
}

func (s *site) stock(line string) said {
	s.t.Helper()
	_, _ = io.WriteString(s.toStock, strings.ReplaceAll(s.expand(line), " ", "\t")+"\n") // a failure shows below
	next := func() string {
		text, err := s.fromStock.ReadString(0)
		must(s.t, err)
		return strings.TrimSuffix(text, "\x00")
	}
	stdout, stderr := next(), next()
	status, err := strconv.Atoi(next())
	must(s.t, err)
	return said{stdout, stderr, status}
}

func (s *site) ours(user, line string, more ...string) said {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), stock.Binary(s.t), append(strings.Fields(s.expand(line)), more...)...)
	cmd.Env = append(cmd.Environ(), zone, "HADOOP_USER_NAME="+user, "YARN_CONF_DIR="+s.ConfDir, "GORACE=atexit_sleep_ms=0")
	stdout, stderr, status := drive.Run(s.t, cmd)
	return said{stdout, stderr, status}
}

func (s *site) await(line, pattern string) {
	s.t.Helper()
	var got said
	defer func() {
		if !s.matches(pattern, got.stdout) {
			s.t.Logf("the last answer was %.2000q", fmt.Sprint(got))
		}
	}()
	stock.Await(s.t, line+" to print "+pattern, func() bool {
		got = s.ours("ann", line)
		return s.matches(pattern, got.stdout)
	})
}

// same wants both commands to give the status, and to print the very same match of the pattern.
func (s *site) same(options string, status int, pattern string) {
	s.t.Helper()
	theirs, ours := s.stock("logs "+options), s.ours("ann", "logs "+options)
	if theirs.status != status || ours.status != status || theirs.stdout != ours.stdout || !s.matches(pattern, ours.stdout) {
		s.t.Errorf("logs %s: want %d and %s; Hadoop's gave %d and ours %d\n(-Hadoop's +ours)\n%.3000s\nours printed %.600q\n%s\nHadoop's logged %.2000s",
			options, status, pattern, theirs.status, ours.status, cmp.Diff(theirs.stdout, ours.stdout), ours.stdout, ours.stderr, theirs.stderr)
	}
}

// call follows redirects. An address that starts with a slash is on the ResourceManager.
func (s *site) call(method, address, body string) (status int, reply string) {
	s.t.Helper()
	if address = s.expand(address); strings.HasPrefix(address, "/") {
		address = "http://" + s.web + address
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, address, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(text)
}

func (s *site) wantPage(address string, status int, pattern string) {
	s.t.Helper()
	if got, reply := s.call(http.MethodGet, address, ""); got != status || !s.matches(pattern, reply) {
		s.t.Errorf("%s: want %d and %s; got %d %.1000q", address, status, pattern, got, reply)
	}
}

// run runs a job of three tasks to its end, as {APP}, with {AM} and {TASK}.
func (s *site) run(script string) {
	s.t.Helper()
	got := s.ours("ann", "run -D bobbin.run.staging-dir="+stock.OpenDir(s.t)+" --detach -n 3 --memory 256m --", "bash", "-c", script)
	id, err := yarn.ParseApplicationID(strings.TrimSpace(got.stdout))
	if err != nil {
		s.t.Fatalf("%+v", got)
	}
	s.names["APP"] = id.String()
	s.awaitUploads("{APP}")
	containers := regexp.MustCompile(`container_\w+`).FindAllString(s.ours("ann", "logs {APP} -show_container_log_info").stdout, -1)
	if slices.Sort(containers); len(containers) < 4 {
		s.t.Fatalf("the containers are %v", containers)
	}
	s.names["AM"], s.names["TASK"] = containers[0], containers[len(containers)-1]
}

func (s *site) awaitUploads(app string) {
	s.t.Helper()
	s.await("application -status "+app, "Log Aggregation Status : SUCCEEDED")
}

// submit has a script run as the ApplicationMaster of {NAME}, which bob may view, with a log aggregation context.
func (s *site) submit(name, script string, attempts int, context map[string]string) {
	s.t.Helper()
	_, reply := s.call(http.MethodPost, "/ws/v1/cluster/apps/new-application?user.name=ann", "")
	s.names[name] = regexp.MustCompile(`application_\w+`).FindString(reply)
	type object = map[string]any
	body, err := json.Marshal(object{
		"application-id": s.names[name], "max-app-attempts": attempts, "resource": object{"memory": 256, "vCores": 1}, "log-aggregation-context": context,
		"am-container-spec": object{
			"commands":         object{"command": "cd <LOG_DIR>; " + script},
			"application-acls": object{"entry": []object{{"key": "VIEW_APP", "value": "bob"}}},
		},
	})
	must(s.t, err)
	if status, reply := s.call(http.MethodPost, "/ws/v1/cluster/apps?user.name=ann", string(body)); status != http.StatusAccepted {
		s.t.Fatalf("%d %s", status, reply)
	}
}

// dirOf is where an application's logs are written.
func (s *site) dirOf(name string) string {
	app := s.names[name]
	return "/logs/ann/bucket-logs-tfile/" + app[len(app)-4:] + "/" + app
}
