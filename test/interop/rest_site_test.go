package interop

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A restSite is a cluster of one node, with ACLs on, that is used through its REST API.
type restSite struct {
	*stock.Cluster
	t *testing.T
	// shared is a directory that its containers can write.
	shared string
	// names stand for what differs from site to site. They are replaced in requests, and put back in replies.
	names map[string]string
}

const restAllocations = `<allocations><queue name="root">
  <aclSubmitApps>*</aclSubmitApps><aclAdministerApps> </aclAdministerApps>
  <queue name="default"/>
  <queue name="team">
    <weight>3</weight><schedulingPolicy>fair</schedulingPolicy><minResources>1024 mb, 1 vcores</minResources>
    <queue name="etl"><maxResources>4096 mb, 8 vcores</maxResources><maxContainerAllocation>2048 mb, 2 vcores</maxContainerAllocation></queue>
    <queue name="held"><maxRunningApps>0</maxRunningApps></queue>
    <queue name="adhoc"><schedulingPolicy>fifo</schedulingPolicy><allowPreemptionFrom>false</allowPreemptionFrom></queue>
  </queue>
</queue>
<queuePlacementPolicy><rule name="specified" create="false"/><rule name="default"/></queuePlacementPolicy></allocations>`

func startRESTSite(t *testing.T, impl stock.Implementation, fair bool) *restSite {
	t.Helper()
	s := &restSite{t: t, shared: stock.OpenDir(t)}
	settings := stock.Settings{
		"yarn.nodemanager.resource.memory-mb":        "8192",
		"yarn.nodemanager.resource.cpu-vcores":       "16",
		"yarn.acl.enable":                            "true",
		"yarn.admin.acl":                             "ops",
		"hadoop.user.group.static.mapping.overrides": "alice=staff;bob=staff;carol=guests;ops=staff;dr.who=guests",
		"yarn.cluster.max-application-priority":      "10",
		"yarn.resourcemanager.cluster-id":            "east",
		"yarn.node-labels.enabled":                   "true",
		"yarn.node-labels.fs-store.root-dir":         filepath.Join(s.shared, "labels"),
	}
	for key, value := range map[string]string{
		"queues": "default,team", "acl_administer_queue": " ",
		"default.capacity": "50", "default.user-limit-factor": "2",
		"team.capacity": "50", "team.maximum-capacity": "75", "team.queues": "etl,adhoc", "team.acl_administer_queue": " leads",
		"team.etl.capacity": "3w", "team.etl.maximum-allocation-mb": "2048", "team.etl.ordering-policy": "fair",
		"team.adhoc.capacity": "1w", "team.adhoc.max-parallel-apps": "7", "team.adhoc.maximum-application-lifetime": "3600",
		"team.auto-queue-creation-v2.enabled": "true", "team.auto-queue-creation-v2.leaf-template.max-parallel-apps": "0",
		"accessible-node-labels.gpu.capacity": "100", "default.accessible-node-labels.gpu.capacity": "100", "team.accessible-node-labels": " ",
	} {
		settings[capacityPrefix+"root."+key] = value
	}
	if fair {
		file := filepath.Join(s.shared, "fair-scheduler.xml")
		must(t, os.WriteFile(file, []byte(restAllocations), 0o644))
		settings["yarn.resourcemanager.scheduler.class"] = fairScheduler
		settings["yarn.scheduler.fair.allocation.file"] = file
		settings["yarn.scheduler.increment-allocation-mb"] = "128"
	}
	s.Cluster = stock.StartCluster(t, impl, 1, settings)
	s.names = map[string]string{"{RM}": s.setting("rm", "yarn.resourcemanager.webapp.address"), "{SHARED}": s.shared}
	return s
}

func (s *restSite) setting(daemon, key string) string {
	return drive.Setting(s.t, filepath.Join(s.Dir, daemon, "conf"), key)
}

func (s *restSite) awaitNode() {
	s.AwaitListening(s.t)
	stock.Await(s.t, "the node to register", func() bool {
		reply, err := s.try(restRequest{line: "GET /metrics"})
		return err == nil && strings.Contains(reply.body, `"totalMB":8192`)
	})
	s.names["{ERA}"] = s.find("GET /info", `"id":(\d+).*"ACTIVE"`)
	s.names["{NODE}"], s.names["{NODE-WEB}"] = s.find("GET /nodes", `"id":"(.*?)"`), s.find("GET /nodes", `"nodeHTTPAddress":"(.*?)"`)
}

type restRequest struct {
	// line is the method, and the path after /ws/v1/cluster.
	line, user, body string
	header           http.Header
}

type restReply struct {
	status int
	header http.Header
	body   string
}

func (s *restSite) expand(text string) string {
	for name, value := range s.names {
		text = strings.ReplaceAll(text, name, value)
	}
	return text
}

var (
	containerEpoch = regexp.MustCompile(`container_e\d+_`)
	// slowStart is what Bobbin adds once a start has taken 30 s, so only a slow run of the scenario meets it.
	slowStart = regexp.MustCompile(`(waiting for AM container to Register with RM)\. (Its AM|The AM container) [^"]*`)
)

func (s *restSite) abstract(text string) string {
	byAddress := func(text string) string { return strings.ReplaceAll(text, "localhost", "127.0.0.1") }
	text = containerEpoch.ReplaceAllString(byAddress(text), "container_")
	text = slowStart.ReplaceAllString(text, "$1")
	for name, value := range s.names {
		if name != "{EPOCH}" {
			text = strings.ReplaceAll(text, byAddress(value), name)
		}
	}
	return text
}

func (s *restSite) try(r restRequest) (reply restReply, _ error) {
	method, path, _ := strings.Cut(s.expand(r.line), " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.names["{RM}"]+"/ws/v1/cluster"+path, strings.NewReader(s.expand(r.body)))
	must(s.t, err)
	if r.user != "" {
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&user.name="+r.user, "&")
	}
	if r.body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, r.header)
	request.Close = true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	body, err := io.ReadAll(response.Body)
	return restReply{response.StatusCode, response.Header, string(body)}, err
}

func (s *restSite) send(r restRequest) restReply {
	s.t.Helper()
	reply, err := s.try(r)
	must(s.t, err)
	return reply
}

// find asks as an administrator until the reply matches a pattern, and returns its last group.
func (s *restSite) find(line, pattern string) string {
	s.t.Helper()
	var match []string
	var last string
	defer func() {
		if match == nil {
			s.t.Logf("the last reply was %.2000s", last)
		}
	}()
	stock.Await(s.t, fmt.Sprintf("%s to have %s", line, pattern), func() bool {
		last = s.send(restRequest{line: line, user: "ops"}).body
		match = regexp.MustCompile(pattern).FindStringSubmatch(last)
		return match != nil
	})
	return match[len(match)-1]
}

func (s *restSite) dial(key string, client ipc.ClientConfig) *ipc.Client {
	client.Address = s.setting("rm", key)
	rpc := ipc.NewClient(client)
	s.t.Cleanup(func() { must(s.t, rpc.Close()) })
	return rpc
}

// addLabels makes two, and gives one of them to a host that has no node.
func (s *restSite) addLabels() {
	admin := s.dial("yarn.resourcemanager.admin.address", ipc.ClientConfig{Protocol: protocol.Admin, User: "ops"})
	_, err := protocol.AddLabels.Call(s.t.Context(), admin, &pb.AddLabelsRequest{NodeLabels: []*pb.NodeLabel{{Name: new("gpu")}, {Name: new("ssd"), IsExclusive: new(false)}}})
	must(s.t, err)
	_, err = protocol.ReplaceLabels.Call(s.t.Context(), admin, &pb.ReplaceLabelsRequest{NodeToLabels: []*pb.LabelledNode{
		{NodeId: pb.FromNodeID(yarn.NodeID{Host: "127.0.0.9"}), NodeLabels: []string{"gpu"}},
	}})
	must(s.t, err)
}

// lendToken is the command of an ApplicationMaster that the test plays. It ends when its token is taken away.
const lendToken = `cat container_tokens >{SHARED}/$NAME.new && chmod a+r {SHARED}/$NAME.new && mv {SHARED}/$NAME.new {SHARED}/$NAME; while test -e {SHARED}/$NAME; do sleep 0.1; done`

// restSubmission is the body for the Nth application. more replaces its members.
func restSubmission(t *testing.T, n int, name, command string, more map[string]any) string {
	t.Helper()
	body := map[string]any{
		"application-id": restApp(n), "application-name": name, "application-type": "SPARK", "queue": "default", "max-app-attempts": 1,
		"resource": map[string]any{"memory": 512, "vCores": 1},
		"am-container-spec": map[string]any{
			"commands":         map[string]any{"command": command},
			"environment":      map[string]any{"entry": []any{map[string]any{"key": "NAME", "value": name}}},
			"application-acls": map[string]any{"entry": []any{map[string]any{"key": "VIEW_APP", "value": "bob"}}},
		},
	}
	maps.Copy(body, more)
	encoded, err := json.Marshal(body)
	must(t, err)
	return string(encoded)
}

func restApp(n int) string { return fmt.Sprintf("application_{ERA}_%04d", n) }

type restMaster struct {
	site       *restSite
	file       string
	rpc        *ipc.Client
	responseID int32
}

// awaitLaunch waits for the Nth application, whose command is lendToken.
func (s *restSite) awaitLaunch(n int, name string) yarn.Token {
	var data []byte
	stock.Await(s.t, "the token of "+name, func() bool {
		data, _ = os.ReadFile(filepath.Join(s.shared, name))
		return len(data) > 0
	})
	credentials, err := token.ParseCredentials(data)
	must(s.t, err)
	amrm, _ := credentials.Find(token.KindAMRM)
	s.find("GET /apps/"+restApp(n)+"/appattempts", "LAUNCHED")
	return amrm
}

func (s *restSite) playMaster(n int, name string) *restMaster {
	m, amrm := &restMaster{site: s, file: filepath.Join(s.shared, name)}, s.awaitLaunch(n, name)
	m.rpc = s.dial("yarn.resourcemanager.scheduler.address", ipc.ClientConfig{Protocol: protocol.Master, Token: func() yarn.Token { return amrm }})
	_, err := protocol.RegisterAM.Call(s.t.Context(), m.rpc, &pb.RegisterAMRequest{Host: new("127.0.0.1"), RpcPort: new(int32(7077)), TrackingUrl: new("http://127.0.0.1:4040")})
	must(s.t, err)
	s.find("GET /apps/"+restApp(n)+"/state", "RUNNING")
	return m
}

// obtain makes a request, and goes on calling until so many containers are granted. None is started.
func (m *restMaster) obtain(containers int, request *pb.AllocateRequest) {
	stock.Await(m.site.t, "containers", func() bool {
		request.ResponseId, request.Progress = &m.responseID, new(float32(0.25))
		response, err := protocol.Allocate.Call(m.site.t.Context(), m.rpc, request)
		must(m.site.t, err)
		request, m.responseID = &pb.AllocateRequest{}, response.GetResponseId()
		containers -= len(response.GetAllocatedContainers())
		return containers <= 0
	})
}

func (m *restMaster) finish() {
	stock.Await(m.site.t, "the ApplicationMaster to unregister", func() bool {
		response, err := protocol.FinishAM.Call(m.site.t.Context(), m.rpc, &pb.FinishAMRequest{
			FinalApplicationStatus: pb.FromFinalStatus(yarn.FinalSucceeded), Diagnostics: new("all <done> \"é\"\n"), TrackingUrl: new("http://127.0.0.1:18080/history"),
		})
		must(m.site.t, err)
		return response.GetIsUnregistered()
	})
	must(m.site.t, os.Remove(m.file))
}
