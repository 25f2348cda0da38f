package test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// markdown maps the path of each Markdown file to its text, without the blocks of code.
func markdown(t *testing.T, tree fs.FS) map[string]string {
	t.Helper()
	pages := map[string]string{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) != ".md" || strings.HasPrefix(name, "dist/"):
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		pages[name] = codeBlock.ReplaceAllString(string(text), "")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// hasAnchor reports whether GitHub gives one of the page's headings that anchor.
func hasAnchor(page, anchor string) bool {
	return slices.ContainsFunc(heading.FindAllStringSubmatch(page, -1), func(match []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	})
}

func brokenLinks(t *testing.T, tree fs.FS) []string {
	t.Helper()
	var broken []string
	pages := markdown(t, tree)
	for name, page := range pages {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(page, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(tree, target); err != nil || anchor != "" && !hasAnchor(pages[target], anchor) {
				broken = append(broken, fmt.Sprintf("%s: %s", name, match[1]))
			}
		}
	}
	slices.Sort(broken)
	return broken
}

func TestLinksResolve(t *testing.T) {
	for _, broken := range brokenLinks(t, os.DirFS("..")) {
		t.Errorf("%s leads nowhere", broken)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	got := brokenLinks(t, fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#hadoops-yarn-jar) [b](docs/b.md) [c](docs/a.md#comment) `[d](e)` [f](https://example.com)")},
		"docs/a.md": {Data: []byte("## Hadoop's `yarn jar`\n```sh\n# comment\n```\n[up](../README.md) [here](#gone)")},
	})
	if want := []string{"README.md: docs/a.md#comment", "README.md: docs/b.md", "docs/a.md: #gone"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	pages := markdown(t, os.DirFS(".."))
	for name := range pages {
		if path.Dir(name) == "docs" && !strings.Contains(pages["README.md"], "]("+name+")") {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
