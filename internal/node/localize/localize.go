// Package localize puts a container's files in place and takes them away. It
// fetches and unpacks resources into the node's cache, lays out working
// directories, and deletes what users leave.
//
//	LOCAL/filecache/HASH/                             public, the node's
//	LOCAL/usercache/USER/filecache/HASH/              private, the user's
//	LOCAL/usercache/USER/appcache/APP/filecache/HASH/ the application's
//	LOCAL/nmPrivate/staging/                          closed to every user
//
// HASH is two levels deep. A copy is written in staging, enters the cache by one
// rename and leaves by another, so whatever has its final name is whole. Public
// and private copies are synced and indexed in the store before they enter. An
// application's are neither, so their hash includes the boot id. Memory holds only
// what containers are using, and opening the cache reads nothing.
//
// No archive entry or link name leads to a write outside its directory. On a root
// node, a child process with only the user's rights reads each source, and writes
// or deletes whatever that user can reach. Root follows no link that a user made.
package localize

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	defaultUserFetches = 4
	// usersAtOnce is how many users' full share of downloads the node has room for.
	usersAtOnce = 4
)

// Options configure a Cache.
type Options struct {
	Disks     []string        // all local directories
	GoodDisks func() []string // those whose copies may be used now, and that take new ones
	// WorkingDisks are the good ones and those that are only full, on which deleting will not hang.
	WorkingDisks func() []string
	DB           *store.DB
	Journal      *store.Journal
	Workers      *Workers
	Log          *slog.Logger
	Boot         string
	// UserFetches bounds one user's downloads. Zero means the default.
	UserFetches int
	Limits      Limits
	FileSystems config.FileSystems
}

// A Cache holds a node's resources. Containers share one download of each.
type Cache struct {
	options Options
	run     string // begins the names that this Cache gives in staging

	userSlots *Turns
	// Each user has one slot whatever others do, since their servers may be dead. The rest are shared.
	firstSlots *Turns
	nodeSlots  chan struct{}
	running    sync.WaitGroup
	// Looking for a copy, installing it and evicting it exclude each other. They
	// do so by its name, so that a call which hangs holds up no other resource.
	copies  *Turns
	cleared clearances

	mu        sync.Mutex
	held      map[string]int       // by name, how many containers use it
	downloads map[string]*download // by name
	closed    bool
}

// NewCache returns the cache in the local directories, as the last node left it.
func NewCache(options Options) *Cache {
	options.UserFetches = cmp.Or(options.UserFetches, defaultUserFetches)
	return &Cache{
		options:    options,
		run:        rand.Text(),
		userSlots:  NewTurns(options.UserFetches),
		firstSlots: NewTurns(1),
		nodeSlots:  make(chan struct{}, (options.UserFetches-1)*usersAtOnce),
		copies:     NewTurns(1),
		held:       map[string]int{},
		downloads:  map[string]*download{},
	}
}

// A Client is the application on whose behalf the cache works.
type Client struct {
	User        string
	Application yarn.ApplicationID
	RunAs       *syscall.Credential // nil for the node's own user
	Credentials []byte              // its tokens for HDFS
}

// appDir is below a local directory.
func (c Client) appDir() string {
	return filepath.Join("usercache", c.User, "appcache", c.Application.String())
}

// A request is one client's need of one resource.
type request struct {
	Client
	fetch
	name   string // of the copy's directory, below a local directory
	shared bool   // with other applications
	size   int64  // as the client states it
}

func (c *Cache) request(client Client, resource yarn.LocalResource) request {
	r := request{Client: client, shared: true, size: resource.Size, fetch: fetch{
		Server:    c.serverOf(client, resource.URL),
		Source:    filepath.Clean(resource.URL.Path),
		Timestamp: resource.Modified.UnixMilli(),
		Type:      resource.Type,
		Pattern:   resource.Pattern,
		Limits:    c.options.Limits,
	}}
	var scope, boot string
	switch resource.Visibility {
	case yarn.VisibilityPublic:
		r.Public = true
	case yarn.VisibilityPrivate:
		scope = filepath.Join("usercache", client.User)
	default:
		scope, boot, r.shared = client.appDir(), c.options.Boot, false
	}
	source := "file:" + r.Source
	if s := r.Server; s != nil {
		source = fmt.Sprintf("%s://%s@%q%s", s.Scheme, s.Login, s.Host, r.Source)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %s %q", boot, source, r.Timestamp, r.Type, r.Pattern))
	hash := fmt.Sprintf("%x", sum[:16])
	r.name = filepath.Join(scope, "filecache", hash[:3], hash[3:])
	return r
}

// Counters say how much a container fetched, and how much it found in the cache.
type Counters struct {
	BytesFetched, BytesCached int64
	FilesFetched, FilesCached int
}

// A localCopy is a resource as a container finds it.
type localCopy struct {
	path    string
	bytes   int64
	fetched bool // for this container
}

// Fetch makes local copies of resources, and returns their paths under the same
// names. The caller holds them, by their [Cache.Names], from before the call.
func (c *Cache) Fetch(ctx context.Context, client Client, resources map[string]yarn.LocalResource) (map[string]string, Counters, error) {
	for name, resource := range resources {
		if !filepath.IsLocal(name) || filepath.Clean(name) == "." {
			return nil, Counters{}, fmt.Errorf("the resource name %q is not a path inside the working directory", name)
		}
		if err := checkSource(resource.URL, c.serverOf(client, resource.URL) != nil); err != nil {
			return nil, Counters{}, err
		}
	}
	var (
		mu       sync.Mutex
		paths    = make(map[string]string, len(resources))
		counters Counters
		borrowed []string
	)
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(c.options.UserFetches)
	for name, resource := range resources {
		group.Go(func() error {
			r := c.request(client, resource)
			local, err := c.obtain(fetching, r)
			if err == nil && r.Public && r.Server != nil && files.HasUsers(r.Server.Scheme) {
				err = c.checkClearance(fetching, r, local.fetched)
			}
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			paths[name] = local.path
			if local.fetched {
				counters.FilesFetched++
				counters.BytesFetched += local.bytes
				return nil
			}
			counters.FilesCached++
			counters.BytesCached += local.bytes
			if r.Public && r.Server == nil && client.RunAs != nil {
				borrowed = append(borrowed, r.Source)
			}
			return nil
		})
	}
	err := group.Wait()
	if err == nil && len(borrowed) > 0 { // another user's right to a source is not this one's
		err = c.options.Workers.runFor(ctx, client, job{Readable: borrowed})
	}
	return paths, counters, err
}

// Close lets no more downloads start, and waits for those in progress. Cancel their waiters first.
func (c *Cache) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.running.Wait()
}
