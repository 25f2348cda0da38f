package localize

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A site is a directory that every user may write to, with a cache in it.
type site struct {
	*testing.T
	dir, disk string
	cache     *Cache
	client    Client
}

func newSite(t *testing.T, user *syscall.Credential) site {
	dir, err := os.MkdirTemp("/tmp", "localize") //nolint:usetesting // t.TempDir is closed to other users
	must(t, err, os.Chmod(dir, 0o777))
	db, err := store.Open(filepath.Join(t.TempDir(), "state.db"), store.Format{Name: "test", Version: 1})
	must(t, err)
	s := site{T: t, dir: dir, disk: filepath.Join(dir, "disk")}
	options := Options{
		Disks: []string{s.disk}, GoodDisks: func() []string { return []string{s.disk} }, Boot: "boot",
		DB: db, Journal: store.NewJournal(db, nil), Workers: NewWorkers(user != nil), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	options.WorkingDisks = options.GoodDisks
	s.cache = NewCache(options)
	t.Cleanup(func() {
		s.cache.Close()
		options.Workers.Close()
		must(t, options.Journal.Close(), db.Close(), os.RemoveAll(dir))
	})
	return s.as("ann", 1, user)
}

const nobody = 65534

func otherUsersSite(t *testing.T) site {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	return newSite(t, &syscall.Credential{Uid: nobody, Gid: nobody})
}

// eachUser runs a test in this process and, for root, in a child as well.
func eachUser(t *testing.T, test func(site)) {
	t.Run("own user", func(t *testing.T) { test(newSite(t, nil)) })
	t.Run("another user", func(t *testing.T) { test(otherUsersSite(t)) })
}

// as returns the site as another application sees it.
func (s site) as(name string, application int32, user *syscall.Credential) site {
	s.client = Client{User: name, Application: yarn.ApplicationID{ClusterTimestamp: 1, Sequence: application}, RunAs: user}
	dir := filepath.Join(s.disk, s.client.appDir())
	must(s.T, os.MkdirAll(dir, 0o755))
	if user != nil {
		must(s.T, os.Chown(dir, int(user.Uid), int(user.Gid)))
	}
	return s
}

// restarted returns the site under a new cache.
func (s site) restarted(change func(*Options)) site {
	options := s.cache.options
	change(&options)
	s.cache = NewCache(options)
	s.Cleanup(s.cache.Close)
	return s
}

func (s site) write(name string, content []byte) string {
	path := filepath.Join(s.dir, name)
	must(s.T, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	return path
}

func (s site) resource(path string, kind yarn.ResourceType) yarn.LocalResource {
	info, err := os.Stat(path)
	must(s.T, err)
	return yarn.LocalResource{URL: url.URL{Scheme: "file", Path: path}, Modified: info.ModTime(), Type: kind, Visibility: yarn.VisibilityApplication}
}

// file writes a source that holds its own name.
func (s site) file(name string, visibility yarn.Visibility) yarn.LocalResource {
	r := s.resource(s.write(name, []byte(name)), yarn.ResourceFile)
	r.Visibility = visibility
	return r
}

// shell runs a command as the site's user.
func (s site) shell(command string) error {
	cmd := exec.Command("/bin/sh", "-ec", command)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.client.RunAs}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (s site) fetch(resource yarn.LocalResource) (string, error) {
	paths, _, err := s.cache.Fetch(s.Context(), s.client, map[string]yarn.LocalResource{"r": resource})
	return paths["r"], err
}

func (s site) mustFetch(resource yarn.LocalResource, want map[string]string) string {
	s.Helper()
	path, err := s.fetch(resource)
	must(s.T, err)
	if diff := cmp.Diff(want, contents(s.T, path)); diff != "" {
		s.Errorf("%s (-want +got):\n%s", resource.URL.Path, diff)
	}
	return path
}

func (s site) mustRefuse(resource yarn.LocalResource, phrases ...string) {
	s.Helper()
	_, err := s.fetch(resource)
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			s.Errorf("%s: got %v, want %q", resource.URL.Path, err, phrase)
		}
	}
	s.mustBeEmpty()
}

func (s site) mustBeEmpty() {
	s.Helper()
	s.cache.running.Wait()
	for _, pattern := range []string{stagingDir + "/*", "filecache/*/*", "usercache/*/filecache/*/*", "usercache/*/appcache/*/filecache/*/*"} {
		if left, _ := filepath.Glob(filepath.Join(s.disk, pattern)); len(left) > 0 {
			s.Errorf("the cache holds %v", left)
		}
	}
}

// contents maps the files below root to their text, and links to "-> target".
func contents(t *testing.T, root string) map[string]string {
	found := map[string]string{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, _ := filepath.Rel(root, path)
		if target, err := os.Readlink(path); err == nil {
			found[name] = "-> " + target
			return nil
		}
		text, err := os.ReadFile(path)
		found[name] = string(text)
		return err
	}))
	return found
}

func (s site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("still waiting for ", what)
		}
	}
}

// pauseDownloads makes each one hang, holding its slots, as it chooses a disk.
func (s site) pauseDownloads() (resume func()) {
	resumed, good := make(chan struct{}), s.cache.options.GoodDisks
	s.cache.options.GoodDisks = func() []string {
		if caller, _, _, _ := runtime.Caller(1); strings.HasSuffix(runtime.FuncForPC(caller).Name(), ".chooseDisk") {
			<-resumed
		}
		return good()
	}
	resume = sync.OnceFunc(func() { close(resumed) })
	s.Cleanup(resume)
	return resume
}

func (s site) awaitWaiters(want int) {
	s.Helper()
	s.await(fmt.Sprint(want, " waiters"), func() bool {
		s.cache.mu.Lock()
		defer s.cache.mu.Unlock()
		got := 0
		for _, d := range s.cache.downloads {
			got += d.waiters
		}
		return got == want
	})
}
