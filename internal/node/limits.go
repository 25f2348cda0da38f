package node

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/node/memory"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	defaultSampleInterval = 3 * time.Second
	machineInterval       = 250 * time.Millisecond
	// suddenUse is the fall in the machine's available memory at which every container is
	// sampled out of turn, though at most once in alarmInterval.
	suddenUse     = 256 << 20
	alarmInterval = 500 * time.Millisecond
)

// limits is the node's part in holding containers to their sizes. Each running
// container has a monitor of its own, so one that is slow to read delays no other.
type limits struct {
	config.Limits
	node    *Node
	cgroups *cgroup.Tree // nil if the node only samples
	cores   float64      // for all containers together
	vcores  atomic.Int32 // that share those cores

	mu sync.Mutex
	// unwanted are the cgroups to remove, each once its container is not live.
	unwanted map[cgroup.Group]yarn.ContainerID
	// kernelKills counts the kernel's kills for memory, and was last seen to rise at kernelKilled.
	kernelKills  int64
	kernelKilled time.Time
}

func newLimits(n *Node, machine yarn.Resources) (l *limits, err error) {
	warnOfExcess(n.log, n.settings.Resources, machine)
	l = &limits{Limits: n.settings.Limits, node: n, unwanted: map[cgroup.Group]yarn.ContainerID{}, kernelKills: memory.KernelKills()}
	l.Interval, l.CPUPercent = cmp.Or(l.Interval, defaultSampleInterval), cmp.Or(l.CPUPercent, 100)
	l.cores = float64(machine.VCores) * float64(l.CPUPercent) / 100
	l.shareCoresAmong(offer(n.settings.Resources, machine).VCores)

	if l.cgroups, err = l.openCgroups(); err != nil {
		if filepath.IsAbs(l.Cgroup) {
			return nil, fmt.Errorf("cannot use the cgroup that bobbin.nodemanager.cgroup names: %w", err)
		}
		n.log.Info("measuring containers by sampling /proc", "why", err, "memory-check", l.CheckPhysical)
		if l.StrictCPU || l.CPUPercent < 100 {
			n.log.Warn("the settings cap containers' CPU, which cannot be done without cgroups")
		}
		return l, nil
	}
	n.log.Info("containers run in cgroups", "why", "bobbin.nodemanager.cgroup is "+l.Cgroup,
		"under", l.cgroups.String(), "controllers", l.cgroups.Controllers, "memory-check", l.CheckPhysical)
	if len(l.cgroups.Controllers) < 3 {
		n.log.Warn("the cgroup lacks the cpu or the pids controller, so that limit does not apply", "controllers", l.cgroups.Controllers)
	}
	for _, group := range l.cgroups.Groups() {
		if id, _ := yarn.ParseContainerID(filepath.Base(string(group))); n.live[id] == nil {
			n.log.Info("removing a cgroup that no live container owns", "cgroup", group)
			l.unwanted[group] = id
		}
	}
	return l, nil
}

// shareCoresAmong sets what a vcore is worth to the containers that start or are resized from now on.
func (l *limits) shareCoresAmong(vcores int32) { l.vcores.Store(max(vcores, 1)) }

func (l *limits) openCgroups() (_ *cgroup.Tree, err error) {
	root := l.Cgroup
	switch {
	case root == "":
		return nil, errors.New("bobbin.nodemanager.cgroup is off")
	case root != config.CgroupAuto:
	case l.node.tethers:
		return nil, errors.New("a temporary node uses only a cgroup that bobbin.nodemanager.cgroup names")
	default:
		if root, err = cgroup.Delegated(); err != nil {
			return nil, fmt.Errorf("no cgroup was delegated to the node: %w", err)
		}
	}
	var cores float64
	if l.CPUPercent < 100 {
		cores = l.cores
	}
	return cgroup.Open(root, l.node.settings.StateDir, cores)
}

func (l *limits) memoryOf(size yarn.Resources) memory.Limits {
	physical := size.MemoryMiB << 20
	return memory.Limits{Physical: physical, Virtual: int64(min(float64(physical)*l.VirtualRatio, math.MaxInt64/2))}
}

func (l *limits) cgroupOf(size yarn.Resources) cgroup.Limits {
	limits := cgroup.Limits{VCores: size.VCores, Tasks: l.MaxTasks}
	if l.CheckPhysical {
		limits.Memory = size.MemoryMiB << 20
	}
	if l.StrictCPU {
		limits.Cores = float64(size.VCores) * l.cores / float64(l.vcores.Load())
	}
	return limits
}

// run watches the machine until the node's context ends. That is how a container
// that has long been quiet, and then runs away, is caught before its next sample is due.
func (l *limits) run() {
	ticker := time.NewTicker(machineInterval)
	defer ticker.Stop()
	highest, alarmed := memory.Available(), time.Time{}
	for {
		select {
		case <-ticker.C:
		case <-l.node.ctx.Done():
			if l.removeUnwanted(); l.cgroups != nil {
				l.cgroups.Close()
			}
			return
		}
		available := memory.Available()
		if highest = max(highest, available); highest-available > suddenUse && time.Since(alarmed) > alarmInterval {
			highest, alarmed = available, time.Now()
			l.sampleAll()
		}
		l.lastKernelKill()
		l.removeUnwanted()
	}
}

func (l *limits) sampleAll() {
	for _, c := range l.node.liveContainers() {
		c.usage.sampleSoon()
	}
}

// lastKernelKill says when this node last noticed that the kernel had killed some
// process for memory, and whether it ever has since the machine started.
func (l *limits) lastKernelKill() (noticed time.Time, ever bool) {
	kills := memory.KernelKills()
	l.mu.Lock()
	defer l.mu.Unlock()
	if kills > l.kernelKills {
		l.kernelKills, l.kernelKilled = kills, time.Now()
	}
	return l.kernelKilled, kills > 0
}

// discard empties a container's cgroup now. The cgroup itself stays until the
// container's end is saved, as it may be the only witness of a kill.
func (l *limits) discard(group cgroup.Group, id yarn.ContainerID) {
	group.Kill()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwanted[group] = id
}

// removeUnwanted leaves for its next call a cgroup whose processes are still dying.
func (l *limits) removeUnwanted() {
	l.mu.Lock()
	unwanted := maps.Clone(l.unwanted)
	l.mu.Unlock()
	for group, id := range unwanted {
		if l.node.isLive(id) {
			continue
		}
		err := group.Remove()
		if errors.Is(err, cgroup.ErrBusy) {
			continue
		}
		if err != nil {
			l.node.log.Warn("cannot remove a cgroup", "error", err)
		}
		l.mu.Lock()
		delete(l.unwanted, group)
		l.mu.Unlock()
	}
}
