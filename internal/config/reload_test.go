package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReloadRefusesAFileThatIsGone(t *testing.T) {
	for _, name := range siteFiles {
		dir := t.TempDir()
		path := filepath.Join(dir, name)
		write := func(content string) {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write(`<configuration><property name="yarn.admin.acl" value="ops"/></configuration>`)
		started := load(t, Options{Dir: dir})
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		if _, err := started.Reload(dir); err == nil || !strings.Contains(err.Error(), path+" is gone") {
			t.Errorf("without %s: %v; want it named", name, err)
		}
		write("<configuration/>")
		if _, err := started.Reload(dir); err != nil {
			t.Errorf("with an empty %s: %v", name, err)
		}
	}
}

func TestReloadKeepsFlagsAndDefaults(t *testing.T) {
	s := load(t, Options{Dir: siteDir(t, map[string]string{yarnSite: xml("a=old", "b=old")}), Overrides: []string{"b=flag"}, Defaults: map[string]string{"c": "profile"}})
	fresh, err := s.Reload(siteDir(t, map[string]string{yarnSite: xml("a=new", "b=new")}))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a": "new", "b": "flag", "c": "profile"} {
		if got, _, _ := fresh.Lookup(name); got.Text != want {
			t.Errorf("%s is %q, want %q", name, got.Text, want)
		}
	}
}
