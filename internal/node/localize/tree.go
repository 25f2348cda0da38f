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
	"time"
)

// copyChunk is how much is copied between two looks at the context.
const copyChunk = 4 << 20

// A tree writes entries whose names came from a user, none outside its root.
type tree struct {
	ctx               context.Context
	root              *os.Root
	fileMode, dirMode fs.FileMode
}

// inside drops leading slashes, as tar and Java do.
func inside(name string) (string, error) {
	local := filepath.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(local) {
		return "", fmt.Errorf("the entry %q would lie outside its directory", name)
	}
	return local, nil
}

func (t tree) dir(name string) error {
	name, err := inside(name)
	if err != nil {
		return err
	}
	return errors.Join(t.ctx.Err(), t.root.MkdirAll(name, t.dirMode))
}

// add calls create once the entry's directory exists and its name is free: of
// two entries with one name, the later wins.
func (t tree) add(name string, create func(name string) error) error {
	name, err := inside(name)
	if err != nil {
		return err
	}
	if err := t.ctx.Err(); err != nil {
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
func (t tree) file(name string, content io.Reader, modified time.Time) error {
	var out *os.File
	err := t.add(name, func(local string) (err error) {
		name = local
		out, err = t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, t.fileMode)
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
	return t.add(name, func(name string) error { return t.root.Symlink(target, name) })
}

func (t tree) hardLink(name, target string) error {
	target, err := inside(target)
	if err != nil {
		return err
	}
	return t.add(name, func(name string) error { return t.root.Link(target, name) })
}
