package xmlconf

import (
	"fmt"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	// maxSubstitutions is where Hadoop's Configuration gives up on a value.
	maxSubstitutions = 19
	maxExpandedBytes = 1 << 20
)

// A name holds no "$", so the innermost of nested references matches first.
var reference = lazy.Compile(`\$\{[^}$ ]+\}`)

// A Scope says what references stand for. Each function reports whether it knows the name.
type Scope struct {
	Env func(name string) (string, bool) // for ${env.NAME}
	Key func(name string) (string, bool) // for the rest; its answers are expanded in turn
}

// Expand replaces each ${name} in text, from the left. As in Hadoop, it stops
// at the first name that has no value and leaves the rest for a shell, and it
// returns text untouched when it meets a key that mentions itself.
func (s Scope) Expand(text string) (string, error) {
	expanded := text
	for done := 0; ; done++ {
		ref := reference.FindString(expanded)
		if ref == "" {
			return expanded, nil
		}
		value, ok := s.resolve(ref[len("${") : len(ref)-len("}")])
		switch {
		case !ok:
			return expanded, nil
		case strings.Contains(value, ref):
			return text, nil
		case done == maxSubstitutions:
			return "", fmt.Errorf("%q is part of a cycle, or the value needs more than %d substitutions", ref, maxSubstitutions)
		case len(expanded)-len(ref)+len(value) > maxExpandedBytes:
			return "", fmt.Errorf("%q makes the value longer than %d MiB", ref, maxExpandedBytes>>20)
		}
		expanded = strings.Replace(expanded, ref, value, 1)
	}
}

func (s Scope) resolve(name string) (string, bool) {
	spec, isEnv := strings.CutPrefix(name, "env.")
	if !isEnv {
		return s.Key(name)
	}
	variable, fallback, hasFallback := strings.Cut(spec, "-")
	if !hasFallback {
		if value, ok := s.Env(variable); ok {
			return value, true
		}
		return s.Key(name)
	}
	variable, coversEmpty := strings.CutSuffix(variable, ":")
	if value, ok := s.Env(variable); ok && (value != "" || !coversEmpty) {
		return value, true
	}
	return fallback, true
}

// Unexpanded returns the first reference in text, or "" if it has none.
func Unexpanded(text string) string { return reference.FindString(text) }
