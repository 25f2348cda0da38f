package incidents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/node"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/proposals"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// waitSite is a cluster on which to make work wait, ask why, and follow the advice.
type waitSite struct {
	*stock.Cluster
	t        *testing.T
	client   *client.Client
	settings *config.Settings
	// marks has a file for each container that has run, named by its id.
	marks string
}

// newWaitSite starts a ResourceManager and nodes as processes, with Hadoop's sizes and nodes of 8 GB.
func newWaitSite(t *testing.T, nodes int, settings stock.Settings) *waitSite {
	t.Helper()
	settings = stock.DefaultSizes.With(stock.Settings{"yarn.nodemanager.resource.memory-mb": "8192"}).With(settings)
	s := &waitSite{Cluster: stock.StartCluster(t, stock.Bobbin, nodes, settings), t: t, marks: stock.OpenDir(t)}
	s.AwaitListening(t)
	var err error
	s.settings, err = config.Load(config.Options{Dir: s.ConfDir})
	must(t, err)
	s.client = drive.Connect(t, s.ConfDir)
	drive.AwaitNodes(t, s.client, nodes)
	return s
}

// startWaitSite has one node, inside the test.
func startWaitSite(t *testing.T, settings stock.Settings) *waitSite {
	t.Helper()
	s := newWaitSite(t, 0, settings)
	s.startNode(s.nodeSettings())
	drive.AwaitNodes(t, s.client, 1)
	return s
}

// nodeSettings are for a node that keeps its id and its state from one start to the next.
func (s *waitSite) nodeSettings() map[string]string {
	return map[string]string{
		"hadoop.tmp.dir":                  s.t.TempDir(),
		"yarn.nodemanager.address":        stock.ReserveAddress(s.t, "127.0.0.1"),
		"yarn.nodemanager.hostname":       "127.0.0.1",
		"yarn.nodemanager.webapp.address": "127.0.0.1:0",
	}
}

// startNode runs a node inside the test, which can then stop it and change its settings.
func (s *waitSite) startNode(own map[string]string) (stop func()) {
	s.t.Helper()
	settings, err := s.settings.With("the test", own).Node()
	must(s.t, err)
	n, err := node.Start(node.Options{Settings: settings, Logger: slog.New(slog.DiscardHandler), RunAsCaller: true})
	must(s.t, err)
	// A node that was refused says so again here.
	stop = sync.OnceFunc(func() { _ = n.Close() })
	s.t.Cleanup(stop)
	return stop
}

// sleeper leaves its mark, and lives for as long as the test's files do.
func (s *waitSite) sleeper() yarn.LaunchContext {
	launch, err := client.Command([]string{"sh", "-c", `touch "$0/$CONTAINER_ID"; while [ -d "$0" ]; do sleep 1; done`, s.marks}, nil)
	must(s.t, err)
	return launch
}

func (s *waitSite) submit(submission yarn.Submission) yarn.ApplicationID {
	s.t.Helper()
	return drive.Submit(s.t, s.client, submission)
}

// submitSleeper submits an application that is only an AM.
func (s *waitSite) submitSleeper(memoryMiB int64) yarn.ApplicationID {
	s.t.Helper()
	return s.submit(yarn.Submission{AMSize: yarn.Resources{MemoryMiB: memoryMiB, VCores: 1}, AMLaunch: s.sleeper()})
}

// submitJob plays the AM of an application, which runs a sleeper in each container that it is granted.
func (s *waitSite) submitJob(submission yarn.Submission, requests ...client.Request) (yarn.ApplicationID, *client.Master) {
	s.t.Helper()
	submission.Unmanaged = true
	id, ctx, launch := s.submit(submission), s.t.Context(), s.sleeper()
	master := drive.Register(s.t, s.client, id, yarn.Endpoint{})
	for _, request := range requests {
		master.Request(request)
	}
	var playing sync.WaitGroup
	playing.Go(func() {
		for {
			update, err := master.Next(ctx)
			if err != nil {
				return // The test or the application has ended, or else the missing marks will tell.
			}
			for _, granted := range update.Granted {
				if err := master.Start(ctx, granted, launch); err != nil && !errors.Is(err, context.Canceled) {
					s.t.Log(err)
				}
			}
		}
	})
	s.t.Cleanup(playing.Wait)
	return id, master
}

func workersOf(count int32, memoryMiB int64) client.Request {
	return client.Request{Count: count, Size: yarn.Resources{MemoryMiB: memoryMiB, VCores: 1}}
}

func (s *waitSite) awaitRunning(id yarn.ApplicationID, containers int) {
	s.t.Helper()
	pattern := filepath.Join(s.marks, "*"+strings.TrimPrefix(id.String(), "application")+"_*")
	stock.Await(s.t, "the containers of "+id.String()+" to run", func() bool {
		marks, err := filepath.Glob(pattern)
		must(s.t, err)
		return len(marks) >= containers
	})
}

func (s *waitSite) finding(subject any, code explain.Code, phrases ...string) explain.Finding {
	s.t.Helper()
	return awaitFinding(s.t, s.Cluster, subject, code, phrases...)
}

// awaitFinding asks why until there is a finding with the code, and wants it to have the phrases.
func awaitFinding(t *testing.T, cluster *stock.Cluster, subject any, code explain.Code, phrases ...string) explain.Finding {
	t.Helper()
	var found explain.Finding
	var last explain.Explanation
	defer func() {
		if found.Code != code {
			t.Logf("the last answer was %+v", last)
		}
	}()
	stock.Await(t, "a finding of "+string(code), func() (ok bool) {
		last = cluster.Why(t, fmt.Sprint(subject))
		found, ok = withCode(last, code)
		return ok
	})
	must(t, proposals.Check([]explain.Finding{found}))
	text, err := json.MarshalIndent(found, "", " ")
	must(t, err)
	check.Contains(t, string(text), phrases...)
	return found
}

func withCode(e explain.Explanation, code explain.Code) (explain.Finding, bool) {
	for _, f := range e.Findings {
		if f.Code == code {
			return f, true
		}
	}
	return explain.Finding{}, false
}

func (s *waitSite) wantNoAlarm(subject any) {
	s.t.Helper()
	for _, f := range s.Why(s.t, fmt.Sprint(subject)).Findings {
		if f.Severity != explain.Note {
			s.t.Errorf("%s is healthy, and draws %+v", subject, f)
		}
	}
}

func (s *waitSite) tryFor(f explain.Finding, setting string) explain.Advice {
	s.t.Helper()
	return tryFor(s.t, f, setting)
}

// refreshWith edits the very line that the advice names, and refreshes the queues.
func (s *waitSite) refreshWith(a explain.Advice) {
	s.t.Helper()
	content, err := os.ReadFile(a.File)
	must(s.t, err)
	lines := strings.Split(string(content), "\n")
	name, value := lines[a.Line-1], &lines[a.Line]
	if !strings.Contains(name, a.Setting) || !strings.Contains(*value, ">"+a.Value+"<") {
		s.t.Fatalf("from line %d, %s has %q and %q", a.Line, a.File, name, *value)
	}
	*value = "<value>" + a.Try + "</value>"
	must(s.t, os.WriteFile(a.File, []byte(strings.Join(lines, "\n")), 0o600))
	s.refresh()
}

func (s *waitSite) refresh() {
	s.t.Helper()
	admin := ipc.NewClient(ipc.ClientConfig{Address: s.setting("yarn.resourcemanager.admin.address"), Protocol: protocol.Admin, User: "admin"})
	_, err := protocol.RefreshQueues.Call(s.t.Context(), admin, &pb.AdminRequest{})
	must(s.t, errors.Join(err, admin.Close()))
}

func (s *waitSite) setting(key string) string { return s.settings.Reader().Text(key) }
