// Package daemons tests `bobbin dev` and the two daemons as the processes that users run.
package daemons

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK

// process is a running bobbin, with both its outputs in one file.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	out   string
	ended chan struct{}
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(stock.Binary(t), args...), out: filepath.Join(t.TempDir(), "out"), ended: make(chan struct{})}
	out, err := os.Create(p.out)
	must(t, err)
	p.cmd.Stdout, p.cmd.Stderr = out, out
	p.cmd.Env = append(os.Environ(), "HADOOP_CONF_DIR=", "YARN_CONF_DIR=")
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	must(t, errors.Join(p.cmd.Start(), out.Close()))
	go func() {
		_ = p.cmd.Wait() // its status is in ProcessState
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.signal(syscall.SIGTERM)
		if t.Failed() {
			t.Logf("%q said:\n%s", args, p.output())
		}
	})
	return p
}

func (p *process) output() string {
	text, err := os.ReadFile(p.out)
	must(p.t, err)
	return string(text)
}

// await waits for output that matches, and returns its groups.
func (p *process) await(pattern string) (groups []string) {
	p.t.Helper()
	stock.Await(p.t, pattern, func() bool {
		ended := p.hasEnded() // first, as it may say more until then
		groups = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		if groups == nil && ended {
			p.t.Fatalf("%q ended with %d, and no output that matches %s", p.cmd.Args[1:], p.wait(), pattern)
		}
		return groups != nil
	})
	return groups[1:]
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) wait() (status int) {
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) signal(signal syscall.Signal) (status int) {
	_ = p.cmd.Process.Signal(signal)
	return p.wait()
}

// wantEnd waits for the process to end with this status, and with output that matches.
func (p *process) wantEnd(status int, pattern string) {
	p.t.Helper()
	if got := p.wait(); got != status || !regexp.MustCompile(pattern).MatchString(p.output()) {
		p.t.Errorf("%q ended with %d, want %d and output that matches %s", p.cmd.Args[1:], got, status, pattern)
	}
}

func occupiedAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	return listener.Addr().String()
}
