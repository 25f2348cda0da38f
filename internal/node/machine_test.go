package node

import (
	"bytes"
	"log/slog"
	"regexp"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMeasuringTheMachine(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	root := fstest.MapFS{"proc/meminfo": file("MemTotal:       16777216 kB\nMemFree: 1 kB\n")}
	check := func(want yarn.Resources) {
		t.Helper()
		if got, err := measureMachine(root); got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	check(yarn.Resources{MemoryMiB: 16384, VCores: int32(runtime.NumCPU())})
	root["proc/self/cgroup"] = file("1:name=systemd:/old\n0::/a/b\n")
	root["sys/fs/cgroup/a/b/memory.max"] = file("max\n")
	root["sys/fs/cgroup/a/memory.max"] = file("4294967296\n")
	root["sys/fs/cgroup/cpu.max"] = file("50000 100000\n")
	check(yarn.Resources{MemoryMiB: 4096, VCores: 1})

	res := func(mib int64, vcores int32) yarn.Resources { return yarn.Resources{MemoryMiB: mib, VCores: vcores} }
	for _, c := range [][3]yarn.Resources{
		{res(0, 0), res(5000, 2), res(4000, 2)},
		{res(0, 0), res(256<<10, 64), res(248<<10, 62)},
		{res(9000, 0), res(5000, 8), res(9000, 7)},
	} {
		if got := offer(c[0], c[1]); got != c[2] {
			t.Errorf("told %v on %v: offers %v, want %v", c[0], c[1], got, c[2])
		}
	}
}

func TestNodeWarnsWhenToldMoreThanItHas(t *testing.T) {
	machine := yarn.Resources{MemoryMiB: 16384, VCores: 8}
	for told, want := range map[yarn.Resources]string{
		{}:                 "^$",
		machine:            "^$",
		{MemoryMiB: 32768}: "^.*WARN.*resource.memory-mb offered-mib=32768 machine-mib=16384\n$",
		{VCores: 9}:        "^.*WARN.*resource.cpu-vcores offered=9 machine=8\n$",
	} {
		var log bytes.Buffer
		warnOfExcess(slog.New(slog.NewTextHandler(&log, nil)), told, machine)
		if !regexp.MustCompile(want).Match(log.Bytes()) {
			t.Errorf("told %v: %s", told, &log)
		}
	}
}
