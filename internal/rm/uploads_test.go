package rm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func aggregating(t *testing.T, timeout time.Duration) func(*config.ResourceManager) {
	loaded, err := config.Load(config.Options{Dir: t.TempDir(), Overrides: []string{"yarn.log-aggregation-enable=true", config.RemoteLogDirKey + "=" + t.TempDir()}})
	must(t, err)
	settings, err := loaded.Aggregation()
	must(t, err)
	return func(s *config.ResourceManager) { s.Aggregation, s.UploadTimeout = settings, timeout }
}

// rejoin registers a node that has an application's files, with its reports of their upload: a status, and perhaps words after it.
func (f *fixture) rejoin(host string, id yarn.ApplicationID, reports ...string) {
	f.t.Helper()
	call(f.t, protocol.RegisterNode, f.tracker, &pb.RegisterNodeRequest{
		NodeId: pb.FromNodeID(yarn.NodeID{Host: host, Port: 1}), Resource: pb.FromResources(gibibyte),
		RunningApplications: []*pb.ApplicationID{pb.FromApplicationID(id)},
		LogAggregationReportsForApps: pb.Map(reports, func(report string) *pb.LogAggregationReport {
			status, words, _ := strings.Cut(report, " ")
			return &pb.LogAggregationReport{ApplicationId: pb.FromApplicationID(id), LogAggregationStatus: pb.FromLogAggregation(status), Diagnostics: &words}
		}),
	})
}

func (f *fixture) awaitUploads(id yarn.ApplicationID, want string) {
	f.t.Helper()
	stock.Await(f.t, "the uploads to be "+want, func() bool {
		report := f.report(id)
		got := []string{report.GetLogAggregationStatus().Word()}
		for _, node := range report.GetUploads().GetOutstanding() {
			got = append(got, fmt.Sprintf("%s=%s(%s)", node.GetNode().GetHost(), node.GetStatus().Word(), node.GetWhy()))
		}
		return strings.Join(got, " ") == want
	})
}

func TestUploadsAreKeptOnDiskThroughRestarts(t *testing.T) {
	f := newFixture(t, aggregating(t, time.Hour))
	id := f.run(yarn.Submission{Unmanaged: true})
	f.awaitUploads(id, "NOT_START")
	f.rejoin("a", id)
	f.rejoin("b", id, "RUNNING Log uploaded")
	f.awaitUploads(id, "RUNNING a=NOT_START() b=RUNNING()")
	f.end(id)
	f.step(func(core *cluster.Cluster) {
		if core.Live(id) {
			t.Error("it waits for its uploads in memory")
		}
	})
	f.restart()
	f.rejoin("b", id, "RUNNING_WITH_FAILURE over quota", "FAILED")
	f.awaitUploads(id, "RUNNING a=NOT_START() b=FAILED(over quota)")
	f.rejoin("a", id, "SUCCEEDED")
	f.awaitUploads(id, "FAILED b=FAILED(over quota)")
	f.restart()
	f.awaitUploads(id, "FAILED b=FAILED(over quota)")

	if listed := call(t, protocol.GetApplications, f.clients, &pb.ApplicationsRequest{}).GetApplications()[0]; listed.GetLogAggregationStatus().Word() != "FAILED" || listed.Uploads != nil {
		t.Errorf("a listing has %v", listed)
	}
	for path, want := range map[string]string{
		"/ws/v1/cluster/apps": `"logAggregationStatus":"FAILED"`, "/cluster/app/" + id.String(): "over quota", "/api/v1/why/" + id.String(): "failed to upload its logs (FAILED): over quota",
		"/api/v1/applications/" + id.String() + "/uploads": `"status":"FAILED","outstanding":[{"node":"b:1","status":"FAILED","why":"over quota"}]`,
	} {
		f.wantPage(path, http.StatusOK, want)
	}
	f.rejoin("b", id, "SUCCEEDED")
	f.awaitUploads(id, "SUCCEEDED")
}

func TestANodeThatIsLateTimesOutUntilItReports(t *testing.T) {
	f := newFixture(t, aggregating(t, time.Millisecond), func(s *config.ResourceManager) { s.MaxCompletedApplications = 1 })
	id := f.run(yarn.Submission{Unmanaged: true})
	f.rejoin("a", id)
	f.end(id)
	f.awaitUploads(id, "TIME_OUT a=TIME_OUT()")
	f.rejoin("a", id, "SUCCEEDED")
	f.awaitUploads(id, "SUCCEEDED")

	next := f.run(yarn.Submission{Unmanaged: true})
	f.end(next)
	stock.Await(t, "the first to be dropped", func() bool { return f.findDone(id) != nil })
	f.rejoin("a", id, "FAILED")
	f.rejoin("a", next, "FAILED")
	f.awaitUploads(next, "FAILED a=FAILED()")
	if f.findDone(id) == nil {
		t.Error("a report has brought it back")
	}
}

func TestReportsMeanNothingWithoutAggregation(t *testing.T) {
	f := newFixture(t)
	id := f.run(yarn.Submission{Unmanaged: true})
	f.rejoin("a", id, "FAILED")
	f.awaitUploads(id, "DISABLED")
}

func TestTheLogContextReachesTokensThroughARestart(t *testing.T) {
	f := newFixture(t)
	want := &pb.LogAggregationContext{IncludePattern: new("std.*"), RolledLogsExcludePattern: new("")}
	submission := f.newSubmission(yarn.Submission{AMSize: gibibyte})
	submission.LogAggregationContext = &pb.LogAggregationContext{IncludePattern: new(strings.Repeat("x", maxLogContextBytes))}
	wantRefusal(t, f.send(submission), yarn.ErrRefused, "log aggregation context")
	submission.LogAggregationContext = want
	must(t, f.send(submission))
	f.restart()
	pad := f.newLaunchPad()
	f.join(pad.id)
	claim, err := token.ParseContainer((<-pad.starts).GetContainerToken().GetIdentifier())
	if must(t, err); !proto.Equal(claim.Logs, want) {
		t.Errorf("the token has %v", claim.Logs)
	}
}
