package localize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// WorkDir is what a container finds in its working directory, besides tmp.
type WorkDir struct {
	Path string
	// Files are for the container's user alone.
	Files map[string][]byte
	// Links are names and their targets, as Fetch returns them. A name whose
	// last element is * stands for each child of the target, linked at the top.
	Links map[string]string
}

// Prepare creates a container's working directory.
func (w *Workers) Prepare(ctx context.Context, client Client, dir WorkDir) error {
	return w.runFor(ctx, client, job{Prepare: &dir})
}

func (w *WorkDir) create() error {
	if err := os.Mkdir(w.Path, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(w.Path)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // holds no data
	if err := root.Mkdir("tmp", 0o700); err != nil {
		return err
	}
	for name, content := range w.Files {
		if err := root.WriteFile(name, content, 0o600); err != nil {
			return err
		}
	}
	links, err := w.expandWildcards()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		err := root.MkdirAll(filepath.Dir(name), 0o700)
		if err == nil {
			err = root.Symlink(links[name], name)
		}
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("the resource name %q is already taken in the working directory", name)
		}
		if err != nil {
			return fmt.Errorf("linking the resource %q: %w", name, err)
		}
	}
	return nil
}

// expandWildcards lets a name that was given win over one that was found.
func (w *WorkDir) expandWildcards() (map[string]string, error) {
	links := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(w.Links)) {
		target := w.Links[name]
		if filepath.Base(name) != "*" {
			links[filepath.Clean(name)] = target
			continue
		}
		children, err := os.ReadDir(target)
		if err != nil {
			return nil, fmt.Errorf("the resource %q must be a directory or an archive: %w", name, err)
		}
		for _, child := range children {
			if _, taken := links[child.Name()]; !taken {
				links[child.Name()] = filepath.Join(target, child.Name())
			}
		}
	}
	return links, nil
}
