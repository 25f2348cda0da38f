package localize

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

const (
	stagingDir = "nmPrivate/staging"
	// stagedCopy is where in its stage a download is written.
	stagedCopy = "copy"
	// blockSize is the least that an entry counts for, so the cache's size bounds their number.
	blockSize = 4096
	// A copy of more entries than this is synced with its whole file system, in one call.
	syncSingly = 64
)

// find looks on the good disks for a copy that the client can use.
func (c *Cache) find(ctx context.Context, r request) (_ localCopy, found bool, _ error) {
	done, err := c.copies.Take(ctx, r.name)
	if err != nil {
		return localCopy{}, false, err
	}
	defer done()
	base := filepath.Base(r.Source)
	owner := uint32(os.Geteuid())
	if r.RunAs != nil && !r.Public {
		owner = r.RunAs.Uid
	}
	for _, disk := range c.options.GoodDisks() {
		if r.shared {
			if _, err := c.record(indexKey(r.name, disk)); err != nil {
				continue
			}
		}
		stat, err := peek(disk, filepath.Join(r.name, base))
		if err != nil || stat.Uid != owner {
			continue
		}
		local := localCopy{path: filepath.Join(disk, r.name, base), bytes: r.size}
		if stat.Mode&unix.S_IFMT == unix.S_IFREG {
			local.bytes = stat.Size
		}
		return local, true, nil
	}
	return localCopy{}, false, nil
}

// peek describes a path below dir, unless a symbolic link is on the way.
func peek(dir, path string) (stat unix.Stat_t, err error) {
	at, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return stat, err
	}
	for name := range strings.SplitSeq(path, "/") {
		next, err := unix.Openat(at, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		_ = unix.Close(at)
		if at = next; err != nil {
			return stat, err
		}
	}
	defer unix.Close(at) //nolint:errcheck // holds no data
	err = unix.Fstat(at, &stat)
	return stat, err
}

// stagingPath returns a free name in a directory that only the node can enter.
func (c *Cache) stagingPath(disk string) (string, error) {
	return filepath.Join(disk, stagingDir, c.run+"-"+rand.Text()), claim(disk, stagingDir, 0o700)
}

// newStage makes a directory for one download. It is the user's, but no process
// of theirs can reach it, except the child to which it is handed open.
func (c *Cache) newStage(disk string, user *syscall.Credential) (*os.File, error) {
	path, err := c.stagingPath(disk)
	if err == nil {
		err = os.Mkdir(path, 0o700)
	}
	if err == nil && user != nil {
		err = os.Chown(path, int(user.Uid), int(user.Gid))
	}
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// claim makes each directory of path, below dir, the node's own. It goes from the
// top down, as Hadoop may have left them to users.
func claim(dir, path string, mode fs.FileMode) error {
	for name := range strings.SplitSeq(path, "/") {
		dir = filepath.Join(dir, name)
		if err := safedir.Claim(dir, nil, mode); err != nil {
			return err
		}
	}
	return nil
}

// install moves a staged copy into a shared cache. Its record goes first: one
// without a copy is harmless, but a copy without one would never be evicted.
func (c *Cache) install(ctx context.Context, r request, disk, stage string) error {
	// The stage is about to hold what the user could not delete.
	if err := os.Lchown(stage, os.Geteuid(), -1); err != nil {
		return err
	}
	staged := filepath.Join(stage, stagedCopy)
	bytes, err := seal(staged, r.Public)
	if err != nil {
		return err
	}
	if err := claim(disk, filepath.Dir(r.name), 0o755); err != nil {
		return err
	}
	if err := c.options.Journal.Wait(ctx, c.options.Journal.Append(usedNow(indexKey(r.name, disk), bytes))); err != nil {
		return fmt.Errorf("saving the cache's index: %w", err)
	}
	done, err := c.copies.Take(ctx, r.name)
	if err != nil {
		return err
	}
	defer done()
	if err := ctx.Err(); err != nil { // nobody holds it, and a newer download may have finished
		return err
	}
	// What is there is the shell of a copy that vanished. It is deleted with the stage.
	target := filepath.Join(disk, r.name)
	if err := moveOut(target, staged+".old"); err != nil {
		return err
	}
	return os.Rename(staged, target)
}

// moveOut renames a copy's directory, if it exists.
func moveOut(dir, to string) error {
	err := os.Rename(dir, to)
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 && os.Chmod(dir, 0o700) == nil {
		err = os.Rename(dir, to)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// seal makes a staged copy durable, takes a public one away from the user who
// fetched it, and returns the room that it takes.
func seal(dir string, public bool) (bytes int64, err error) {
	var unsynced []string
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		bytes += max(info.Size(), blockSize)
		if entry.Type() != fs.ModeSymlink && len(unsynced) <= syncSingly {
			unsynced = append(unsynced, path)
		}
		if public {
			return publish(path, entry)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if len(unsynced) > syncSingly {
		return bytes, withFile(dir, func(file *os.File) error { return unix.Syncfs(int(file.Fd())) })
	}
	for _, path := range unsynced {
		if err := withFile(path, (*os.File).Sync); err != nil {
			return 0, err
		}
	}
	return bytes, nil
}

func publish(path string, entry fs.DirEntry) error {
	err := os.Lchown(path, os.Geteuid(), os.Getegid())
	switch {
	case err != nil || entry.Type() == fs.ModeSymlink:
		return err
	case entry.IsDir():
		return os.Chmod(path, 0o755)
	default:
		return os.Chmod(path, 0o555)
	}
}

func withFile(path string, do func(*os.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(do(file), file.Close())
}

// remove deletes something in staging. What fails is met again as a leftover, after a restart.
func (c *Cache) remove(path string) {
	if err := c.options.Workers.Remove(path); err != nil {
		c.options.Log.Warn("cannot delete a directory of the resource cache", "error", err)
	}
}

// RemoveLeftovers deletes what earlier nodes were downloading or evicting.
func (c *Cache) RemoveLeftovers() {
	for _, disk := range c.options.WorkingDisks() {
		dir := filepath.Join(disk, stagingDir)
		if _, err := peek(disk, stagingDir); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var entries []fs.DirEntry // one round of evictions at most, and a few downloads
		err := claim(disk, stagingDir, 0o700)
		if err == nil {
			entries, err = os.ReadDir(dir)
		}
		if err != nil {
			c.options.Log.Warn("cannot look for half-done downloads", "error", err)
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), c.run) {
				c.remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
}
