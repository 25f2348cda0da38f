package rest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Replies are compared with Hadoop's in test/interop. These tests are of what is read, and of what no real cluster does on demand.

// stub has one application, which it lists so many times before it fails. Any other call panics.
type stub struct {
	Cluster
	listed    int
	failure   error
	submitted *pb.Submission
}

var someApplication = func() source.Application {
	id, size := yarn.ApplicationID{ClusterTimestamp: 1700000000000, Sequence: 1}, yarn.Resources{MemoryMiB: 1024, VCores: 1}
	attempt := yarn.AttemptID{Application: id, Number: 1}
	return source.Application{
		ApplicationReport: yarn.ApplicationReport{
			ID: id, Attempt: attempt, Name: "nightly", User: "alice", Queue: "root.default", Type: "SPARK", Tags: []string{"etl"},
			State: yarn.ApplicationRunning, FinalStatus: yarn.FinalUndefined, Submitted: time.Now(), AM: yarn.Endpoint{Host: "127.0.0.1", Port: 7077},
			Diagnostics: "It waits for <memory:1024, vCores:1>.\nThe queue is full.",
		},
		Master:   cluster.MasterPlace{Container: yarn.ContainerID{Attempt: attempt, Sequence: 1}, Node: yarn.NodeID{Host: "127.0.0.1", Port: 8041}, HTTPAddress: "127.0.0.1:8042"},
		Standing: &sched.Standing{Portions: []sched.Portion{{AMs: size}}, Requests: []yarn.ResourceRequest{{Location: "*", Size: size, Count: 1}}},
	}
}()

func (*stub) Info() source.Info { return source.Info{} }
func (*stub) Site() Site        { return Site{Submissions: true} }

func (*stub) Application(context.Context, source.Caller, yarn.ApplicationID) (source.Application, error) {
	return someApplication, nil
}

func (s *stub) Applications(_ context.Context, _ source.Caller, _ source.Query, sink source.Sink[source.Application]) error {
	for range s.listed {
		if sink.Add(someApplication); sink.Full() {
			if err := sink.Flush(); err != nil {
				return err
			}
		}
	}
	return s.failure
}

func (s *stub) Submit(_ context.Context, _ source.Caller, m *pb.Submission) error {
	s.submitted = m
	return nil
}

func (*stub) IssueToken(_ context.Context, caller source.Caller, renewer string) (yarn.Token, time.Time, error) {
	return token.Delegation{Owner: caller.User, Renewer: renewer}.Sign(token.Key{}), time.Now(), nil
}

func (s *stub) ask(method, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	New(s).ServeHTTP(w, httptest.NewRequestWithContext(context.Background(), method, Prefix+path, strings.NewReader(body)))
	return w
}

func TestFilters(t *testing.T) {
	for text, want := range map[string]source.Query{
		"": {},
		"states=&user=&queue=&finalStatus=&startedTimeEnd=&applicationTags=,": {},
		"state=running&states=+Failed+,RUNNING&states=new":                    {States: []yarn.ApplicationState{"RUNNING", "FAILED", "NEW"}},
		"user=a,b&queue=root.q&name=&finalStatus=ended":                       {Users: []string{"a,b"}, Queues: []string{"root.q"}, Name: new(""), FinalStatus: "ENDED"},
		"applicationTypes=A,+b&applicationTypes=c&applicationTags=x%3Dy":      {Types: []string{"A", "b", "c"}, Tags: []string{"x=y"}},
		"startedTimeBegin=5&startedTimeEnd=5&finishedTimeEnd=0":               {Started: source.Span{From: 5, To: new(int64(5))}, Finished: source.Span{To: new(int64(0))}},
		// An end that is no end must not cost a search.
		"finishedTimeBegin=0&finishedTimeEnd=9223372036854775807": {},
	} {
		values, _ := url.ParseQuery(text)
		got, limit, err := parseQuery(values)
		if diff := cmp.Diff(want, got); err != nil || limit != 0 || diff != "" {
			t.Errorf("%q gave the limit %d and %v:\n%s", text, limit, err, diff)
		}
	}
}

func TestBadInput(t *testing.T) {
	const app, secret = "/apps/application_1700000000000_0001", "sesame"
	launching := func(spec string) string {
		return `{"application-id":"application_1700000000000_0002","am-container-spec":` + spec + `}`
	}
	resource := func(value string) string {
		return launching(`{"local-resources":{"entry":{"key":"job","value":` + value + `}}}`)
	}
	for _, c := range []struct {
		request, body string
		status        int
		words         string
	}{
		{"GET /apps?user=%zz", "", 400, "query cannot be read"},
		{"GET /apps?user=a;state=RUNNING", "", 400, "query cannot be read"},
		{"GET /apps?limit=-1", "", 400, "greater then 0"},
		{"GET /apps?limit=99999999999999999999", "", 400, "must be a number"},
		{"GET /apps?states=" + strings.Repeat("x", 50_000), "", 400, "Invalid application-state xxx"},
		{"GET /apps/" + strings.Repeat("9", 50_000), "", 400, "999"},
		{"GET /apps/new-application", "", 405, "takes POST"},
		{"GET /reservation/list", "", 404, "does not serve"},
		{"GET /nodes/host:port/get-labels", "", 400, "Invalid NodeId"},
		{"POST /containers/container_1700000000000_0001_01_000001/signal/HUP", "", 400, "OUTPUT_THREAD_DUMP, "},

		{"PUT " + app + "/state", "", 400, "not JSON"},
		{"PUT " + app + "/state", "null", 400, "Only 'KILLED'"},
		{"PUT " + app + "/state", `{"state":"KILLED"} {}`, 400, "at byte 20"},
		{"PUT " + app + "/state", `{"state":"KILLED","diagnostics":"` + strings.Repeat("x", maxChangeBytes) + `"}`, 413, "64 KiB"},
		{"PUT " + app + "/queue", `{}`, 400, `needs a "queue"`},
		{"PUT " + app + "/queue", `{"queue":["a"]}`, 400, `at "Queue"`},
		{"PUT " + app + "/priority", `{"priority":null}`, 400, `needs a "priority"`},
		{"PUT " + app + "/priority", `{"priority":4294967296}`, 400, `at "Priority"`},
		{"PUT " + app + "/priority", `{"priority":""}`, 400, `at "Priority"`},
		{"PUT " + app + "/timeout", `{"type":"LIFETIME"}`, 400, `needs a "timeout"`},

		{"POST /apps", `{}`, 400, "Could not parse application id"},
		{"POST /apps", strings.Repeat(" ", maxSubmissionBytes+1), 413, "4096 KiB"},
		{"POST /apps", launching(strings.Repeat("[", 1<<20)), 400, "nested too deeply"},
		{"POST /apps", launching(`{"environment":{"entry":[` + strings.Repeat("{},", maxItems) + `{}]}}`), 400, "10000 items"},
		{"POST /apps", launching(`{"environment":{` + strings.Repeat(`"entry":{},`, maxItems) + `"entry":{}}}`), 400, "10000 items"},
		{"POST /apps", launching(`{"environment":{"entry":{"key":"A","value":` + secret + `}}}`), 400, "not JSON"},
		{"POST /apps", launching(`{"environment":"` + secret + `"}`), 400, `at "am-container-spec.Environment"`},
		{"POST /apps", launching(`{"credentials":{"secrets":{"entry":{"key":"db","value":"` + secret + `!"}}}}`), 400, `"db" is not in base64`},
		{"POST /apps", launching(`{"credentials":{"tokens":{"entry":{"key":"fs","value":"` + secret + `"}}}}`), 400, `"fs" is not in Hadoop's format`},
		{"POST /apps", launching(`{"service-data":{"entry":{"key":"shuffle","value":"` + secret + `!"}}}`), 400, `"shuffle" is not in base64`},
		{"POST /apps", launching(`{"application-acls":{"entry":{"key":"VIEW"}}}`), 400, "VIEW_APP, MODIFY_APP"},
		{"POST /apps", resource(`{"resource":"ftp://me:` + secret + `@host:port/job"}`), 400, `"job" needs`},
		{"POST /apps", resource(`{"resource":"file:///job","visibility":"PUBLIC"}`), 400, "ARCHIVE, FILE, PATTERN"},
	} {
		s := &stub{}
		method, path, _ := strings.Cut(c.request, " ")
		w := s.ask(method, path, c.body)
		var reply struct{ RemoteException struct{ Message string } }
		err := json.Unmarshal(w.Body.Bytes(), &reply)
		if message := reply.RemoteException.Message; err != nil || w.Code != c.status || !strings.Contains(message, c.words) ||
			strings.Contains(message, secret) || len(message) > 500 || s.submitted != nil {
			t.Errorf("%.100s with %.100s gave %d: %.600s", c.request, c.body, w.Code, w.Body)
		}
	}
}

func TestASubmissionInJerseysLooseForms(t *testing.T) {
	s := &stub{}
	w := s.ask(http.MethodPost, "/apps/", `{
		"application-id": "application_1700000000000_0002", "application-name": 2024, "queue": "etl", "priority": "3", "unmanaged-AM": "false",
		"max-app-attempts": "2", "keep-containers-across-application-attempts": true, "attempt-failures-validity-interval": 60000,
		"resource": {"memory": "512", "vCores": 2}, "application-tags": {"tag": "one"}, "log-aggregation-context": {"log-include-pattern": ".*"},
		"app-node-label-expression": "ssd", "am-container-node-label-expression": "gpu",
		"am-container-spec": {
			"commands": {"command": ["./master", 5]},
			"environment": {"entry": {"key": "A", "value": 1.5}, "entry": [{"key": "B", "value": true}, {"key": "C", "value": "\"c\""}]},
			"local-resources": {"entry": [{"key": "job", "value": {"resource": "file:///a%20b.zip", "type": "ARCHIVE", "visibility": "PUBLIC", "size": "7", "timestamp": 1000}}]},
			"service-data": {"entry": [{"key": "standard", "value": "+/8="}, {"key": "url", "value": "-_8"}, {"key": "none", "value": ""}]},
			"credentials": {"tokens": {"entry": {"key": "t", "value": "AWkBcAFrAXM"}}, "secrets": null},
			"application-acls": {"entry": [{"key": "VIEW_APP", "value": "bob"}, {"key": "MODIFY_APP", "value": " staff"}]}}}`)
	if w.Code != http.StatusAccepted {
		t.Fatal(w.Body)
	}
	want := yarn.Submission{
		ID: yarn.ApplicationID{ClusterTimestamp: 1700000000000, Sequence: 2}, Name: "2024", Queue: "etl", Priority: 3, Tags: []string{"one"},
		MaxAttempts: 2, KeepContainers: true, FailureWindow: time.Minute, AMSize: yarn.Resources{MemoryMiB: 512, VCores: 2}, Label: "ssd", AMLabel: "gpu",
		AMLaunch: yarn.LaunchContext{
			Commands: []string{"./master", "5"}, Env: map[string]string{"A": "1.5", "B": "true", "C": `"c"`},
			Resources:   map[string]yarn.LocalResource{"job": {URL: url.URL{Scheme: "file", Path: "/a b.zip"}, Type: "ARCHIVE", Visibility: "PUBLIC", Size: 7, Modified: time.Unix(1, 0)}},
			ServiceData: map[string][]byte{"standard": {0xfb, 0xff}, "url": {0xfb, 0xff}},
			Credentials: []byte("HDTS\x00\x01\x01t\x01i\x01p\x01k\x01s\x00"),
			ViewACL:     "bob", ModifyACL: " staff",
		},
	}
	if diff := cmp.Diff(want, s.submitted.Yarn()); diff != "" {
		t.Error(diff)
	}
	if logs := s.submitted.GetLogAggregationContext(); logs == nil || logs.IncludePattern == nil || logs.RolledLogsExcludePattern != nil {
		t.Errorf("the log aggregation context is %v", logs)
	}
	if launch := s.submitted.GetAmContainerSpec(); launch.ACL(pb.AccessType_ACCESS_TYPE_VIEW_APP) != "bob" || launch.ACL(pb.AccessType_ACCESS_TYPE_MODIFY_APP) != " staff" {
		t.Errorf("the lists are %v", launch.GetApplicationAcls())
	}
}

func TestAListingThatFailsCannotPassForWhole(t *testing.T) {
	failure := errors.New("the store has gone")
	if w := (&stub{listed: 1, failure: failure}).ask(http.MethodGet, "/apps", ""); w.Code != http.StatusServiceUnavailable || !json.Valid(w.Body.Bytes()) {
		t.Errorf("an early failure gave %d: %s", w.Code, w.Body)
	}
	server := httptest.NewServer(New(&stub{listed: 1000, failure: failure}))
	defer server.Close()
	response, err := server.Client().Get(server.URL + Prefix + "/apps") //nolint:noctx // the server ends it
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // only read
	if size, err := io.Copy(io.Discard, response.Body); size == 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a late failure gave %d bytes and %v", size, err)
	}
}

func TestADocumentIsJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "text")
		number := rapid.Float32().Draw(t, "number")
		var d document
		d.object("", func() {
			d.text("Text", text)
			d.float("Number", number)
			d.float("None", float32(math.NaN()))
		})
		var got struct {
			Text         string
			Number, None float32
		}
		if err := json.Unmarshal(d.Bytes(), &got); err != nil || got.Text != string([]rune(text)) || got.Number != number || got.None != 0 {
			t.Fatalf("%s is read as %+v: %v", d.Bytes(), got, err)
		}
	})
}

type discarding struct {
	http.ResponseWriter
	size int64
}

func (d *discarding) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return len(p), nil
}

// BenchmarkEncoding writes 10,000 running applications, with nothing deselected.
func BenchmarkEncoding(b *testing.B) {
	routes := New(&stub{listed: 10_000})
	for b.Loop() {
		w := &discarding{ResponseWriter: httptest.NewRecorder()}
		routes.ServeHTTP(w, httptest.NewRequestWithContext(b.Context(), http.MethodGet, Prefix+"/apps", nil))
		b.SetBytes(w.size)
	}
}

func TestNoCacheMayKeepAToken(t *testing.T) {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(`{"renewer":"yarn"}`))
	c := &call{cluster: &stub{}, w: w, r: r, caller: source.Caller{User: "alice", Proof: ipc.Kerberos}}
	c.finish(issueToken(c))
	if got := w.Result().Header.Get("Cache-Control"); w.Code != http.StatusOK || got != "no-store" {
		t.Errorf("status %d, Cache-Control %q: %s", w.Code, got, w.Body)
	}
}
