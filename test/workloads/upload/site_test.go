// Package upload has nodes of either maker aggregate logs into real stores, for the other maker's reader.
package upload

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	user           = "ann"
	compressionKey = "yarn.nodemanager.log-aggregation.compression-type"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

var must = check.OK

// logs are what each container leaves. Two are longer than a block or a chunk of Hadoop's.
var logs = func() map[string]string {
	noise := make([]byte, 3<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return map[string]string{"binary": string(noise), "large": strings.Repeat("a line of a long log\n", 1<<20), "empty": "", "short": "café, and no newline"}
}()

// A site is a cluster that aggregates logs, and the one application that it runs.
type site struct {
	*stock.Cluster
	t     *testing.T
	nodes int

	app        yarn.ApplicationID
	containers []yarn.Container
}

func startSite(t *testing.T, ofRM, ofNodes stock.Implementation, nodes int, root string, settings stock.Settings) *site {
	t.Helper()
	settings = stock.Settings{"yarn.log-aggregation-enable": "true", config.RemoteLogDirKey: root}.With(settings)
	return &site{Cluster: stock.StartMixedCluster(t, ofRM, ofNodes, nodes, settings), t: t, nodes: nodes}
}

// run has two containers on each node leave the logs, and ends the application.
func (s *site) run() {
	t, ctx := s.t, s.t.Context()
	t.Helper()
	source := stock.OpenDir(t)
	for name, content := range logs {
		must(t, os.WriteFile(filepath.Join(source, name), []byte(content), 0o644))
	}
	s.AwaitListening(t)
	c := s.client()
	nodes := drive.AwaitNodes(t, c, s.nodes)
	s.app = drive.Submit(t, c, yarn.Submission{Name: t.Name(), Unmanaged: true})
	master := drive.Register(t, c, s.app, yarn.Endpoint{})
	for i, node := range nodes {
		here := &client.Locality{Required: true, Places: []client.Place{{Host: node.ID.Host}}}
		master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: 2, Priority: int32(i), Locality: here})
	}
	launch, err := client.Command([]string{"bash", "-ec", `cp "$0"/* "$LOG_DIRS"; echo $CONTAINER_ID`, source}, nil)
	must(t, err)
	for ended := 0; ended < 2*len(nodes); {
		update, err := master.Next(ctx)
		must(t, err)
		for _, container := range update.Granted {
			must(t, master.Start(ctx, container, launch))
			s.containers = append(s.containers, container)
		}
		for _, status := range update.Ended {
			if ended++; status.ExitStatus != yarn.ExitSuccess {
				t.Fatalf("%s ended with %d: %s", status.ID, status.ExitStatus, status.Diagnostics)
			}
		}
	}
	must(t, master.Finish(ctx, yarn.FinalSucceeded, ""))
}

func logsOf(id yarn.ContainerID) map[string]string {
	all := maps.Clone(logs)
	all["stdout"] = id.String() + "\n"
	return all
}

func (s *site) awaitStatus(status string) {
	s.t.Helper()
	stock.Await(s.t, "the status "+status, func() bool {
		report := stock.Output(s.t, stock.BobbinCommand(s.t, "application", "--conf", s.ConfDir, "-status", s.app.String()))
		return strings.Contains(report, "Log Aggregation Status : "+status+"\n")
	})
}

func (s *site) localLogs() []string {
	paths, _ := filepath.Glob(filepath.Join(s.Dir, "node*", "logs", s.app.String(), "*", "large"))
	return paths
}

func (s *site) awaitSuccess() {
	s.t.Helper()
	s.awaitStatus("SUCCEEDED")
	stock.Await(s.t, "the local logs to go", func() bool { return len(s.localLogs()) == 0 })
}

// checkWithHadoop wants every byte of every log from the stock `yarn logs`.
func (s *site) checkWithHadoop() {
	t, out := s.t, s.t.TempDir()
	t.Helper()
	cmd := stock.Hadoop(t).With(s.ConfDir).Java(t, "org.apache.hadoop.yarn.client.cli.LogsCLI", "-applicationId", s.app.String(), "-out", out)
	stock.Output(t, cmd)
	for _, container := range s.containers {
		printed, err := os.ReadFile(filepath.Join(out, fmt.Sprint(container.Node.Host, "_", container.Node.Port), container.ID.String()))
		must(t, err)
		for name, content := range logsOf(container.ID) {
			_, rest, _ := strings.Cut(string(printed), "\nLogType:"+name+"\n")
			_, rest, _ = strings.Cut(rest, "\n") // the time
			if !strings.HasPrefix(rest, fmt.Sprintf("LogLength:%d\nLogContents:\n%s\nEnd of LogType:%s\n", len(content), content, name)) {
				t.Errorf("%s of %s is printed as %.200q", name, container.ID, rest)
			}
		}
	}
}

// store opens the site's, and returns the application's directory in it.
func (s *site) store() (files.System, string) {
	settings, err := config.Load(config.Options{Dir: s.ConfDir})
	must(s.t, err)
	aggregation, err := settings.Aggregation()
	must(s.t, err)
	system, err := files.Open(aggregation.FileSystems, files.User{Name: user}, aggregation.Place.Root)
	must(s.t, err)
	s.t.Cleanup(func() { _ = system.Close() })
	return system, logstore.AppDirs(aggregation.Place, false, user, s.app)[0]
}

// checkWithBobbin wants the same from package logstore, asking for one container at a time.
func (s *site) checkWithBobbin() {
	t := s.t
	t.Helper()
	system, dir := s.store()
	for _, container := range s.containers {
		name := path.Join(dir, fmt.Sprint(container.Node.Host, "_", container.Node.Port))
		info, err := system.Stat(t.Context(), name)
		must(t, err)
		file, err := logstore.OpenFile(t.Context(), system, name, info.Size)
		must(t, err)
		if ids, err := file.Containers(); err != nil || len(ids) != 2 || file.Owner != user {
			t.Errorf("%s is of %q and has %v: %v", name, file.Owner, ids, err)
		}
		missing := logsOf(container.ID)
		for log, err := range file.Logs(func(id yarn.ContainerID) bool { return id == container.ID }) {
			must(t, err)
			content, err := io.ReadAll(log)
			if must(t, err); missing[log.Name] == string(content) {
				delete(missing, log.Name)
			}
		}
		for name := range missing {
			t.Errorf("%s of %s is missing, or differs", name, container.ID)
		}
		must(t, file.Close())
	}
}

// checkSweep starts another ResourceManager on the same store, which keeps logs for a second.
func (s *site) checkSweep(root string, settings stock.Settings) {
	s.t.Helper()
	system, dir := s.store()
	sweeper := startSite(s.t, stock.Bobbin, stock.Bobbin, 0, root, settings.With(stock.Settings{config.RemoteRetentionKey: "1"}))
	stock.Await(s.t, "the logs to be swept", func() bool {
		left, err := system.List(s.t.Context(), path.Dir(dir))
		return len(left) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) && sweeper.LogLines(s.t, "past their time") != ""
	})
}

// client acts as the user. Daemons that are started later do not.
func (s *site) client() *client.Client {
	const variable = "HADOOP_USER_NAME"
	s.t.Setenv(variable, user)
	defer os.Unsetenv(variable) //nolint:errcheck // the name is valid
	return drive.Connect(s.t, s.ConfDir)
}
