package node

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/node/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/node/memory"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
)

// makeCgroup returns "" on a node that only samples.
func (c *container) makeCgroup() (group cgroup.Group, err error) {
	n := c.node
	if n.limits.cgroups != nil {
		group = n.limits.cgroups.Group(c.id.String())
		n.mu.Lock()
		c.record.Confinement = &records.Confinement{Cgroup: []byte(group)}
		n.journal.Append(c.save())
		n.mu.Unlock()
		if err := group.Make(); err != nil {
			return "", err
		}
	}
	c.usage.update(func(f *facts) { f.group = group })
	return group, c.confine(true)
}

// findCgroup returns the one that an earlier node made for the container, if any.
func (c *container) findCgroup() cgroup.Group {
	n := c.node
	n.mu.Lock()
	group := cgroup.Group(c.record.Confinement.GetCgroup())
	n.mu.Unlock()
	if group == "" && n.limits.cgroups != nil { // a launch does not wait for that record
		group = n.limits.cgroups.Group(c.id.String())
	}
	if group == "" || !group.Exists() {
		return ""
	}
	return group
}

// applySize brings the limits of a container, running or not yet, into line with
// c.size. Taking memory away is left to its monitor, as it can be slow, and fatal.
func (c *container) applySize() error {
	c.usage.sampleSoon()
	if err := c.confine(false); err != nil {
		return fmt.Errorf("changing the limits of the container's cgroup: %w", err)
	}
	return nil
}

// confine writes the container's size to its cgroup, if it has one.
func (c *container) confine(mayShrink bool) error {
	u := &c.usage
	u.writing.Lock()
	defer u.writing.Unlock()
	group, size := u.read().group, c.size()
	if group == "" || size == u.confined || size.MemoryMiB < u.confined.MemoryMiB && !mayShrink {
		return nil
	}
	u.confined = size
	return group.Limit(c.node.limits.cgroupOf(size))
}

func (c *container) memoryLimits() memory.Limits { return c.node.limits.memoryOf(c.size()) }
