package faults

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	applicationsAtOnce = 3
	// applicationLimit is sized for two busy cores. Only a lost container uses it up.
	applicationLimit = 2 * time.Minute

	archiveEntries = 40
	entryBytes     = 20_000
)

// A workload runs one application after another, several at once, each with this process as its ApplicationMaster.
type workload struct {
	t       *testing.T
	cluster *client.Client
	sources string
	runs    string // where each container adds a line to a file of its own name as it starts
	started atomic.Int64
	finish  func() // returns once the applications under way have ended

	mu        sync.Mutex
	leastRuns map[yarn.ContainerID]int
}

func startWorkload(t *testing.T, s *site, seed uint64) *workload {
	w := &workload{t: t, cluster: drive.Connect(t, s.dir), sources: s.dir + "/sources", runs: s.dir + "/runs", leastRuns: map[yarn.ContainerID]int{}}
	must(t, os.Mkdir(w.sources, 0o755), os.Mkdir(w.runs, 0o755), os.Chmod(w.runs, 0o777))
	var finishing atomic.Bool
	var lanes sync.WaitGroup
	for lane := range uint64(applicationsAtOnce) {
		random := rand.New(rand.NewPCG(seed, 1+lane))
		lanes.Go(func() {
			for !finishing.Load() && !t.Failed() {
				if err := w.runApplication(random); err != nil {
					t.Error(err)
				}
			}
		})
	}
	w.finish = func() {
		finishing.Store(true)
		lanes.Wait()
	}
	t.Cleanup(w.finish)
	return w
}

// A task is what one container does, and what must come of it.
type task struct {
	script    string
	want      yarn.ExitStatus
	stopAfter time.Duration // if it is to be stopped
}

const (
	endless = "setsid sleep 600 & sleep 600"
	// noEnd is no container's status, so any end that is reported differs from it.
	noEnd yarn.ExitStatus = math.MinInt32
)

func randomTask(random *rand.Rand) task {
	code := yarn.ExitStatus(random.IntN(50))
	switch random.IntN(8) {
	case 0:
		return task{script: endless, want: yarn.ExitKilledByAM, stopAfter: time.Duration(random.Int64N(int64(time.Second)))}
	case 1:
		return task{script: "kill -9 $$", want: 137}
	case 2, 3: // it outlives a node or two, must still have its resources then, and leaves a process behind
		return task{script: fmt.Sprintf("setsid sleep 600 & sleep %.2f; check; exit %d", 2*random.Float64(), code), want: code}
	default:
		return task{script: fmt.Sprint("exit ", code), want: code}
	}
}

func (w *workload) runApplication(random *rand.Rand) error {
	ctx, cancel := context.WithTimeout(w.t.Context(), applicationLimit)
	defer cancel()
	id, _, err := w.cluster.NewApplication(ctx)
	if err != nil {
		return err
	}
	resources, err := w.makeResources(id, random)
	if err := errors.Join(err, w.cluster.Submit(ctx, yarn.Submission{ID: id, Name: "faults", Unmanaged: true})); err != nil {
		return err
	}
	am, err := w.cluster.UnmanagedMaster(ctx, id)
	if err != nil {
		return err
	}
	defer am.Close() //nolint:errcheck // only drops connections
	if _, err := am.Register(ctx, yarn.Endpoint{}); err != nil {
		return err
	}

	// The first runs until the application ends. Nobody is left to hear its status, but it must leave nothing behind.
	tasks := []task{{script: endless, want: noEnd}}
	for range 2 + random.IntN(10) {
		tasks = append(tasks, randomTask(random))
	}
	am.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: int32(len(tasks))})
	pending := map[yarn.ContainerID]task{}
	var calls sync.WaitGroup
	defer calls.Wait()
	for len(tasks) > 0 || len(pending) > 1 {
		update, err := am.Next(ctx)
		if err != nil {
			return fmt.Errorf("%s still waits for %d grants and for the ends of %v: %w", id, len(tasks), pending, err)
		}
		for _, container := range update.Granted {
			task := tasks[0]
			pending[container.ID], tasks = task, tasks[1:]
			calls.Go(func() {
				if err := w.perform(ctx, am, container, task, resources); err != nil {
					w.t.Errorf("%s: %v", container.ID, err)
				}
			})
		}
		for _, end := range update.Ended {
			if task, ok := pending[end.ID]; !ok || end.ExitStatus != task.want {
				return fmt.Errorf("%s ran %q and should end with %d, not %d: %s", end.ID, task.script, task.want, end.ExitStatus, end.Diagnostics)
			}
			delete(pending, end.ID)
		}
	}
	calls.Wait()
	return am.Finish(ctx, yarn.FinalSucceeded, "")
}

func (w *workload) perform(ctx context.Context, am *client.Master, container yarn.Container, task task, resources map[string]yarn.LocalResource) error {
	prelude := fmt.Sprintf(`echo >>"$0/$CONTAINER_ID"; check() { [ "$(cat file archive/* | wc -c)" = %d ] || exit 99; }; check; `, (1+archiveEntries)*entryBytes)
	launch, err := client.Command([]string{"bash", "-c", prelude + task.script, w.runs}, nil)
	if err != nil {
		return err
	}
	launch.Resources = resources
	w.mu.Lock()
	if w.leastRuns[container.ID] = 1; task.script == endless {
		w.leastRuns[container.ID] = 0 // it may be stopped before its launch
	}
	w.mu.Unlock()
	if err := am.Start(ctx, container, launch); err != nil {
		return err
	}
	w.started.Add(1)
	if task.want != yarn.ExitKilledByAM {
		return nil
	}
	time.Sleep(task.stopAfter)
	return am.Stop(ctx, container)
}

// makeResources writes new sources, so that every application has something to download.
func (w *workload) makeResources(id yarn.ApplicationID, random *rand.Rand) (map[string]yarn.LocalResource, error) {
	content, entries := bytes.Repeat([]byte("x"), entryBytes), fstest.MapFS{}
	for i := range archiveEntries {
		entries[fmt.Sprint(i)] = &fstest.MapFile{Data: content, Mode: 0o644}
	}
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	err := errors.Join(packer.AddFS(entries), packer.Close())
	describe := func(suffix string, content []byte, kind yarn.ResourceType) yarn.LocalResource {
		path := filepath.Join(w.sources, id.String()+suffix)
		writeErr := os.WriteFile(path, content, 0o644)
		resource, statErr := client.LocalFile(path)
		err = errors.Join(err, writeErr, statErr)
		resource.Type = kind
		resource.Visibility = []yarn.Visibility{yarn.VisibilityPublic, yarn.VisibilityPrivate, yarn.VisibilityApplication}[random.IntN(3)]
		return resource
	}
	resources := map[string]yarn.LocalResource{
		"file":    describe(".txt", content, yarn.ResourceFile),
		"archive": describe(".zip", archive.Bytes(), yarn.ResourceArchive),
	}
	return resources, err
}

// checkRuns is for when nothing runs any more.
func (w *workload) checkRuns() {
	for id, least := range w.leastRuns {
		if lines, _ := os.ReadFile(filepath.Join(w.runs, id.String())); len(lines) > 1 || len(lines) < least && !w.t.Failed() {
			w.t.Errorf("%s ran %d times", id, len(lines))
		}
	}
}
