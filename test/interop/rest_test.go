package interop

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// One scenario is played on Hadoop's daemons and on Bobbin's, in step, under each scheduler.
func TestREST(t *testing.T) {
	t.Parallel()
	stock.Hadoop(t)
	var seen sync.Map
	var played atomic.Int32
	play := func(scheduler string) func(*testing.T) {
		return func(t *testing.T) {
			fair := scheduler == "fair"
			p := &restPair{t: t, scheduler: scheduler, seen: &seen, patience: restPatience}
			p.hadoop, p.bobbin = startRESTSite(t, stock.HadoopYARN, fair), startRESTSite(t, stock.Bobbin, fair)
			p.both((*restSite).awaitNode)
			p.readEmptyCluster()
			p.runApplications()
			p.readBusyCluster()
			p.filter()
			p.askAmiss()
			p.change()
			played.Add(1)
		}
	}
	stock.Together(t, map[string]func(*testing.T){"capacity": play("capacity"), "fair": play("fair")})

	doc, err := os.ReadFile("../../docs/rest.md")
	must(t, err)
	for _, d := range restDifferences {
		if _, met := seen.Load(d); !met && played.Load() == 2 {
			t.Errorf("the difference %s is listed, and was not seen", d.where)
		}
		if !strings.Contains(string(doc), d.documented) {
			t.Errorf("docs/rest.md does not say %q", d.documented)
		}
	}
}

// restPatience is how long all of a scenario's reads together may wait for Hadoop, whose figures lag. Only a failure uses it up.
const restPatience = time.Minute

type restPair struct {
	t              *testing.T
	scheduler      string
	hadoop, bobbin *restSite
	seen           *sync.Map
	patience       time.Duration
}

func (p *restPair) both(do func(*restSite)) {
	do(p.hadoop)
	do(p.bobbin)
}

// compare repeats a GET until the two agree.
func (p *restPair) compare(r restRequest) {
	p.t.Helper()
	name := fmt.Sprintf("%s %s as %s %.40s", p.scheduler, r.line, r.user, r.body)
	if r.header != nil {
		name += fmt.Sprint(r.header)
	}
	for {
		began := time.Now()
		theirs, ours := p.hadoop.send(r), p.bobbin.send(r)
		found := unlisted(name, p.hadoop.facts(theirs), p.bobbin.facts(ours), func(d restDifference) { p.seen.Store(d, true) })
		if len(found) == 0 {
			return
		}
		if p.patience <= 0 || !strings.HasPrefix(r.line, "GET") {
			p.t.Errorf("Hadoop => Bobbin:\n%s", strings.Join(found, "\n"))
			return
		}
		time.Sleep(50 * time.Millisecond)
		p.patience -= time.Since(began)
	}
}

func (p *restPair) get(user string, paths ...string) {
	p.t.Helper()
	for _, path := range paths {
		p.compare(restRequest{line: "GET " + path, user: user})
	}
}

func (p *restPair) put(user, path, body string) {
	p.t.Helper()
	p.compare(restRequest{line: "PUT " + path, user: user, body: body})
}

func (p *restPair) await(path, pattern string) {
	p.both(func(s *restSite) { s.find("GET "+path, pattern) })
}

// The scenario's applications, by their numbers.
const (
	restFinished = iota + 1
	restFailed
	restKilled
	restRejected
	restRunning
	restStarting
	restWaiting
	restUnmanaged
	restUnused
)

func appPath(n int) string { return "/apps/" + restApp(n) }

func attemptPath(n, attempt int) string {
	return fmt.Sprintf("%s/appattempts/appattempt_{ERA}_%04d_%06d", appPath(n), n, attempt)
}

func restContainer(n, container int) string {
	return fmt.Sprintf("container_{EPOCH}{ERA}_%04d_01_%06d", n, container)
}

func (p *restPair) readEmptyCluster() {
	p.get("", "", "/", "/info", "/info/", "/metrics", "/apps", "/apps/", "/appstatistics", "/nodes", "/nodes/", "/userinfo",
		"/get-node-labels", "/get-node-to-labels", "/label-mappings")
	for _, accept := range []string{"application/json", "*/*", "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2" /* Java's */, "application/xml", "text/html"} {
		p.compare(restRequest{line: "GET /appstatistics", header: http.Header{"Accept": {accept}}})
	}
	p.both((*restSite).addLabels)
}

func (p *restPair) submit(n int, user, name, command string, more map[string]any) {
	p.t.Helper()
	p.compare(restRequest{line: "POST /apps/new-application", user: user})
	p.compare(restRequest{line: "POST /apps", user: user, body: restSubmission(p.t, n, name, command, more)})
}

func (p *restPair) runApplications() {
	p.submit(restFinished, "alice", "finished", lendToken, map[string]any{"application-tags": map[string]any{"tag": []string{"Nightly"}}, "priority": "3"})
	p.both(func(s *restSite) { s.playMaster(restFinished, "finished").finish() })
	p.await(appPath(restFinished)+"/appattempts", "FINISHED")

	p.submit(restFailed, "bob", "<failed> \"ü\"", "exit 3", map[string]any{"max-app-attempts": 2, "application-type": "MAPREDUCE"})
	p.await(appPath(restFailed)+"/state", "FAILED")

	p.submit(restKilled, "alice", "killed", lendToken, nil)
	p.both(func(s *restSite) { s.playMaster(restKilled, "killed") })
	p.put("carol", appPath(restKilled)+"/state", `{"state":"KILLED"}`)
	p.put("alice", appPath(restKilled)+"/state", `{"state":"KILLED","diagnostics":"too slow"}`)
	p.await(appPath(restKilled)+"/state", "KILLED")

	p.submit(restRejected, "alice", "rejected", "true", map[string]any{"queue": "root.team"})
	p.await(appPath(restRejected)+"/state", "FAILED")
	p.await("/metrics", `"containersAllocated":0`)

	p.submit(restRunning, "alice", "running", lendToken, map[string]any{"queue": "root.team.etl", "application-tags": map[string]any{"tag": "etl"}})
	p.both(func(s *restSite) {
		size, am := yarn.Resources{MemoryMiB: 1024, VCores: 1}, s.playMaster(restRunning, "running")
		am.obtain(2, &pb.AllocateRequest{Ask: []*pb.ResourceRequest{pb.FromResourceRequest(yarn.ResourceRequest{Priority: 1, Location: "*", Size: size, Count: 2})}})
		am.obtain(0, &pb.AllocateRequest{
			BlacklistRequest: &pb.BlacklistChange{BlacklistAdditions: []string{"/default-rack"}},
			Ask: pb.Map([]yarn.ResourceRequest{
				{Priority: 2, RequestID: 7, Location: "*", Size: size, Count: 1}, {Priority: 2, RequestID: 7, Location: "/far", Size: size, Count: 1},
			}, pb.FromResourceRequest),
		})
		s.names["{EPOCH}"] = s.find("GET "+appPath(restRunning), `container_(e\d+_|)`)
	})

	// Its ApplicationMaster starts, and never registers.
	p.submit(restStarting, "bob", "starting", lendToken, nil)
	p.both(func(s *restSite) { s.awaitLaunch(restStarting, "starting") })

	// The capacity scheduler makes this queue on demand.
	p.submit(restWaiting, "bob", "waiting", "true", map[string]any{"queue": "root.team.held"})
	p.submit(restUnmanaged, "bob", "unmanaged", "true", map[string]any{"unmanaged-AM": true})
	p.await(appPath(restUnmanaged)+"/appattempts", "LAUNCHED")
}

func (p *restPair) readBusyCluster() {
	p.get("ops", "/metrics", "/scheduler", "/apps", "/nodes", "/nodes/{NODE}", "/nodes?states=running,lost", "/nodes?states=LOST",
		"/appstatistics", "/appstatistics?states=running,FAILED&applicationTypes=Spark",
		"/get-node-labels", "/get-rm-node-labels", "/get-node-to-labels", "/label-mappings", "/label-mappings?labels=ssd",
		"/nodes/{NODE}/get-labels", "/nodes/127.0.0.9/get-labels", "/nodes/127.0.0.9:8041/get-labels")
	for n := restFinished; n < restUnused; n++ {
		for _, part := range []string{"", "/appattempts", "/state", "/queue", "/priority", "/timeouts", "/timeouts/lifetime"} {
			p.get("ops", appPath(n)+part)
		}
	}
	running := attemptPath(restRunning, 1)
	p.get("alice", attemptPath(restFinished, 1), attemptPath(restKilled, 1), running, running+"/containers", running+"/containers/"+restContainer(restRunning, 2))
	p.get("bob", attemptPath(restFailed, 1), attemptPath(restStarting, 1), attemptPath(restStarting, 1)+"/containers", attemptPath(restFailed, 2)+"/containers", appPath(restRunning))
	// These two may view nothing.
	p.get("", "/apps")
	p.get("carol", appPath(restRunning), appPath(restRunning)+"/appattempts", appPath(restRunning)+"/state", running, running+"/containers")
}

func (p *restPair) filter() {
	for _, query := range []string{
		"state=running", "states=FINISHED,killed&states=FAILED", "state=RUNNING&states=ACCEPTED", "states=NEW", "states=&user=&queue=&limit=",
		"finalStatus=FAILED", "finalStatus=UNDEFINED", "user=bob", "user=nobody", "queue=root.team.etl", "queue=root.team", "queue=default", "queue=root.default",
		"applicationTypes=mapreduce", "applicationTypes=spark,Other&user=bob", "applicationTags=NIGHTLY,etl", "name=killed", "name=kill", "name=",
		"startedTimeBegin=1", "startedTimeEnd=1", "finishedTimeBegin=1", "finishedTimeEnd=0", "limit=1&user=bob&state=FAILED", "unknown=1&name=killed",
		"finalStatus=SUCCEEDED&finishedTimeBegin=1&finishedTimeEnd=9999999999999", // as Dr. Elephant asks
		"state=RUNNING&deSelects=resourceRequests,TIMEOUTS", "state=RUNNING&deSelects=resourceInfo&deSelects=amNodeLabelExpression,appNodeLabelExpression",
	} {
		p.get("ops", "/apps?"+query)
	}
	p.get("ops", appPath(restRunning)+"?deSelects=resourceRequests,resourceInfo")
}

func (p *restPair) askAmiss() {
	for _, query := range []string{
		"states=SLEEPING", "finalStatus=GOOD", "limit=0", "limit=x", "queue=nowhere", "deSelects=user", "startedTimeBegin=x", "finishedTimeEnd=x",
		"startedTimeBegin=-1", "startedTimeEnd=-1", "startedTimeBegin=2&startedTimeEnd=1", "finishedTimeBegin=-1", "finishedTimeBegin=2&finishedTimeEnd=1",
	} {
		p.get("ops", "/apps?"+query)
	}
	running := attemptPath(restRunning, 1)
	p.get("ops", "/apps/x", appPath(99), appPath(99)+"/state", appPath(99)+"/appattempts", appPath(restRunning)+"/appattempts/x", attemptPath(restRunning, 9), attemptPath(99, 1),
		strings.Replace(running, "0005/", "0001/", 1), running+"/containers/x", running+"/containers/"+restContainer(restRunning, 99), running+"/containers/"+restContainer(restKilled, 1),
		appPath(restRunning)+"/timeouts/x", "/nodes/x", "/nodes/127.0.0.9:1", "/nodes?states=x", "/appstatistics?states=x", "/appstatistics?applicationTypes=a,b", "/nothing")
	p.compare(restRequest{line: "DELETE /apps", user: "ops"})

	p.compare(restRequest{line: "POST /apps/new-application", user: "alice"})
	for _, more := range []map[string]any{{"application-id": "x"}, {"resource": map[string]any{"memory": 1 << 20, "vCores": 1}}, {"am-container-node-label-expression": "absent"}} {
		p.compare(restRequest{line: "POST /apps", user: "alice", body: restSubmission(p.t, restUnused, "amiss", "true", more)})
	}
	state := appPath(restRunning) + "/state"
	p.put("alice", state, `{"state":"FINISHED"}`)
	p.put("alice", state, `{"state":`)
	p.put("alice", appPath(99)+"/state", `{"state":"KILLED"}`)
	p.compare(restRequest{line: "PUT " + state, user: "alice", body: `{"state":"KILLED"}`, header: http.Header{"Content-Type": {"text/plain"}}})
	p.get("alice", state)
}

func (p *restPair) change() {
	running := appPath(restRunning)
	p.put("carol", running+"/state", `{"state":"RUNNING"}`)
	p.put("alice", appPath(restKilled)+"/state", `{"state":"KILLED"}`)
	p.put("alice", appPath(restFinished)+"/state", `{"state":"KILLED"}`)

	p.put("carol", running+"/priority", `{"priority":4}`)
	p.put("alice", running+"/priority", `{"priority":"4"}`)
	p.put("alice", running+"/priority", `{"priority":99}`)

	expiry := func(at string) string { return `{"timeout":{"type":"LIFETIME","expiryTime":"` + at + `"}}` }
	p.put("carol", running+"/timeout", expiry("2099-01-01T00:00:00.000+0000"))
	p.put("alice", running+"/timeout", expiry("2099-01-01T01:00:00.000+0100"))
	p.put("alice", running+"/timeout", expiry("soon"))

	p.put("carol", running+"/queue", `{"queue":"root.default"}`)
	p.put("alice", running+"/queue", `{"queue":"nowhere"}`)
	p.put("alice", appPath(restKilled)+"/queue", `{"queue":"root.team.etl"}`)
	p.put("alice", running+"/queue", `{"queue":"root.default"}`)
	p.get("alice", running+"/queue", running+"/priority", running+"/timeouts")

	p.compare(restRequest{line: "POST /containers/" + restContainer(restStarting, 1) + "/signal/FORCEFUL_SHUTDOWN", user: "bob"})
	p.await(appPath(restStarting)+"/state", "FAILED")
}
