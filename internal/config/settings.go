// Package config turns a site's Hadoop XML files and command line into typed
// settings.
//
// It owns the table of keys, with their defaults and help. Every value knows
// its origin, and every error and warning gives it. A Settings never changes,
// so it is safe to share. No listen address that it returns reaches beyond
// loopback without Kerberos or bobbin.security.trust-network. Only WriteDir writes.
package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// Options say where settings come from.
type Options struct {
	// Dir is the --conf flag. Without it, YARN_CONF_DIR or else HADOOP_CONF_DIR
	// names the directory; without those, no file is read.
	Dir string
	// Files are read after the directory, as for Hadoop's -conf flag.
	Files []string
	// Overrides are the -D flags, as key=value. They win over everything in the files.
	Overrides []string
	// Defaults are a profile: above the built-in defaults, below the files.
	Defaults map[string]string
}

// An Origin is where a value came from.
type Origin struct {
	File   string
	Line   int
	Source string // for a value from no file: "default", "profile", "-D", or the name given to With
}

var (
	builtIn     = Origin{Source: "default"}
	profile     = Origin{Source: "profile"}
	commandLine = Origin{Source: "-D"}
)

func originAt(p xmlconf.Position) Origin { return Origin{File: p.File, Line: p.Line} }

// String returns "file:line", or else the source.
func (o Origin) String() string {
	if o.File == "" {
		return o.Source
	}
	if o.Line == 0 {
		return o.File
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// A Value is a key's effective text, expanded but not trimmed.
type Value struct {
	Key    string
	Text   string
	Origin Origin
}

// Settings are the merged values of all sources.
type Settings struct {
	options  Options // what Load was given
	dir      string
	files    []string // the siteFiles that dir had
	entries  map[string]entry
	warnings []Problem // those found while merging
}

type entry struct {
	raw    string // before substitution
	origin Origin
	file   string // the top file that led to it, if any: a name in the directory, or a path among Options.Files
	final  bool
}

const (
	coreSite = "core-site.xml"
	yarnSite = "yarn-site.xml"
)

// siteFiles are read in this order, and the later wins.
var siteFiles = []string{coreSite, yarnSite, "resource-types.xml", "node-resources.xml", "capacity-scheduler.xml"}

// Load reads and merges the settings. It fails on what cannot be read; a bad
// value fails only whoever asks for it.
func Load(options Options) (*Settings, error) {
	s, err := Salvage(options)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Salvage is Load for whoever looks for faults: beside an error, it returns all that could be read.
func Salvage(options Options) (*Settings, error) {
	s := &Settings{options: options, entries: make(map[string]entry)}
	for _, k := range table {
		if k.fallback != "" {
			s.entries[k.name] = entry{raw: k.fallback, origin: builtIn}
		}
	}
	s.setAll(profile, options.Defaults)
	finals := make(map[string]Origin)
	faults := s.readDir(options.Dir, finals)
	for _, path := range options.Files {
		faults = errors.Join(faults, s.readFile(path, path, finals))
	}
	for _, override := range options.Overrides {
		name, text, err := splitOverride(override)
		if err != nil {
			return s, errors.Join(faults, err)
		}
		s.entries[currentName(name)] = entry{raw: text, origin: commandLine}
	}
	s.addDefaultsPerRM()
	return s, faults
}

func chooseDir(flag string) (dir, namedBy string) {
	if flag != "" {
		return flag, "--conf"
	}
	for _, variable := range []string{"YARN_CONF_DIR", "HADOOP_CONF_DIR"} {
		if dir := os.Getenv(variable); dir != "" {
			return dir, variable
		}
	}
	return "", ""
}

func (s *Settings) readDir(flag string, finals map[string]Origin) error {
	dir, namedBy := chooseDir(flag)
	if dir == "" {
		return nil
	}
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is a file; name the directory that holds it", dir)
	}
	if err == nil {
		s.dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return fmt.Errorf("the settings directory from %s: %w", namedBy, err)
	}
	var faults []error
	for _, name := range siteFiles {
		if path, there := s.sideFile(name); there {
			s.files, faults = append(s.files, name), append(faults, s.readFile(name, path, finals))
		}
	}
	if len(s.files) == 0 {
		s.warnings = append(s.warnings, Problem{Code: NoFiles, Origin: Origin{Source: namedBy}, Message: fmt.Sprintf("%s holds no %s or other settings file", s.dir, yarnSite)})
	}
	return errors.Join(faults...)
}

func (s *Settings) readFile(name, path string, finals map[string]Origin) error {
	file, err := xmlconf.ReadFile(path)
	if err != nil {
		return fileError{err, path}
	}
	for _, note := range file.Notes {
		s.warnings = append(s.warnings, Problem{Code: Doubtful, Origin: originAt(note.Position), Message: note.Message})
	}
	for _, property := range file.Properties {
		s.merge(name, property, finals)
	}
	return nil
}

// merge applies one property of a file. finals records where keys were made final.
func (s *Settings) merge(file string, p xmlconf.Property, finals map[string]Origin) {
	name, origin := currentName(p.Name), originAt(p.Position)
	earlier := s.entries[name]
	warn := func(format string, other Origin) {
		s.warnings = append(s.warnings, Problem{Code: Overridden, Origin: origin, Key: name, Message: fmt.Sprintf(format, name, other)})
	}
	if at, isFinal := finals[name]; isFinal {
		if !p.NoValue && p.Value != earlier.raw {
			warn("this value of %q is ignored: the key is final at %s", at)
		}
		return
	}
	if p.Final {
		finals[name] = origin
	}
	if p.NoValue {
		if earlier.raw != "" {
			warn("%q has no value here, so it keeps the earlier one (%s)", earlier.origin)
		}
		return
	}
	if earlier.file == file && earlier.raw != p.Value {
		warn("%q is set twice; this value replaces the one at %s", earlier.origin)
	}
	s.entries[name] = entry{raw: p.Value, origin: origin, file: file, final: p.Final}
}

func (s *Settings) setAll(origin Origin, values map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s.entries[currentName(name)] = entry{raw: values[name], origin: origin}
	}
}

// Dir returns the absolute path of the settings directory, or "" if there is none.
func (s *Settings) Dir() string { return s.dir }

// Reload reads dir under the same defaults and flags. It leaves out what With added.
func (s *Settings) Reload(dir string) (*Settings, error) {
	options := s.options
	options.Dir = dir
	fresh, err := Load(options)
	if err != nil {
		return nil, err
	}
	// Its keys would fall back to their defaults: no queues, no host lists, and access for everyone.
	for _, name := range s.files {
		if !slices.Contains(fresh.files, name) {
			return nil, fmt.Errorf("%s is gone. To do without its settings, leave an empty <configuration/> in it", filepath.Join(fresh.dir, name))
		}
	}
	return fresh, nil
}

// With returns a copy with these values on top, whose origin reads as given.
func (s *Settings) With(origin string, values map[string]string) *Settings {
	copied := *s
	copied.entries = maps.Clone(s.entries)
	copied.setAll(Origin{Source: origin}, values)
	copied.addDefaultsPerRM()
	return &copied
}

// Lookup returns the value of any key that is set or has a default. If the
// value cannot be expanded, it comes back as written, with the error.
func (s *Settings) Lookup(key string) (Value, bool, error) {
	key = currentName(key)
	e, ok := s.entries[key]
	if !ok {
		return Value{}, false, nil
	}
	text, err := xmlconf.Scope{Env: os.LookupEnv, Key: s.referent}.Expand(e.raw)
	if err != nil {
		return Value{key, e.raw, e.origin}, true, Problem{Code: BadValue, Origin: e.origin, Key: key, Message: fmt.Sprintf("%s: %v", key, err)}
	}
	return Value{key, text, e.origin}, true, nil
}

// All returns every value, sorted by key, even when some give Lookup's error.
func (s *Settings) All() ([]Value, error) {
	values := make([]Value, 0, len(s.entries))
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		value, _, err := s.Lookup(name)
		values, errs = append(values, value), append(errs, err)
	}
	return values, errors.Join(errs...)
}

// referent returns what ${name} stands for. JVM properties win, as in Hadoop.
func (s *Settings) referent(name string) (string, bool) {
	if text, ok := jvmProperties()[name]; ok {
		return text, true
	}
	e, ok := s.entries[currentName(name)]
	return e.raw, ok
}

var jvmProperties = sync.OnceValue(func() map[string]string {
	// A JVM on Linux pays no heed to TMPDIR. A user with no name goes by number.
	properties := map[string]string{"java.io.tmpdir": "/tmp", "user.name": strconv.Itoa(os.Getuid())}
	if current, err := user.Current(); err == nil {
		properties["user.name"], properties["user.home"] = current.Username, current.HomeDir
	}
	return properties
})

// isSet reports whether something other than the built-in default gave k its value.
func (s *Settings) isSet(k key) bool {
	e, ok := s.entries[k.name]
	return ok && e.origin != builtIn
}

func splitOverride(override string) (name, text string, err error) {
	name, text, ok := strings.Cut(override, "=")
	if name = xmlconf.Trim(name); !ok || name == "" {
		return "", "", fmt.Errorf("-D %q: want key=value", name)
	}
	return name, text, nil
}
