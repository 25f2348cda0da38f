package xmlconf

import (
	"errors"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// The parsers' errors give the cause alone. The caller knows the key, and
// whether its value may be shown.

// Trim drops what Java's String.trim does: spaces and control characters, but
// not the no-break space.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}

// ParseBool reads true or false in any letter case. For anything else ok is
// false, and Hadoop takes the key's default.
func ParseBool(text string) (value, ok bool) {
	word := strings.ToLower(Trim(text))
	return word == "true", word == "true" || word == "false"
}

// ParseInt reads a decimal or 0x hexadecimal integer that fits the given number
// of bits. A leading zero does not mean octal.
func ParseInt(text string, bits int) (int64, error) {
	digits, base := strings.ToLower(Trim(text)), 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = hex, 16
	} else if hex, ok := strings.CutPrefix(digits, "-0x"); ok {
		digits, base = "-"+hex, 16
	}
	n, err := strconv.ParseInt(digits, base, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errTooLarge
	case err != nil:
		return 0, errors.New("want a whole number, with no unit or separator")
	}
	return n, nil
}

var errTooLarge = errors.New("the number is too large")

// Java allows a type suffix, and Hadoop's own defaults use it ("1.0f").
var decimal = lazy.Compile(`^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[fFdD]?$`)

// ParseFloat reads a finite decimal number.
func ParseFloat(text string) (float64, error) {
	match := decimal.FindStringSubmatch(Trim(text))
	if match == nil {
		return 0, errors.New("want a number such as 0.5")
	}
	f, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		return 0, errTooLarge
	}
	return f, nil
}

var timeUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

// ParseDuration reads a whole number with one of Hadoop's time suffixes, or
// with none for the given unit. It saturates at about 292 years, since sites
// write Long.MAX_VALUE for "never".
func ParseDuration(text string, unit time.Duration) (time.Duration, error) {
	text = strings.ToLower(Trim(text))
	digits := strings.TrimRight(text, "nusmhd")
	if suffix := text[len(digits):]; suffix != "" {
		unit = timeUnits[suffix]
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || unit == 0 {
		return 0, errors.New("want a whole number, alone or followed by ms, s, m, h or d")
	}
	return Scale(n, unit), nil
}

// Scale returns n units, saturating where that would overflow.
func Scale(n int64, unit time.Duration) time.Duration {
	limit := int64(math.MaxInt64 / unit)
	return time.Duration(min(max(n, -limit), limit)) * unit
}

// ParseList splits text at commas and line breaks, trims the items and drops
// the empty ones.
func ParseList(text string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = Trim(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// ParseAddress reads host or host:port, with an IPv6 host in brackets. Of a
// URL it keeps those two parts.
func ParseAddress(text string, defaultPort int) (host string, port int, err error) {
	text = Trim(text)
	isURL := strings.Contains(text, "://")
	if !isURL {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || !hostPort.MatchString(u.Host) || (!isURL && u.Path != "") {
		return "", 0, errors.New("want host or host:port")
	}
	if u.Port() == "" {
		return u.Hostname(), defaultPort, nil
	}
	n, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil {
		return "", 0, errors.New("the port is above 65535")
	}
	return u.Hostname(), int(n), nil
}

var hostPort = lazy.Compile(`^([\w.-]+|\[.+\])(:\d*)?$`)
