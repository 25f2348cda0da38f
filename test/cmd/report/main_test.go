package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestReport feeds on a real `go test`, so it also notices a change in that format.
func TestReport(t *testing.T) {
	for _, tc := range []struct {
		name, body string
		ci         bool
		wantOK     bool
		want       string
	}{
		{"pass", `t.Log("noise")`, true, true, "1 passed, 0 skipped"},
		{"skip", `t.Skip("no java")`, false, true, "skipped TestIt in example:\n    it_test.go:1: no java"},
		{"skip under CI", `t.Run("sub", func(t *testing.T) { t.Skip("no java") })`, true, false, "skipped TestIt/sub"},
		{"failure", `t.Error("wrong answer")`, false, false, "--- FAIL: TestIt\n    it_test.go:1: wrong answer"},
		{"crash", `go panic("boom"); select {}`, false, false, "panic: boom"},
		{"broken build", `missing()`, false, false, "undefined: missing"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("go", "test", "-json", "-vet=off")
			cmd.Dir = t.TempDir()
			for name, text := range map[string]string{
				"go.mod":     "module example\ngo 1.26\n",
				"it_test.go": `package example; import "testing"; func TestIt(t *testing.T) { ` + tc.body + ` }`,
			} {
				if err := os.WriteFile(filepath.Join(cmd.Dir, name), []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			events, _ := cmd.Output() // most of these are meant to fail

			var out strings.Builder
			err := report(strings.NewReader(string(events)), &out, tc.ci)
			if (err == nil) != tc.wantOK || !strings.Contains(out.String(), tc.want) || strings.Contains(out.String(), "noise") {
				t.Errorf("got error %v and output:\n%s\nwant success %v and %q", err, &out, tc.wantOK, tc.want)
			}
		})
	}
}
