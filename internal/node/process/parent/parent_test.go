package parent

import (
	"go/build"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOrderDecodesOnlyWhenWhole(t *testing.T) {
	want := Order{
		Dir:             "/a:b 3:",
		Argv:            []string{"/bin/bash", "", "12:\xff\n"},
		Env:             []string{"A=1"},
		User:            &syscall.Credential{Uid: 65534, Gid: 4294967294, Groups: []uint32{7}},
		KillDelayMillis: 250,
		Cgroup:          "/sys/fs/cgroup/a",
	}
	encoded := want.Encode()
	got, ok := decodeOrder(encoded)
	if diff := cmp.Diff(want, got); !ok || diff != "" {
		t.Fatalf("decoded = %v, with differences:\n%s", ok, diff)
	}
	// An order that lost only its user would run as root.
	for n := range encoded {
		if got, ok := decodeOrder(encoded[:n]); ok {
			t.Errorf("the first %d bytes decode to %+v", n, got)
		}
	}
}

func TestStatIgnoresTheProcessName(t *testing.T) {
	if ppid, group, ok := parseStat([]byte("9 (a) S 1 1 (b)) R 40 41 42 0")); ppid != 40 || group != 41 || !ok {
		t.Errorf("got %d, %d, %v", ppid, group, ok)
	}
	for _, stat := range []string{"", "9 (dying) X 0 -1 -1", "9 (dying) X 0 0 0"} {
		if _, _, ok := parseStat([]byte(stat)); ok {
			t.Errorf("%q gives a group to signal", stat)
		}
	}
}

func TestImportsStayFew(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"strconv", "sync", "sync/atomic", "syscall", "unsafe"}, pkg.Imports); diff != "" {
		t.Errorf("measure a change with BenchmarkParent in package process:\n%s", diff)
	}
}
