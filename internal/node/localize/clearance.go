package localize

import (
	"context"
	"sync"
	"time"
)

const (
	// clearanceTime is how long a server's word stands, that a user may read the source of a public copy.
	// Asking for each container would cost a NameNode much of what the cache saves it.
	clearanceTime = 5 * time.Minute
	// maxClearances bounds how many are remembered. One more, and all are forgotten.
	maxClearances = 20_000
)

// clearances are the public copies whose sources a user has lately been allowed to read.
type clearances struct {
	mu    sync.Mutex
	since map[clearance]time.Time
}

type clearance struct{ user, name string }

func (c *clearances) has(r request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.since[clearance{r.User, r.name}]) < clearanceTime
}

func (c *clearances) add(r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.since == nil || len(c.since) >= maxClearances {
		c.since = map[clearance]time.Time{}
	}
	c.since[clearance{r.User, r.name}] = time.Now()
}

// checkClearance checks that a user may read the remote source of a public copy, which another may have fetched.
func (c *Cache) checkClearance(ctx context.Context, r request, fetched bool) error {
	if !fetched {
		if c.cleared.has(r) {
			return nil
		}
		// Not as a short job: a server that is down would keep the user's other containers from starting.
		free, err := c.takeSlots(ctx, r.User)
		if err != nil {
			return err
		}
		defer free()
		if _, err := c.options.Workers.run(ctx, r.RunAs, job{RemoteReadable: &remoteSource{r.Server, r.Source}}, nil); err != nil {
			return err
		}
	}
	c.cleared.add(r)
	return nil
}
