package sasl

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxMessage = 4096 // RFC 2831's limit for the longest of the three messages
	space      = " \t\r\n"
)

var errSyntax = errors.New("DIGEST-MD5: the message is not a list of name=value pairs")

// parseDirectives reads a comma-separated list of name=value and name="value"
// pairs. Names come back in lower case. A repeated name is an error, so no two
// readers can disagree about its value.
func parseDirectives(message []byte) (map[string]string, error) {
	if len(message) > maxMessage {
		return nil, fmt.Errorf("DIGEST-MD5: the message has %d bytes, over the limit of %d", len(message), maxMessage)
	}
	directives := make(map[string]string)
	rest := string(message)
	for {
		if rest = strings.TrimLeftFunc(rest, isSeparator); rest == "" {
			return directives, nil
		}
		name, tail, ok := strings.Cut(rest, "=")
		name = strings.ToLower(strings.TrimRight(name, space))
		if !ok || name == "" || strings.ContainsFunc(name, isSeparator) {
			return nil, errSyntax
		}
		if _, repeated := directives[name]; repeated {
			return nil, fmt.Errorf("DIGEST-MD5: the message repeats %.32q", name)
		}
		directives[name], rest, ok = cutValue(strings.TrimLeft(tail, space))
		if rest = strings.TrimLeft(rest, space); !ok || (rest != "" && rest[0] != ',') {
			return nil, errSyntax
		}
	}
}

// cutValue splits a bare or quoted value from the front of s.
func cutValue(s string) (value, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		if end := strings.IndexFunc(s, isSeparator); end >= 0 {
			return s[:end], s[end:], true
		}
		return s, "", true
	}
	var unquoted []byte
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			return string(unquoted), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		unquoted = append(unquoted, s[i])
	}
	return "", "", false
}

func isSeparator(r rune) bool { return r == ',' || strings.ContainsRune(space, r) }

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(s string) string { return `"` + escaper.Replace(s) + `"` }
