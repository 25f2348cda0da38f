package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// A Code names a kind of Problem. Package doctor says what each means.
type Code string

// The codes, which are kept from release to release.
const (
	Unreadable       Code = "conf-unreadable"
	BadValue         Code = "conf-bad-value"
	Unsupported      Code = "conf-unsupported"
	NeedsRoot        Code = "conf-needs-root"
	UntrustedNetwork Code = "conf-untrusted-network"
	Exposed          Code = "conf-exposed"
	OpenAccess       Code = "conf-open-access"
	UnknownKey       Code = "conf-unknown-key"
	NoEffect         Code = "conf-no-effect"
	Overridden       Code = "conf-overridden"
	Doubtful         Code = "conf-doubtful"
	NoFiles          Code = "conf-no-files"
	NotShown         Code = "conf-not-shown"
)

// A Problem is something wrong with a setting. As an error it stops whoever needs
// the setting; as a warning it means that the setting may not do what its author meant.
type Problem struct {
	Code    Code
	Origin  Origin
	Key     string // "" if it is about no one key
	Message string // names the key, but not the origin
	Fix     Fix
}

// A Fix mends a Problem. It is zero where the message says all that is known.
type Fix struct {
	// Try is a value for Key.
	Key, Try string
	Text     string
}

func (p Problem) Error() string {
	if p.Origin == (Origin{}) {
		return p.Message
	}
	return p.Origin.String() + ": " + p.Message
}

// Problems takes apart an error from this package, or from one that reads through a Reader.
func Problems(err error) (problems []Problem) {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			problems = append(problems, Problems(err)...)
		}
		return problems
	}
	if p, ok := errors.AsType[Problem](err); ok {
		return []Problem{p}
	}
	if broken, ok := errors.AsType[*xmlconf.Error](err); ok {
		return []Problem{{Code: Unreadable, Origin: originAt(broken.Position), Message: broken.Cause}}
	}
	if file, ok := errors.AsType[fileError](err); ok {
		return []Problem{{Code: Unreadable, Origin: Origin{File: file.path}, Message: err.Error()}}
	}
	return []Problem{{Code: Unreadable, Message: err.Error()}}
}

// A fileError remembers which file could not be read.
type fileError struct {
	error
	path string
}

func (e fileError) Unwrap() error { return e.error }

// Problem words one about a key. Any part of a secret may be in the words, so those give way to others.
func (s *Settings) Problem(code Code, name string, fix Fix, format string, args ...any) Problem {
	p := Problem{Code: code, Origin: s.entries[name].origin, Key: name, Message: fmt.Sprintf(format, args...), Fix: fix}
	if code != UnknownKey && s.IsSecret(name) {
		p.Message, p.Fix = name+" will not work as written; its value may hold a secret, so no more is shown", Fix{}
	}
	return p
}

// Renaming is the fix for an unknown key. Meant is the nearest real one, or "".
func Renaming(meant string) Fix {
	if meant == "" {
		return Fix{}
	}
	return Fix{Text: fmt.Sprintf("Rename it to %s if that is what was meant, or else remove it.", meant)}
}

// MendBool proposes the boolean that a key's text seems to mean.
func MendBool(name, text string) Fix {
	switch strings.ToLower(text) {
	case "1", "yes", "y", "on", "enabled":
		return Fix{Key: name, Try: "true"}
	case "0", "no", "n", "off", "disabled":
		return Fix{Key: name, Try: "false"}
	}
	return Fix{Text: "Write true or false."}
}

var (
	groupedDigits = lazy.Compile(`^[1-9]\d{0,2}([,_ ]\d{3})+$`)
	zeroFraction  = lazy.Compile(`^(\d+)\.00?$`)
	decimalComma  = lazy.Compile(`^\d+,\d\d?$`)
)

// mendNumber proposes the integer that 8g, 8,192 or 8192.0 means.
func mendNumber(name, text string) Fix {
	if groupedDigits.MatchString(text) {
		return Fix{Key: name, Try: strings.NewReplacer(",", "", "_", "", " ", "").Replace(text)}
	}
	if match := zeroFraction.FindStringSubmatch(text); match != nil {
		return Fix{Key: name, Try: match[1]}
	}
	if mib, err := ParseSize(text); err == nil && (strings.HasSuffix(name, "-mb") || strings.HasSuffix(name, ".mb")) {
		return Fix{Key: name, Try: strconv.FormatInt(mib, 10)}
	}
	return Fix{}
}

// mendFloat proposes the number that 0,5 means.
func mendFloat(name, text string) Fix {
	if decimalComma.MatchString(text) {
		return Fix{Key: name, Try: strings.Replace(text, ",", ".", 1)}
	}
	return Fix{}
}

// Lookalike finds what a web page or an input method leaves in a list, to become part of a name.
// The words continue "KEY is VALUE, ", and are empty if there is none.
func Lookalike(list string) string {
	for _, r := range list {
		if r > unicode.MaxASCII && !unicode.IsPrint(r) || strings.ContainsRune("，、：", r) {
			return fmt.Sprintf("in which %U counts as part of a name; type a plain space, comma or colon in its place", r)
		}
	}
	return ""
}
