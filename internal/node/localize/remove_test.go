package localize

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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

func TestChildrenAreReusedWhateverTheirUserDoesToThem(t *testing.T) {
	s := otherUsersSite(t)
	workers, count := s.cache.options.Workers, 0
	prepare := func() *os.Process {
		count++
		must(t, workers.Prepare(t.Context(), s.client, WorkDir{Path: filepath.Join(s.dir, fmt.Sprint(count))}))
		workers.mu.Lock()
		defer workers.mu.Unlock()
		workers.idle[0].expiry.Stop()
		return workers.idle[0].cmd.Process
	}
	first := prepare()
	must(t, first.Signal(syscall.SIGSTOP))
	if prepare() != first {
		t.Error("a child was not reused")
	}
	must(t, first.Kill())
	if prepare() == first {
		t.Error("a dead child was kept")
	}
}

func TestAnOrderMayBeLargerThanTheSocket(t *testing.T) {
	s := otherUsersSite(t)
	want := bytes.Repeat([]byte("script\n"), 1<<20)
	for _, name := range []string{"by a new child", "by the same"} {
		work := WorkDir{Path: filepath.Join(s.dir, name), Files: map[string][]byte{"large": want}}
		must(t, s.cache.options.Workers.Prepare(t.Context(), s.client, work))
		if got, err := os.ReadFile(filepath.Join(work.Path, "large")); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: got %d bytes of %d, and %v", name, len(got), len(want), err)
		}
	}
}

func TestAJobThatAChildHasReadIsNotRepeated(t *testing.T) {
	s := otherUsersSite(t)
	workers := s.cache.options.Workers
	must(t, workers.Prepare(t.Context(), s.client, WorkDir{Path: filepath.Join(s.dir, "first")}))
	workers.mu.Lock()
	workers.idle[0].expiry.Stop()
	workers.idle[0].replies = gob.NewDecoder(bytes.NewReader(nil)) // as from one that dies at its work
	workers.mu.Unlock()
	if err := workers.Prepare(t.Context(), s.client, WorkDir{Path: filepath.Join(s.dir, "second")}); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, not the child's end", err)
	}
}

// BenchmarkContainerFiles prepares and deletes a working directory, as another user if run by root.
func BenchmarkContainerFiles(b *testing.B) {
	dir, err := os.MkdirTemp("/tmp", "localize") //nolint:usetesting // b.TempDir is closed to other users
	var client Client
	if err == nil && os.Geteuid() == 0 {
		client.RunAs = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = os.Chown(dir, nobody, nobody)
	}
	if err != nil {
		b.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // empty by then
	workers := NewWorkers(client.RunAs != nil)
	defer workers.Close()
	work := WorkDir{Path: filepath.Join(dir, "work"), Files: map[string][]byte{"script": make([]byte, 4096), "tokens": nil}, Links: map[string]string{"a": "/a"}}
	for b.Loop() {
		if err := workers.Prepare(b.Context(), client, work); err != nil {
			b.Fatal(err)
		}
		if err := workers.Remove(work.Path); err != nil {
			b.Fatal(err)
		}
	}
}
