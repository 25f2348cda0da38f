package incidents

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A logSite has two nodes. Only the second has room for a large container.
type logSite struct {
	*testcluster.Cluster
	t         *testing.T
	client    *client.Client
	web, root string
	second    io.Closer
}

const largeMiB = 6144

func startLogSite(t *testing.T, aggregate bool, settings stock.Settings) *logSite {
	s := &logSite{t: t, root: filepath.Join(t.TempDir(), "store", "logs")}
	s.Cluster = testcluster.Start(t, stock.Settings{"yarn.log-aggregation-enable": fmt.Sprint(aggregate), config.RemoteLogDirKey: "file://" + s.root}.With(settings))
	s.web = "http://" + drive.Setting(t, s.ConfDir, "yarn.resourcemanager.webapp.address")
	s.client = drive.Connect(t, s.ConfDir)
	return s
}

// breakStore puts a file where the store's directory should be.
func (s *logSite) breakStore() (mend func()) {
	must(s.t, os.WriteFile(filepath.Dir(s.root), nil, 0o644))
	return func() { must(s.t, os.Remove(filepath.Dir(s.root))) }
}

// run has a script run to its end on each node, and leaves the application running.
func (s *logSite) run(onFirst, onSecond string) (id yarn.ApplicationID, containers []yarn.Container, finish func()) {
	t, ctx := s.t, patiently(s.t)
	id = drive.Submit(t, s.client, yarn.Submission{Unmanaged: true})
	master := drive.Register(t, s.client, id, yarn.Endpoint{})
	for i, script := range []string{onFirst, onSecond} {
		if i == 1 && s.second == nil {
			s.second = s.AddNode(map[string]string{"yarn.nodemanager.resource.memory-mb": "8192"})
		}
		launch, err := client.Command([]string{"sh", "-c", script}, nil)
		must(t, err)
		master.Request(client.Request{Size: yarn.Resources{MemoryMiB: max(128, int64(i)*largeMiB), VCores: 1}, Count: 1})
		for ended := false; !ended; {
			update, err := master.Next(ctx)
			must(t, err)
			for _, granted := range update.Granted {
				containers = append(containers, granted)
				must(t, master.Start(ctx, granted, launch))
			}
			ended = len(update.Ended) > 0
		}
	}
	return id, containers, func() { must(t, master.Finish(ctx, yarn.FinalFailed, "")) }
}

func (s *logSite) command(words ...any) *exec.Cmd {
	return stock.BobbinCommand(s.t, append([]string{"logs", "-conf", s.ConfDir, "-client_max_retries", "0"}, strings.Fields(fmt.Sprintln(words...))...)...)
}

func (s *logSite) logs(words ...any) (stdout, stderr string, status int) {
	return drive.Run(s.t, s.command(words...))
}

// want takes the lines in any order, as uploads are by node.
func (s *logSite) want(status int, lines, complaints string, words ...any) {
	s.t.Helper()
	out, said, got := s.logs(append(words, "--raw")...)
	if got != status || strings.Join(slices.Sorted(strings.Lines(out)), "") != lines || !regexp.MustCompile(complaints).MatchString(said) {
		s.t.Errorf("logs %v: want %d, %.100q and %s; got %d, %.100q and %s", words, status, lines, complaints, got, out, said)
	}
}

func (s *logSite) get(url string) string {
	_, body := drive.Get(s.t, url)
	return body
}

func (s *logSite) awaitUploads(id yarn.ApplicationID, pattern string) {
	s.t.Helper()
	stock.Await(s.t, "the uploads to match "+pattern, func() bool {
		return regexp.MustCompile(pattern).MatchString(s.get(s.web + "/api/v1/applications/" + id.String() + "/uploads"))
	})
}
