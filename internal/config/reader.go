package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// maxQuoted is how many bytes of a value an error quotes.
const maxQuoted = 200

// A reader parses values and gathers what is wrong with them, so that one
// start reports every fault. After a fault, its results mean nothing.
type reader struct {
	*Settings
	faulty []string // keys, each reported once
	errs   []error
	login  *kerberos.Login // shared by all that it reads
}

func (r *reader) err() error { return errors.Join(r.errs...) }

func (r *reader) record(name string, err error) {
	if !slices.Contains(r.faulty, name) {
		r.faulty, r.errs = append(r.faulty, name), append(r.errs, err)
	}
}

// fail records that k's value cannot be used, and why.
func (r *reader) fail(k key, format string, args ...any) {
	r.failAs(BadValue, k, Fix{}, format, args...)
}

func (r *reader) failAs(code Code, k key, fix Fix, format string, args ...any) {
	value, _, _ := r.Lookup(k.name)
	cause := fmt.Sprintf(format, args...)
	if ref := xmlconf.Unexpanded(value.Text); ref != "" {
		cause = fmt.Sprintf("%q has no value", ref)
	}
	if len(value.Text) > maxQuoted {
		value.Text = strings.ToValidUTF8(value.Text[:maxQuoted], "") + "..."
	}
	r.record(k.name, r.Problem(code, k.name, fix, "%s is %q: %s", k.name, value.Text, cause))
}

// text returns k's value, trimmed, or "" if it has none.
func (r *reader) text(k key) string {
	value, _, err := r.Lookup(k.name)
	if err != nil {
		r.record(k.name, err)
	}
	return xmlconf.Trim(value.Text)
}

// either returns the specific key if it has a value, and else the general one.
func (r *reader) either(specific, general key) key {
	if r.text(specific) != "" {
		return specific
	}
	return general
}

func (r *reader) boolean(k key) bool {
	if value, ok := xmlconf.ParseBool(r.text(k)); ok {
		return value
	}
	return k.fallback == "true" // as Hadoop does; Warnings reports it
}

func (r *reader) number(k key, bits int, least int64) int64 {
	n, err := xmlconf.ParseInt(r.text(k), bits)
	if err != nil {
		r.failAs(BadValue, k, mendNumber(k.name, r.text(k)), "%v", err)
	} else if n < least {
		r.fail(k, "want at least %d", least)
	}
	return n
}

func (r *reader) integer(k key, least int64) int { return int(r.number(k, 32, least)) }

func (r *reader) duration(k key, unit time.Duration, least int64) time.Duration {
	return xmlconf.Scale(r.number(k, 64, least), unit)
}

// suffixedMillis reads one of the few keys on which Hadoop allows a time unit.
func (r *reader) suffixedMillis(k key) time.Duration {
	d, err := xmlconf.ParseDuration(r.text(k), time.Millisecond)
	if err != nil {
		r.fail(k, "%v", err)
	} else if d < time.Millisecond {
		r.fail(k, "want at least 1 ms")
	}
	return d
}

func (r *reader) float(k key) float64 {
	f, err := xmlconf.ParseFloat(r.text(k))
	if err != nil {
		r.failAs(BadValue, k, mendFloat(k.name, r.text(k)), "%v", err)
	}
	return f
}

func (r *reader) list(k key) []string { return xmlconf.ParseList(r.text(k)) }

func (r *reader) directory(k key) string { return r.localPath(k, r.text(k)) }

func (r *reader) directories(k key) []string {
	var dirs []string
	for _, item := range r.list(k) {
		if dir := r.localPath(k, item); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		r.fail(k, "want at least one directory")
	}
	return dirs
}

// localPath turns a path or file: URL, which is all or part of k's value, into an absolute path.
func (r *reader) localPath(k key, text string) string {
	if u, err := url.Parse(text); err == nil && u.Scheme != "" {
		if u.Scheme != "file" || u.Host != "" {
			r.fail(k, "want a local path, such as /data or file:///data")
		}
		// Hadoop's paths are not percent-encoded, so the URL's own Path will not do.
		_, text, _ = strings.Cut(text, ":")
	}
	if text == "" || xmlconf.Unexpanded(text) != "" {
		r.fail(k, "want a directory")
	}
	path, err := filepath.Abs(text)
	if err != nil {
		r.fail(k, "%v", err)
	}
	return path
}

// conflict records that two values, each fine alone, do not go together.
func (r *reader) conflict(k key, relation string, other key) {
	if !slices.Contains(r.faulty, other.name) {
		r.fail(k, "it %s %s, which is %s (%s)", relation, other.name, r.text(other), r.entries[other.name].origin)
	}
}
