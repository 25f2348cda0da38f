package localize

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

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
	must(b, err)
	defer os.RemoveAll(dir) //nolint:errcheck // empty by then
	workers := NewWorkers(client.RunAs != nil)
	defer workers.Close()
	work := WorkDir{Path: filepath.Join(dir, "work"), Files: map[string][]byte{"script": make([]byte, 4096), "tokens": nil}, Links: map[string]string{"a": "/a"}}
	for b.Loop() {
		must(b, workers.Prepare(b.Context(), client, work))
		must(b, workers.Remove(work.Path))
	}
}
