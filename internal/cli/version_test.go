package cli

import (
	"runtime/debug"
	"testing"
)

func TestDescribeCommit(t *testing.T) {
	stamp := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123abc"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: modified},
		}
	}
	for want, settings := range map[string][]debug.BuildSetting{
		"Commit 0123abc of 2026-01-02T03:04:05Z":                           stamp("false"),
		"Commit 0123abc of 2026-01-02T03:04:05Z, with uncommitted changes": stamp("true"),
		"Commit not recorded: `make build` in a git clone records it":      {{Key: "GOOS", Value: "linux"}},
	} {
		if got := describeCommit(settings); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
