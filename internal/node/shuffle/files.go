package shuffle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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
	f := &File{place: p, file: file, fd: int(file.Fd())}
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
