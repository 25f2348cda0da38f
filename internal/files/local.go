package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// local is the machine's own file system.
type local struct{}

func (local) Stat(_ context.Context, path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return LocalInfo(info), nil
}

// LocalInfo describes a file of this machine's. Its Owner is a uid.
func LocalInfo(info fs.FileInfo) Info {
	return Info{
		Name: info.Name(), Size: info.Size(), Modified: info.ModTime(), Mode: info.Mode(),
		Owner: strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid)),
	}
}

func (local) List(_ context.Context, dir string) ([]Info, error) {
	entries, err := os.ReadDir(dir)
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // or else it has just gone
			infos = append(infos, LocalInfo(info))
		}
	}
	return infos, err
}

func (local) Read(_ context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would never open
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

func (local) Write(_ context.Context, path string, mode fs.FileMode, fill func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*"+Unfinished)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(file), file.Chmod(mode), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (l local) MakeDirs(ctx context.Context, dir string, mode fs.FileMode) error {
	err := os.Mkdir(dir, mode)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err = l.MakeDirs(ctx, filepath.Dir(dir), mode); err == nil {
			err = os.Mkdir(dir, mode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		info, err := os.Stat(dir)
		if err == nil && !info.IsDir() {
			err = &fs.PathError{Op: "mkdir", Path: dir, Err: syscall.ENOTDIR}
		}
		return err
	}
	if err != nil {
		return err
	}
	return os.Chmod(dir, mode) // whatever the umask
}

func (local) SetGroup(_ context.Context, path, name string) error {
	group, err := user.LookupGroup(name)
	if err != nil {
		return err
	}
	gid, _ := strconv.Atoi(group.Gid)
	return os.Lchown(path, -1, gid)
}

func (local) RemoveAll(_ context.Context, path string) error { return os.RemoveAll(path) }

func (local) Close() error { return nil }
