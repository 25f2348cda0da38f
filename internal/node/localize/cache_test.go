package localize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	visibilities = []yarn.Visibility{yarn.VisibilityPublic, yarn.VisibilityPrivate, yarn.VisibilityApplication}
	stranger     = &syscall.Credential{Uid: nobody - 1, Gid: nobody - 1}
)

func (s site) hold(r yarn.LocalResource) (release func()) {
	names := s.cache.Names(s.client, map[string]yarn.LocalResource{"r": r})
	s.cache.Hold(names)
	return func() { s.cache.Release(names) }
}

// use does what a container does, and reports whether that took a download.
func (s site) use(r yarn.LocalResource) (path string, fetched bool) {
	s.Helper()
	defer s.hold(r)()
	paths, counters, err := s.cache.Fetch(s.Context(), s.client, map[string]yarn.LocalResource{"r": r})
	must(s.T, err)
	return paths["r"], counters.FilesFetched == 1
}

func (s site) mustHold(want ...string) {
	s.Helper()
	public, _ := filepath.Glob(filepath.Join(s.disk, "filecache/*/*/*"))
	got, _ := filepath.Glob(filepath.Join(s.disk, "usercache/*/filecache/*/*/*"))
	got = append(got, public...)
	for i, path := range got {
		got[i] = filepath.Base(path)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Errorf("the cache holds %q, want %q", got, want)
	}
}

func TestScopes(t *testing.T) {
	eachUser(t, func(s site) {
		for i, want := range []struct {
			place                 string
			otherApp, otherPerson bool // whether they need a download
		}{
			{"/filecache/", false, false},
			{"/usercache/ann/filecache/", false, true},
			{"/usercache/ann/appcache/application_1_0001/filecache/", true, true},
		} {
			r := s.file(fmt.Sprint(i), visibilities[i])
			path, _ := s.use(r)
			_, again := s.use(r)
			_, otherApp := s.as("ann", 2, s.client.RunAs).use(r)
			_, otherPerson := s.as("bob", 3, s.client.RunAs).use(r)
			if !strings.HasPrefix(path, s.disk+want.place) || again || otherApp != want.otherApp || otherPerson != want.otherPerson {
				s.Errorf("%s is at %s; fetched again %t, by another application %t, by another user %t", r.Visibility, path, again, otherApp, otherPerson)
			}
			if _, fetched := s.restarted(func(o *Options) { o.Boot = "next" }).use(r); fetched != want.otherApp {
				s.Errorf("%s, fetched after a reboot: %t", r.Visibility, fetched)
			}
		}
	})
}

func TestApplicationsShareOneDownload(t *testing.T) {
	s := newSite(t, nil)
	r, resume := s.file("f", yarn.VisibilityPublic), s.pauseDownloads()
	downloads := make(chan bool, 8)
	for i := range cap(downloads) {
		other := s.as(fmt.Sprint("user", i%3), int32(i), nil)
		go func() {
			_, fetched := other.use(r)
			downloads <- fetched
		}()
	}
	s.awaitWaiters(cap(downloads))
	resume()
	count := 0
	for range cap(downloads) {
		if <-downloads {
			count++
		}
	}
	if count != 1 {
		t.Errorf("%d downloads", count)
	}
}

func TestDownloadsAreBoundedForEachUserAndTheNode(t *testing.T) {
	s := newSite(t, nil).restarted(func(o *Options) { o.UserFetches = 2 })
	resume := s.pauseDownloads()
	var containers sync.WaitGroup
	for user := range usersAtOnce + 1 {
		other := s.as(fmt.Sprint("user", user), int32(user), nil)
		for i := range 5 {
			r := s.file(fmt.Sprint(user, "-", i), yarn.VisibilityPublic)
			containers.Go(func() { other.use(r) })
		}
		s.await("the user's requests to queue", func() bool {
			s.cache.userSlots.mu.Lock()
			defer s.cache.userSlots.mu.Unlock()
			q := s.cache.userSlots.queues[other.client.User]
			return q != nil && q.members == 5
		})
		s.awaitWaiters(user + 1 + min(user+1, usersAtOnce)) // one of each user's, and a second while there is room
	}
	resume()
	containers.Wait()
	if s.cache.running.Wait(); len(s.cache.held)+len(s.cache.downloads)+len(s.cache.userSlots.queues)+len(s.cache.firstSlots.queues) > 0 {
		t.Errorf("an idle cache remembers %v, %v and %v", s.cache.held, s.cache.downloads, s.cache.userSlots.queues)
	}
}

func TestNobodyWaitsInAStuckUsersQueue(t *testing.T) {
	s := newSite(t, nil)
	for range defaultUserFetches {
		free, err := s.cache.takeSlots(t.Context(), "ann")
		must(t, err)
		defer free()
	}
	r := s.file("f", yarn.VisibilityPublic)
	ctx, cancel := context.WithCancel(t.Context())
	var stuck sync.WaitGroup
	stuck.Go(func() { _, _, _ = s.cache.Fetch(ctx, s.client, map[string]yarn.LocalResource{"r": r}) })
	s.await("ann to queue", func() bool {
		s.cache.userSlots.mu.Lock()
		defer s.cache.userSlots.mu.Unlock()
		return s.cache.userSlots.queues["ann"].members > defaultUserFetches
	})
	s.as("bob", 2, nil).mustFetch(r, map[string]string{".": "f"})
	cancel()
	stuck.Wait()
}

func TestAHungLookHoldsUpOnlyItsOwnResource(t *testing.T) {
	s := newSite(t, nil)
	r := s.file("hung", yarn.VisibilityPublic)
	name := s.cache.request(s.client, r).name
	done, err := s.cache.copies.Take(t.Context(), name)
	must(t, err)
	defer done()
	ctx, cancel := context.WithCancel(t.Context())
	var stuck sync.WaitGroup
	stuck.Go(func() { _, _, err = s.cache.Fetch(ctx, s.client, map[string]yarn.LocalResource{"r": r}) })
	s.await("the request to queue", func() bool {
		s.cache.copies.mu.Lock()
		defer s.cache.copies.mu.Unlock()
		return s.cache.copies.queues[name].members == 2
	})
	s.mustFetch(s.file("f", yarn.VisibilityPublic), map[string]string{".": "f"})
	cancel()
	if stuck.Wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled request ended with %v", err)
	}
}

func TestAVanishedCopyIsFetchedAgain(t *testing.T) {
	eachUser(t, func(s site) {
		for _, visibility := range visibilities {
			r := s.file("f", visibility)
			defer s.hold(r)()
			path, _ := s.use(r)
			for _, lost := range []string{path, filepath.Dir(path), filepath.Dir(filepath.Dir(path))} {
				must(s.T, os.WriteFile(filepath.Join(filepath.Dir(path), "litter"), nil, 0o600), os.RemoveAll(lost))
				if again := s.mustFetch(r, map[string]string{".": "f"}); again != path {
					s.Errorf("%s came back as %s", path, again)
				}
				if left := contents(s.T, filepath.Join(s.disk, stagingDir)); len(left) > 0 {
					s.Errorf("staging holds %v", left)
				}
			}
		}
	})
}

func TestCopiesGoOnGoodDisks(t *testing.T) {
	s := newSite(t, nil)
	r, spare := s.file("f", yarn.VisibilityPublic), t.TempDir()
	s.use(r)
	good := []string{spare}
	s = s.restarted(func(o *Options) { o.Disks, o.GoodDisks = []string{s.disk, spare}, func() []string { return good } })
	if path, _ := s.use(r); !strings.HasPrefix(path, spare) {
		t.Errorf("the copy is %s", path)
	}
	good = nil
	if _, err := s.fetch(r); err == nil || !strings.Contains(err.Error(), "healthy") {
		t.Errorf("with no good disk: %v", err)
	}
	must(t, s.cache.Evict(t.Context(), 0))
	s.mustHold()
	if left := contents(t, spare); len(left) != 1 {
		t.Errorf("eviction left %v on a disk that has failed", left)
	}
}

func TestEviction(t *testing.T) {
	eachUser(t, func(s site) {
		const each = 2 * blockSize // a file and its directory
		a, b := s.file("a", yarn.VisibilityPublic), s.file("b", yarn.VisibilityPrivate)
		c, d := s.file("c", yarn.VisibilityPublic), s.file("d", yarn.VisibilityPrivate)
		own, _ := s.use(s.file("own", yarn.VisibilityApplication))
		release := s.hold(a)
		for _, r := range []yarn.LocalResource{a, b, c, d, b} {
			s.use(r)
		}
		for _, step := range []struct {
			target int64
			want   []string
		}{{4 * each, []string{"a", "b", "c", "d"}}, {3 * each, []string{"a", "b", "d"}}, {3*each - 1, []string{"a", "b"}}, {0, []string{"a"}}} {
			must(s.T, s.cache.Evict(s.Context(), step.target))
			s.mustHold(step.want...)
		}
		s.use(b)
		release()
		must(s.T, s.restarted(func(*Options) {}).cache.Evict(s.Context(), each))
		s.mustHold("a")

		must(s.T, s.cache.Evict(s.Context(), 0), os.Remove(own), os.Remove(filepath.Dir(own)))
		s.mustBeEmpty()
		must(s.T, s.cache.options.Journal.Wait(s.Context(), s.cache.options.Journal.Last()))
		for left := range s.cache.options.DB.Scan(indexKeys) {
			s.Errorf("the index holds %s", left.Key)
		}
	})
}

func TestEvictionGoesOnForManyRounds(t *testing.T) {
	s := newSite(t, nil)
	var changes []store.Change
	for i := range 2*evictionRound + 10 {
		changes = append(changes, usedNow(indexKey(fmt.Sprintf("filecache/000/%05d", i), "/a/disk/no/longer/in/use"), 1))
	}
	must(t, s.cache.options.DB.Commit(changes...), s.cache.Evict(t.Context(), 3))
	must(t, s.cache.options.Journal.Wait(t.Context(), s.cache.options.Journal.Last()))
	_, left, err := s.cache.survey(indexed{used: -1})
	if err != nil || len(left) != 3 || left[0].name != fmt.Sprintf("filecache/000/%05d", len(changes)-3) {
		t.Errorf("left are %v, %v", left, err)
	}
}

// BenchmarkSurvey is one eviction's pass over an index of 200,000 copies.
func BenchmarkSurvey(b *testing.B) {
	db, err := store.Open(filepath.Join(b.TempDir(), "state.db"), store.Format{Name: "test", Version: 1})
	must(b, err)
	defer db.Close() //nolint:errcheck // thrown away
	const copies = 200_000
	var changes []store.Change
	for i := range copies {
		changes = append(changes, usedNow(indexKey(fmt.Sprintf("filecache/000/%029d", i), "/disk"), 1))
	}
	must(b, db.Commit(changes...))
	cache := NewCache(Options{DB: db, WorkingDisks: func() []string { return []string{"/disk"} }})
	for b.Loop() {
		if total, _, err := cache.survey(indexed{}); err != nil || total != copies {
			b.Fatal(total, err)
		}
	}
}

func TestADamagedRecordCostsOneDownload(t *testing.T) {
	s := newSite(t, nil)
	r := s.file("f", yarn.VisibilityPublic)
	s.use(r)
	journal := s.cache.options.Journal
	must(t, journal.Wait(t.Context(), journal.Append(store.Put(indexKey(s.cache.request(s.client, r).name, s.disk), []byte{0xff}))))
	must(t, s.cache.Evict(t.Context(), 1<<20))
	_, first := s.use(r)
	if _, second := s.use(r); !first || second {
		t.Errorf("fetched: %t, then %t", first, second)
	}
}

func TestEvictionNeverTakesWhatIsHeld(t *testing.T) {
	s := newSite(t, nil)
	resources := []yarn.LocalResource{s.file("a", yarn.VisibilityPublic), s.file("b", yarn.VisibilityPrivate)}
	ctx, stop := context.WithCancel(t.Context())
	var evictor, containers sync.WaitGroup
	evictor.Go(func() {
		for s.cache.Evict(ctx, 0) == nil { //nolint:revive // the condition is the work
		}
	})
	for i := range 3 {
		containers.Go(func() {
			for range 30 {
				r := resources[i%2]
				release := s.hold(r)
				path, err := s.fetch(r)
				if text, _ := os.ReadFile(path); err != nil || string(text) != filepath.Base(path) {
					t.Errorf("%s holds %q, %v", path, text, err)
				}
				release()
			}
		})
	}
	containers.Wait()
	stop()
	evictor.Wait()
	must(t, s.cache.Evict(t.Context(), 0))
	s.mustBeEmpty() // no copy has lost its record
}

func TestLeftoversGoAfterARestart(t *testing.T) {
	eachUser(t, func(s site) {
		stage, err := s.cache.newStage(s.disk, s.client.RunAs)
		must(s.T, err)
		_, err = s.cache.options.Workers.run(s.Context(), s.client.RunAs, job{Fetch: new(s.cache.request(s.client, s.file("f", yarn.VisibilityPublic)).fetch)}, stage)
		must(s.T, err, stage.Close())
		s.cache.RemoveLeftovers()
		if len(contents(s.T, stage.Name())) != 1 {
			s.Error("a download in progress was deleted")
		}
		s.restarted(func(*Options) {}).cache.RemoveLeftovers()
		s.mustBeEmpty()
	})
}

func TestAPublicCopyThatNeverEnteredTheCacheIsDeleted(t *testing.T) {
	s := otherUsersSite(t)
	s.write("disk/filecache", nil) // in the way of the last step
	s.mustRefuse(s.file("f", yarn.VisibilityPublic), "not a directory")
}

func TestNoUserCanAlterAPublicCopy(t *testing.T) {
	s := otherUsersSite(t)
	names := []string{"link -> lib/0"}
	for i := range syncSingly {
		names = append(names, fmt.Sprint("lib/", i))
	}
	r := s.resource(s.write("env.tar", tarOf(t, names...)), yarn.ResourceArchive)
	r.Visibility = yarn.VisibilityPublic
	path, _ := s.use(r)
	must(t, filepath.Walk(filepath.Join(s.disk, "filecache"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode().Type() != fs.ModeSymlink && info.Mode()&0o022 != 0) {
			t.Errorf("%s has mode %v and uid %d", path, info.Mode(), info.Sys().(*syscall.Stat_t).Uid)
		}
		return err
	}))
	must(t, s.as("bob", 2, stranger).shell("cat "+path+"/link"))
	if s.shell("cd "+filepath.Join(s.disk, stagingDir)) == nil {
		t.Error("a user can enter staging")
	}
}

func TestNoRightIsBorrowed(t *testing.T) {
	ann := otherUsersSite(t)
	bob := ann.as("bob", 2, stranger)
	for _, visibility := range visibilities {
		r := ann.file(string(visibility), visibility)
		must(t, os.Chown(r.URL.Path, nobody, int(stranger.Gid)), os.Chmod(r.URL.Path, 0o604)) // all but bob's group
		ann.use(r)
		if _, err := bob.fetch(r); err == nil || !strings.Contains(err.Error(), "permission denied") {
			t.Errorf("%s: bob got %v", visibility, err)
		}
	}

	// Nor does bob's failure become ann's.
	r := ann.file("raced", yarn.VisibilityPublic)
	must(t, os.Chown(r.URL.Path, nobody, int(stranger.Gid)), os.Chmod(r.URL.Path, 0o604))
	resume := ann.pauseDownloads()
	var containers sync.WaitGroup
	containers.Go(func() { _, _ = bob.fetch(r) })
	ann.awaitWaiters(1)
	containers.Go(func() { ann.use(r) })
	ann.awaitWaiters(2)
	resume()
	containers.Wait()
}

func TestALinkDoesNotMakeASourcePublic(t *testing.T) {
	s := newSite(t, nil)
	closed, open := filepath.Dir(s.write("closed/f", nil)), filepath.Dir(s.write("open/f", nil))
	must(t, os.Chmod(closed, 0o700), os.Symlink(closed+"/f", open+"/link"))
	for _, source := range []string{open, open + "/link"} {
		r := s.resource(source, yarn.ResourceFile)
		r.Visibility = yarn.VisibilityPublic
		s.mustRefuse(r, closed+" is closed")
	}
}
