package localize

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/process"
)

const (
	childRole = "container-localizer"
	// cancelGrace is how long a cancelled child has to remove what it wrote.
	cancelGrace = 2 * time.Second
)

// A job is one piece of work on a user's files: Fetch, Prepare or Reach.
type job struct {
	User    *syscall.Credential
	Fetch   *fetch
	Prepare *WorkDir
	Reach   []string
}

type childReply struct {
	Result fetched
	Error  string
}

func (j job) run(ctx context.Context) (fetched, error) {
	if j.User == nil {
		return j.do(ctx)
	}
	return j.runInChild(ctx)
}

func (j job) do(ctx context.Context) (fetched, error) {
	switch {
	case j.Fetch != nil:
		return j.Fetch.do(ctx)
	case j.Prepare != nil:
		return fetched{}, j.Prepare.create()
	default:
		return fetched{}, reach(j.Reach...)
	}
}

// runInChild sends the job to a copy of this binary. The child works for as long
// as its standard input stays open, so it also stops when the node is killed.
func (j job) runInChild(ctx context.Context) (fetched, error) {
	var stdout bytes.Buffer
	cmd := process.Self(ctx, childRole)
	cmd.Stdout = &stdout
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from root's terminal
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return fetched{}, err
	}
	cmd.Cancel, cmd.WaitDelay = stdin.Close, cancelGrace
	if err := cmd.Start(); err != nil {
		return fetched{}, fmt.Errorf("starting a process as uid %d: %w", j.User.Uid, err)
	}
	var reply childReply
	err = gob.NewEncoder(stdin).Encode(j)
	if err != nil {
		_ = stdin.Close()
	}
	if err = errors.Join(err, cmd.Wait()); err == nil {
		err = gob.NewDecoder(&stdout).Decode(&reply)
	}
	switch {
	case ctx.Err() != nil:
		return fetched{}, ctx.Err()
	case err != nil:
		return fetched{}, fmt.Errorf("the process working as uid %d failed: %w", j.User.Uid, err)
	case reply.Error != "":
		return fetched{}, errors.New(reply.Error)
	}
	return reply.Result, nil
}

func init() {
	if !process.HasRole(childRole) {
		return
	}
	var reply childReply
	var err error
	if reply.Result, err = serveChild(); err != nil {
		reply.Error = err.Error()
	}
	if gob.NewEncoder(os.Stdout).Encode(reply) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func serveChild() (fetched, error) {
	var j job
	if err := gob.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return fetched{}, err
	}
	if err := become(j.User); err != nil {
		return fetched{}, fmt.Errorf("becoming uid %d: %w", j.User.Uid, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return j.do(ctx)
}

// become gives up root for good. Doing so after the exec, not before it, means
// that the user needs no right to the binary and cannot trace this process.
func become(user *syscall.Credential) error {
	groups := make([]int, len(user.Groups))
	for i, group := range user.Groups {
		groups[i] = int(group)
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(user.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(user.Uid))
}
