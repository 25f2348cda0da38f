package localize

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxDepth bounds the directories that one deletion has open.
	maxDepth = 32
	// namesAtOnce bounds how much of a directory is in memory.
	namesAtOnce = 1024
	// removeTries outlasts a child that was killed, and a last write by a process that is ending.
	removeTries = 3
)

// Remove deletes a path, if it exists, however deep it is and whatever its modes.
// It follows no symbolic link at or below the path, and leaves whatever is in
// another user's directory to a child under that uid. No user may be able to
// replace a directory above the path.
func (w *Workers) Remove(path string) (err error) {
	var r remover
	if w.switches {
		r.asOwner = w.removeAsOwner
	}
	for range removeTries {
		if err = r.removePath(filepath.Clean(path)); err == nil {
			return nil
		}
	}
	return fmt.Errorf("deleting %s: %w", path, err)
}

func (w *Workers) removeAsOwner(owner *syscall.Credential, dir *os.File, name string) error {
	ctx := context.Background() // callers take a return to mean that the work is done
	done, err := w.removal.Take(ctx, strconv.Itoa(int(owner.Uid)))
	if err != nil {
		return err
	}
	defer done()
	_, err = w.run(ctx, owner, job{Remove: name}, dir)
	return err
}

// A remover works through open directories, so a rename or a link cannot lead it astray.
type remover struct {
	// asOwner, if set, does removeIn for a directory that is not root's.
	asOwner func(owner *syscall.Credential, dir *os.File, name string) error
}

func (r remover) removePath(path string) error {
	parent, name := filepath.Dir(path), filepath.Base(path)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	dir, err := os.Open(parent)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(parent, dirMode) == nil {
		dir, err = os.Open(parent)
	}
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // holds no data
	return r.removeIn(dir, name)
}

// removeIn deletes one name in dir, or for "." all of them.
func (r remover) removeIn(dir *os.File, name string) error {
	if owner, err := r.foreignOwner(dir); err != nil {
		return err
	} else if owner != nil {
		return r.asOwner(owner, dir, name)
	}
	if name == "." {
		return r.empty(dir, dir, 0)
	}
	return r.remove(nil, dir, name, 0)
}

// foreignOwner returns nil if this process is to work in dir itself.
func (r remover) foreignOwner(dir *os.File) (*syscall.Credential, error) {
	if r.asOwner == nil {
		return nil, nil
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(dir.Fd()), &stat); err != nil || stat.Uid == 0 {
		return nil, err
	}
	return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}, nil
}

// remove deletes a name in dir. What lies too deep is moved up into top, the
// first directory that was entered, and met again there.
func (r remover) remove(top, dir *os.File, name string, depth int) error {
	at := int(dir.Fd())
	err := unix.Unlinkat(at, name, 0)
	if errors.Is(err, unix.EACCES) && dir.Chmod(dirMode) == nil {
		err = unix.Unlinkat(at, name, 0)
	}
	if !errors.Is(err, unix.EISDIR) {
		return failure(name, err)
	}
	if unix.Unlinkat(at, name, unix.AT_REMOVEDIR) == nil {
		return nil
	}
	sub, err := openBelow(at, name)
	if err != nil {
		return failure(name, err)
	}
	defer sub.Close() //nolint:errcheck // holds no data
	owner, err := r.foreignOwner(sub)
	switch {
	case err != nil:
	case owner != nil:
		err = r.asOwner(owner, sub, ".")
	case depth == maxDepth:
		_ = sub.Chmod(dirMode) // moving a directory writes to it
		return failure(name, unix.Renameat(at, name, int(top.Fd()), rand.Text()))
	case top == nil:
		err = r.empty(sub, sub, depth+1)
	default:
		err = r.empty(top, sub, depth+1)
	}
	if err != nil {
		return err
	}
	return failure(name, unix.Unlinkat(at, name, unix.AT_REMOVEDIR))
}

// openBelow opens a directory, even one that its owner has closed.
func openBelow(at int, name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(at, name, flags, 0)
	// The change of mode could follow a link put there just now, so root never makes it.
	if errors.Is(err, unix.EACCES) && os.Geteuid() != 0 && unix.Fchmodat(at, name, dirMode, 0) == nil {
		fd, err = unix.Openat(at, name, flags, 0)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// empty goes over dir until nothing is left, or a pass deletes nothing. One
// entry that will not go does not save the others.
func (r remover) empty(top, dir *os.File, depth int) error {
	for {
		if _, err := dir.Seek(0, io.SeekStart); err != nil {
			return err
		}
		var failed error
		progress := false
		for {
			names, err := dir.Readdirnames(namesAtOnce)
			if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
				break
			}
			if err != nil {
				return err
			}
			for _, name := range names {
				if err := r.remove(top, dir, name, depth); err != nil {
					failed = err
				} else {
					progress = true
				}
			}
		}
		if !progress {
			return failed
		}
	}
}

func failure(name string, err error) error {
	if err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	}
	return fmt.Errorf("%q: %w", name, err)
}
