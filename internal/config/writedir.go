package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// GeneratedMark tells the files that WriteDir may replace from those that someone wrote.
const GeneratedMark = "Written by Bobbin, which will replace this file."

// WriteDir writes everything that is set, as the site files, so that stock
// clients, ApplicationMasters and Load find the same cluster in dir. Each file
// appears whole, and one that holds a secret is private to its owner. If dir
// has a site file that WriteDir did not write, nothing changes.
func (s *Settings) WriteDir(dir string) error {
	files, err := s.sortIntoFiles()
	if err != nil {
		return err
	}
	contents := make(map[string][]byte)
	for _, name := range siteFiles {
		if err := checkReplaceable(filepath.Join(dir, name)); err != nil {
			return err
		}
		if contents[name], err = xmlconf.Marshal(GeneratedMark, files[name]); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range siteFiles {
		mode := fs.FileMode(0o644)
		if slices.ContainsFunc(files[name], func(p xmlconf.Property) bool { return s.IsSecret(p.Name) }) {
			mode = 0o600
		}
		if err := replaceFile(filepath.Join(dir, name), contents[name], mode); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) sortIntoFiles() (map[string][]xmlconf.Property, error) {
	r := &reader{Settings: s}
	if _, reason := r.offLoopback(); reason == "" && !s.isSet(rmHostname) {
		s = s.With("loopback", map[string]string{rmHostname.name: loopback}) // to stock clients, unset means 0.0.0.0
	}
	files := make(map[string][]xmlconf.Property)
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		e := s.entries[name]
		if e.origin == builtIn {
			continue
		}
		p := xmlconf.Property{Name: name, Value: e.raw, Final: e.final}
		if Reads(name) || s.Uses(name) {
			// A container has another environment, and Hadoop other defaults.
			value, _, err := s.Lookup(name)
			if err != nil {
				return nil, err
			}
			p.Value = value.Text
		}
		for _, file := range homes(name, e) {
			files[file] = append(files[file], p)
		}
	}
	return files, nil
}

// homes returns the files that a value belongs in. Some stock code reads only
// core-site.xml, while only yarn-site.xml beats the defaults of YARN and MapReduce.
func homes(name string, e entry) []string {
	switch {
	case slices.Contains(siteFiles, e.file):
		return []string{e.file}
	case strings.HasPrefix(name, "yarn.") || strings.HasPrefix(name, "bobbin."):
		return []string{yarnSite}
	}
	return []string{coreSite, yarnSite}
}

func checkReplaceable(path string) error {
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !bytes.Contains(content, []byte(GeneratedMark)):
		return fmt.Errorf("%s was not written by Bobbin; move it or choose another directory", path)
	}
	return err
}

func replaceFile(path string, content []byte, mode fs.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".bobbin-*")
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	// Synced, because a file that a crash left empty would lack the mark.
	if err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
