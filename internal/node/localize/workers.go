package localize

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/node/process"
)

const (
	// A child that has done its job is kept for the next, as starting one costs far more than most jobs.
	maxIdle  = 8
	idleTime = 5 * time.Second
	// userJobs bounds one user's deletions, and apart from those their other short jobs.
	userJobs = 4
	// wakeInterval is how often a child at work is continued, in case its user has stopped it.
	wakeInterval = time.Second
)

// Workers do jobs on users' files, each in a child process with that user's rights alone.
type Workers struct {
	switches       bool
	short, removal *Turns
	expiring       sync.WaitGroup

	mu     sync.Mutex
	idle   []*child
	closed bool
}

// NewWorkers returns Workers. Unless the node switches users, they delete as the node.
func NewWorkers(switches bool) *Workers {
	return &Workers{switches: switches, short: NewTurns(userJobs), removal: NewTurns(userJobs)}
}

// Close ends the idle children. A later job still runs, and takes its child with it.
func (w *Workers) Close() {
	w.mu.Lock()
	idle := w.idle
	w.idle, w.closed = nil, true
	w.mu.Unlock()
	for _, c := range idle {
		c.expiry.Stop()
		c.end()
	}
	w.expiring.Wait()
}

// runFor does a short job in the client's turn.
func (w *Workers) runFor(ctx context.Context, client Client, j job) error {
	done, err := w.short.Take(ctx, client.User)
	if err != nil {
		return err
	}
	defer done()
	_, err = w.run(ctx, client.RunAs, j, nil)
	return err
}

// run does a job as user, or for nil in this process. When it returns, the job has stopped.
func (w *Workers) run(ctx context.Context, user *syscall.Credential, j job, dir *os.File) (int64, error) {
	if user == nil {
		return j.do(ctx, dir)
	}
	for ctx.Err() == nil {
		c := w.takeIdle(user)
		reused := c != nil
		if !reused {
			var err error
			if c, err = startChild(user); err != nil {
				return 0, fmt.Errorf("starting a process as uid %d: %w", user.Uid, err)
			}
		}
		r, err := c.ask(ctx, order{user, j}, dir)
		if err == nil {
			w.keep(c)
			return r.Bytes, r.err()
		}
		c.end()
		// Its user may have killed an idle child. These errors mean that it had not read the order, so nothing is done twice.
		unread := errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
		if ctx.Err() == nil && (!reused || !unread) {
			return 0, fmt.Errorf("the process working as uid %d failed (%s): %w", user.Uid, c.cmd.ProcessState, err)
		}
	}
	return 0, ctx.Err()
}

// takeIdle returns nil if the user has no child waiting.
func (w *Workers) takeIdle(user *syscall.Credential) *child {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.idle, func(c *child) bool {
		return c.user.Uid == user.Uid && c.user.Gid == user.Gid && slices.Equal(c.user.Groups, user.Groups)
	})
	if i < 0 {
		return nil
	}
	c := w.idle[i]
	c.expiry.Stop()
	w.idle = slices.Delete(w.idle, i, i+1)
	return c
}

func (w *Workers) keep(c *child) {
	w.mu.Lock()
	kept := !w.closed && len(w.idle) < maxIdle
	if kept {
		w.idle = append(w.idle, c)
		c.expiry = time.AfterFunc(idleTime, func() { w.expire(c) })
	}
	w.mu.Unlock()
	if !kept {
		c.end()
	}
}

func (w *Workers) expire(c *child) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.Index(w.idle, c); i >= 0 {
		w.idle = slices.Delete(w.idle, i, i+1)
		w.expiring.Go(c.end)
	}
}

// A child is a copy of this binary that does one job at a time.
type child struct {
	user    *syscall.Credential
	cmd     *exec.Cmd
	socket  *net.UnixConn
	orders  *gob.Encoder // into unsent
	unsent  bytes.Buffer
	replies *gob.Decoder
	expiry  *time.Timer
}

// networkVariables are all that a child has of the node's environment: whom to trust, and which proxy to use.
var networkVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}

func startChild(user *syscall.Credential) (*child, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "node")
	defer theirs.Close() //nolint:errcheck // the child has its own
	socket, err := unixConn(os.NewFile(uintptr(pair[0]), "child"))
	if err != nil {
		return nil, err
	}
	cmd := process.Self(context.Background(), childRole)
	for _, name := range networkVariables {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from root's terminal
	if err := cmd.Start(); err != nil {
		_ = socket.Close()
		return nil, err
	}
	c := &child{user: user, cmd: cmd, socket: socket, replies: gob.NewDecoder(socket)}
	c.orders = gob.NewEncoder(&c.unsent)
	return c, nil
}

// ask sends an order and awaits its reply. After an error the child is of no more use.
func (c *child) ask(ctx context.Context, o order, dir *os.File) (r reply, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err = c.send(o, dir); err == nil {
			err = c.replies.Decode(&r)
		}
	}()
	for wake := time.Tick(wakeInterval); ; {
		select {
		case <-done:
			return r, err
		case <-wake:
			_ = c.cmd.Process.Signal(syscall.SIGCONT)
		case <-ctx.Done():
			_ = c.socket.Close()
			<-done
			return reply{}, ctx.Err()
		}
	}
}

// send writes all but a large order at once, so that the child wakes once for it.
func (c *child) send(o order, dir *os.File) error {
	var rights []byte
	if dir != nil {
		rights = unix.UnixRights(int(dir.Fd()))
	}
	c.unsent.Reset()
	c.unsent.WriteByte(0)
	if err := c.orders.Encode(o); err != nil {
		return err
	}
	sent, _, err := c.socket.WriteMsgUnix(c.unsent.Bytes(), rights, nil)
	if err == nil {
		c.unsent.Next(sent)
		_, err = c.unsent.WriteTo(c.socket)
	}
	return err
}

func (c *child) end() {
	_ = c.socket.Close()
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait() // its status is ours
}
