package interop

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/logrelay"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var nodeRequests = []string{
	"", "/info", "/info/", "/apps", "/apps?state=RUNNING", "/apps?state=FINISHED", "/apps?state=running", "/apps?user=eve", "/apps?user=",
	"/apps/{APP}", "/apps/application_1_0001", "/apps/nonsense",
	"/containers", "/containers/{TASK}", "/containers/{NONE}", "/containers/nonsense",
	"/containers/{TASK}/logs", "/containers/{NONE}/logs", "/containers/nonsense/logs", "/containers/container_1_0001_01_000001/logs",
	"/containers/{TASK}/logs/stderr", "/containers/{TASK}/logs/stdout?size=4", "/containers/{TASK}/logs/stdout?size=-7&format=octet-stream",
	"/containers/{TASK}/logs/stdout?format=xml", "/containers/{TASK}/logs/stdout?size=x", "/containers/{TASK}/logs/absent", "/containers/nonsense/logs/stdout",
	"/containerlogs/{TASK}/stderr?format=TEXT",
	"/containers/{TASK}?user.name=eve", "/containers/{TASK}/logs?user.name=eve", "/containers/{TASK}/logs/stdout?user.name=eve",
}

// nodeDifferences match "REQUEST PATH: HADOOP'S VALUE => BOBBIN'S VALUE". docs/logs.md has them too.
var nodeDifferences = map[string]string{
	"an unknown application's logs": `^/containers/container_1_0001_01_000001/logs (status: 503 => 404|.*WebApplicationException" => ".*NotFoundException")$`,
	"a stranger":                    `/logs(/stdout)?\?user.name=eve (status: 50[03] => 403|.*WebApplicationException" => ".*ForbiddenException")$`,
	"a size that is no number":      `\?size=x status: 503 => 400$`,
}

// nodeOwnValues need only have the same type.
var nodeOwnValues = regexp.MustCompile(`Version|Time$|\.message$`)

func (s *logsSite) get(address string, header ...string) (response *http.Response, body string) {
	s.t.Helper()
	if !strings.Contains(address, "user.name=") {
		address += map[bool]string{false: "?", true: "&"}[strings.Contains(address, "?")] + "user.name=" + config.UserName()
	}
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.expand(address), nil)
	must(s.t, err)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	response, err = http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response, string(text)
}

var (
	ofOneCluster = regexp.MustCompile(`_\d{13}_|(127\.0\.0\.1|localhost)(:\d+)?|LogLastModifiedTime:.*|====+`)
	// unordered picks the entries of lists that Hadoop has in no order. It also puts files of its own among the logs.
	unordered = regexp.MustCompile(`(\.containerLogFiles|\.containerLogInfo|\.containerids)\[\d+\]`)
)

// askNode makes each of nodeRequests.
func (s *logsSite) askNode() map[string]restFacts {
	replies := map[string]restFacts{}
	for _, request := range nodeRequests {
		response, body := s.get("http://" + s.task.NodeHTTPAddress + "/ws/v1/node" + request) //nolint:bodyclose // get has
		body = ofOneCluster.ReplaceAllString(body, "…")
		facts := restFacts{"status": strconv.Itoa(response.StatusCode)}
		if json.Valid([]byte(body)) {
			decoder := json.NewDecoder(strings.NewReader(body))
			decoder.UseNumber()
			for path, value := range flatten(s.t, decoder) {
				if unordered.MatchString(path) || nodeOwnValues.MatchString(path) {
					path, value = unordered.ReplaceAllString(path, "${1}[]"), typeOf(value)
				}
				facts[path] = value
			}
		} else if response.StatusCode == http.StatusOK {
			facts["text"] = strconv.Quote(body)
		}
		if response.StatusCode == http.StatusOK {
			facts["content-type"] = strings.ReplaceAll(strings.ToLower(response.Header.Get("Content-Type")), " ", "")
		}
		replies[request] = facts
	}
	return replies
}

func compareNodeReplies(t *testing.T, hadoop, bobbin map[string]restFacts) {
	unseen := maps.Clone(nodeDifferences)
	for _, request := range nodeRequests {
		all := maps.Clone(hadoop[request])
		maps.Copy(all, bobbin[request])
	paths:
		for _, path := range slices.Sorted(maps.Keys(all)) {
			theirs, ours := hadoop[request].at(path), bobbin[request].at(path)
			if theirs == ours {
				continue
			}
			line := request + " " + path + ": " + theirs + " => " + ours
			for name, where := range nodeDifferences {
				if regexp.MustCompile(where).MatchString(line) {
					delete(unseen, name)
					continue paths
				}
			}
			t.Errorf("%.600s", line)
		}
	}
	for name := range unseen {
		t.Errorf("this difference is listed, but is not there: %s", name)
	}
}

// oneContainer stands for an RM that knows it. That spares starting another NodeManager, under Bobbin's.
type oneContainer struct{ report yarn.ContainerReport }

func (c oneContainer) Container(context.Context, source.Caller, yarn.ContainerID) (yarn.ContainerReport, error) {
	return c.report, nil
}

func (oneContainer) Node(yarn.NodeID) (yarn.NodeReport, bool) { return yarn.NodeReport{}, false }

func (oneContainer) Uploaded(context.Context, source.Caller, yarn.ApplicationID, string) (source.Uploaded, error) {
	return source.Uploaded{Known: true, Release: func() {}}, nil
}

// checkRelay wants the same of the RM's log routes, whichever kind of node is behind them.
func (s *logsSite) checkRelay() {
	routes := new(httpd.Mux)
	logrelay.Mount(routes, oneContainer{s.task}, logread.ForDaemon(config.WebSecurity{}))
	rm := httptest.NewServer(routes)
	defer rm.Close()
	for _, c := range []struct {
		path, bytes string
		status      int
		pattern     string
	}{
		{"", "", 200, `{"name":"stdout","size":588895,"modified":"20`},
		{"/stderr", "", 200, "^café \x1b\\[31mred$"},
		{"/stdout", "288888-288893", 206, "^50000\n$"},
		{"/stdout", "-7", 206, "^100000\n$"},
		{"/stdout", "588895-", 416, "^$"},
		{"/stdout/search?q=50000", "", 200, `^{"match":{"offset":288888,"length":5,"text":"50000"}.*\n(.*\n)*.*"done":true}\n$`},
		{"/stdout/search?q=%5E9%2B$&regexp=true&backward=true&limit=1", "", 200, `"text":"99999"`},
		{"/absent", "", 404, "^node {NODE} says: "},
		{"/absent/search?q=a", "", 404, "^node {NODE} says: "},
		{"?user.name=eve", "", 403, `User \[eve\] is not authorized`},
		{"/stdout?user.name=eve", "", 403, `User \[eve\] is not authorized`},
	} {
		response, body := s.get(rm.URL+"/api/v1/containers/{TASK}/logs"+c.path, "Range", "bytes="+c.bytes) //nolint:bodyclose // get has
		if response.StatusCode != c.status || !s.matches(c.pattern, body) {
			s.t.Errorf("relaying %s %s: got %d %.300q", c.path, c.bytes, response.StatusCode, body)
		}
	}
}
