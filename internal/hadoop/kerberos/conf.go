package kerberos

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// conf is what krb5.conf says that matters here.
type conf struct {
	*profile
	defaultRealm   string
	skew, lifetime time.Duration
}

func readConf(paths string) (*conf, error) {
	p, err := readProfile(paths)
	if err != nil {
		return nil, err
	}
	c := &conf{profile: p, defaultRealm: p.first("libdefaults", "default_realm")}
	if c.skew, err = c.duration("clockskew", "5m"); err != nil {
		return nil, err
	}
	c.lifetime, err = c.duration("ticket_lifetime", "1d")
	return c, err
}

// Kerberos writes a duration as 300, as 1d 2h 30m 15s, or as 2:30:15.
var durationForms = []lazy.Regexp{
	lazy.Compile(`^(?:(\d{1,4})d)?\s*(?:(\d{1,6})h)?\s*(?:(\d{1,7})m)?\s*(?:(\d{1,9})s?)?$`),
	lazy.Compile(`^(?:(\d{1,4})-)?(\d{1,6}):(\d\d?)(?::(\d\d?))?$`),
}

func (c *conf) duration(name, fallback string) (total time.Duration, _ error) {
	text := cmp.Or(c.first("libdefaults", name), fallback)
	for _, form := range durationForms {
		if part := form.FindStringSubmatch(text); part != nil {
			for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
				count, _ := strconv.Atoi(part[i+1]) // zero if it is left out
				total += time.Duration(count) * unit
			}
			return total, nil
		}
	}
	return 0, fmt.Errorf("%s: %s is %.32q, not a duration such as 300, 5m or 1d", c.path, name, text)
}

func (c *conf) isOff(name string) bool {
	return slices.Contains([]string{"false", "no", "n", "off", "nil", "0"}, strings.ToLower(c.first("libdefaults", name)))
}

// realmOf is that of a host's services.
func (c *conf) realmOf(host string) string {
	for rest := strings.ToLower(strings.TrimSuffix(host, ".")); rest != ""; {
		if realm := c.first("domain_realm", rest); realm != "" {
			return realm
		}
		dot := strings.IndexByte(rest, '.')
		if dot < 0 {
			break
		}
		rest = rest[max(dot, 1):] // a.b.c, .b.c, b.c, .c, c
	}
	return c.defaultRealm
}

// route is the realms to pass through, ending with the one that is wanted.
func (c *conf) route(from, to string) []string {
	between := strings.Fields(strings.Join(c.all("capaths", from, to), " "))
	return append(slices.DeleteFunc(between, func(realm string) bool { return realm == "." }), to)
}

// keyTypesByName has the names and families that stand for a supported type.
var keyTypesByName = map[string][]int32{
	"default": keyTypes, "aes": keyTypes, "aes-sha1": {18, 17}, "aes-sha2": {20, 19},
	"aes128-cts-hmac-sha1-96": {17}, "aes128-cts": {17}, "aes128-sha1": {17},
	"aes256-cts-hmac-sha1-96": {18}, "aes256-cts": {18}, "aes256-sha1": {18},
	"aes128-cts-hmac-sha256-128": {19}, "aes128-sha2": {19},
	"aes256-cts-hmac-sha384-192": {20}, "aes256-sha2": {20},
}

const permittedTypes = "permitted_enctypes"

// keyTypes are the supported ones in a list such as default_tkt_enctypes, the preferred first.
func (c *conf) keyTypes(name string) (listed []int32, _ error) {
	if c.first("libdefaults", name) == "" {
		name = permittedTypes
	}
	text := cmp.Or(c.first("libdefaults", name), "DEFAULT")
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(text, ",", " "))) {
		for _, id := range keyTypesByName[strings.TrimLeft(word, "+-")] {
			if at := slices.Index(listed, id); at >= 0 && word[0] == '-' {
				listed = slices.Delete(listed, at, at+1)
			} else if at < 0 && word[0] != '-' {
				listed = append(listed, id)
			}
		}
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("%s: %s is %.100q, and Bobbin takes only AES", c.path, name, text)
	}
	return listed, nil
}

// permit refuses a key that Bobbin or the site does not take.
func (c *conf) permit(what string, id int32) error {
	if err := checkKeyType(what, id); err != nil {
		return err
	}
	permitted, err := c.keyTypes(permittedTypes)
	if err == nil && !slices.Contains(permitted, id) {
		return fmt.Errorf("%s is %s, which is not among the %s of %s", what, keyTypeName(id), permittedTypes, c.path)
	}
	return err
}
