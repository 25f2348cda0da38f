package config

import (
	"testing"
	"time"
)

func TestLimits(t *testing.T) {
	defaults := Limits{CheckPhysical: true, VirtualRatio: 2.1, Interval: 3 * time.Second, Cgroup: CgroupAuto, CPUPercent: 100, MaxTasks: 16384}
	for setting, change := range map[string]func(*Limits){
		nm + "vmem-pmem-ratio=4":                    func(l *Limits) { l.VirtualRatio = 4 },
		nm + "vmem-check-enabled=true":              func(l *Limits) { l.CheckVirtual = true },
		nm + "container-monitor.enabled=false":      func(l *Limits) { l.CheckPhysical = false },
		nm + "container-monitor.interval-ms=100":    func(l *Limits) { l.Interval = 100 * time.Millisecond },
		nm + "resource-monitor.interval-ms=-1":      func(l *Limits) { l.Interval, l.CheckPhysical = 0, false },
		"bobbin.nodemanager.cgroup=off":             func(l *Limits) { l.Cgroup = "" },
		"bobbin.nodemanager.cgroup=/sys/fs/cg/own/": func(l *Limits) { l.Cgroup = "/sys/fs/cg/own" },
	} {
		want := defaults
		change(&want)
		if got, err := site(t, setting).Node(); err != nil || got.Limits != want {
			t.Errorf("%s: got %+v, %v", setting, got.Limits, err)
		}
	}
	_, err := site(t, nm+"vmem-pmem-ratio=0.5", "bobbin.nodemanager.cgroup=bobbin", nm+"resource.percentage-physical-cpu-limit=0").Node()
	wantError(t, err, "vmem-pmem-ratio", "want auto, off, or a directory", "percentage-physical-cpu-limit")
}
