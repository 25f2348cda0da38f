package kerberos

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// nestedClass finds Java's [a[b]] and [a&&b], which Go would take for something else.
var nestedClass = lazy.Compile(`^(?:\\Q.*?\\E|\\[^Q]|[^\\[]|\[(?:\\.|[^\\\]\[])*\])*\[(?:\\.|[^\\\]])*(?:\[|&&)`)

// compileJava compiles an expression, between two others, if it means in Go what it does in Java.
func compileJava(before, expression, after string) (*regexp.Regexp, error) {
	if nestedClass.MatchString(expression) {
		return nil, errors.New("a class of characters within another is not supported")
	}
	if _, err := regexp.Compile(expression); err != nil {
		return nil, fmt.Errorf("%w (Java's lookaround, backreferences and possessive forms are not supported)", err)
	}
	return regexp.Compile(before + expression + after)
}

// A substitution is a rule's s/from/to/, as Java's replaceFirst or replaceAll makes it.
type substitution struct {
	from *regexp.Regexp
	to   string // in Go's notation
	// again is set for /g. It is from after one character, which gives \b and ^ their context.
	again *regexp.Regexp
}

var replacementPart = lazy.Compile(`(?s)\\.?|\$\{\w*\}|\$\d*|[^\\$]+`)

func parseSubstitution(from, to string, all bool) (s *substitution, err error) {
	s = new(substitution)
	if s.from, err = compileJava("", from, ""); err != nil {
		return nil, err
	}
	for _, part := range replacementPart.FindAllString(to, -1) {
		translated, ok := s.translate(part)
		if !ok {
			return nil, fmt.Errorf("the replacement's %s stands for nothing", part)
		}
		s.to += translated
	}
	if all {
		s.again, err = compileJava(`\A(?s:.)(?:`, from, `)`)
	}
	return s, err
}

func (s *substitution) translate(part string) (_ string, ok bool) {
	switch {
	case part[0] == '\\':
		return strings.ReplaceAll(part[1:], "$", "$$"), len(part) > 1
	case part[0] != '$':
		return part, true
	case strings.HasPrefix(part, "${"):
		return part, s.from.SubexpIndex(part[2:len(part)-1]) > 0
	}
	// Java takes as many digits as name a group, and Go would take letters too.
	for end := len(part); end > 1; end-- {
		if group, err := strconv.Atoi(part[1:end]); err == nil && group <= s.from.NumSubexp() {
			return fmt.Sprintf("${%d}%s", group, part[end:]), true
		}
	}
	return "", false
}

func (s *substitution) apply(text string) string {
	limit := 1
	if s.again != nil {
		limit = -1
	}
	var result []byte
	done := 0
	for _, at := range s.from.FindAllStringSubmatchIndex(text, limit) {
		result = s.from.ExpandString(append(result, text[done:at[0]]...), s.to, text, at)
		if done = at[1]; s.again == nil || at[0] == done {
			continue
		}
		// Java, unlike Go, also replaces an empty match that directly follows another.
		_, size := utf8.DecodeLastRuneInString(text[:done])
		if next := s.again.FindStringIndex(text[done-size:]); next != nil && next[1] == size {
			result = s.from.ExpandString(result, s.to, "", nil)
		}
	}
	return string(result) + text[done:]
}
