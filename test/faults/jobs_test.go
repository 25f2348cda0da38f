package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/runner"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	submissionPause = 300 * time.Millisecond
	jobsAtOnce      = 5
	nodeMiB         = 6144

	// Each container, an AM's too, first adds a line to the file of its job and index.
	noteStart = `echo "$CONTAINER_ID $$" >>"$1.${BOBBIN_INDEX:-am}"`
)

// jobs are those of `bobbin run`, with its AM: short ones at a steady pace, and one that lasts on every node.
type jobs struct {
	t       *testing.T
	cluster *stock.HACluster
	client  *client.Client
	starts  string
	// master runs the AM from the binary in place, which would be slow to stage each time.
	master string
	// submitted numbers the short jobs, and latestSuccess is the highest number that has succeeded.
	submitted, latestSuccess atomic.Int64
	lasting                  []start
	finish                   func() // returns once every acknowledged job has ended

	mu           sync.Mutex
	acknowledged map[string]acknowledgement // by job
}

type acknowledgement struct {
	id    yarn.ApplicationID
	tasks int
}

// A start is what a container wrote.
type start struct {
	id  yarn.ContainerID
	pid int
}

func startJobs(t *testing.T, cluster *stock.HACluster, nodes int, seed uint64) *jobs {
	c := drive.Connect(t, cluster.ConfDir)
	j := &jobs{t: t, cluster: cluster, client: c, starts: stock.OpenDir(t), master: cluster.Dir + "/master", acknowledged: map[string]acknowledgement{}}
	script := fmt.Sprintf("#!/bin/sh\n%s\nGORACE='halt_on_error=1 atexit_sleep_ms=0' exec %s run-am\n", noteStart, stock.Binary(t))
	gate, err := os.Create(cluster.Dir + "/gate")
	must(t, err, os.WriteFile(j.master, []byte(script), 0o755), gate.Chmod(0o644), syscall.Flock(int(gate.Fd()), syscall.LOCK_EX))

	var finishing atomic.Bool
	var running sync.WaitGroup
	j.finish = sync.OnceFunc(func() {
		finishing.Store(true)
		must(t, gate.Close())
		running.Wait()
	})
	t.Cleanup(j.finish)

	// Its submitter stays attached, and so has to follow it through every fault.
	running.Go(func() {
		var said strings.Builder
		switch status, err := j.run(t.Context(), "lasting", nodes, nodeMiB/2+128, "flock -s "+gate.Name()+" true", runner.Options{Stdout: io.Discard, Stderr: &said}); {
		case t.Failed():
		case err != nil || status != 0:
			t.Errorf("the lasting job ended with status %d (%v):\n%s", status, err, &said)
		}
	})
	j.await("the lasting job to run on every node", func() bool {
		j.lasting = slices.Concat(j.started("lasting.*")...)
		return len(j.lasting) == nodes+1
	})
	j.acknowledged["lasting"] = acknowledgement{j.lasting[0].id.Attempt.Application, nodes}

	running.Go(func() {
		random, room := rand.New(rand.NewPCG(seed, 1)), make(chan struct{}, jobsAtOnce)
		for ; !finishing.Load() && !t.Failed(); time.Sleep(submissionPause) {
			room <- struct{}{}
			number, tasks, length := j.submitted.Add(1), 1+random.IntN(4), random.Float64()*float64(random.IntN(3))
			running.Go(func() {
				defer func() { <-room }()
				j.runShort(number, tasks, fmt.Sprintf("sleep %.2f", length))
			})
		}
	})
	return j
}

// await is [stock.Await], but gives up once the test has failed.
func (j *jobs) await(what string, done func() bool) {
	j.t.Helper()
	stock.Await(j.t, what, func() bool {
		if j.t.Failed() {
			j.t.FailNow()
		}
		return done()
	})
}

// awaitNewSuccess waits for a job that is yet to be submitted to succeed.
func (j *jobs) awaitNewSuccess() {
	j.t.Helper()
	before := j.submitted.Load()
	j.await("a new job to succeed", func() bool { return j.latestSuccess.Load() > before })
}

func (j *jobs) run(ctx context.Context, name string, tasks int, memoryMiB int64, script string, options runner.Options) (int, error) {
	file := filepath.Join(j.starts, name)
	options.Cluster, options.Master = client.Config{Dir: j.cluster.ConfDir}, []string{j.master, file}
	return runner.Run(ctx, runner.Job{
		Name: name, Count: tasks, Size: yarn.Resources{MemoryMiB: memoryMiB, VCores: 1},
		Command: []string{"sh", "-c", noteStart + "; " + script, "task", file},
	}, options)
}

func (j *jobs) runShort(number int64, tasks int, script string) {
	ctx, cancel := context.WithTimeout(j.t.Context(), applicationLimit)
	defer cancel()
	name := fmt.Sprint("short", number)
	var printed strings.Builder
	_, err := j.run(ctx, name, tasks, 128, script, runner.Options{Detach: true, Stdout: &printed, Stderr: io.Discard})
	if errors.Is(err, client.ErrUnreachable) || errors.Is(err, yarn.ErrRefused) {
		return // nothing was promised
	}
	var id yarn.ApplicationID
	if err == nil {
		id, err = yarn.ParseApplicationID(strings.TrimSpace(printed.String()))
	}
	if err == nil {
		j.mu.Lock()
		j.acknowledged[name] = acknowledgement{id, tasks}
		j.mu.Unlock()
		err = j.awaitSuccess(ctx, id)
	}
	if err != nil && j.t.Context().Err() == nil {
		j.t.Errorf("%s (%s): %v", name, id, err)
		j.showLogs(id)
	}
	for latest := j.latestSuccess.Load(); err == nil && latest < number; latest = j.latestSuccess.Load() {
		j.latestSuccess.CompareAndSwap(latest, number)
	}
}

func (j *jobs) awaitSuccess(ctx context.Context, id yarn.ApplicationID) error {
	report, err := j.client.Wait(ctx, id)
	for ; errors.Is(err, client.ErrUnreachable) && ctx.Err() == nil; time.Sleep(submissionPause) {
		report, err = j.client.Wait(ctx, id)
	}
	if err == nil && (report.State != yarn.ApplicationFinished || report.FinalStatus != yarn.FinalSucceeded || report.Attempt.Number != 1) {
		return fmt.Errorf("%s is %s and %s: %s", report.Attempt, report.State, report.FinalStatus, report.Diagnostics)
	}
	return err
}

func (j *jobs) showLogs(id yarn.ApplicationID) {
	dirs, _ := filepath.Glob(filepath.Join(j.cluster.Dir, "node?", "logs", id.String()))
	for _, dir := range dirs {
		stock.ShowLogsOnFailure(j.t, dir)
	}
}

// started has an entry for each file that matches.
func (j *jobs) started(pattern string) (all [][]start) {
	files, _ := filepath.Glob(filepath.Join(j.starts, pattern))
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(j.t, err)
		var starts []start
		for line := range strings.Lines(string(text)) {
			var s start
			var id string
			_, scanErr := fmt.Sscan(line, &id, &s.pid)
			s.id, err = yarn.ParseContainerID(id)
			must(j.t, scanErr, err)
			starts = append(starts, s)
		}
		all = append(all, starts)
	}
	return all
}

func (j *jobs) checkLasting() {
	for _, s := range j.lasting {
		proc, err := procfs.NewProc(s.pid)
		var env []string
		if err == nil {
			env, err = proc.Environ()
		}
		if !slices.Contains(env, "CONTAINER_ID="+s.id.String()) {
			j.showLogs(s.id.Attempt.Application)
			j.t.Fatalf("%s no longer runs as process %d (%v)", s.id, s.pid, err)
		}
	}
}

// checkStarts is for when nothing runs any more. It returns the containers that ran.
func (j *jobs) checkStarts() map[yarn.ContainerID]bool {
	for name, job := range j.acknowledged {
		if tasks := slices.Concat(j.started(name + ".*")...); len(tasks) != job.tasks+1 {
			j.t.Errorf("%s has an AM and %d tasks, but %v started", name, job.tasks, tasks)
			j.showLogs(job.id)
		}
		// The last leader must still know what earlier ones told.
		if err := j.awaitSuccess(j.t.Context(), job.id); err != nil {
			j.t.Errorf("in the end, %s: %v", name, err)
		}
	}
	seen := map[yarn.ContainerID]bool{}
	for _, starts := range j.started("*") {
		if len(starts) > 1 {
			j.t.Errorf("a task started as each of %v", starts)
		}
		for _, s := range starts {
			if seen[s.id] {
				j.t.Errorf("%s ran twice", s.id)
			}
			seen[s.id] = true
		}
	}
	return seen
}

// leftovers lists what still runs or is held.
func (j *jobs) leftovers(wantNodes int) (left []string) {
	for _, pid := range containerProcesses(j.t, j.cluster.Dir) {
		left = append(left, fmt.Sprint("process ", pid))
	}
	apps, appsErr := j.client.Applications(j.t.Context(), client.Filter{})
	nodes, nodesErr := j.client.Nodes(j.t.Context(), yarn.NodeRunning)
	root, rootErr := j.client.Queue(j.t.Context(), "root")
	if err := errors.Join(appsErr, nodesErr, rootErr); err != nil || len(nodes) != wantNodes {
		left = append(left, fmt.Sprintf("%d nodes (%v)", len(nodes), err))
	}
	for _, app := range apps {
		if !app.State.Ended() {
			left = append(left, fmt.Sprint(app.ID, " ", app.State))
		}
	}
	for _, node := range nodes {
		if node.Containers != 0 || node.Used != (yarn.Resources{}) {
			left = append(left, fmt.Sprintf("%d containers of %v on %s", node.Containers, node.Used, node.ID))
		}
	}
	if root.Used != (yarn.Resources{}) || root.Wanted != (yarn.Resources{}) || root.Running+root.Waiting != 0 {
		left = append(left, fmt.Sprintf("%+v", root))
	}
	return left
}
