package localize

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestBadSourcesAreNamed(t *testing.T) {
	s := newSite(t, nil)
	path := s.write("f", nil)
	must(t, os.Chtimes(path, packed, packed))
	good := s.resource(path, yarn.ResourceFile)
	host, _ := os.Hostname()

	r := good
	r.Modified = packed.Add(time.Millisecond)
	s.mustRefuse(r, `changed on src filesystem - expected: "2020-09-13T12:26:40.001+0000", was: "2020-09-13T12:26:40.000+0000"`, "not at fault", "spark.yarn.stagingDir")
	r = good
	r.URL.Path += "-absent"
	s.mustRefuse(r, "file:"+path+"-absent does not exist on "+host, "not at fault", "spark.yarn.stagingDir")
	r.URL = url.URL{Scheme: "gs", User: url.UserPassword("key", "secret"), Host: "bucket", Path: "/f"}
	s.mustRefuse(r, `the scheme "gs" is not supported`, "read gs://bucket/f")

	fifo, loop := filepath.Join(s.dir, "fifo"), filepath.Dir(s.write("loop/f", nil))
	must(t, syscall.Mkfifo(fifo, 0o644), os.Symlink(".", filepath.Join(loop, "self")))
	s.mustRefuse(s.resource(fifo, yarn.ResourceFile), "neither a file nor a directory")
	s.mustRefuse(s.resource(loop, yarn.ResourceFile), "contains itself")

	whole := gzipped(t, tarOf(t, "a", "b"))
	s.mustRefuse(s.resource(s.write("cut.tgz", whole[:len(whole)-4]), yarn.ResourceArchive), "cut.tgz", "unexpected EOF")
	s.mustRefuse(s.resource(s.write("cut.tar", tarOf(t, "abcdef")[:515]), yarn.ResourceArchive), "unexpected EOF")
	s.mustRefuse(s.resource(s.write("text.zip", []byte("text")), yarn.ResourceArchive), "not a valid zip")
	r = s.resource(s.write("job.jar", zipOf(t, "a")), yarn.ResourcePattern)
	r.Pattern = "(?!a).*"
	s.mustRefuse(r, "pattern", "not supported")
}

func TestFilesAreReadOnlyButDirectoriesAreNot(t *testing.T) {
	s := newSite(t, nil)
	for _, resource := range []yarn.LocalResource{
		s.resource(filepath.Dir(s.write("conf/a", []byte("a"))), yarn.ResourceFile),
		s.resource(s.write("conf.zip", zipOf(t, "a")), yarn.ResourceArchive),
	} {
		path := s.mustFetch(resource, map[string]string{"a": "a"})
		dir, dirErr := os.Stat(path)
		file, fileErr := os.Stat(filepath.Join(path, "a"))
		if must(t, dirErr, fileErr); dir.Mode().Perm() != 0o700 || file.Mode() != 0o500 {
			t.Errorf("%s has mode %v, and its file %v", path, dir.Mode(), file.Mode())
		}
	}
}

func TestPublicNeedsAPublicSource(t *testing.T) {
	s := newSite(t, nil)
	file := s.write("above/dir/f", []byte("f"))
	r := s.resource(filepath.Dir(file), yarn.ResourceFile)
	r.Visibility = yarn.VisibilityPublic
	for _, closed := range []string{file, filepath.Dir(file), filepath.Join(s.dir, "above")} {
		must(t, os.Chmod(closed, 0o750))
		s.mustRefuse(r, "not publicly accessible", closed+" is closed")
		must(t, os.Chmod(closed, 0o755))
	}
	info, err := os.Stat(filepath.Join(s.mustFetch(r, map[string]string{"f": "f"}), "f"))
	if err != nil || info.Mode() != 0o555 {
		t.Errorf("the copy is %v, %v", info, err)
	}
}

func TestContainersShareOneDownload(t *testing.T) {
	s := newSite(t, nil)
	const size = 1 << 20
	source := s.write("big", make([]byte, size))
	resources := map[string]yarn.LocalResource{"r": s.resource(source, yarn.ResourceFile)}
	var containers sync.WaitGroup
	counts := make([]Counters, 8)
	for i := range counts {
		containers.Go(func() {
			var err error
			if _, counts[i], err = s.cache.Fetch(t.Context(), s.client, resources); err != nil {
				t.Error(err)
			}
		})
	}
	containers.Wait()
	tally := map[Counters]int{}
	for _, count := range counts {
		tally[count]++
	}
	if diff := cmp.Diff(map[Counters]int{{BytesFetched: size, FilesFetched: 1}: 1, {BytesCached: size, FilesCached: 1}: 7}, tally); diff != "" {
		t.Error(diff)
	}

	must(t, os.Remove(source))
	if _, _, err := s.restarted(func(*Options) {}).cache.Fetch(t.Context(), s.client, resources); err != nil {
		t.Errorf("a restarted node does not find the copy: %v", err)
	}
	if _, _, err := s.restarted(func(o *Options) { o.Boot = "next" }).cache.Fetch(t.Context(), s.client, resources); err == nil {
		t.Error("a copy from before a reboot is trusted")
	}
}

func TestOneWaiterLeavingSparesTheOthers(t *testing.T) {
	s := newSite(t, nil)
	resources := map[string]yarn.LocalResource{"r": s.resource(s.write("f", nil), yarn.ResourceFile)}
	resume := s.pauseDownloads()
	leaving, leave := context.WithCancel(t.Context())
	results := make(chan error)
	for _, ctx := range []context.Context{leaving, t.Context()} {
		go func() {
			_, _, err := s.cache.Fetch(ctx, s.client, resources)
			results <- err
		}()
	}
	s.awaitWaiters(2)
	leave()
	if err := <-results; !errors.Is(err, context.Canceled) {
		t.Errorf("the one that left got %v", err)
	}
	resume()
	must(t, <-results)
}

func TestCancellingLeavesNothing(t *testing.T) {
	eachUser(t, func(s site) {
		// Each entry replaces the last, so this takes long in little space.
		archive := s.write("slow.tar", bytes.Repeat(tarOf(s.T, "f")[:1024], 50_000))
		ctx, cancel := context.WithCancel(s.Context())
		result := make(chan error)
		resources := map[string]yarn.LocalResource{"r": s.resource(archive, yarn.ResourceArchive)}
		go func() {
			_, _, err := s.cache.Fetch(ctx, s.client, resources)
			result <- err
		}()
		s.await("the download to begin", func() bool {
			begun, _ := filepath.Glob(filepath.Join(s.disk, stagingDir, "*", stagedCopy, "*"))
			return len(begun) > 0
		})
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			s.Errorf("got %v", err)
		}
		s.mustBeEmpty()
	})
}

func TestAnotherUserHasOnlyItsOwnRights(t *testing.T) {
	s := otherUsersSite(t)
	secret := s.write("secret", []byte("for root and its group"))
	must(t, os.Chmod(secret, 0o640))
	s.mustRefuse(s.resource(secret, yarn.ResourceFile), "permission denied")

	info, err := os.Stat(s.mustFetch(s.resource(s.write("open", []byte("text")), yarn.ResourceFile), map[string]string{".": "text"}))
	must(t, err)
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != nobody || owner.Gid != nobody {
		t.Errorf("the copy belongs to %d:%d", owner.Uid, owner.Gid)
	}
}
