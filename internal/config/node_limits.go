package config

import (
	"path/filepath"
	"time"
)

// CgroupAuto is the Limits.Cgroup that means the subtree that systemd delegated to the node, if any.
const CgroupAuto = "auto"

var (
	physicalCheck    = define(nm+"pmem-check-enabled", "true", "Ends a container that uses more memory than its size.")
	virtualCheck     = define(nm+"vmem-check-enabled", "false", "Ends a container that reserves more address space than its size times the ratio below.")
	virtualRatio     = define(nm+"vmem-pmem-ratio", "2.1", "That ratio.")
	monitorEnabled   = define(nm+"container-monitor.enabled", "true", "If false, neither check runs.")
	resourceInterval = define(nm+"resource-monitor.interval-ms", "3000", "The longest time between two samples of a container. Below 1, neither check runs.")
	monitorInterval  = define(nm+"container-monitor.interval-ms", "", "Wins over the key above.")
	cgroupRoot       = define("bobbin.nodemanager.cgroup", CgroupAuto, "The cgroup v2 directory to put containers under; `auto` for one that systemd delegated; or `off`.")
	strictCPU        = define(nm+"linux-container-executor.cgroups.strict-resource-usage", "false", "With cgroups, caps a container at its vcores' share of the CPU even if more is idle.")
	cpuPercent       = define(nm+"resource.percentage-physical-cpu-limit", "100", "With cgroups, the percentage of the CPU that all containers together may use.")
	maxTasks         = define("bobbin.nodemanager.container.max-tasks", "16384", "With cgroups, the most processes and threads in a container; 0 is no limit.")
)

// Limits says how containers are held to their sizes. Its zero value holds them to nothing.
type Limits struct {
	CheckPhysical, CheckVirtual bool
	VirtualRatio                float64
	Interval                    time.Duration // zero means the default

	Cgroup     string // a directory, CgroupAuto, or "" for none
	StrictCPU  bool
	CPUPercent int // zero means 100
	MaxTasks   int // zero means no limit
}

func (r *reader) limits() Limits {
	interval := max(0, r.duration(r.either(monitorInterval, resourceInterval), time.Millisecond, -1))
	monitored := r.boolean(monitorEnabled) && interval > 0
	l := Limits{
		CheckPhysical: monitored && r.boolean(physicalCheck),
		CheckVirtual:  monitored && r.boolean(virtualCheck),
		Interval:      interval,
		StrictCPU:     r.boolean(strictCPU),
		CPUPercent:    min(100, r.integer(cpuPercent, 1)),
		MaxTasks:      r.integer(maxTasks, 0),
	}
	if l.VirtualRatio = r.float(virtualRatio); l.VirtualRatio < 1 {
		r.fail(virtualRatio, "want at least 1")
	}
	switch text := r.text(cgroupRoot); {
	case text == CgroupAuto:
		l.Cgroup = text
	case filepath.IsAbs(text):
		l.Cgroup = r.directory(cgroupRoot)
	case text != "off":
		r.fail(cgroupRoot, "want auto, off, or a directory such as /sys/fs/cgroup/bobbin")
	}
	return l
}
