package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// An identity names one process for ever, which a pid alone does not.
type identity struct {
	boot    string
	pid     int
	started uint64 // clock ticks after boot
}

// BootID returns a text that changes whenever the machine restarts.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

func identify(pid int) (identity, error) {
	boot, err := BootID()
	if err != nil {
		return identity{}, err
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return identity{}, err
	}
	stat, err := proc.Stat()
	return identity{boot, pid, stat.Starttime}, err
}

func gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}

// openPidfd returns a file that Go's poller sees become readable when the process exits.
func openPidfd(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, fmt.Errorf("pidfd_open, which needs Linux 5.3 or later: %w", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

func awaitExit(ctx context.Context, pidfd *os.File) error {
	conn, err := pidfd.SyscallConn()
	if err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = pidfd.SetReadDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	err = conn.Read(func(fd uintptr) (exited bool) {
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
	if !stop() {
		<-interrupted
		_ = pidfd.SetReadDeadline(time.Time{})
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return ctx.Err()
	}
	return err
}
