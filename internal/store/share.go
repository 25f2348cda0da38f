package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const (
	socketSuffix = ".sock"
	// turnPatience is how long a reader waits for its copy to begin, as others may be ahead of it.
	turnPatience = time.Minute
	acceptPause  = 100 * time.Millisecond
)

// copyPatience is how long a copy may take. Its transaction keeps pages from being used again,
// and holds up any commit that outgrows the mapping.
var copyPatience = func(size int64) time.Duration { return 10*time.Second + time.Duration(size>>25)*time.Second }

// Share lets other processes read the store, which they cannot open, until it is closed.
//
// A Unix socket beside the file answers each connection with a length, in 8 bytes, big-endian, and a copy of the
// file as it stood at one moment. It serves one at a time, and only this user and root, who could read the file anyway.
// A failure is only logged, since a daemon can work without.
func (db *DB) Share(log *slog.Logger) {
	if err := db.share(); err != nil {
		log.Warn("the store cannot be inspected or backed up while this daemon runs", "error", err)
	}
}

func (db *DB) share() error {
	path := db.path + socketSuffix
	// The file's lock is ours, so any socket is a dead process's.
	if err := removeIfThere(path); err != nil {
		return err
	}
	listener, err := atSocket(path, net.ListenUnix)
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // the name that it knows has lapsed
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.AcceptUnix(); err == nil {
				db.sendCopy(ctx, conn)
			} else if ctx.Err() == nil {
				time.Sleep(acceptPause)
			}
		}
	})
	db.stopSharing = sync.OnceFunc(func() {
		cancel()
		_, _ = listener.Close(), os.Remove(path) // one that stays is stale, and harmless
		serving.Wait()
	})
	return os.Chmod(path, 0o600)
}

// atSocket names a socket through its open directory, since an address holds only 108 bytes.
func atSocket[T any](path string, use func(string, *net.UnixAddr) (T, error)) (result T, err error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(dir) //nolint:errcheck // only a name
		result, err = use("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))})
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = &os.PathError{Op: "socket", Path: path, Err: errno}
	}
	return result, err
}

// sendCopy leaves it to the reader to notice, and report, a copy that is cut short.
func (db *DB) sendCopy(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close() //nolint:errcheck // as above
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if !peerIs(conn, 0, os.Geteuid()) {
		return
	}
	_ = db.view(func(tx *bolt.Tx) error {
		if err := errors.Join(conn.SetDeadline(time.Now().Add(copyPatience(tx.Size()))), binary.Write(conn, binary.BigEndian, tx.Size())); err != nil {
			return err
		}
		_, err := tx.WriteTo(conn)
		return err
	})
}

func peerIs(conn *net.UnixConn, uids ...int) (is bool) {
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		is = err == nil && slices.Contains(uids, int(peer.Uid))
	}) == nil && is
}

// fetchCopy returns a nameless file in scratch with a copy of a shared store, or nil if nobody shares it.
func fetchCopy(ctx context.Context, path, scratch string) (*os.File, error) {
	conn, err := atSocket(path+socketSuffix, func(network string, address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix(network, nil, address)
	})
	if err != nil {
		return nil, nil // opening the file will say what is wrong, if anything is
	}
	defer conn.Close() //nolint:errcheck // only read
	// In a directory like /tmp, anyone could answer for a backup. Its owner could replace the file anyway.
	var dir unix.Stat_t
	if unix.Stat(filepath.Dir(path), &dir) != nil || !peerIs(conn, 0, os.Geteuid(), int(dir.Uid)) {
		return nil, nil
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	file, err := os.CreateTemp(scratch, ".bobbin-")
	if err != nil {
		return nil, fmt.Errorf("making room for a copy of the store %s: %w", path, err)
	}
	var size int64
	err = errors.Join(os.Remove(file.Name()), conn.SetDeadline(time.Now().Add(turnPatience)), binary.Read(conn, binary.BigEndian, &size))
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(turnPatience + copyPatience(size))) // the read fails too
		_, err = io.CopyN(file, conn, size)
	}
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("the daemon hung up: it is stopping or another user's, or %s is too slow", scratch)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("copying the store %s from its daemon: %w", path, err), file.Close())
	}
	return file, nil
}
