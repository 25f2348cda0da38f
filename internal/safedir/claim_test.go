package safedir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestClaimLeavesOnlyTheRightDirectoryAsItIs(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	for _, before := range []os.FileMode{0o777, 0o755 | os.ModeSticky, 0o755} {
		err := errors.Join(os.Chmod(dir, before), Claim(dir, nil, 0o755))
		if info, statErr := os.Lstat(dir); err != nil || statErr != nil || info.Mode() != os.ModeDir|0o755 {
			t.Fatalf("from %v: got %v, and %v", before, info, errors.Join(err, statErr))
		}
	}
	must(t, os.Symlink(dir, link))
	if Claim(link, nil, 0o755) == nil {
		t.Error("a link was taken for the directory that it leads to")
	}
}
