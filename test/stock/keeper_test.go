package stock

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// strayScript prints the pid of a process that has left its parent, group and session.
const strayScript = `(setsid sh -c 'echo $$; exec sleep 600' &); `

// startStray starts cmd and returns a check of whether the stray that it reports has gone.
func startStray(t *testing.T, cmd *exec.Cmd) (gone func() bool) {
	t.Helper()
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(out), &pid)
	must(t, err)
	stray, err := os.FindProcess(pid)
	must(t, err)
	gone = func() bool { return errors.Is(stray.Signal(syscall.Signal(0)), os.ErrProcessDone) }
	if gone() {
		t.Fatal("the stray ended by itself")
	}
	return gone
}

func TestKeeperPassesOnSigtermAndTheStatus(t *testing.T) {
	cmd := Command(t, "sh", "-c", "trap 'exit 7' TERM; "+strayScript+"sleep 600 & wait")
	gone := startStray(t, cmd)
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 || !gone() {
		t.Errorf("got %v and stray gone = %v, want status 7 and true", err, gone())
	}
}

func TestKeeperCleansUpOnCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cmd := kept(ctx, "sh", "-c", strayScript+"sleep 600")
	gone := startStray(t, cmd)
	cancel()
	if err := cmd.Wait(); err == nil || !gone() {
		t.Errorf("got %v and stray gone = %v, want an error and true", err, gone())
	}
}

func TestKeeperCleansUpAfterAKilledTestBinary(t *testing.T) {
	const victimEnv = "STOCK_TEST_VICTIM"
	if os.Getenv(victimEnv) != "" {
		cmd := Command(t, "sh", "-c", strayScript+"sleep 600")
		cmd.Stdout = os.Stdout
		t.Fatal("outlived its kill:", cmd.Run())
	}
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimEnv+"=1")
	gone := startStray(t, victim)
	must(t, victim.Process.Kill())
	_ = victim.Wait() // reports the kill
	Await(t, "the stray to end", gone)
}
