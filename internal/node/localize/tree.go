package localize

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
	"time"

	"golang.org/x/sys/unix"
)

const (
	// copyChunk is how much is copied between two looks at the context.
	copyChunk = 4 << 20
	// The modes are FSDownload's: files are read-only, but directories stay
	// writable, as Python's __pycache__ needs.
	fileMode, dirMode = 0o500, 0o700
)

// Limits bound what one archive or directory unpacks to. Zero means no limit.
type Limits struct{ Bytes, Entries int64 }

// A tree writes entries whose names came from a user, none outside its root.
type tree struct {
	ctx    context.Context
	root   *os.Root
	limits Limits
	spent  *Limits
}

// write lets fill create a tree at dir.
func write(ctx context.Context, dir string, limits Limits, fill func(tree) error) error {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(fill(tree{ctx, root, limits, &Limits{}}), root.Close())
}

// spend counts one entry, before it is written.
func (t tree) spend(bytes int64) error {
	switch {
	case t.limits.Bytes > 0 && (bytes < 0 || bytes > t.limits.Bytes-t.spent.Bytes):
		return fmt.Errorf("it unpacks to more than %d MiB (bobbin.localizer.max-unpacked-mb)", t.limits.Bytes>>20)
	case t.limits.Entries > 0 && t.spent.Entries == t.limits.Entries:
		return t.tooManyEntries()
	}
	t.spent.Bytes += bytes
	t.spent.Entries++
	return t.ctx.Err()
}

func (t tree) tooManyEntries() error {
	return fmt.Errorf("it unpacks to more than %d entries (bobbin.localizer.max-unpacked-entries)", t.limits.Entries)
}

// inside drops leading slashes, as tar and Java do.
func inside(name string) (string, error) {
	if len(name) >= unix.PathMax {
		return "", syscall.ENAMETOOLONG
	}
	local := filepath.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(local) {
		return "", fmt.Errorf("the entry %q would lie outside its directory", name)
	}
	return local, nil
}

// dir counts the directories that a name only implies, too.
func (t tree) dir(name string) error {
	name, err := inside(name)
	if err != nil {
		return err
	}
	if err := t.spend(0); err != nil {
		return err
	}
	if parent := filepath.Dir(name); parent != "." {
		if _, err := t.root.Lstat(parent); errors.Is(err, fs.ErrNotExist) {
			if err := t.dir(parent); err != nil {
				return err
			}
		}
	}
	return t.root.MkdirAll(name, dirMode)
}

// add calls create once the entry's directory exists and its name is free: of
// two entries with one name, the later wins.
func (t tree) add(name string, size int64, create func(name string) error) error {
	name, err := inside(name)
	if err != nil {
		return err
	}
	if err := t.spend(size); err != nil {
		return err
	}
	switch err = create(name); {
	case errors.Is(err, fs.ErrNotExist):
		err = t.dir(filepath.Dir(name))
	case errors.Is(err, fs.ErrExist):
		err = t.root.Remove(name)
	default:
		return err
	}
	if err != nil {
		return err
	}
	return create(name)
}

// file keeps a non-zero modification time, by which Python validates compiled modules.
func (t tree) file(name string, content io.Reader, size int64, modified time.Time) error {
	var out *os.File
	err := t.add(name, size, func(local string) (err error) {
		name = local
		out, err = t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
		return err
	})
	if err != nil {
		return err
	}
	for err == nil {
		if _, err = io.CopyN(out, content, copyChunk); err == nil {
			err = t.ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err := errors.Join(err, out.Close()); err != nil || modified.IsZero() {
		return err
	}
	return t.root.Chtimes(name, modified, modified)
}

// symlink allows any target, as a packed Python environment links to the
// system's interpreter. The root refuses to write through such a link.
func (t tree) symlink(name, target string) error {
	return t.add(name, 0, func(name string) error { return t.root.Symlink(target, name) })
}

func (t tree) hardLink(name, target string) error {
	target, err := inside(target)
	if err != nil {
		return err
	}
	return t.add(name, 0, func(name string) error { return t.root.Link(target, name) })
}
