package localize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stagingKeys are where clients are told to put the files that they ship.
const stagingKeys = "spark.yarn.stagingDir, yarn.app.mapreduce.am.staging-dir or bobbin.run.staging-dir"

// copyLocal copies a source on the node's own file system into staged, and returns its size.
func (f *fetch) copyLocal(ctx context.Context, staged string) (int64, error) {
	source, err := f.stat()
	if err != nil {
		return 0, err
	}
	if err := f.copyInto(ctx, staged, filepath.Base(f.Source), source); err != nil {
		return 0, fmt.Errorf("copying file:%s: %w", f.Source, err)
	}
	// A source that was rewritten meanwhile may have been copied torn.
	_, err = f.stat()
	return source.Size(), err
}

// stat checks that the source is the one that the client described. The
// messages begin as FSDownload's do, which is what people search for.
func (f *fetch) stat() (fs.FileInfo, error) {
	info, err := os.Stat(f.Source)
	if errors.Is(err, fs.ErrNotExist) {
		host, _ := os.Hostname()
		return nil, fmt.Errorf("File file:%s does not exist on %s. The node is not at fault: a file: resource must be at the same path on every node. "+ //nolint:staticcheck // Hadoop's phrase
			"If only the client's host has it, point %s at a file system that all nodes share", f.Source, host, stagingKeys)
	}
	if err != nil {
		return nil, cannotRead(f.Source, err)
	}
	if info.ModTime().UnixMilli() != f.Timestamp {
		return nil, fmt.Errorf("Resource file:%s changed on src filesystem - %w. The node is not at fault: the source was rewritten after submission, or this host has a different copy. "+ //nolint:staticcheck // Hadoop's phrase
			"Submit again, give each version its own path, and keep %s on a file system that all nodes share",
			f.Source, &changedError{time.UnixMilli(f.Timestamp), info.ModTime()}, stagingKeys)
	}
	if f.Public {
		err = checkAncestors(f.Source)
	}
	return info, err
}

func cannotRead(source string, err error) error {
	return fmt.Errorf("uid %d cannot read file:%s: %w", os.Getuid(), source, err)
}

// checkReadable refuses a source that is closed to this user. As in Hadoop, a copy may outlive its source.
func checkReadable(sources []string) error {
	for _, source := range sources {
		if err := unix.Access(source, unix.R_OK); errors.Is(err, fs.ErrPermission) {
			return cannotRead(source, err)
		}
	}
	return nil
}

// checkAncestors wants everyone let through to a path, and to where its links lead.
func checkAncestors(path string) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	for _, dir := range []string{path, resolved} {
		for dir != "/" {
			dir = filepath.Dir(dir)
			if above, err := os.Stat(dir); err != nil || above.Mode()&0o001 == 0 {
				return notPublic(dir)
			}
		}
	}
	return nil
}

func (f *fetch) copyInto(ctx context.Context, dir, name string, source fs.FileInfo) error {
	into, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if unpack := f.unpacker(); unpack != nil && !source.IsDir() {
		archive, err := f.open(f.Source)
		if err != nil {
			return err
		}
		defer archive.Close() //nolint:errcheck // only read
		return write(ctx, filepath.Join(dir, name), f.Limits, func(t tree) error { return unpack(t, archive) })
	}
	limits := f.Limits
	if !source.IsDir() { // a plain file is no larger for being copied
		limits = Limits{}
	}
	return write(ctx, dir, limits, func(t tree) error { return f.copyPath(t, f.Source, name, []fs.FileInfo{into}) })
}

// copyPath copies a file or directory, following symbolic links as Hadoop does.
// Meeting one of the directories in above again would make the copy endless.
func (f *fetch) copyPath(t tree, from, to string, above []fs.FileInfo) error {
	source, err := f.open(from)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // only read
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return t.file(to, source, info.Size(), time.Time{})
	}
	if slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		return fmt.Errorf("the directory %s contains itself", from)
	}
	children, err := source.Readdirnames(0)
	if err != nil {
		return err
	}
	if err := t.dir(to); err != nil {
		return err
	}
	for _, child := range children {
		if err := f.copyPath(t, filepath.Join(from, child), filepath.Join(to, child), append(above, info)); err != nil {
			return err
		}
	}
	return nil
}

// open refuses a FIFO or a device, whose reading might never end.
func (f *fetch) open(path string) (*os.File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is neither a file nor a directory", path)
	case f.Public && !isPublic(info.Mode()):
		return nil, notPublic(path)
	}
	if link, err := os.Lstat(path); f.Public && err == nil && link.Mode().Type() == fs.ModeSymlink {
		if err := checkAncestors(path); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
