package shuffle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Files are an application's directories, one on each disk. The node may be root, and what is in them is the
// user's to arrange, so no name or link leads out of them, and only the user's own regular files are opened.
type Files []string

// Remove deletes a file by its absolute path.
func (dirs Files) Remove(path string) error {
	p, err := dirs.split(path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return err
	}
	return errors.Join(root.Remove(p.name), root.Close())
}

// A place is a name inside one of an application's directories.
type place struct{ dir, name string }

// split takes a path that begins as the node spells the directory.
func (dirs Files) split(path string) (place, error) {
	for _, dir := range dirs {
		if rest, has := strings.CutPrefix(path, dir); has && strings.HasPrefix(rest, "/") && filepath.IsLocal(rest[1:]) {
			return place{dir, rest[1:]}, nil
		}
	}
	return place{}, fmt.Errorf("%.300q is not in the application's directories on a working disk: %w", path, fs.ErrPermission)
}

// open is the only way to a [File].
func (p place) open() (*File, error) {
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // holds no data
	top, err := root.Stat(".")
	if err != nil {
		return nil, err
	}
	file, err := root.OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would never open
	if err != nil {
		return nil, err
	}
	f := &File{file: file, fd: int(file.Fd())}
	f.opened, err = f.stat()
	if err == nil && (!f.opened.regular || f.opened.owner != top.Sys().(*syscall.Stat_t).Uid) { // a hard link can be to anyone's file
		err = fmt.Errorf("%s is not a regular file of the application's user: %w", file.Name(), fs.ErrPermission)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f.users.Store(1)
	return f, nil
}

// A File is open for reading. Connections share it, and each releases it once.
type File struct {
	file   *os.File
	fd     int
	opened state
	users  atomic.Int32
	vetted atomic.Bool
	expiry *time.Timer // while an Opener keeps it
}

// A state differs once a file has been written, deleted, moved, replaced or given away.
type state struct {
	regular bool
	owner   uint32
	links   uint64
	size    int64
	changed unix.Timespec
}

func (f *File) stat() (state, error) {
	var s unix.Stat_t
	err := unix.Fstat(f.fd, &s)
	return state{s.Mode&unix.S_IFMT == unix.S_IFREG, s.Uid, uint64(s.Nlink), s.Size, s.Ctim}, os.NewSyscallError("fstat", err) //nolint:unconvert // Nlink is narrower on arm64
}

// Name is the file's absolute path.
func (f *File) Name() string { return f.file.Name() }

// Size is as it was when the file was got.
func (f *File) Size() int64 { return f.opened.size }

// ReadAt makes it an [io.ReaderAt].
func (f *File) ReadAt(into []byte, offset int64) (int, error) { return f.file.ReadAt(into, offset) }

// Vet runs a check of the file's contents, unless it has passed already.
func (f *File) Vet(check func(contents io.ReaderAt, size int64) error) error {
	if f.vetted.Load() {
		return nil
	}
	err := check(f, f.Size())
	f.vetted.Store(err == nil)
	return err
}

// Release closes the file if nobody else has it.
func (f *File) Release() {
	if f.users.Add(-1) == 0 {
		_ = f.file.Close() // only read
	}
}
