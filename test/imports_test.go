// Package test holds the checks that span the whole tree.
package test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bobbin-cluster/bobbin/"

// imports maps each package of the module to what it imports, with the module's path left off.
func imports(t *testing.T, field string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join ."+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestImports(t *testing.T) {
	direct, all := imports(t, "Imports"), imports(t, "Deps")
	computation := []string{"cmp", "container", "errors", "fmt", "iter", "maps", "math", "net/url", "slices", "strconv", "strings", "time", "unicode"}
	pureBut := func(ours ...string) func(string) bool {
		return func(p string) bool { return !under(p, computation...) && !under(p, ours...) || under(p, "math/rand") }
	}
	rules := []struct {
		packages  string
		graph     map[string][]string
		forbidden func(imported string) bool
	}{
		{"./yarn", all, func(p string) bool { return under(p, ".") }},
		{"./internal/hadoop", all, func(p string) bool {
			return under(p, ".") && !under(p, "./yarn", "./internal/hadoop", "./internal/lazy")
		}},
		{"./internal/acl", direct, pureBut()},
		{"./internal/placement", direct, pureBut("./internal/acl")},
		{"./internal/sched", direct, pureBut("./yarn", "./internal/acl", "./internal/timers")},
		{"./internal/explain", direct, pureBut("./yarn", "./internal/acl", "./internal/sched", "./internal/lazy", "regexp", "path", "sync")},
		{"./internal/cluster", direct, pureBut("./yarn", "./internal/explain", "./internal/acl", "./internal/timers", "./internal/placement", "./internal/sched")},
		{"./internal/rm", all, func(p string) bool { return under(p, "./internal/node") }},
		{"./internal/node", all, func(p string) bool { return under(p, "./internal/rm", "./internal/cluster", "./internal/sched") }},
		{"./client", all, func(p string) bool { return under(p, "./internal/rm", "./internal/node", "./internal/store") }},
	}
	for _, rule := range rules {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(rule.graph)), func(name string) bool { return under(name, rule.packages) }) {
			t.Errorf("there is no package under %s", rule.packages)
		}
		for name, imported := range rule.graph {
			if i := slices.IndexFunc(imported, rule.forbidden); i >= 0 && under(name, rule.packages) {
				t.Errorf("%s imports %s", name, imported[i])
			}
		}
	}
}
