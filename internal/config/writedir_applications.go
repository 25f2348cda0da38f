package config

import (
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// Properties returns what a file of the directory, such as mapred-site.xml, has as written. The file need not exist.
func (s *Settings) Properties(name string) ([]xmlconf.Property, error) {
	path, there := s.sideFile(name)
	if !there {
		return nil, nil
	}
	file, err := xmlconf.ReadFile(path)
	if err != nil {
		return nil, fileError{err, path}
	}
	return file.Properties, nil
}

// WriteProperties writes a file that only applications read, as WriteDir would. The site's own
// properties come after the defaults, and so win. It replaces a link, but leaves a file that someone wrote.
func (s *Settings) WriteProperties(path string, defaults map[string]string, own []xmlconf.Property) error {
	var properties []xmlconf.Property
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		properties = append(properties, xmlconf.Property{Name: name, Value: defaults[name]})
	}
	mode, texts := fs.FileMode(0o644), map[string]string{}
	for _, p := range own {
		texts[p.Name] = p.Value
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(texts)), s.With("", texts).IsSecret) {
		mode = 0o600
	}
	content, err := xmlconf.Marshal(GeneratedMark, append(properties, own...))
	if err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && !IsGenerated(path) {
		return nil
	}
	return replaceFile(path, content, mode)
}

// IsGenerated reports whether path is a file with the mark, and not a link to one.
func IsGenerated(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && checkReplaceable(path) == nil
}
