package node

import (
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// An uploadRig is a rig whose node aggregates logs, into a directory unless it is told otherwise.
type uploadRig struct {
	*rig
	root string
	// asked goes into each container's token.
	asked *pb.LogAggregationContext
}

func newUploadRig(t *testing.T, overrides ...string) *uploadRig {
	r := &uploadRig{rig: newRig(t).lively()}
	r.root = filepath.Join(r.dir, "remote")
	settings, err := config.Load(config.Options{Dir: t.TempDir(), Overrides: append([]string{"yarn.log-aggregation-enable=true", config.RemoteLogDirKey + "=" + r.root}, overrides...)})
	must(t, err)
	r.settings.Aggregation, err = settings.Aggregation()
	must(t, err)
	return r
}

func (r *uploadRig) start(launch *pb.LaunchContext) yarn.ContainerID {
	r.Helper()
	grant := r.grant()
	grant.Logs, grant.IsAM = r.asked, grant.ID.Sequence == 1
	must(r, r.tryStart(r.am(), r.sign(grant), launch).err())
	return grant.ID
}

// run runs source in a container's log directory.
func (r *uploadRig) run(source string, want yarn.ExitStatus) yarn.ContainerID {
	r.Helper()
	id := r.start(bash("cd $LOG_DIRS; " + source))
	r.mustEnd(id, want)
	return id
}

// finish does not wait for the node, which may die of it.
func (r *uploadRig) finish() {
	r.with(func(rm *fakeRM) { rm.orders = cleanUpOf(app) })
}

func (r *uploadRig) awaitReport(status, phrase string) {
	r.Helper()
	seen := 0
	r.awaitRM("a report of "+status+" with "+phrase, func(rm *fakeRM) bool {
		for ; seen < len(rm.heartbeats); seen++ {
			if hasReport(rm.heartbeats[seen].LogAggregationReportsForApps, status, phrase) {
				return true
			}
		}
		return false
	})
}

func hasReport(reports []*pb.LogAggregationReport, status, phrase string) bool {
	return slices.ContainsFunc(reports, func(report *pb.LogAggregationReport) bool {
		return report.ApplicationId.Yarn() == app && report.GetLogAggregationStatus().Word() == status && strings.Contains(report.GetDiagnostics(), phrase)
	})
}

func (r *uploadRig) remoteDir() string {
	return filepath.Join(r.root, "ann/bucket-logs-tfile/0001", app.String())
}

func (r *uploadRig) remoteFiles() []string {
	paths, _ := filepath.Glob(r.remoteDir() + "/*")
	return paths
}

// uploaded joins the pieces of each log that is not empty, under a key such as 1/stdout.
func (r *uploadRig) uploaded() (map[string]string, logstore.Header) {
	r.Helper()
	local, err := files.Open(config.FileSystems{}, files.User{}, url.URL{Scheme: "file"})
	must(r, err)
	all, header := map[string]string{}, logstore.Header{}
	for _, path := range slices.DeleteFunc(r.remoteFiles(), func(path string) bool { return strings.HasSuffix(path, files.Unfinished) }) {
		info, err := os.Stat(path)
		must(r, err)
		file, err := logstore.OpenFile(r.Context(), local, path, info.Size())
		must(r, err)
		for log, err := range file.Logs(nil) {
			must(r, err)
			text, err := io.ReadAll(log)
			if must(r, err); len(text) > 0 {
				all[fmt.Sprint(log.Container.Sequence, "/", log.Name)] += string(text)
			}
		}
		header = file.Header
		must(r, file.Close())
	}
	return all, header
}

// mustConclude waits for the end, when the store has just these logs and the node has none.
func (r *uploadRig) mustConclude(fileCount int, want map[string]string) {
	r.Helper()
	r.awaitReport("SUCCEEDED", "")
	r.awaitNo("logs/application_*")
	if got, _ := r.uploaded(); !maps.Equal(got, want) {
		r.Error(cmp.Diff(want, got))
	}
	if paths := r.remoteFiles(); fileCount >= 0 && len(paths) != fileCount {
		r.Errorf("the store has %q", paths)
	}
}

// block makes the store fail, with an error that a retry may mend.
func (r *uploadRig) block() (mend func()) {
	must(r, os.WriteFile(r.root, nil, 0o644))
	return func() { must(r, os.Remove(r.root)) }
}

func (r *uploadRig) mustSay(path string, status int, phrase string) {
	r.Helper()
	if got, body := r.get(path, "localhost"); got != status || !strings.Contains(body, phrase) {
		r.Errorf("%s: want %d and %q, got %d: %.2000s", path, status, phrase, got, body)
	}
}

func (r *uploadRig) awaitRetention() {
	r.Helper()
	r.await("the logs to be retained", func() bool { return len(r.node.retainedLogs()) == 1 })
}
