package localize

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/node/process"
)

const (
	childRole = "container-localizer"
	// childSocket is the child's end of its connection to the node.
	childSocket = 3
)

// A job is one piece of work on a user's files. One of its fields is set.
type job struct {
	Fetch    *fetch // into the job's directory
	Remove   string // a name in the job's directory, or "." for all
	Prepare  *WorkDir
	Reach    []string
	Readable []string

	RemoteReadable *remoteSource
}

// do returns the size of what it fetched. Only Fetch and Remove have a directory.
func (j job) do(ctx context.Context, dir *os.File) (int64, error) {
	switch {
	case j.Fetch != nil:
		return j.Fetch.do(ctx, dir.Name())
	case j.Remove != "":
		return 0, remover{}.removeIn(dir, j.Remove)
	case j.Prepare != nil:
		return 0, j.Prepare.create()
	case j.Readable != nil:
		return 0, checkReadable(j.Readable)
	case j.RemoteReadable != nil:
		return 0, j.RemoteReadable.checkReadable(ctx)
	default:
		return 0, reach(j.Reach...)
	}
}

// On the socket, an order is one byte, which carries the job's open directory if
// it has one, and then this in gob. The node awaits the reply before the next.
type order struct {
	User *syscall.Credential // the child becomes that of its first order
	Job  job
}

type reply struct {
	Bytes int64
	Error string
}

func (r reply) err() error {
	if r.Error == "" {
		return nil
	}
	return errors.New(r.Error)
}

func init() {
	if process.HasRole(childRole) {
		// This goroutine is locked to its thread, so each of its turns would have to wake that.
		go func() {
			_ = serveNode() // the node learns of a failure from the socket
			os.Exit(1)
		}()
		select {}
	}
}

// serveNode is the child's life. It goes on reading while it works, so that it
// ends as soon as the node does.
func serveNode() error {
	socket, err := unixConn(os.NewFile(childSocket, "node"))
	if err != nil {
		return err
	}
	orders, replies := gob.NewDecoder(socket), gob.NewEncoder(socket)
	replying := make(chan struct{}, 1)
	for first := true; ; first = false {
		dir, err := receiveDirectory(socket)
		if err != nil {
			return err
		}
		var o order
		if err := orders.Decode(&o); err != nil {
			return err
		}
		if first {
			if err := become(o.User); err != nil {
				return errors.Join(err, replies.Encode(reply{Error: fmt.Sprintf("becoming uid %d: %v", o.User.Uid, err)}))
			}
		}
		replying <- struct{}{}
		go func() {
			if replies.Encode(work(o.Job, dir)) != nil {
				os.Exit(1)
			}
			<-replying
		}()
	}
}

// work enters the job's directory, as the user may have no way to it by name.
func work(j job, dir *os.File) (r reply) {
	var err error
	if dir != nil {
		defer dir.Close() //nolint:errcheck // holds no data
	}
	if j.Fetch != nil {
		defer os.Chdir("/") //nolint:errcheck // only so as not to keep a disk busy
		err = dir.Chdir()
	}
	if err == nil {
		r.Bytes, err = j.do(context.Background(), dir)
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

// unixConn closes the file that it is given.
func unixConn(file *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(file)
	_ = file.Close()
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// receiveDirectory returns nil for an order that has none.
func receiveDirectory(socket *net.UnixConn) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := socket.ReadMsgUnix(make([]byte, 1), control)
	if err != nil || size == 0 {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil {
		return nil, err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptors[0]), "."), nil
}

// become gives up root for good. Doing so after the exec, not before it, means
// that the user needs no right to the binary. The user's other processes can
// neither trace this one nor reach its directories through /proc.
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
	if err := syscall.Setuid(int(user.Uid)); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
