// Package localize puts a container's files in place: it fetches and unpacks
// resources into the application's cache, and lays out the working directory.
//
// A resource appears in the cache by one rename, so whatever has its final name
// is whole, even after the node is killed. No archive entry or link name leads
// to a write outside its directory. For an application that runs as another
// user, every file is read and written by a child process with only that user's
// rights.
package localize

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// parallelFetches bounds the downloads of one application.
const parallelFetches = 4

// A Cache holds the resources of one application. Its containers share one
// download of each.
type Cache struct {
	dir  string
	boot string
	user *syscall.Credential

	slots   *semaphore.Weighted
	running sync.WaitGroup

	mu        sync.Mutex
	downloads map[string]*download // by directory; failed and cancelled ones leave
}

type download struct {
	waiters int // guarded by Cache.mu
	cancel  context.CancelFunc
	done    chan struct{}
	copy    fetched
	err     error
}

// NewCache returns the cache in dir, which user (nil for the node's own) must be
// able to create. Downloads are not synced to disk, so those made under another
// boot id are not trusted.
func NewCache(dir, bootID string, user *syscall.Credential) *Cache {
	return &Cache{
		dir: dir, boot: bootID, user: user,
		slots:     semaphore.NewWeighted(parallelFetches),
		downloads: map[string]*download{},
	}
}

// Counters say how much a container fetched, and how much it found in the cache.
type Counters struct {
	BytesFetched, BytesCached int64
	FilesFetched, FilesCached int
}

// Fetch makes local copies of resources, and returns their paths under the same names.
func (c *Cache) Fetch(ctx context.Context, resources map[string]yarn.LocalResource) (map[string]string, Counters, error) {
	for name, resource := range resources {
		if !filepath.IsLocal(name) || filepath.Clean(name) == "." {
			return nil, Counters{}, fmt.Errorf("the resource name %q is not a path inside the working directory", name)
		}
		if err := checkSource(resource.URL); err != nil {
			return nil, Counters{}, err
		}
	}
	var (
		mu       sync.Mutex
		paths    = make(map[string]string, len(resources))
		counters Counters
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for name, resource := range resources {
		group.Go(func() error {
			local, err := c.await(ctx, resource)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			paths[name] = local.Path
			if local.Cached {
				counters.FilesCached++
				counters.BytesCached += local.Bytes
			} else {
				counters.FilesFetched++
				counters.BytesFetched += local.Bytes
			}
			return nil
		})
	}
	err := group.Wait()
	return paths, counters, err
}

// await joins the download of a resource, starting it if need be. The last
// waiter to give up cancels it.
func (c *Cache) await(ctx context.Context, resource yarn.LocalResource) (fetched, error) {
	if err := ctx.Err(); err != nil {
		return fetched{}, err
	}
	f := fetch{
		Source:    filepath.Clean(resource.URL.Path),
		Timestamp: resource.Modified.UnixMilli(),
		Type:      resource.Type,
		Pattern:   resource.Pattern,
		Public:    resource.Visibility == yarn.VisibilityPublic,
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %d %s %q %t", c.boot, f.Source, f.Timestamp, f.Type, f.Pattern, f.Public))
	f.Dir = filepath.Join(c.dir, fmt.Sprintf("%x", key[:12]))

	c.mu.Lock()
	d, joined := c.downloads[f.Dir]
	if !joined {
		d = c.start(f)
		c.downloads[f.Dir] = d
	}
	d.waiters++
	c.mu.Unlock()

	var (
		local fetched
		err   error
	)
	select {
	case <-d.done:
		local, err = d.copy, d.err
		local.Cached = local.Cached || joined
	case <-ctx.Done():
		err = ctx.Err()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if d.waiters--; d.waiters == 0 && err != nil {
		d.cancel()
		delete(c.downloads, f.Dir)
	}
	return local, err
}

func (c *Cache) start(f fetch) *download {
	ctx, cancel := context.WithCancel(context.Background())
	d := &download{cancel: cancel, done: make(chan struct{})}
	c.running.Go(func() {
		defer close(d.done)
		defer cancel()
		if d.err = c.slots.Acquire(ctx, 1); d.err != nil {
			return
		}
		defer c.slots.Release(1)
		d.copy, d.err = job{User: c.user, Fetch: &f}.run(ctx)
	})
	return d
}

// Prepare creates a container's working directory.
func (c *Cache) Prepare(ctx context.Context, dir WorkDir) error {
	_, err := job{User: c.user, Prepare: &dir}.run(ctx)
	return err
}

// Wait returns when cancelled downloads have stopped writing. Call it once no
// Fetch is in progress, before deleting the cache.
func (c *Cache) Wait() { c.running.Wait() }
