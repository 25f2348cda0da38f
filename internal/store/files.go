package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// DraftSuffix follows the name of a store while its Draft is being written.
const DraftSuffix = ".partial"

// OpenReadOnly opens a store of one of the formats as it stands now, whoever owns it, and changes nothing.
// If a daemon shares it, what is opened is a copy, which takes room in the directory scratch until it is closed.
func OpenReadOnly(ctx context.Context, path, scratch string, formats ...Format) (*DB, Format, error) {
	file, err := fetchCopy(ctx, path, scratch)
	if err == nil && file == nil {
		file, err = openRegular(path)
	}
	if err != nil {
		return nil, Format{}, err
	}
	return readOnly(path, file, formats)
}

func openRegular(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a pipe would block
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", path), err, file.Close())
	}
	return file, nil
}

// readOnly takes the file over.
func readOnly(path string, file *os.File, formats []Format) (*DB, Format, error) {
	if info, err := file.Stat(); err != nil || info.Size() == 0 { // bbolt would try to make a store of it
		return nil, Format{}, errors.Join(corrupt(path, "the file is empty"), err, file.Close())
	}
	db, err := openFile(path, true, func(string, int, os.FileMode) (*os.File, error) { return file, nil })
	if err != nil {
		return nil, Format{}, err
	}
	var mark string
	if db.size() > db.file.Size() {
		err = corrupt(path, "the file is cut short")
	} else {
		mark, _, err = db.readMark()
	}
	format := formats[max(0, slices.IndexFunc(formats, func(f Format) bool { return strings.HasPrefix(mark, f.Name+" ") }))]
	if err == nil {
		err = format.Admit(mark)
	}
	if err != nil {
		return nil, Format{}, errors.Join(fmt.Errorf("opening the store %s: %w", path, err), db.Close())
	}
	return db, format, nil
}

// size is how much of the file is in use.
func (db *DB) size() (size int64) {
	_ = db.view(func(tx *bolt.Tx) error { // it fails only once closed
		size = tx.Size()
		return nil
	})
	return size
}

// A Lock keeps every other process from opening a store's file, even one that is too damaged to read.
type Lock struct{ file *os.File }

// LockFile fails with ErrInUse or fs.ErrNotExist, among others. It changes nothing.
func LockFile(path string) (*Lock, error) {
	file, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	if err := flock(file, unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Lock{file}, nil
}

// flock waits as long as Open does, since a lock that was just released lives on in any child that has yet to exec.
func flock(file *os.File, how int) error {
	for began := time.Now(); ; time.Sleep(lockWait / 20) {
		if err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		if time.Since(began) > lockWait {
			return inUse(file.Name())
		}
	}
}

// Close releases the lock.
func (l *Lock) Close() error { return l.file.Close() }

// Read opens the store, and trades the lock for one that keeps out only writers, until Close.
// The lock is held whether or not the store can be read.
func (l *Lock) Read(format Format) (*DB, error) {
	if err := flock(l.file, unix.LOCK_SH); err != nil {
		return nil, err
	}
	file, err := openRegular(l.file.Name())
	if err != nil {
		return nil, err
	}
	db, _, err := readOnly(l.file.Name(), file, []Format{format})
	return db, err
}

// A Draft is a new store that takes its name only once it is whole.
type Draft struct {
	*DB
	name string
}

// NewDraft begins a store that is to be at path, private to its owner. It discards an earlier draft that was abandoned.
func NewDraft(path string, format Format) (*Draft, error) {
	partial := path + DraftSuffix
	abandoned, err := LockFile(partial)
	if err == nil {
		err = errors.Join(os.Remove(partial), abandoned.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	db, err := openFile(partial, false, func(path string, flag int, mode os.FileMode) (*os.File, error) {
		return os.OpenFile(path, flag|os.O_EXCL, mode)
	})
	if err != nil {
		return nil, err
	}
	draft := &Draft{db, path}
	if err := db.update(format.mark); err != nil {
		return nil, errors.Join(err, draft.Close())
	}
	return draft, nil
}

// Publish gives the store its name, durably. Unless it may replace a file, it fails with fs.ErrExist if there is one.
func (d *Draft) Publish(replace bool) error {
	if err := d.Check(); err != nil {
		return err
	}
	// bbolt grows a file 16 MiB at a time.
	if err := os.Truncate(d.path, d.size()); err != nil {
		return err
	}
	if replace {
		return Rename(d.path, d.name)
	}
	err := unix.Renameat2(unix.AT_FDCWD, d.path, unix.AT_FDCWD, d.name, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // as on NFS
		if err = unix.Link(d.path, d.name); err == nil {
			err = unix.Unlink(d.path)
		}
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: d.path, New: d.name, Err: err}
	}
	return syncDir(d.name)
}

// Close discards the store, unless it was published.
func (d *Draft) Close() (err error) {
	if d.Check() == nil {
		err = os.Remove(d.path)
	}
	return errors.Join(err, d.DB.Close())
}

// Rename is os.Rename within a directory, made durable.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(to)
}

func syncDir(of string) error {
	dir, err := os.Open(filepath.Dir(of))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
