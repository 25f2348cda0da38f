package stock

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
)

var must = check.OK

// OpenDir is like t.TempDir, but every user may write there. A Bobbin node that runs as root
// starts containers as nobody, who cannot enter t.TempDir.
func OpenDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "bobbin-test-") //nolint:usetesting // see above
	must(t, err)
	t.Cleanup(func() {
		// Nodes make cached resources read-only, directories included.
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		must(t, os.RemoveAll(dir))
	})
	must(t, os.Chmod(dir, os.ModeSticky|0o777))
	return dir
}

// writeFiles creates dir with the named texts in it.
func writeFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	err := os.MkdirAll(dir, 0o755)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	must(t, err)
}

// ShowLogsOnFailure prints, if the test fails, the end of each container's output under dir.
// Call it after whatever will remove dir.
func ShowLogsOnFailure(t testing.TB, dir string) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if name := filepath.Base(path); name == "stdout" || name == "stderr" || name == "syslog" {
				if text, _ := os.ReadFile(path); len(text) > 0 {
					t.Logf("%s:\n%s", path, tail(string(text)))
				}
			}
			return nil
		})
	})
}
