// Package process runs a command and all its descendants as one thing that
// outlives the node. It needs Linux 5.3 or later.
//
// Each command runs under a parent (see package parent) that keeps the node's
// user, and has a directory of its own that only that user can enter:
//
//	status   line 1: the parent's identity, written before the command may start
//	         the rest: the outcome, appended by the parent once the whole tree is gone
//	control  a FIFO on which the parent takes commands
//
// So whenever the node dies, [Adopt] can tell from the directory whether the
// command never started, still runs, or how it ended. The outcome shares a disk
// block with the identity, and is therefore recorded even on a full disk.
// Nothing is synced: losing power ends the processes too.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/node/process/parent"
)

const (
	statusFile  = "status"
	controlFile = "control"
	statusLine  = "%s %d %d %q\n" // boot id, pid, start time, mark
)

// Spec describes a command to run.
type Spec struct {
	Label string // shown beside the parent's name in ps
	Dir   string
	Argv  []string // Argv[0] is the program's path
	// Mark is the command's whole environment: one NAME=value that no other
	// command has. If the parent is killed, it shows which processes to end.
	Mark      string
	User      *syscall.Credential // nil keeps the node's own
	KillDelay time.Duration       // between SIGTERM and SIGKILL
	// Tethered stops the command when this process dies or calls [Process.Close].
	Tethered bool
	// Cgroup is the directory of a cgroup for the command to start in. The parent stays outside.
	Cgroup string
}

// Script returns the Argv for a bash script whose last act is to exec a program.
// [Exit.Launching] then tells the script's own failure from the program's.
func Script(bash, path string) []string {
	return []string{bash, "-c", "printf " + parent.Launcher + ` >/proc/self/comm; . "$0"`, path}
}

// A Process is a command under its parent. It belongs to one goroutine, and
// waiting for it takes no OS thread.
type Process struct {
	dir    string
	id     identity
	mark   string
	pidfd  *os.File    // nil if the parent was gone when adopted
	child  *os.Process // nil if adopted
	tether *os.File    // the control FIFO's only lasting writer; nil unless tethered
}

// Start runs a command, keeping its state in the new directory dir.
func Start(dir string, spec Spec) (_ *Process, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	status, err := os.OpenFile(filepath.Join(dir, statusFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer status.Close() //nolint:errcheck // writes are checked
	if err := unix.Mkfifo(filepath.Join(dir, controlFile), 0o600); err != nil {
		return nil, fmt.Errorf("making a FIFO in %s: %w", dir, err)
	}
	p := &Process{dir: dir, mark: spec.Mark}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	// The parent takes the FIFO's end for a stop. Holding both ends, it never sees one.
	ends := os.O_RDWR
	if spec.Tethered {
		ends = os.O_RDONLY
		if p.tether, err = os.OpenFile(filepath.Join(dir, controlFile), os.O_RDWR, 0); err != nil {
			return nil, err
		}
	}
	control, err := os.OpenFile(filepath.Join(dir, controlFile), ends, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close() //nolint:errcheck // nothing written
	devNull, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer devNull.Close() //nolint:errcheck // nothing written
	orders, gate, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer gate.Close() //nolint:errcheck // writes are checked

	p.child, err = os.StartProcess(ownBinary, []string{parent.Name, spec.Label}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{parent.RoleVariable + "=" + parent.Name, "GOMAXPROCS=1", noExitDelay},
		Files: []*os.File{orders, devNull, devNull, parent.ControlFD: control, parent.OutcomeFD: status},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	_ = orders.Close()
	if err != nil {
		return nil, fmt.Errorf("starting the container's parent: %w", err)
	}
	if err := p.release(status, gate, spec); err != nil {
		_ = p.child.Kill() // it has no whole order, so it has started nothing
		_, _ = p.child.Wait()
		return nil, fmt.Errorf("starting the container's parent: %w", err)
	}
	return p, nil
}

// release records who the parent is, and only then gives it its order.
func (p *Process) release(status, gate *os.File, spec Spec) (err error) {
	if p.id, err = identify(p.child.Pid); err != nil {
		return err
	}
	if p.pidfd, err = openPidfd(p.id.pid); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(status, statusLine, p.id.boot, p.id.pid, p.id.started, p.mark); err != nil {
		return err
	}
	_, err = gate.Write(parent.Order{
		Dir:             spec.Dir,
		Argv:            spec.Argv,
		Env:             []string{spec.Mark},
		User:            spec.User,
		KillDelayMillis: int(spec.KillDelay.Milliseconds()),
		Cgroup:          spec.Cgroup,
	}.Encode())
	return err
}

// ErrNeverStarted is the answer of [Adopt] for a command that did not get to run.
var ErrNeverStarted = errors.New("the command was never started")

// Adopt takes over the command that an earlier node started with dir, whether
// it still runs or not.
func Adopt(dir string) (*Process, error) {
	status, err := os.ReadFile(filepath.Join(dir, statusFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(status) == 0 || strings.HasPrefix(string(status), parent.Abandoned) {
		return nil, ErrNeverStarted
	}
	p := &Process{dir: dir}
	if _, err := fmt.Sscanf(string(status), statusLine, &p.id.boot, &p.id.pid, &p.id.started, &p.mark); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", filepath.Join(dir, statusFile), err)
	}
	// The descriptor is opened first, so that the check covers it: had the pid
	// been reused by then, the identity would differ.
	p.pidfd, err = openPidfd(p.id.pid)
	now, identifyErr := identify(p.id.pid)
	switch {
	case gone(identifyErr), identifyErr == nil && now != p.id:
		p.Close()
	case err != nil || identifyErr != nil:
		p.Close()
		return nil, errors.Join(err, identifyErr)
	}
	return p, nil
}

// Parent returns the pid of the process that all of the command's descend from,
// and its start in clock ticks after boot. The pid is 0 if it was gone when adopted.
func (p *Process) Parent() (pid int, started uint64) {
	if p.pidfd == nil {
		return 0, 0
	}
	return p.id.pid, p.id.started
}

// Stop sends SIGTERM to every process of the command that was started with dir,
// and SIGKILL to those left after the delay. It returns at once.
func Stop(dir string) error {
	control, err := openControl(dir)
	if err == nil {
		_, err = control.Write([]byte{parent.Stop})
		err = errors.Join(err, control.Close())
	}
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, syscall.EPIPE) {
		return nil // the parent has already exited
	}
	return err
}

func openControl(dir string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, controlFile), os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

// Wait returns once the command and all its descendants are gone. It fails only
// with ctx, and may then be called again.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	if p.pidfd != nil {
		if err := awaitExit(ctx, p.pidfd); err != nil {
			return Exit{}, err
		}
	}
	exit := readExit(filepath.Join(p.dir, statusFile))
	if exit.Kind == Lost {
		p.killStrays()
	}
	if p.child != nil {
		_, _ = p.child.Wait() // only reaps it
	}
	return exit, nil
}

// Close lets go of the command without ending it, unless it is tethered.
func (p *Process) Close() {
	if p.tether != nil {
		_ = p.tether.Close()
		p.tether = nil
	}
	if p.pidfd != nil {
		_ = p.pidfd.Close()
		p.pidfd = nil
	}
	if p.child != nil {
		_ = p.child.Release()
	}
}
