package stock

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"testing"
	"time"
)

// commandLimit ends a hung command while there is still time to print the logs that explain it.
const commandLimit = 10 * time.Minute

// Command prepares a command whose whole process tree is gone by the time it has been waited for.
func Command(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), commandLimit)
	t.Cleanup(cancel)
	return kept(ctx, name, args...)
}

// Output runs cmd and returns its standard output. It fails the test unless cmd succeeds.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	return Start(t, cmd)()
}

// Start starts cmd, and returns a function that finishes as [Output] does.
func Start(t testing.TB, cmd *exec.Cmd) (wait func() string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(t, cmd.Start())
	wait = func() string {
		t.Helper()
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%s: %v\nstdout:\n%s\nstderr:\n%s", strings.Join(cmd.Args[1:], " "), err, tail(stdout.String()), tail(stderr.String()))
		}
		return stdout.String()
	}
	t.Cleanup(func() {
		if cmd.ProcessState == nil { // the test gave up, which has cancelled the command
			wait()
		}
	})
	return wait
}

// tail shortens a log to what is worth printing.
func tail(log string) string {
	const limit = 16 << 10
	if len(log) <= limit {
		return log
	}
	return "[...]" + log[len(log)-limit:]
}

// AsContainerUser makes a [Command] run as the user that a node's containers do: nobody when the
// tests run as root, and otherwise the caller. Call it after any change to cmd.Env.
func AsContainerUser(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	cmd.Env = append(cmd.Environ(), fmt.Sprintf("%s=%s:%s", keeperUserEnv, nobody.Uid, nobody.Gid))
}

// EnvWithout returns the environment, less the variables whose names start so.
func EnvWithout(prefixes ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}
