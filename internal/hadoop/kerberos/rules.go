package kerberos

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// Rules are hadoop.security.auth_to_local, which turns principals into user names. The first that applies decides.
type Rules struct {
	list []rule
	// MIT lets a user name hold @ and /, and lets a principal that no rule fits stand as it is.
	MIT bool
}

type rule struct {
	isDefault  bool
	components int
	format     string
	match      *regexp.Regexp // nil matches all
	substitute *substitution  // may be nil
	lower      bool
}

var (
	ruleSyntax = lazy.Compile(`^(?:DEFAULT|RULE:\[(\d+):([^\]]*)\](\([^)]*\))?(?:(s)/([^/]*)/([^/]*)/(g)?)?)/?(L)?`)
	parameter  = lazy.Compile(`\$\d*`)
)

// ParseRules reads rules, which white space separates. It also refuses those on which Hadoop fails only when it applies them.
func ParseRules(text string) (rules Rules, _ error) {
	for text = strings.TrimSpace(text); text != ""; {
		part := ruleSyntax.FindStringSubmatch(text)
		if part == nil {
			line, _, _ := strings.Cut(text, "\n")
			return Rules{}, fmt.Errorf("%.100q is not a rule such as DEFAULT or RULE:[2:$1@$0](rm@EXAMPLE.COM)s/.*/yarn/", strings.TrimSpace(line))
		}
		r, err := parseRule(part)
		if err != nil {
			return Rules{}, fmt.Errorf("in %.100q: %w", part[0], err)
		}
		rules.list, text = append(rules.list, r), strings.TrimSpace(text[len(part[0]):])
	}
	return rules, nil
}

// parseRule takes the groups of ruleSyntax.
func parseRule(part []string) (r rule, err error) {
	if part[1] == "" {
		return rule{isDefault: true}, nil
	}
	r.format, r.lower = part[2], part[8] != ""
	if r.components, err = strconv.Atoi(part[1]); err != nil {
		return rule{}, err
	}
	for _, name := range parameter.FindAllString(r.format, -1) {
		if n, err := strconv.Atoi(name[1:]); err != nil || n > r.components {
			return rule{}, fmt.Errorf("%s is not among $0 to $%d", name, r.components)
		}
	}
	if part[3] != "" {
		if r.match, err = compileJava(`^(?:`, part[3][1:len(part[3])-1], `)$`); err != nil {
			return rule{}, err
		}
	}
	if part[4] != "" {
		r.substitute, err = parseSubstitution(part[5], part[6], part[7] != "")
	}
	return r, err
}

// User is the name that a principal goes by.
func (rules Rules) User(p Principal, defaultRealm string) (string, error) {
	for _, r := range rules.list {
		user, applies := r.apply(p, defaultRealm)
		switch {
		case !applies:
		case user == "" || !rules.MIT && strings.ContainsAny(user, "/@"):
			return "", fmt.Errorf("hadoop.security.auth_to_local turns %s into %q, which is not a user name", p, user)
		default:
			return user, nil
		}
	}
	if rules.MIT {
		return p.String(), nil
	}
	return "", fmt.Errorf("no rule in hadoop.security.auth_to_local gives %s a user name", p)
}

func (r rule) apply(p Principal, defaultRealm string) (user string, applies bool) {
	if r.isDefault {
		return p.Name, p.Realm == defaultRealm && p.Realm != ""
	}
	values := append([]string{p.Realm}, p.wire().NameString...)
	if r.components != len(values)-1 {
		return "", false
	}
	user = parameter.ReplaceAllStringFunc(r.format, func(name string) string {
		n, _ := strconv.Atoi(name[1:]) // parseRule has checked it
		return values[n]
	})
	if r.match != nil && !r.match.MatchString(user) {
		return "", false
	}
	if r.substitute != nil {
		user = r.substitute.apply(user)
	}
	if r.lower {
		user = strings.ToLower(user)
	}
	return user, true
}
