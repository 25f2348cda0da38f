package config

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var sensitiveKeys = define("hadoop.security.sensitive-config-keys", "", "Regular expressions for the names of more settings whose values are never shown.")

var (
	// secretName covers the default of hadoop.security.sensitive-config-keys, and more.
	secretName = lazy.Compile(`(?i)secret|passw(or)?d|passphrase|[._]pass$|credential$|token$|^hadoop\.tokens$|(zk|zookeeper)\.auth$|` +
		`(access|account|api|encryption|private|session)[._-]?key|\.sas\.|oauth|^fs\.gs\.(auth|encryption|proxy)\.`)
	// aboutSecret is a name that says where a secret is kept, or how one is made.
	aboutSecret = lazy.Compile(`[.-]file$|\.secret-manager\.|\.secret\.provider$`)
	// secretText finds a password in a URL, a JVM option or a list of variables.
	secretText = lazy.Compile(`(?i)://[^/@\s]*:(\d*|\d*[^\d/@\s][^@\s]*)@|(secret|passw(or)?d|token|delegation)\w*=`)
)

// IsSecret reports whether key's value should stay out of listings and logs,
// judging by its name, its text, and the names of whatever is substituted into it.
func (s *Settings) IsSecret(key string) bool {
	if key == sensitiveKeys.name {
		return false
	}
	marked, faulty := s.sensitivePatterns()
	if faulty != "" && s.entries[currentName(key)].origin != builtIn {
		return true // it may be one that the site meant
	}
	isMarked := func(name string) bool {
		return slices.ContainsFunc(marked, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
	}
	secret := isMarked(key) || namesSecret(key)
	watch := func(lookup func(string) (string, bool)) func(string) (string, bool) {
		return func(name string) (string, bool) {
			secret = secret || isMarked(name) || namesSecret(name)
			return lookup(name)
		}
	}
	raw := s.entries[currentName(key)].raw
	text, err := xmlconf.Scope{Env: watch(os.LookupEnv), Key: watch(s.referent)}.Expand(raw)
	if err != nil {
		text = raw // which is what Lookup returns then
	}
	return secret || secretText.MatchString(text)
}

// Withholds reports whether key is a secret that is not shown even to whoever asks for it by name, unless they insist.
func (s *Settings) Withholds(key string) bool {
	_, exists := s.entries[currentName(key)]
	return exists && s.IsSecret(key) && (&reader{Settings: s}).usesKerberos()
}

func namesSecret(name string) bool {
	if strings.HasPrefix(name, queueRoot) { // only the property counts, as a queue may be named oauth
		name = path.Ext(name)
	}
	return secretName.MatchString(name) && !aboutSecret.MatchString(name) && name != etcdPassword.name // which is a path
}

// sensitivePatterns returns the site's own, and one that is no regular expression to Go, or "".
func (s *Settings) sensitivePatterns() (patterns []*regexp.Regexp, faulty string) {
	value, _, _ := s.Lookup(sensitiveKeys.name) // one that cannot be expanded comes as written
	for _, text := range xmlconf.ParseList(value.Text) {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, text
		}
		patterns = append(patterns, pattern)
	}
	return patterns, ""
}

func (c *checker) checkSensitiveKeys() {
	if _, faulty := c.sensitivePatterns(); faulty != "" {
		c.warn(BadValue, sensitiveKeys.name, Fix{Text: "Write it without look-around or back-references."},
			"%s has %.200q, which Bobbin cannot match with, so it takes every value for a secret", sensitiveKeys.name, faulty)
	}
}
