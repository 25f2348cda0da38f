package stock

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestFetchIsAllOrNothingAndHappensOnce(t *testing.T) {
	t.Setenv("BOBBIN_TEST_CACHE", filepath.Join(t.TempDir(), "new"))
	var downloads atomic.Int32
	b := bundle{name: "example", pin: "v1", download: func(run func(...string) error, _, out string) error {
		err := errors.Join(os.Mkdir(out, 0o755), run("cp", "pin", out))
		if downloads.Add(1) == 1 {
			return errors.New("cut off")
		}
		return err
	}}
	dir, err := b.dir()
	must(t, err)
	if err := b.fetch(t.Context(), io.Discard); err == nil || exists(dir) {
		t.Fatalf("a failed download gave error %v, and left its directory = %v", err, exists(dir))
	}

	var fetches errgroup.Group
	for range 4 {
		fetches.Go(func() error { return b.fetch(t.Context(), io.Discard) })
	}
	must(t, fetches.Wait())
	if got, _ := os.ReadFile(filepath.Join(dir, "pin")); string(got) != "v1" || downloads.Load() != 2 {
		t.Errorf("got %q after %d downloads, want v1 after 2", got, downloads.Load())
	}
}

func TestFetchPassesOverWhatLacksItsTools(t *testing.T) {
	t.Setenv("BOBBIN_TEST_CACHE", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	var log strings.Builder
	must(t, Fetch(t.Context(), &log))
	if want := "not fetching hadoop: java is not installed"; !strings.Contains(log.String(), want) {
		t.Errorf("got %q, want %q", &log, want)
	}
}
