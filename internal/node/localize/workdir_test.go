package localize

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestWorkingDirectory(t *testing.T) {
	eachUser(t, func(s site) {
		jars := filepath.Dir(s.write("jars/a.jar", nil))
		s.write("jars/b.jar", nil)
		dir := WorkDir{
			Path:  filepath.Join(s.dir, "work"),
			Files: map[string][]byte{"tokens": []byte("secret")},
			Links: map[string]string{"lib/deep/x.jar": "/x", "./b.jar": "/b", "libjars/*": jars, "not UTF-8 \xff": "/y"},
		}
		must(s.T, s.cache.options.Workers.Prepare(s.Context(), s.client, dir))
		want := map[string]string{"tokens": "secret", "lib/deep/x.jar": "-> /x", "a.jar": "-> " + jars + "/a.jar", "b.jar": "-> /b", "not UTF-8 \xff": "-> /y"}
		if diff := cmp.Diff(want, contents(s.T, dir.Path)); diff != "" {
			s.Error(diff)
		}
	})
}

func TestNamesStayInTheWorkingDirectory(t *testing.T) {
	s := newSite(t, nil)
	file := s.write("outside/f", nil)
	for _, name := range []string{"", ".", "../x", "a/../../x", "/tmp/x"} {
		_, _, err := s.cache.Fetch(t.Context(), s.client, map[string]yarn.LocalResource{name: s.resource(file, yarn.ResourceFile)})
		if err == nil || !strings.Contains(err.Error(), "not a path inside") {
			t.Errorf("%q: %v", name, err)
		}
	}
	for i, links := range []map[string]string{{"a": filepath.Dir(file), "a/b": file}, {"tokens": file}, {"tmp": file}, {"*": file}} {
		dir := WorkDir{Path: filepath.Join(s.dir, fmt.Sprint(i)), Files: map[string][]byte{"tokens": nil}, Links: links}
		if err := s.cache.options.Workers.Prepare(t.Context(), s.client, dir); err == nil {
			t.Errorf("%v was linked", links)
		}
	}
	if diff := cmp.Diff(map[string]string{"f": ""}, contents(t, filepath.Dir(file))); diff != "" {
		t.Error(diff)
	}
}
