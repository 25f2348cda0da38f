// Package cli tests the built binary as a user runs it.
package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK

// A user has a working directory, a staging directory, and perhaps a cluster.
type user struct {
	t                   *testing.T
	home, staging, conf string
}

func newUser(t *testing.T, conf string) user {
	return user{t, t.TempDir(), filepath.Join(stock.OpenDir(t), "staging"), conf}
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := stock.BobbinCommand(u.t, append([]string{"run", "-D", "bobbin.run.staging-dir=" + u.staging}, args...)...)
	cmd.Dir = u.home
	cmd.Env = append(cmd.Environ(), "YARN_CONF_DIR=", "HADOOP_CONF_DIR="+u.conf, "TMPDIR="+u.home)
	return cmd
}

// run expects a status, and that standard error holds each phrase.
func (u user) run(args []string, status int, phrases ...string) (stdout, stderr string) {
	u.t.Helper()
	stdout, stderr, got := drive.Run(u.t, u.command(args...))
	missing := slices.DeleteFunc(phrases, func(phrase string) bool { return strings.Contains(stderr, phrase) })
	if got != status || len(missing) > 0 {
		u.t.Fatalf("%q: got the status %d, want %d; missing %q\nstdout:\n%s\nstderr:\n%s", args, got, status, missing, stdout, stderr)
	}
	return stdout, stderr
}

// wantLines compares output, in which indexes come in any order.
func (u user) wantLines(output string, want ...string) {
	u.t.Helper()
	got := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	if slices.Sort(got); !slices.Equal(got, want) {
		u.t.Errorf("got the lines %q, want %q", got, want)
	}
}

func (u user) wantEmpty(dir string) {
	u.t.Helper()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		u.t.Errorf("left in %s: %v", dir, left)
	}
}

func (u user) write(name, text string) {
	path := filepath.Join(u.home, name)
	must(u.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (u user) client() *client.Client {
	return drive.Connect(u.t, u.conf)
}

// outcome waits for the application that the text names.
func (u user) outcome(text string) yarn.ApplicationReport {
	u.t.Helper()
	id, err := yarn.ParseApplicationID(regexp.MustCompile(`application_\d+_\d+`).FindString(text))
	must(u.t, err)
	report, err := u.client().Wait(u.t.Context(), id)
	must(u.t, err)
	return report
}

// interrupt starts two long commands, and calls stop once one of them has printed.
func (u user) interrupt(status int, stop func(*exec.Cmd, io.Closer) error) (stderr string) {
	u.t.Helper()
	var errs bytes.Buffer
	cmd := u.command("-n", "2", "--", "sh", "-c", "for i in $(seq 3000); do echo up; sleep 0.1; done")
	cmd.Stderr = &errs
	output, input, err := os.Pipe()
	must(u.t, err)
	defer output.Close() //nolint:errcheck // stop may have closed it
	cmd.Stdout = input
	must(u.t, errors.Join(cmd.Start(), input.Close()))
	if _, err = bufio.NewReader(output).ReadString('\n'); err == nil {
		err = stop(cmd, output)
	}
	if waited := cmd.Wait(); err != nil || cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("got %v and %v, want the status %d:\n%s", err, waited, status, &errs)
	}
	u.wantEmpty(u.staging)
	return errs.String()
}

// send reaches bobbin itself, the only child of the command's keeper.
func send(s syscall.Signal) func(*exec.Cmd, io.Closer) error {
	return func(cmd *exec.Cmd, _ io.Closer) error {
		processes, err := procfs.AllProcs()
		for _, p := range processes {
			if stat, err := p.Stat(); err == nil && stat.PPID == cmd.Process.Pid {
				return syscall.Kill(p.PID, s)
			}
		}
		return errors.Join(errors.New("bobbin is not running"), err)
	}
}

func words(line string, more ...string) []string { return append(strings.Fields(line), more...) }

func startCluster(t *testing.T, implementation stock.Implementation, nodes int) (conf string) {
	cluster := stock.StartCluster(t, implementation, nodes, nil)
	cluster.AwaitListening(t)
	drive.AwaitNodes(t, drive.Connect(t, cluster.ConfDir), nodes)
	return cluster.ConfDir
}
