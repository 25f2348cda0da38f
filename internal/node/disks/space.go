// Package disks knows which of a node's directories are fit for use, how much
// lies in them, and who is filling them.
//
// A call on a hung file system cannot be interrupted. So a [Set] has at most one
// call in flight for each directory, and answers every question from memory.
// Nothing is stored: a node that starts checks its disks afresh.
package disks

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

// Space describes the file system that holds a directory.
type Space struct {
	Device uint64
	// Free leaves out what is reserved for root, which so counts as used, as in Hadoop.
	Total, Free int64
	InMemory    bool // it is a tmpfs
}

// Used returns the bytes that are not free.
func (s Space) Used() int64 { return s.Total - s.Free }

// room returns how many more bytes t allows, or minus the bytes to clear, and
// whether it is the percentage that binds.
func (s Space) room(t config.DiskThreshold) (bytes int64, byPercent bool) {
	bytes = s.Free - t.MinFreeMiB<<20
	if t.ByPercent && s.Total > 0 { // some file systems give no size
		keep := max(1, int64(math.Ceil(float64(s.Total)*(100-t.Percent)/100)))
		if s.Free-keep < bytes {
			return s.Free - keep, true
		}
	}
	return bytes, false
}

// An Inspector measures the file system of a directory. If thorough, it first
// makes sure that the directory exists and can be written to.
type Inspector func(dir string, thorough bool) (Space, error)

// Inspect is the [Inspector] of real disks. It returns what it could measure even with an error.
func Inspect(dir string, thorough bool) (Space, error) {
	var unfit error
	if thorough {
		if unfit = safedir.Make(dir, 0o755); unfit == nil {
			unfit = probe(dir)
		}
	}
	var (
		file   unix.Stat_t
		system unix.Statfs_t
	)
	err := unix.Stat(dir, &file)
	if err == nil {
		err = unix.Statfs(dir, &system)
	}
	if err != nil && unfit == nil {
		unfit = &fs.PathError{Op: "stat", Path: dir, Err: err}
	}
	return Space{
		Device: file.Dev, InMemory: system.Type == unix.TMPFS_MAGIC,
		Total: int64(system.Blocks) * system.Frsize, Free: int64(system.Bavail) * system.Frsize,
	}, unfit
}

// probe writes through to the disk. Its file has one name, so the next probe removes what a crash left.
func probe(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, ".probe"), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err == nil {
		// A directory that holds both files and logs is probed twice at once.
		if err = os.Remove(file.Name()); err == nil || errors.Is(err, fs.ErrNotExist) {
			_, err = file.WriteString(filepath.Base(file.Name()))
		}
		if err == nil {
			err = file.Sync()
		}
		_ = file.Close() // Sync has said all
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("Directory is not writable: %w", failure.Err) //nolint:staticcheck // Hadoop's phrase
	}
	return err
}

// Size writes a number of bytes for people.
func Size(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	power := int(math.Log2(float64(bytes))) / 10
	return fmt.Sprintf("%.1f %ciB", float64(bytes)/math.Pow(1024, float64(power)), "KMGTPE"[power-1])
}
