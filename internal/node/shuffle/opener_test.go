package shuffle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
)

// A shelf is one application's directory.
type shelf struct {
	testing.TB
	*Opener
	dir string
}

func newShelf(t testing.TB, names ...string) shelf {
	s := shelf{t, NewOpener(), t.TempDir()}
	s.life = time.Hour
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Dir(s.in(name)), 0o700), os.WriteFile(s.in(name), []byte(name), 0o600))
	}
	return s
}

func (s shelf) in(name string) string { return filepath.Join(s.dir, name) }

func (s shelf) get(name string) *File {
	s.Helper()
	file, err := s.Find(Files{s.dir}, name)
	must(s, err)
	return file
}

// borrow returns a file that is open only if the Opener keeps it.
func (s shelf) borrow(name string) *File {
	s.Helper()
	file := s.get(name)
	file.Release()
	return file
}

func isClosed(file *File) bool {
	_, err := file.ReadAt(make([]byte, 1), 0)
	return errors.Is(err, os.ErrClosed)
}

func TestAFileIsOpenedAndVettedOnce(t *testing.T) {
	s := newShelf(t, "a")
	var checks int
	verdicts := []error{errors.New("a passing fault"), nil}
	first := s.borrow("a")
	for range 5 {
		file, err := s.Open(Files{s.dir}, s.in("a"))
		must(t, err)
		if file != first {
			t.Fatal("it was opened again")
		}
		_ = file.Vet(func(io.ReaderAt, int64) error { checks++; return verdicts[min(checks-1, 1)] })
		file.Release()
	}
	if checks != 2 {
		t.Errorf("it was checked %d times, want once more after the failure", checks)
	}
}

func TestAKeptFileIsNeverStale(t *testing.T) {
	type story struct {
		change func(s shelf) error
		want   string // or nothing, for a refusal
	}
	stories := map[string]story{
		"deleted":   {func(s shelf) error { return os.Remove(s.in("a")) }, ""},
		"replaced":  {func(s shelf) error { return os.Rename(s.in("b"), s.in("a")) }, "b"},
		"rewritten": {func(s shelf) error { return os.WriteFile(s.in("a"), []byte("longer"), 0o600) }, "longer"},
		"made a link out": {func(s shelf) error {
			return errors.Join(os.Remove(s.in("a")), os.Symlink(newShelf(s, "theirs").in("theirs"), s.in("a")))
		}, ""},
	}
	if os.Geteuid() == 0 {
		stories["given away"] = story{func(s shelf) error { return os.Chown(s.in("a"), 12345, 12345) }, ""}
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			s := newShelf(t, "a", "b")
			old := s.borrow("a")
			must(t, story.change(s))
			var got string
			if file, err := s.Find(Files{s.dir}, "a"); err == nil {
				defer file.Release()
				got = contents(t, file)
			}
			if got != story.want || !isClosed(old) {
				t.Errorf("got %q, want %q; the old file is closed: %t", got, story.want, isClosed(old))
			}
		})
	}
}

func TestKeptFilesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, "idle", "busy", "surplus")
		s.most, s.life = 2, keepOpen
		idle, busy, surplus := s.borrow("idle"), s.get("busy"), s.borrow("surplus")
		if isClosed(idle) || !isClosed(surplus) {
			t.Error("want the first two kept, and no more")
		}
		time.Sleep(keepOpen)
		synctest.Wait()
		if !isClosed(idle) || contents(t, busy) != "busy" {
			t.Error("want the idle file closed, and the busy one left to its user")
		}
		if busy.Release(); !isClosed(busy) || isClosed(s.borrow("surplus")) {
			t.Error("want the busy file closed by its last user, and room for another")
		}
		again, err := s.Again(idle)
		must(t, err)
		defer again.Release()
		if contents(t, again) != "idle" {
			t.Error("a file that has expired cannot be had again")
		}
	})
}

func TestCopiesAreBoundedAndNeverStale(t *testing.T) {
	s := newShelf(t, "one", "two")
	s.memory = semaphore.NewWeighted(5)
	read := func(name string) (text string, copied bool) {
		file := s.get(name)
		defer file.Release()
		file.Memorize()
		return contents(t, file), file.copied.Load() != nil
	}
	want := func(name, text string, copied bool) {
		t.Helper()
		if got, isCopy := read(name); got != text || isCopy != copied {
			t.Errorf("%s has %q, from a copy: %t", name, got, isCopy)
		}
	}
	fresh := s.borrow("one")
	synctest.Test(t, func(*testing.T) { fresh.Memorize() }) // on a clock that is behind the file's
	if fresh.copied.Load() != nil {
		t.Error("a file that could change unnoticed was copied")
	}
	time.Sleep(settled)
	want("one", "one", true)
	want("two", "two", false)
	must(t, os.WriteFile(s.in("one"), []byte("ONE"), 0o600))
	if got := contents(t, s.borrow("one")); got != "ONE" {
		t.Errorf("after a write in place, it has %q", got)
	}
	want("two", "two", true)
}

func TestFilesExpireUnderTheirReaders(t *testing.T) {
	s := newShelf(t, "a", "b")
	s.most, s.life = 1, time.Microsecond
	var readers sync.WaitGroup
	for _, name := range []string{"a", "a", "a", "b"} {
		readers.Go(func() {
			for range 500 {
				file, err := s.Find(Files{s.dir}, name)
				var got [1]byte
				if err == nil {
					_, err = file.ReadAt(got[:], 0)
					file.Release()
				}
				if err != nil || string(got[:]) != name {
					t.Errorf("%s has %q: %v", name, got, err)
					return
				}
			}
		})
	}
	readers.Wait()
}

func BenchmarkOpener(b *testing.B) {
	for _, most := range []int{0, 1} {
		b.Run(fmt.Sprint("kept=", most), func(b *testing.B) {
			const name = "output/attempt/file.out"
			s := newShelf(b, name)
			s.most = most
			files := Files{s.dir}
			for b.Loop() {
				file, err := s.Find(files, name)
				if err != nil {
					b.Fatal(err)
				}
				file.Release()
			}
		})
	}
}
