package kerberos

import (
	"slices"
	"testing"
)

func TestRulesThatGoWouldMisread(t *testing.T) {
	for _, text := range []string{"RULE:[1:$1]([a-z&&[^x]]+)", "RULE:[1:$1](a[[:alpha:]]+)", "RULE:[1:$1]s/a(?=b)//", "RULE:[1:$1](a*+)"} {
		_, err := ParseRules(text)
		wantError(t, err, "not supported")
	}
}

func TestShortName(t *testing.T) {
	site := siteWith(t, "[libdefaults]\ndefault_realm = R")
	for name, want := range map[string]string{"ann": "ann", "ann@R": "ann", "ann/h@R": "ann", "ann@S": "", "ann/h": "", "ann@R@R": "", "a/b/c": "", "ann\nroot": "", "": ""} {
		if got, err := site.ShortName(name); got != want || (err != nil) != (want == "") {
			t.Errorf("%q is %q, %v", name, got, err)
		}
	}
}

func TestPatterns(t *testing.T) {
	principals := []string{"rm/a.test@R", "rm/aXtest@R", "yarn/b1@R", "rm/a.test@R2"}
	for glob, want := range map[string][]string{
		"*": principals, "rm/a.test@R": principals[:1], "rm/a?test@R": principals[:2], "{rm,yarn}/*@R": principals[:3],
		"*/[a-c][0-9]@*": principals[2:3], "*[!R]": principals[3:], `rm/\*@R`: nil, "rm": nil,
	} {
		pattern, err := ParsePattern(glob)
		must(t, err)
		if got := slices.DeleteFunc(slices.Clone(principals), func(p string) bool { return !pattern.MatchString(p) }); !slices.Equal(got, want) {
			t.Errorf("%s matches %q", glob, got)
		}
	}
	for _, glob := range []string{"{rm", "[a"} {
		_, err := ParsePattern(glob)
		wantError(t, err, "not a pattern")
	}
}
