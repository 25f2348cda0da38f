package kerberos

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// writeFiles returns their directory, for which DIR stands in them.
func writeFiles(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR/", dir+"/")), 0o600))
	}
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func siteWith(t testing.TB, text string) *Site {
	rules, err := ParseRules("DEFAULT")
	must(t, err)
	return NewSite(writeFiles(t, map[string]string{"krb5.conf": text})+"/krb5.conf", rules)
}

func confOf(t *testing.T, text string) *conf {
	t.Helper()
	c, err := siteWith(t, text).conf()
	must(t, err)
	return c
}

const siteConf = `Written by the configuration manager.
includedir DIR/krb5.conf.d/
# the usual
[libdefaults]*
	default_realm = "CORP.TEST"  # since the merger
	; clockskew = 1
	clockskew* = 2m
	ticket_lifetime = 1d 2h
	dns_lookup_kdc = no
	v4_name_convert = {
		host = {
			default_realm = NESTED.TEST
		}
	}
[realms]
	CORP.TEST =
	{
		kdc = one.corp.test
		kdc = [::1] tcp/two.corp.test:750
		auth_to_local = RULE:[1:$1@$0](.*@X)s/@.*//
	}*
	PROXIED.TEST = {
		kdc = https://proxy.test/KdcProxy
	}
include DIR/domains
[capaths]
	CORP.TEST = {
		FAR.TEST = A.TEST
		FAR.TEST = B.TEST
		NEAR.TEST = .
	}
`

func TestConfAsSitesSaveIt(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"clean":   func(text string) string { return text },
		"Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			dir := writeFiles(t, map[string]string{
				"krb5.conf":                     save(siteConf),
				"domains":                       save("[domain_realm]\n.lab.test = LAB.TEST\nold.lab.test = OLD.TEST\nother.test = OTHER.TEST\n"),
				"krb5.conf.d/crypto-policies":   save("[libdefaults]\npermitted_enctypes = camellia256-cts-cmac aes256-sha2,AES rc4-hmac -aes128-cts\n"),
				"krb5.conf.d/realm.conf.rpmold": "[libdefaults]\ndefault_realm = STALE.TEST",
				"second.conf":                   "[libdefaults]\ndefault_realm = SECOND.TEST\nudp_preference_limit = 1\n[realms]\nCORP.TEST = {\nkdc = three.corp.test\n}",
			})
			c, err := readConf(fmt.Sprintf("%[1]s/absent:%[1]s/krb5.conf:%[1]s/second.conf", dir))
			must(t, err)
			endpoints, err := c.endpoints(t.Context(), "CORP.TEST")
			must(t, err)
			keyTypes, err := c.keyTypes("default_tgs_enctypes")
			must(t, err)
			got := fmt.Sprintln(c.defaultRealm, c.skew, c.lifetime, endpoints, keyTypes, c.route("CORP.TEST", "FAR.TEST"), c.route("CORP.TEST", "NEAR.TEST"))
			if want := "CORP.TEST 2m0s 26h0m0s [{tcp one.corp.test:88} {tcp [::1]:88} {tcp two.corp.test:750} {tcp three.corp.test:88}] [20 18 19] [A.TEST B.TEST FAR.TEST] [NEAR.TEST]\n"; got != want {
				t.Errorf("got  %swant %s", got, want)
			}
			for host, want := range map[string]string{"A.b.lab.test.": "LAB.TEST", "old.lab.test": "OLD.TEST", "x.other.test": "OTHER.TEST", "lab.test": "CORP.TEST", "": "CORP.TEST"} {
				if got := c.realmOf(host); got != want {
					t.Errorf("%s is in %s, want %s", host, got, want)
				}
			}
			_, err = c.endpoints(t.Context(), "PROXIED.TEST")
			wantError(t, err, "only a proxy")
			_, err = c.endpoints(t.Context(), "LAB.TEST")
			wantError(t, err, "names no KDC for the realm LAB.TEST")
			wantError(t, c.permit("the key", 17), "not among the permitted_enctypes")
		})
	}
}

func TestBadConfNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"[libdefaults]\ndefault_realm":      "krb5.conf:2: want a [section]",
		"[libdefaults]\n}":                  "krb5.conf:2: want a [section]",
		"[libdefaults]\nclockskew = soon":   `clockskew is "soon"`,
		"include DIR/absent":                "absent: no such file",
		"include DIR/krb5.conf":             "nested more than 8 deep",
		"module /lib/profile.so:x":          "module",
		"\xff\xfe[\x00l\x00i\x00b\x00]\x00": "not text in UTF-8",
	} {
		_, err := siteWith(t, text).DefaultRealm()
		wantError(t, err, want)
	}
	_, err := NewSite(t.TempDir()+"/absent", Rules{}).DefaultRealm()
	wantError(t, err, "bobbin.security.krb5-conf")
	_, err = confOf(t, "[libdefaults]\ndefault_tkt_enctypes = rc4-hmac").keyTypes("default_tkt_enctypes")
	wantError(t, err, `default_tkt_enctypes is "rc4-hmac", and Bobbin takes only AES`)
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"300": 300 * time.Second, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "0:05": 5 * time.Minute, "1-00:00:01": 24*time.Hour + time.Second} {
		if got := confOf(t, "[libdefaults]\nclockskew = "+text).skew; got != want {
			t.Errorf("%s is %v, want %v", text, got, want)
		}
	}
}

func TestSiteFollowsItsFilesButNotIntoAnError(t *testing.T) {
	dir := writeFiles(t, map[string]string{"krb5.conf": "includedir DIR/d\n[libdefaults]\ndefault_realm = FIRST", "d/realm": ""})
	site := NewSite(dir+"/krb5.conf", Rules{})
	var log strings.Builder
	site.LogTo(slog.New(slog.NewTextHandler(&log, nil)))
	const broken = "[libdefaults]\ndefault_re"
	for _, step := range []struct{ file, text, realm, warning string }{
		{"d/realm", "", "FIRST", ""},
		{"d/realm", "[libdefaults]\ndefault_realm = SECOND", "SECOND", ""},
		{"d/realm", broken, "SECOND", "d/realm:2: want a [section]"},
		{"d/realm", broken, "SECOND", ""},
		{"d/realm", "", "FIRST", ""},
		{"d/realm", broken, "FIRST", "d/realm:2: want a [section]"},
		{"krb5.conf", "", "FIRST", "krb5.conf is empty"},
	} {
		log.Reset()
		must(t, os.WriteFile(filepath.Join(dir, step.file), []byte(step.text), 0o600))
		if got, err := site.DefaultRealm(); got != step.realm || err != nil {
			t.Errorf("with %q the realm is %q, %v", step.text, got, err)
		}
		if got := log.String(); (got == "") != (step.warning == "") || !strings.Contains(got, step.warning) {
			t.Errorf("with %q the log has %q, want %q", step.text, got, step.warning)
		}
	}
}

func TestCacheNames(t *testing.T) {
	dir := writeFiles(t, map[string]string{"all/primary": "tktB\n"})
	for _, test := range []struct{ name, fallback, want string }{
		{name: "/a/b:c", want: "/a/b:c"},
		{name: "FILE:/a", fallback: "KCM:", want: "/a"},
		{name: "DIR:" + dir + "/all", want: dir + "/all/tktB"},
		{name: "DIR:" + dir, want: dir + "/tkt"},
		{name: "DIR::/a/tktC", want: "/a/tktC"},
		{want: fmt.Sprint("/tmp/krb5cc_", os.Getuid())},
		{fallback: "FILE:%{TEMP}/cc_%{uid}", want: fmt.Sprint(os.TempDir(), "/cc_", os.Getuid())},
	} {
		got, err := (&cacheSource{siteWith(t, "[libdefaults]\ndefault_ccache_name = "+test.fallback), test.name}).path()
		if got != test.want || err != nil {
			t.Errorf("%s is %s, %v; want %s", cmp.Or(test.name, test.fallback), got, err, test.want)
		}
	}
	for _, name := range []string{"KEYRING:persistent:1000", "KCM:"} {
		_, err := siteWith(t, "").TicketCache(name).Principal()
		wantError(t, err, name+" is not a file. Run `export KRB5CCNAME=FILE:")
	}
}
