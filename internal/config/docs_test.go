package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "write the table of keys into docs/settings.md")

func TestDocsListEveryKey(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := []string{"| Key | Default | Meaning |\n|---|---|---|\n"}
	for _, k := range table {
		fallback := ""
		if k.fallback != "" {
			fallback = "`" + k.fallback + "`"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", k.name, fallback, k.help))
	}
	prose, _, _ := strings.Cut(string(page), rows[0])
	if want := prose + strings.Join(rows, ""); *rewrite {
		if err := os.WriteFile("../../docs/settings.md", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("the table in docs/settings.md is out of date; run this test with -rewrite")
	}
	for _, f := range refused {
		if !strings.Contains(string(page), "`"+f.name+"`") {
			t.Errorf("docs/settings.md does not mention %s", f.name)
		}
	}
}
