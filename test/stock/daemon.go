package stock

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// A daemon is a server process that lasts until its test ends.
type daemon struct {
	name    string
	address string // where it listens once it is ready
	args    []string
	log     string
	keeper  *os.Process
	exited  chan struct{}
	err     error // set before exited closes
	// mayRetire lets it end by itself, with status 0.
	mayRetire bool
}

// startDaemon runs args. When the test ends, a daemon that is to stop cleanly gets SIGTERM and must
// exit 0, which it does not after a data race; any other is killed.
func startDaemon(t testing.TB, name, address string, stopCleanly bool, args []string) *daemon {
	t.Helper()
	log, err := os.CreateTemp(t.ArtifactDir(), name+"-*.log")
	must(t, err)
	d := &daemon{name: name, address: address, args: args, log: log.Name(), exited: make(chan struct{})}

	ctx, kill := context.WithCancel(context.Background())
	t.Cleanup(kill)
	cmd := kept(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	must(t, log.Close())
	d.keeper = cmd.Process
	go func() {
		d.err = cmd.Wait()
		close(d.exited)
	}()

	t.Cleanup(func() {
		switch {
		case d.hasExited() && d.mayRetire && d.err == nil:
		case d.hasExited():
			t.Errorf("%s ended before its test did: %v", name, d.err)
		case stopCleanly:
			_ = cmd.Process.Signal(syscall.SIGTERM) // a failure shows in d.err
			defer time.AfterFunc(patience, kill).Stop()
			if <-d.exited; d.err != nil {
				t.Errorf("%s did not stop cleanly on SIGTERM: %v", name, d.err)
			}
		default:
			kill()
			<-d.exited
		}
		if t.Failed() {
			t.Logf("end of %s (-artifacts keeps all of it):\n%s", filepath.Base(d.log), tail(d.readLog(t)))
		}
	})
	return d
}

func (d *daemon) hasExited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

func (d *daemon) readLog(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(d.log)
	must(t, err)
	return string(text)
}

func (d *daemon) awaitListening(t testing.TB) {
	t.Helper()
	Await(t, fmt.Sprintf("%s to listen on %s", d.name, d.address), func() bool {
		if d.hasExited() {
			t.Fatalf("%s did not start", d.name)
		}
		conn, err := net.Dial("tcp", d.address)
		return err == nil && conn.Close() == nil
	})
}

// pid finds the daemon among its keeper's children, and waits for it if it is being started.
func (d *daemon) pid(t testing.TB) (pid int) {
	t.Helper()
	Await(t, d.name+" to run", func() bool {
		if d.hasExited() {
			t.Fatalf("%s has ended: %v", d.name, d.err)
		}
		procs, err := procfs.AllProcs()
		must(t, err)
		for _, proc := range procs {
			if stat, err := proc.Stat(); err == nil && stat.PPID == d.keeper.Pid {
				if args, _ := proc.CmdLine(); slices.Equal(args, d.args) {
					pid = proc.PID
				}
			}
		}
		return pid != 0
	})
	return pid
}

// crash returns once there is a new process, and it has logged the phrase if one is given.
func (d *daemon) crash(t testing.TB, phrase string) {
	t.Helper()
	old, before := d.pid(t), strings.Count(d.readLog(t), phrase)
	must(t, d.keeper.Signal(crashSignal))
	Await(t, d.name+" to come back", func() bool {
		return d.pid(t) != old && (phrase == "" || strings.Count(d.readLog(t), phrase) > before)
	})
}
