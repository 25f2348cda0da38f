package node

import (
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/localize"
)

// resources is the node's cache of what containers ask to have fetched.
type resources struct{}

func newResources(*Node) (*resources, error) { return &resources{}, nil }

// run does the cache's own work until the node's context ends.
func (*resources) run() {}

// holdings is what one container keeps in memory of the cache.
type holdings struct{}

// holdResources keeps what a recovered container uses from being evicted. It runs before run does.
func (c *container) holdResources() {}

// cleanUp lets go of an ended container's resources, and deletes its working directory. It can be repeated.
func (c *container) cleanUp() {
	c.node.removeAfter(c.node.settings.DeleteDelay, c.id.String(), c.workDir())
}

func (l *launch) localize() (err error) {
	began := time.Now()
	l.links, l.counters, err = l.app.cache.Fetch(l.ctx, l.context.Resources)
	l.fetching = time.Since(began)
	return err
}

func (l *launch) prepare() error {
	return l.app.cache.Prepare(l.ctx, localize.WorkDir{
		Path:  l.workDir(),
		Files: map[string][]byte{scriptFile: l.script().render(), tokensFile: l.context.Credentials},
		Links: l.links,
	})
}
