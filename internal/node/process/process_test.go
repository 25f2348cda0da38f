package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/internal/node/process/parent"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// command is a bash script under a parent, in a directory of its own.
type command struct {
	*Process
	work string
}

func start(t testing.TB, script string, killDelay time.Duration) command {
	t.Helper()
	work := t.TempDir()
	p, err := Start(filepath.Join(work, "state"), Spec{
		Dir: work, Argv: []string{"/bin/bash", "-c", script}, Mark: "MARK=" + work, KillDelay: killDelay,
	})
	must(t, err)
	t.Cleanup(func() {
		_ = Stop(p.dir)
		_, _ = p.Wait(context.Background())
		p.Close()
	})
	return command{p, work}
}

func (p *Process) mustEnd(t testing.TB, want Exit) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got, err := p.Wait(ctx)
	if want.CPU = got.CPU; err != nil || got != want {
		t.Fatalf("ended with %+v, %v; want %+v", got, err, want)
	}
}

func (p *Process) stop(t testing.TB) {
	t.Helper()
	must(t, Stop(p.dir))
}

// pids waits for the script to write n lines to the file "pids".
func (c command) pids(t testing.TB, n int) (pids []int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		text, _ := os.ReadFile(filepath.Join(c.work, "pids"))
		if strings.Count(string(text), "\n") == n {
			for word := range strings.FieldsSeq(string(text)) {
				pid, _ := strconv.Atoi(word)
				pids = append(pids, pid)
			}
			return pids
		}
		if time.Now().After(deadline) {
			t.Fatalf("the script wrote %q, not %d pids", text, n)
		}
	}
}

func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func mustBeGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		if running(pid) {
			t.Errorf("process %d was left behind", pid)
		}
	}
}

func TestSignalsAndCodesAreToldApart(t *testing.T) {
	for script, want := range map[string]Exit{
		"true":                            {Kind: Exited},
		"exit 137":                        {Kind: Exited, Code: 137},
		"exit 255":                        {Kind: Exited, Code: 255},
		"kill -9 $$":                      {Kind: Signalled, Signal: syscall.SIGKILL},
		"kill -15 0":                      {Kind: Signalled, Signal: syscall.SIGTERM}, // its group, which spares the parent
		"(exit 3 &) ; sleep 0.05; exit 4": {Kind: Exited, Code: 4},
		// The parent's descriptors are not the command's to write to.
		"echo 'exited 0 false' >&4 || echo s >&3 || exit 9": {Kind: Exited, Code: 9},
	} {
		t.Run(script, func(t *testing.T) { start(t, script, 0).mustEnd(t, want) })
	}
}

func TestFailureToLaunchIsNoExitCode(t *testing.T) {
	p, err := Start(filepath.Join(t.TempDir(), "state"), Spec{Dir: "/", Argv: []string{"/no/such/program"}, Mark: "A=b"})
	must(t, err)
	defer p.Close()
	p.mustEnd(t, Exit{Kind: Failed, Err: syscall.ENOENT})
}

// escapees leave the group, the session and their parent, and ignore SIGTERM.
const escapees = `
	stay='trap "" TERM; echo $$ >>pids; exec sleep 300'
	bash -c "$stay" &
	(setsid bash -c "$stay" &)
	(set -m; env -i /bin/bash -c "$stay" &)
	until [ "$(wc -l <pids)" = 3 ]; do sleep 0.01; done
`

func TestTreeEndsWithTheCommand(t *testing.T) {
	c := start(t, escapees+"exit 7", 20*time.Millisecond)
	c.mustEnd(t, Exit{Kind: Exited, Code: 7})
	mustBeGone(t, c.pids(t, 3))
}

func TestStopKillsWhatIgnoresSIGTERM(t *testing.T) {
	c := start(t, escapees+`trap "" TERM; echo $$ >>pids; sleep 300`, 20*time.Millisecond)
	pids := c.pids(t, 4)
	c.stop(t)
	c.mustEnd(t, Exit{Kind: Signalled, Signal: syscall.SIGKILL, Stopped: true})
	mustBeGone(t, pids)
}

func TestStopLeavesTimeToCleanUp(t *testing.T) {
	c := start(t, `
		(setsid bash -c 'trap "sleep 0.1; touch tidied; exit" TERM; echo $$ >>pids; while :; do sleep 0.01; done' &)
		trap "exit 0" TERM; echo $$ >>pids; while :; do sleep 0.01; done`, time.Hour)
	c.pids(t, 2)
	c.stop(t)
	c.mustEnd(t, Exit{Kind: Exited, Stopped: true})
	if _, err := os.Stat(filepath.Join(c.work, "tidied")); err != nil {
		t.Error(err)
	}
}

func TestLateStopChangesNothing(t *testing.T) {
	c := start(t, "exit 3", 0)
	c.mustEnd(t, Exit{Kind: Exited, Code: 3})
	c.stop(t)
	c.mustEnd(t, Exit{Kind: Exited, Code: 3})
}

func TestKilledParentLeavesNothing(t *testing.T) {
	c := start(t, escapees+"echo $$ >>pids; sleep 300", 0)
	pids := c.pids(t, 4)
	must(t, c.child.Kill())
	c.mustEnd(t, Exit{Kind: Lost})
	mustBeGone(t, pids)
}

func adopt(t *testing.T, dir string) *Process {
	t.Helper()
	p, err := Adopt(dir)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func TestAdoption(t *testing.T) {
	c := start(t, "echo $$ >pids; exec sleep 300", time.Hour)
	pids := c.pids(t, 1)
	adopted := adopt(t, c.dir)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if exit, err := adopted.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a running command ended with %+v, %v", exit, err)
	}
	adopted.stop(t)
	want := Exit{Kind: Signalled, Signal: syscall.SIGTERM, Stopped: true}
	adopted.mustEnd(t, want)
	mustBeGone(t, pids)

	c.mustEnd(t, want) // reaps the parent
	adopt(t, c.dir).mustEnd(t, want)
}

func TestAnotherProcessIsNeverAdopted(t *testing.T) {
	stranger := exec.Command("sleep", "300")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(t, stranger.Start())
	defer func() { _, _ = stranger.Process.Kill(), stranger.Wait() }()
	id, err := identify(stranger.Process.Pid)
	must(t, err)
	for _, was := range []identity{{id.boot, id.pid, id.started - 1}, {"an-earlier-boot", id.pid, id.started}} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, statusFile), fmt.Appendf(nil, statusLine, was.boot, was.pid, was.started, "MARK="+dir), 0o600))
		adopt(t, dir).mustEnd(t, Exit{Kind: Lost})
		if !running(id.pid) {
			t.Fatalf("%+v was taken for %+v, and killed", id, was)
		}
	}
}

func TestAdoptingWhatNeverStarted(t *testing.T) {
	dir := t.TempDir()
	if _, err := Adopt(filepath.Join(dir, "absent")); !errors.Is(err, ErrNeverStarted) {
		t.Errorf("no directory: %v", err)
	}
	// The node dies between starting the parent and giving it its order.
	status, err := os.Create(filepath.Join(dir, statusFile))
	must(t, err)
	orderless := Self(t.Context(), parent.Name)
	orderless.ExtraFiles = []*os.File{status, status}
	must(t, orderless.Run(), status.Close())
	if _, err := Adopt(dir); !errors.Is(err, ErrNeverStarted) {
		t.Errorf("no order: %v", err)
	}
}

func TestWaitingTakesNoThread(t *testing.T) {
	const commands = 40
	var all []command
	for range commands {
		all = append(all, start(t, "exec sleep 300", 0))
	}
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	var waiters sync.WaitGroup
	for _, c := range all {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		waiters.Go(func() {
			defer cancel()
			_, _ = c.Wait(ctx)
		})
		time.Sleep(time.Millisecond) // or their starts alone could occupy every core of a large machine
	}
	waiters.Wait()
	if grew := threads.Count() - before; grew >= commands/2 {
		t.Errorf("%d waiters took %d threads", commands, grew)
	}
}

// BenchmarkParent times a command from start to end, and weighs an idle parent.
func BenchmarkParent(b *testing.B) {
	for b.Loop() {
		c := start(b, "true", 0)
		c.mustEnd(b, Exit{Kind: Exited})
		c.Close()
	}
	// With two, the binary's pages count as shared.
	var idle command
	for range 2 {
		idle = start(b, "echo $$ >pids; exec sleep 300", 0)
		idle.pids(b, 1)
	}
	proc, err := procfs.NewProc(idle.id.pid)
	must(b, err)
	memory, err := proc.ProcSMapsRollup()
	must(b, err)
	b.ReportMetric(float64(memory.PrivateClean+memory.PrivateDirty)/1024, "private-KiB")
}
