package kerberos

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const maxIncludeDepth = 8

// A profile is the relations in krb5.conf and the files that it includes. The library's reader knows no
// includes, and stops at much that MIT's and Java's let pass.
type profile struct {
	path string
	// values are in the order of the files, under keys such as "realms EXAMPLE.COM kdc".
	values  map[string][]string
	sources []stamp
}

// readProfile takes paths that colons separate, as in KRB5_CONFIG. One of them must exist.
func readProfile(paths string) (*profile, error) {
	p, found := &profile{path: paths, values: map[string][]string{}}, false
	for _, path := range filepath.SplitList(paths) {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			p.sources = append(p.sources, stamp{path: path})
			continue
		case err == nil && info.IsDir():
			err = p.readDir(path, 0)
		case err == nil:
			err = p.readFile(path, 0)
		}
		if found = true; err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, fmt.Errorf("there is no Kerberos settings file at %s: name one in bobbin.security.krb5-conf or KRB5_CONFIG", paths)
	}
	return p, nil
}

func (p *profile) isCurrent() bool {
	return !slices.ContainsFunc(p.sources, func(s stamp) bool { return !s.isCurrent() })
}

// includedName leaves out what editors and package managers leave behind.
var includedName = lazy.Compile(`^([\w-]+|[^.].*\.conf)$`)

func (p *profile) readDir(dir string, depth int) error {
	p.sources = append(p.sources, stampOf(dir))
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && includedName.MatchString(entry.Name()) {
			err = p.readFile(filepath.Join(dir, entry.Name()), depth)
		}
	}
	return err
}

func (p *profile) readFile(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("includes are nested more than %d deep", maxIncludeDepth)
	}
	p.sources = append(p.sources, stampOf(path))
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if slices.Contains(text, 0) {
		return fmt.Errorf("%s is not text in UTF-8", path)
	}
	file := profileFile{profile: p, depth: depth}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if err := file.readLine(strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return nil
}

// A profileFile is one that is being read.
type profileFile struct {
	*profile
	depth  int
	within []string // the section, and the braces that are open
	bare   string   // the last line's name if it had no value, for a brace on a line of its own
}

var (
	directive = lazy.Compile(`^(include|includedir|module)\s+([^=\s].*)`)
	remark    = lazy.Compile(`(^|\s)[#;].*`)
)

func (f *profileFile) readLine(line string) error {
	switch part := directive.FindStringSubmatch(line); {
	case part == nil:
	case part[1] == "include":
		return f.readFile(part[2], f.depth+1)
	case part[1] == "includedir":
		return f.readDir(part[2], f.depth+1)
	default:
		return errors.New("settings from a module are not supported")
	}
	line = strings.TrimSpace(remark.ReplaceAllString(line, ""))
	name, value, isRelation := strings.Cut(line, "=")
	name, value = strings.TrimRight(name, "* \t"), strings.TrimSpace(value)
	switch {
	case strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]"):
		f.within = []string{strings.TrimSpace(name[1 : len(name)-1])}
	case line == "" || f.within == nil: // anything may come before the first section
	case line == "{" && f.bare != "":
		f.within, f.bare = append(f.within, f.bare), ""
	case name == "}" && len(f.within) > 1:
		f.within = f.within[:len(f.within)-1]
	case !isRelation:
		return errors.New("want a [section], or name = value")
	case value == "{":
		f.within = append(f.within, name)
	case value == "":
		f.bare = name
	default:
		if unquoted, err := strconv.Unquote(value); err == nil {
			value = unquoted
		}
		key := strings.Join(f.within, " ") + " " + name
		f.values[key] = append(f.values[key], value)
	}
	return nil
}

func (p *profile) all(key ...string) []string { return p.values[strings.Join(key, " ")] }

// first is the value that counts where only one can.
func (p *profile) first(key ...string) string {
	if values := p.all(key...); len(values) > 0 {
		return values[0]
	}
	return ""
}
