package node

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/disks"
)

const fakeDiskBytes = 20 << 20

// A fakeDisk is a small file system. It holds what is really in its directories, and others' bytes.
type fakeDisk struct {
	device  uint64
	dirs    []string
	others  atomic.Int64
	broken  atomic.Bool
	hanging sync.RWMutex // calls wait while it is locked
	waiting atomic.Int32
	checks  atomic.Int32
}

var (
	fakeDisks   sync.Map // by directory
	fakeDevices atomic.Uint64
)

func init() {
	inspectDisk = func(dir string, thorough bool) (disks.Space, error) {
		if disk, faked := fakeDisks.Load(dir); faked {
			return disk.(*fakeDisk).inspect(dir, thorough)
		}
		return disks.Inspect(dir, thorough)
	}
}

func (d *fakeDisk) inspect(dir string, thorough bool) (disks.Space, error) {
	d.waiting.Add(1)
	d.hanging.RLock()
	defer d.hanging.RUnlock()
	d.waiting.Add(-1)
	if d.broken.Load() {
		return disks.Space{}, syscall.EIO
	}
	if thorough {
		defer d.checks.Add(1)
	}
	var use disks.Use
	for _, dir := range d.dirs {
		use.Measure(context.Background(), dir, nil)
	}
	err := os.MkdirAll(dir, 0o755)
	space, _ := disks.Inspect(dir, false) // for the kind of file system
	space.Device, space.Total, space.Free = d.device, fakeDiskBytes, fakeDiskBytes-d.others.Load()-use.Bytes
	return space, err
}

// fill makes others hold this percentage of the disk.
func (d *fakeDisk) fill(percent int64) { d.others.Store(fakeDiskBytes * percent / 100) }

// checked turns the disk checks on, with Hadoop's thresholds.
func (r *rig) checked() *rig {
	threshold := config.DiskThreshold{ByPercent: true, Percent: 90}
	r.settings.Health = config.Health{DiskInterval: 20 * time.Millisecond, MinHealthyDisks: 0.25, Full: threshold, Return: threshold}
	return r
}

func (r *rig) fakeDisk(dirs ...string) *fakeDisk {
	disk := &fakeDisk{device: fakeDevices.Add(1), dirs: dirs}
	for _, dir := range dirs {
		fakeDisks.Store(dir, disk)
		r.Cleanup(func() { fakeDisks.Delete(dir) })
	}
	return disk
}

// oneDisk puts all of the node's directories on one checked disk.
func (r *rig) oneDisk() *fakeDisk {
	return r.checked().fakeDisk(slices.Concat(r.settings.LocalDirs, r.settings.LogDirs)...)
}
