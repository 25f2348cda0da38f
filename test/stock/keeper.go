package stock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Containers leave their node's process group and outlive it by design, so neither a group kill nor
// a parent-death signal would clean up after a test. Instead each command runs under a keeper: this
// same binary, started again under keeperName. The keeper adopts the command's orphans, and kills
// them all once the command ends, its context is cancelled or the binary that started it is gone.
const keeperName = "stock-keeper"

// keeperUserEnv holds "uid:gid" when the command is to run as another user.
const keeperUserEnv = "STOCK_KEEPER_USER"

// crashSignal has a keeper kill its command, spare the descendants, and start the command again.
const crashSignal = syscall.SIGUSR1

func init() {
	if os.Args[0] == keeperName {
		syscall.Exit(keep(os.Args[1:])) // os.Exit lingers for a second under the race detector
	}
}

// lifeline is the read end of a pipe whose write end closes only when this process dies.
var lifeline = sync.OnceValues(func() (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(ends[0]), "lifeline"), nil
})

// kept is [exec.CommandContext] under a keeper. SIGTERM to its process reaches the command.
func kept(ctx context.Context, name string, args ...string) *exec.Cmd {
	pipe, pipeErr := lifeline()
	self, selfErr := os.Executable()
	cmd := exec.CommandContext(ctx, self)
	cmd.Args = append([]string{keeperName, name}, args...)
	cmd.Err = errors.Join(pipeErr, selfErr)
	cmd.ExtraFiles = []*os.File{pipe}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // survive a kill of the test's group
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

// keep is the keeper's main function. It returns the command's status as a shell would.
func keep(args []string) int {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGCHLD, crashSignal)
	const lifelineFD = 3
	syscall.CloseOnExec(lifelineFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		signals <- syscall.SIGHUP
	}()

	defer killDescendants()
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	var command *os.Process
	if err == nil {
		command, err = startKept(args)
	}
	for err == nil {
		if status, ended := reap(command.Pid); ended {
			return status
		}
		switch <-signals {
		case syscall.SIGHUP:
			return 128 + int(syscall.SIGHUP)
		case syscall.SIGTERM:
			_ = command.Signal(syscall.SIGTERM) // fails only if it has just ended
		case crashSignal:
			_ = command.Kill() // likewise
			if _, err = command.Wait(); err == nil {
				command, err = startKept(args)
			}
		}
	}
	fmt.Fprintln(os.Stderr, err)
	return 127
}

func startKept(args []string) (*os.Process, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	var user syscall.Credential
	if _, err := fmt.Sscanf(os.Getenv(keeperUserEnv), "%d:%d", &user.Uid, &user.Gid); err == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &user}
	}
	err := cmd.Start()
	return cmd.Process, err
}

// reap collects the children that have ended, and stops if it comes to the one named.
func reap(command int) (status int, ended bool) {
	for {
		var ws unix.WaitStatus
		switch pid, _ := unix.Wait4(-1, &ws, unix.WNOHANG, nil); {
		case pid <= 0:
			return 0, false
		case pid == command && ws.Signaled():
			return 128 + int(ws.Signal()), true
		case pid == command:
			return ws.ExitStatus(), true
		}
	}
}

// killDescendants works down a generation at a time, as orphans become the keeper's children.
// A child's pid cannot be reused before it is reaped, so no stranger is ever signalled.
func killDescendants() {
	for {
		procs, _ := procfs.AllProcs()
		var children []int
		for _, p := range procs {
			if stat, err := p.Stat(); err == nil && stat.PPID == os.Getpid() {
				_ = unix.Kill(p.PID, unix.SIGKILL)
				children = append(children, p.PID)
			}
		}
		if len(children) == 0 {
			return
		}
		for _, pid := range children {
			_, _ = unix.Wait4(pid, nil, 0, nil)
		}
	}
}
