package logstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

// A sharedDir is a tree on file:, where others can write too and this process may be root.
// Nobody else may control its top or what is above that, and below the top it follows no symbolic link.
type sharedDir struct {
	top string
	// owner is given what is made. It is -1 for the process's own user.
	owner int
}

// enter opens a directory. With a mode it makes what is missing, in the top's group as HDFS
// would, and refuses what a stranger has made.
func (s sharedDir) enter(path string, mode fs.FileMode) (*os.Root, error) {
	if _, err := os.Stat(s.top); err != nil {
		return nil, err
	}
	if err := safedir.Make(s.top, rootMode); err != nil {
		return nil, err
	}
	dir, err := os.OpenRoot(s.top)
	for name := range strings.SplitSeq(strings.TrimPrefix(path, s.top), "/") {
		if parent := dir; err == nil && name != "" {
			dir, err = s.step(parent, name, mode)
			_ = parent.Close()
		}
	}
	return dir, err
}

func (s sharedDir) step(parent *os.Root, name string, mode fs.FileMode) (*os.Root, error) {
	path, made := filepath.Join(parent.Name(), name), false
	if mode != 0 {
		err := parent.Mkdir(name, 0o700)
		if made = err == nil; !made && !errors.Is(err, fs.ErrExist) {
			return nil, within(parent, err)
		}
	}
	named, err := parent.Lstat(name)
	if err != nil {
		return nil, within(parent, err)
	}
	if !named.IsDir() {
		return nil, fmt.Errorf("%s is a symbolic link or a file, and no directory: %w", path, fs.ErrPermission)
	}
	if uid := int(named.Sys().(*syscall.Stat_t).Uid); mode != 0 && uid != s.owner && uid != os.Geteuid() && uid != 0 {
		return nil, fmt.Errorf("%s belongs to uid %d, who could tamper with the logs; if you trust what is there, run chown -R %d on it: %w", path, uid, os.Geteuid(), fs.ErrPermission)
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return nil, within(parent, err)
	}
	err = withItself(dir, func(opened *os.File) error {
		if info, err := opened.Stat(); err != nil || !os.SameFile(info, named) {
			return errors.Join(err, fmt.Errorf("%s was replaced as it was opened", path))
		}
		if !made {
			return nil
		}
		return errors.Join(s.give(opened, mode), withItself(parent, (*os.File).Sync))
	})
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// within adds the directory to an error that has only a name in it.
func within(dir *os.Root, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in %s: %w", dir.Name(), err)
}

func withItself(dir *os.Root, use func(*os.File) error) error {
	file, err := dir.Open(".")
	if err != nil {
		return within(dir, err)
	}
	return errors.Join(use(file), file.Close())
}

func (s sharedDir) give(file *os.File, mode fs.FileMode) error {
	top, err := os.Stat(s.top)
	if err != nil {
		return err
	}
	_ = file.Chown(s.owner, int(top.Sys().(*syscall.Stat_t).Gid)) // only root, or a member of the group, may
	return file.Chmod(mode)
}

func (s sharedDir) in(path string, mode fs.FileMode, use func(*os.Root) error) error {
	dir, err := s.enter(path, mode)
	if err != nil {
		return err
	}
	return errors.Join(use(dir), dir.Close())
}

func (s sharedDir) Stat(_ context.Context, path string) (described files.Info, err error) {
	dir, name := filepath.Split(path)
	if path == s.top {
		dir, name = path, "."
	}
	err = s.in(dir, 0, func(dir *os.Root) error {
		info, err := dir.Lstat(name)
		if err == nil {
			described = files.LocalInfo(info)
		}
		return within(dir, err)
	})
	return described, err
}

func (s sharedDir) List(_ context.Context, path string) (described []files.Info, err error) {
	err = s.in(path, 0, func(dir *os.Root) error {
		return withItself(dir, func(opened *os.File) error {
			infos, err := opened.Readdir(0)
			for _, info := range infos {
				described = append(described, files.LocalInfo(info))
			}
			return err
		})
	})
	return described, err
}

func (s sharedDir) MakeDirs(_ context.Context, path string, mode fs.FileMode) error {
	return s.in(path, mode, func(*os.Root) error { return nil })
}

func (s sharedDir) Write(_ context.Context, path string, mode fs.FileMode, fill func(io.Writer) error) error {
	name := filepath.Base(path)
	return s.in(filepath.Dir(path), dirMode, func(dir *os.Root) error {
		_ = dir.Remove(name + files.Unfinished) // if it stays, the next line says so
		file, err := dir.OpenFile(name+files.Unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return within(dir, err)
		}
		if err = errors.Join(fill(file), s.give(file, mode), file.Sync(), file.Close()); err == nil {
			err = within(dir, dir.Rename(name+files.Unfinished, name))
		}
		if err != nil {
			_ = dir.Remove(name + files.Unfinished) // or else the next try does
			return err
		}
		return withItself(dir, (*os.File).Sync)
	})
}

func (s sharedDir) RemoveAll(_ context.Context, path string) error {
	err := s.in(filepath.Dir(path), 0, func(dir *os.Root) error { return within(dir, dir.RemoveAll(filepath.Base(path))) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (sharedDir) Close() error { return nil }
