package localize

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

func TestRemovingWhatAContainerLeft(t *testing.T) {
	eachUser(t, func(s site) {
		app, outside := filepath.Join(s.disk, s.client.appDir()), filepath.Dir(s.write("outside/f", []byte("kept")))
		must(s.T, os.Chmod(outside, 0o777), s.shell(`cd `+app+`; ln -s `+outside+` swapped; mkdir work; cd work
			ln -s `+outside+` link; mkfifo fifo; seq 1000 2500 | xargs touch
			for mode in 000 100 400 500 600; do mkdir -p $mode/sub; touch $mode/f $mode/sub/f; chmod $mode $mode/sub $mode; done`))

		// Deeper than any path can be long, and closed at every level.
		at, err := unix.Open(app+"/work", unix.O_RDONLY, 0)
		must(s.T, err)
		for range 1000 {
			name := strings.Repeat("d", 10)
			must(s.T, unix.Mkdirat(at, name, 0o700))
			next, err := unix.Openat(at, name, unix.O_RDONLY, 0)
			if user := s.client.RunAs; user != nil {
				must(s.T, unix.Fchown(next, int(user.Uid), int(user.Gid)))
			}
			must(s.T, err, unix.Fchmod(at, 0), unix.Close(at))
			at = next
		}
		must(s.T, unix.Close(at), os.Chmod(app, 0))

		for _, path := range []string{app + "/swapped", app + "/work", app + "/work", filepath.Dir(app)} {
			must(s.T, s.cache.options.Workers.Remove(path))
			if _, err := os.Lstat(path); !os.IsNotExist(err) {
				s.Errorf("%s is left: %v", path, err)
			}
		}
		if diff := cmp.Diff(map[string]string{"f": "kept"}, contents(s.T, outside)); diff != "" {
			s.Error(diff)
		}
	})
}

func TestRemovingTakesNoMoreRightsThanTheUsers(t *testing.T) {
	s := otherUsersSite(t)
	app := filepath.Join(s.disk, s.client.appDir())
	must(t, s.shell("touch "+app+"/own"), os.Mkdir(app+"/roots", 0o755), os.WriteFile(app+"/roots/f", nil, 0o644))
	err := s.cache.options.Workers.Remove(app)
	if diff := cmp.Diff(map[string]string{"roots/f": ""}, contents(t, app)); err == nil || diff != "" {
		t.Errorf("got %v, and\n%s", err, diff)
	}
}
