package safedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestCheckSecret(t *testing.T) {
	for _, c := range []struct {
		dir, file fs.FileMode
		refused   bool
	}{{0o755, 0o400, false}, {0o755, 0o640, false}, {0o750, 0o644, false}, {0o711, 0o644, true}, {0o755, 0o602, true}} {
		dir, err := os.MkdirTemp("/tmp", "bobbin-test-") //nolint:usetesting // t.TempDir is below a private one
		must(t, err)
		t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
		path, link := filepath.Join(dir, "keys"), filepath.Join(t.TempDir(), "link")
		must(t, os.WriteFile(path, nil, 0o600), os.Chmod(path, c.file), os.Chmod(dir, c.dir), os.Symlink(path, link))
		if err := CheckSecret(link); (err != nil) != c.refused {
			t.Errorf("a file of %04o in a directory of %04o: %v", c.file, c.dir, err)
		}
	}
}
