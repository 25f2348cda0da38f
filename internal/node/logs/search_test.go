package logs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	info   = "26/01/02 03:04:05 INFO YarnAllocator: Will request 2 executor container(s), each with 1 core(s) and 1408 MB memory.\n"
	frame  = "\tat org.example.Job.run(Job.java:42)\n"
	warned = "26/01/02 03:04:05 WARN Plugins: Ignoring an exception\njava.lang.IllegalStateException: optional\n" + frame +
		"Caused by: java.lang.ClassNotFoundException: org.example.Optional\n" + frame + "\t... 3 more\n"
	traceback = "Traceback (most recent call last):\n  File \"job.py\", line 9, in <module>\n    main()\n  File \"job.py\", line 4, in main\n    d[1]\n"
)

func TestSearchSaysHowFarItGot(t *testing.T) {
	dirs, first, second := newDirs(t)
	const overflow, noSpace = "java.lang.StackOverflowError\n", "No space left on device\n"
	filler, outside := strings.Repeat(info, 100), filepath.Join(t.TempDir(), "private")
	log := filler + overflow + filler + noSpace
	must(t, os.WriteFile(filepath.Join(first, "stderr"), []byte(log), 0o600), os.WriteFile(filepath.Join(second, "launch_container.sh"), []byte(overflow), 0o600),
		os.WriteFile(outside, []byte(overflow), 0o600), os.Symlink(outside, filepath.Join(second, "link")), syscall.Mkfifo(filepath.Join(second, "fifo"), 0o600))
	total := int64(len(log))
	clues := []yarn.Clue{
		{Kind: yarn.ClueStackOverflow, File: "stderr", Offset: int64(len(filler)), Text: strings.TrimSpace(overflow)},
		{Kind: yarn.ClueNoSpace, File: "stderr", Offset: total - int64(len(noSpace)), Text: strings.TrimSpace(noSpace)},
	}
	check := func(what string, want, got yarn.LogSearch, err error) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v %s", what, err, diff)
		}
	}

	var got yarn.LogSearch
	err := json.Unmarshal(get(dirs, "/api/v1/containers/ID/clues", "").Body.Bytes(), &got)
	check("all", yarn.LogSearch{Clues: clues, SearchedBytes: total, TotalBytes: total, Finished: true}, got, err)
	got, err = NewSearcher(dirs, 1).Search(t.Context(), id, 1000)
	check("the ends", yarn.LogSearch{Clues: clues[1:], SearchedBytes: 2000, TotalBytes: total}, got, err)
	late, cancel := context.WithCancel(t.Context())
	cancel()
	for what, turns := range map[string]int{"out of time": 1, "with no turn": 0} {
		got, err = NewSearcher(dirs, turns).Search(late, id, 0)
		check(what, yarn.LogSearch{Clues: []yarn.Clue{}, TotalBytes: total}, got, err)
	}

	if code := get(dirs, "/api/v1/containers/container_1_0002_01_000004/clues", "").Code; code != http.StatusNotFound {
		t.Errorf("without logs: %d", code)
	}
	refused := httptest.NewRecorder()
	handler(dirs, func(context.Context, string, yarn.ApplicationID) error { return errors.New("no") }).
		ServeHTTP(refused, httptest.NewRequest(http.MethodGet, "/api/v1/containers/"+id.String()+"/clues", nil))
	if refused.Code != http.StatusForbidden {
		t.Errorf("against the guard: %d", refused.Code)
	}
}

func TestOfTwoFilesTheTracebackNearerItsEndWins(t *testing.T) {
	dirs, dir, _ := newDirs(t)
	must(t, os.WriteFile(filepath.Join(dir, "stdout"), []byte(traceback+"OSError: handled\n"+info), 0o600),
		os.WriteFile(filepath.Join(dir, "stderr"), []byte(info+info+traceback+"KeyError: fatal\n"), 0o600))
	if got, err := NewSearcher(dirs, 1).Search(t.Context(), id, 0); err != nil || len(got.Clues) != 1 || got.Clues[0].File != "stderr" {
		t.Errorf("got %+v, %v", got, err)
	}
}

// BenchmarkSearchOf4GB has a harmless stack trace after every hundred lines, and one error in the middle.
func BenchmarkSearchOf4GB(b *testing.B) {
	const size, goal = 4 << 30, 16 << 20
	dirs := In(b.TempDir())
	must(b, os.MkdirAll(dirs.OfContainer(id)[0], 0o700))
	file, err := os.Create(filepath.Join(dirs.OfContainer(id)[0], "stderr"))
	must(b, err)
	filler := bytes.Repeat([]byte(strings.Repeat(info, 100)+warned), 20)
	count := size/len(filler) + 1
	for i := range count {
		if i == count/2 {
			_, err = file.WriteString("Exception in thread \"Reporter\" java.lang.StackOverflowError\n" + frame)
			must(b, err)
		}
		_, err = file.Write(filler)
		must(b, err)
	}
	must(b, file.Close())

	peak := func() float64 {
		self, err := procfs.Self()
		must(b, err)
		status, err := self.NewStatus()
		must(b, err)
		return float64(status.VmHWM)
	}
	debug.FreeOSMemory()
	must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // the peak starts again from the present size
	before := peak()
	b.SetBytes(size)
	for b.Loop() {
		found, err := NewSearcher(dirs, 1).Search(b.Context(), id, 0)
		must(b, err)
		if !found.Finished || !slices.ContainsFunc(found.Clues, func(c yarn.Clue) bool { return c.Offset == int64(count/2*len(filler)) }) {
			b.Fatalf("%+v", found)
		}
	}
	added := peak() - before
	b.ReportMetric(added/(1<<20), "MiB-added-to-peak-RSS")
	if added >= goal {
		b.Errorf("the goal is under %d MiB", goal>>20)
	}
}
