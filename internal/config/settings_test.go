package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const minMemory, maxMemory = "yarn.scheduler.minimum-allocation-mb", "yarn.scheduler.maximum-allocation-mb"

// xml returns a file whose nth line sets the nth key=value pair. A leading ! makes it final.
func xml(pairs ...string) string {
	var b strings.Builder
	for _, pair := range pairs {
		pair, final := strings.CutPrefix(pair, "!")
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&b, "<property><name>%s</name><value>%s</value><final>%t</final></property>\n", name, value, final)
	}
	return "<configuration>" + b.String() + "</configuration>"
}

func siteDir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, options Options) *Settings {
	t.Helper()
	t.Setenv("YARN_CONF_DIR", "")
	t.Setenv("HADOOP_CONF_DIR", "")
	s, err := Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// site returns the settings of a yarn-site.xml with these pairs.
func site(t *testing.T, pairs ...string) *Settings {
	t.Helper()
	return load(t, Options{Dir: siteDir(t, map[string]string{yarnSite: xml(pairs...)})})
}

// short prints v without the directory of s.
func short(s *Settings, v any) string {
	return strings.ReplaceAll(fmt.Sprint(v), s.Dir()+"/", "")
}

func wantValues(t *testing.T, s *Settings, want map[string]string) {
	t.Helper()
	got := make(map[string]string)
	for name := range want {
		value, _, err := s.Lookup(name)
		if err != nil {
			t.Error(err)
		}
		got[name] = value.Text + " from " + short(s, value.Origin)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v; want it to hold %q", err, part)
		}
	}
}

func TestLaterSourcesWin(t *testing.T) {
	s := load(t, Options{
		Defaults: map[string]string{minMemory: "128", "a": "0", "empty": "kept"},
		Dir: siteDir(t, map[string]string{
			coreSite:                 xml("a=1", "b=1", "!locked=1", "!forced=1", "empty=", "fs.defaultFS=new"),
			yarnSite:                 xml("b=2", "c=2", "locked=2", "fs.default.name=old"),
			"resource-types.xml":     xml("c=3", "d=3"),
			"capacity-scheduler.xml": xml("d=4", "sum=${a}${e}"),
		}),
		Overrides: []string{"e=first", "e=x=5,6", "forced=5"},
	})
	wantValues(t, s.With("dev", map[string]string{"e": "7"}), map[string]string{"e": "7 from dev", "sum": "17 from capacity-scheduler.xml:2"})
	wantValues(t, s, map[string]string{
		maxMemory: "8192 from default", minMemory: "128 from profile", "empty": "kept from profile",
		"a": "1 from core-site.xml:1", "b": "2 from yarn-site.xml:1", "c": "3 from resource-types.xml:1", "d": "4 from capacity-scheduler.xml:1",
		"e": "x=5,6 from -D", "locked": "1 from core-site.xml:3", "forced": "5 from -D", "fs.defaultFS": "old from yarn-site.xml:4",
	})
}

func TestDirComesFromFlagThenEnvironment(t *testing.T) {
	flag, yarn, hadoop := t.TempDir(), t.TempDir(), t.TempDir()
	for _, c := range []struct{ flag, yarn, hadoop, want string }{
		{flag, yarn, hadoop, flag}, {"", yarn, hadoop, yarn}, {"", "", hadoop, hadoop}, {},
	} {
		t.Setenv("YARN_CONF_DIR", c.yarn)
		t.Setenv("HADOOP_CONF_DIR", c.hadoop)
		if s, err := Load(Options{Dir: c.flag}); err != nil || s.Dir() != c.want {
			t.Errorf("%+v gave %+v, %v", c, s, err)
		}
	}
}

func TestLoadNamesWhatItCannotRead(t *testing.T) {
	broken, dangling := siteDir(t, map[string]string{yarnSite: "<configuration>\n&"}), t.TempDir()
	if err := os.Symlink("gone", filepath.Join(dangling, coreSite)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("YARN_CONF_DIR", filepath.Join(broken, "gone"))
	for want, options := range map[string]Options{
		"from YARN_CONF_DIR":          {},
		"is a file":                   {Dir: filepath.Join(broken, yarnSite)},
		"yarn-site.xml:2: ":           {Dir: broken},
		"core-site.xml: no such file": {Dir: dangling},
		`-D "a": want key=value`:      {Dir: t.TempDir(), Overrides: []string{"a"}},
	} {
		_, err := Load(options)
		wantError(t, err, want)
	}
}

func TestCycleFailsOnlyItsKeys(t *testing.T) {
	s := site(t, "a=${b}", "b=${a}", "c=fine")
	values, err := s.All()
	wantError(t, err, "yarn-site.xml:1: a: ", "yarn-site.xml:2: b: ", "cycle")
	if values[0].Text != "${b}" {
		t.Errorf("the first value is %+v", values[0])
	}
	if _, err := s.ResourceManager(); err != nil {
		t.Error(err)
	}
}

func TestWriteDirGivesTheSameCluster(t *testing.T) {
	t.Setenv("PORT", "9000")
	s := load(t, Options{
		Defaults: map[string]string{minMemory: "128"},
		Dir: siteDir(t, map[string]string{
			coreSite: xml("!fs.s3a.secret.key=x", "mine=${user.name}"),
			yarnSite: xml(rmAddress.name + "=127.0.0.1:${env.PORT}"),
		}),
		Overrides: []string{"mapreduce.blank="},
	}).With("dev", map[string]string{stateDir.name: "/a&b"})
	dir := filepath.Join(t.TempDir(), "conf")
	if err := s.WriteDir(dir); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PORT", "1")
	again := load(t, Options{Dir: dir})
	for name, want := range map[string]entry{
		"fs.s3a.secret.key": {raw: "x", file: coreSite, final: true},
		"mine":              {raw: "${user.name}", file: coreSite},
		"mapreduce.blank":   {file: yarnSite},
		rmAddress.name:      {raw: "127.0.0.1:9000", file: yarnSite},
		rmHostname.name:     {raw: "127.0.0.1", file: yarnSite},
		minMemory:           {raw: "128", file: yarnSite},
		stateDir.name:       {raw: "/a&b", file: yarnSite},
		maxMemory:           {raw: "8192"},
	} {
		got := again.entries[name]
		if got.origin = (Origin{}); got != want {
			t.Errorf("%s is %+v; want %+v", name, got, want)
		}
	}
	if warnings := again.Warnings(); len(warnings) > 0 {
		t.Errorf("the written files warn: %v", warnings)
	}
	for name, want := range map[string]os.FileMode{coreSite: 0o600, yarnSite: 0o644} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v; want mode %v", name, info, err, want)
		}
	}
	if err := again.WriteDir(dir); err != nil {
		t.Errorf("replacing its own files: %v", err)
	}
}

func TestWriteDirKeepsAFileFromOutsideTheDirectory(t *testing.T) {
	extra, dir := filepath.Join(siteDir(t, map[string]string{"job.xml": xml("yarn.a=1")}), "job.xml"), t.TempDir()
	if err := load(t, Options{Files: []string{extra}}).WriteDir(dir); err != nil {
		t.Fatal(err)
	}
	if got, _, _ := load(t, Options{Dir: dir}).Lookup("yarn.a"); got.Text != "1" {
		t.Errorf("got %+v", got)
	}
}

func TestWriteDirSparesASitesOwnFiles(t *testing.T) {
	s := site(t, "a=1")
	wantError(t, s.WriteDir(s.Dir()), "yarn-site.xml was not written by Bobbin")
	entries, _ := os.ReadDir(s.Dir())
	if content, _ := os.ReadFile(filepath.Join(s.Dir(), yarnSite)); len(entries) != 1 || string(content) != xml("a=1") {
		t.Errorf("the directory changed: %v\n%s", entries, content)
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"512": 512, "512m": 512, "2g": 2048, "2G": 2048, "1.5GiB": 1536, "0.1g": 103, "64 MB": 64, "1t": 1 << 20} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "g", "0", "-1", "1.5", "1,5g", "512k", "2b", "1e3", "4096t"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d; want an error", text, got)
		}
	}
}
