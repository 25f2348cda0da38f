package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// sideFile finds a file that the settings directory need not have. A dangling link is there, so that reading it fails.
func (s *Settings) sideFile(name string) (path string, there bool) {
	path = filepath.Join(s.dir, name)
	_, err := os.Lstat(path)
	return path, s.dir != "" && !errors.Is(err, fs.ErrNotExist)
}

// withSideFile is overlaid for a file of the settings directory, which need not be there.
func (s *Settings) withSideFile(name string) (*Settings, error) {
	path, there := s.sideFile(name)
	if !there {
		return s, nil
	}
	return s.overlaid(path)
}

// overlaid returns a copy in which a file wins over the siteFiles, but not over flags or final values:
// Hadoop's daemons load such a file last, with the class that needs it.
// It is never part of s itself, which WriteDir would write out again.
func (s *Settings) overlaid(path string) (*Settings, error) {
	merged, fixed := s.With("", nil), map[string]Origin{}
	merged.warnings = nil
	for name, e := range s.entries {
		if e.final || e.origin != builtIn && e.origin != profile && !slices.Contains(siteFiles, e.file) {
			fixed[name] = e.origin
		}
	}
	return merged, merged.readFile(filepath.Base(path), path, fixed)
}
