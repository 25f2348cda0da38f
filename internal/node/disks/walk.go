package disks

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxDepth     = 64 // also bounds the open descriptors
	namesPerRead = 256
	blockBytes   = 512
)

// Use is what a tree of files takes.
type Use struct {
	Bytes  int64 // on the disk. The links to a file share its bytes
	Length int64 // of the regular files, holes included
	// Partial says that there may be more: the walk ran out of time, depth or rights.
	Partial bool
}

// Measure adds what lies in dir, but for the entries of dir itself for which skip,
// if not nil, is true. A directory that does not exist is empty.
//
// The tree's owner may change it meanwhile, and the caller may be root. So
// Measure opens only directories, each by one name from the last, and crosses
// neither a symbolic link nor a mount point. What is above dir must be trusted.
func (u *Use) Measure(ctx context.Context, dir string, skip func(name string) bool) {
	u.walk(ctx, unix.AT_FDCWD, dir, maxDepth, skip)
}

func (u *Use) walk(ctx context.Context, parent int, name string, depth int, skip func(string) bool) {
	if depth == 0 || ctx.Err() != nil {
		u.Partial = true
		return
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		u.missed(err)
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close() //nolint:errcheck // only read
	var self, entry unix.Stat_t
	err = unix.Fstat(fd, &self)
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(namesPerRead)
		for _, name := range names {
			if skip != nil && skip(name) {
				continue
			}
			switch err := unix.Fstatat(fd, name, &entry, unix.AT_SYMLINK_NOFOLLOW); {
			case err != nil:
				u.missed(err)
			case entry.Mode&unix.S_IFMT == unix.S_IFREG:
				u.Bytes += entry.Blocks * blockBytes / max(1, int64(entry.Nlink))
				u.Length += min(entry.Size, 1<<62-u.Length) // holes cost nothing, so a sum could overflow
			case entry.Mode&unix.S_IFMT == unix.S_IFDIR && entry.Dev == self.Dev:
				u.Bytes += entry.Blocks * blockBytes
				u.walk(ctx, fd, name, depth-1, nil)
			}
		}
		if err == nil {
			err = ctx.Err()
		}
	}
	u.missed(err)
}

// missed notes a failure, unless it means that there is no more to find.
func (u *Use) missed(err error) {
	if !errors.Is(err, io.EOF) && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
		u.Partial = true
	}
}
