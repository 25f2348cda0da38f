// Package lazy has regular expressions for package-level variables.
//
// One binary is every command and both daemons, and each of them would otherwise
// compile all the expressions of the others at its start, and keep them for good.
package lazy

import (
	"regexp"
	"sync"
	"testing"
)

// A Regexp is compiled when it is first used. Call it for the methods of [regexp.Regexp] that it lacks.
type Regexp func() *regexp.Regexp

// Compile is a deferred [regexp.MustCompile]. Under test it is not deferred, so that a bad expression cannot lie in wait.
func Compile(expr string) Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	if testing.Testing() {
		compiled()
	}
	return compiled
}

// Match is [regexp.Regexp.Match].
func (r Regexp) Match(b []byte) bool { return r().Match(b) }

// MatchString is [regexp.Regexp.MatchString].
func (r Regexp) MatchString(s string) bool { return r().MatchString(s) }

// Find is [regexp.Regexp.Find].
func (r Regexp) Find(b []byte) []byte { return r().Find(b) }

// FindIndex is [regexp.Regexp.FindIndex].
func (r Regexp) FindIndex(b []byte) []int { return r().FindIndex(b) }

// FindString is [regexp.Regexp.FindString].
func (r Regexp) FindString(s string) string { return r().FindString(s) }

// FindStringIndex is [regexp.Regexp.FindStringIndex].
func (r Regexp) FindStringIndex(s string) []int { return r().FindStringIndex(s) }

// FindSubmatch is [regexp.Regexp.FindSubmatch].
func (r Regexp) FindSubmatch(b []byte) [][]byte { return r().FindSubmatch(b) }

// FindStringSubmatch is [regexp.Regexp.FindStringSubmatch].
func (r Regexp) FindStringSubmatch(s string) []string { return r().FindStringSubmatch(s) }

// FindAllString is [regexp.Regexp.FindAllString].
func (r Regexp) FindAllString(s string, n int) []string { return r().FindAllString(s, n) }

// FindAllStringIndex is [regexp.Regexp.FindAllStringIndex].
func (r Regexp) FindAllStringIndex(s string, n int) [][]int { return r().FindAllStringIndex(s, n) }

// FindAllStringSubmatch is [regexp.Regexp.FindAllStringSubmatch].
func (r Regexp) FindAllStringSubmatch(s string, n int) [][]string {
	return r().FindAllStringSubmatch(s, n)
}

// ReplaceAllString is [regexp.Regexp.ReplaceAllString].
func (r Regexp) ReplaceAllString(s, with string) string { return r().ReplaceAllString(s, with) }

// ReplaceAllStringFunc is [regexp.Regexp.ReplaceAllStringFunc].
func (r Regexp) ReplaceAllStringFunc(s string, with func(string) string) string {
	return r().ReplaceAllStringFunc(s, with)
}
