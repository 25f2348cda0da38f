package memory

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	mib          = 1 << 20
	held         = 64 * mib
	roleVariable = "BOBBIN_TEST_MEMORY"
)

// TestMain also serves as the programs to measure. Each lives no longer than its standard input.
func TestMain(m *testing.M) {
	role, file, _ := strings.Cut(os.Getenv(roleVariable), " ")
	if role == "" {
		os.Exit(m.Run())
	}
	fd, flags := -1, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS
	if role == "map" {
		fd, _ = unix.Open(file, unix.O_RDWR, 0)
		flags = unix.MAP_SHARED
	}
	views := 1
	if role == "views" {
		fd, _ = unix.MemfdCreate("heap", 0)
		flags, views, _ = unix.MAP_SHARED, 3, unix.Ftruncate(fd, 4*held)
	}
	for range views {
		pages, err := unix.Mmap(fd, 0, 4*held, unix.PROT_READ|unix.PROT_WRITE, flags)
		if err != nil {
			panic(err)
		}
		for i := 0; i < len(pages); i += 4096 {
			pages[i] = 1
		}
	}
	if role == "spawn" { // as a JVM does: with vfork, from a thread other than the first
		go func() {
			for {
				_ = exec.Command("/bin/true").Run()
			}
		}()
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	syscall.Exit(0)
}

// A subject is a script below a shell that stands in for a container's parent.
type subject struct {
	Sampler
	input  io.Writer
	output *bufio.Scanner
}

func start(t *testing.T, script string, args ...string) *subject {
	t.Helper()
	self, _ := os.Executable()
	cmd := exec.Command("/bin/bash", append([]string{"-c", `/bin/bash -c "$0" "$@"; exit`, script, self}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
	top, _ := readStat(cmd.Process.Pid)
	s := &subject{Sampler{Root: Root{top.PID, top.started}}, input, bufio.NewScanner(output)}
	s.await(t)
	return s
}

func (s *subject) await(t *testing.T) {
	t.Helper()
	if !s.output.Scan() {
		t.Fatal("the script ended")
	}
}

func checkSize(t *testing.T, what string, got, least, most int64) {
	t.Helper()
	if got < least || got > most {
		t.Fatalf("%s is %s, not from %s to %s", what, Size(got), Size(least), Size(most))
	}
}

// fill makes bash hold a string of that many bytes.
var fill = fmt.Sprintf("printf -v big %%%ds; ", held)

func TestForksShareTheirPages(t *testing.T) {
	s := start(t, fill+`echo; read; for i in 1 2 3 4; do (sleep 300; true) & done; echo; read; (copy=$big; echo; read)`)
	alone := s.Sample(false).Memory
	checkSize(t, "one process", alone, held, 4*held)
	if s.weighed != nil {
		t.Error("page tables were walked for a process that shares with nobody")
	}
	fmt.Fprintln(s.input)
	s.await(t)
	for _, exact := range []bool{false, true} {
		checkSize(t, "it and its forks", s.Sample(exact).Memory, alone-4*mib, alone+4*mib)
	}
	first := &s.weighed[0]
	for try := 0; ; try++ { // the forks may still be starting
		if s.Sample(false); first == &s.weighed[0] {
			break
		}
		if first = &s.weighed[0]; try == 1000 {
			t.Fatal("idle processes are weighed at every sample")
		}
	}
	fmt.Fprintln(s.input)
	s.await(t)
	checkSize(t, "with a fork's own copy", s.Sample(false).Memory, alone+held-4*mib, alone+4*held)
}

func TestTreeIsNotReadAgainUntilItRuns(t *testing.T) {
	s := start(t, `echo; read; `+fill+`echo; read`)
	for try := 0; &s.Sample(false).Largest[0] != &s.Sample(false).Largest[0]; try++ { //nolint:staticcheck // each call samples
		if try == 10_000 {
			t.Fatal("a sleeping tree is read at every sample")
		}
	}
	fmt.Fprintln(s.input)
	s.await(t)
	checkSize(t, "once it has run, the memory", s.Sample(false).Memory, held, 4*held)
}

func TestWritingToSharedPagesCallsForAWeighing(t *testing.T) {
	p := Process{PID: 1, anon: held}
	s := Sampler{weighed: []weighing{{p, held / 2}}}
	if p.faults += 10; !s.stillHolds([]*Process{&p}) {
		t.Error("a few faults are enough")
	}
	if p.faults += held / 4 / pageSize; s.stillHolds([]*Process{&p}) {
		t.Error("a quarter of its pages may have been copied unseen")
	}
}

func TestShortLivedChildrenNeverCountTwice(t *testing.T) {
	for name, script := range map[string]string{
		"fork":  fill + `echo; for i in {1..100000}; do /bin/true & /bin/true; (true); done`,
		"vfork": roleVariable + `=spawn exec "$0"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, script)
			deadline := time.Now().Add(time.Minute)
			for caught := 0; caught < 40; {
				sample := s.Sample(caught%2 == 0)
				if slices.ContainsFunc(sample.Largest, func(p Process) bool { return p.forked }) {
					caught++
				}
				owner, _ := readStat(sample.Command)
				owner.readResident()
				checkSize(t, "the memory", sample.Memory, owner.resident()*9/10, owner.resident()*11/10)
				checkSize(t, "the address space", sample.Virtual, 0, owner.Virtual*3/2)
				if time.Now().After(deadline) {
					t.Fatalf("only %d samples caught a child before its exec", caught)
				}
			}
		})
	}
}

func TestSharedMemoryCountsOnceAndFilesApart(t *testing.T) {
	sample := func(path string) Sample {
		if err := os.Truncate(path, 4*held); err != nil {
			t.Fatal(err)
		}
		s := start(t, `exec 3<&0; export `+roleVariable+`="map $1"; "$0" <&3 & "$0"`, path)
		s.await(t)
		return s.Sample(false)
	}
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd) //nolint:errcheck // nothing is kept
	checkSize(t, "shared memory", sample(fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)).Memory, 4*held, 6*held)

	path := filepath.Join(t.TempDir(), "file")
	var fs unix.Statfs_t
	if err := os.WriteFile(path, nil, 0o600); err != nil || unix.Statfs(path, &fs) != nil || fs.Type == unix.TMPFS_MAGIC {
		t.Skip("needs a temporary directory on a disk: ", err)
	}
	mapped := sample(path)
	checkSize(t, "memory beside a mapped file", mapped.Memory, 1, 2*held)
	checkSize(t, "the cache", mapped.Cache, 3*held, 5*held)
}

func TestPagesThatOneProcessMapsThriceCountOnce(t *testing.T) {
	s := start(t, roleVariable+`=views exec "$0"`)
	for _, exact := range []bool{false, true} {
		checkSize(t, "the memory", s.Sample(exact).Memory, 4*held-mib, 6*held)
	}
}

func TestBothWaysFindTheSameChildren(t *testing.T) {
	// Some of these are the children of a thread other than the first.
	started := make(chan int)
	for range 3 {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			cmd := exec.CommandContext(t.Context(), "sleep", "300")
			if err := cmd.Start(); err != nil {
				panic(err)
			}
			started <- cmd.Process.Pid
			_ = cmd.Wait()
			started <- 0
		}()
	}
	want := slices.Sorted(slices.Values([]int{<-started, <-started, <-started}))
	t.Cleanup(func() { _, _, _ = <-started, <-started, <-started })
	self, _ := readStat(os.Getpid())
	ways := []func(Process) []int{scannedChildren()}
	if kernelListsChildren() {
		ways = append(ways, listedChildren)
	}
	for _, children := range ways {
		if got := slices.Sorted(slices.Values(children(self))); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestReusedPidIsNotTheRoot(t *testing.T) {
	s := start(t, "echo; read")
	if got := Descendants(s.Root); len(got) != 1 {
		t.Errorf("the root has %+v", got)
	}
	if got := Descendants(Root{s.Root.PID, s.Root.Started - 1}); len(got) != 0 {
		t.Errorf("its pid's earlier owner has %+v", got)
	}
}

func TestNameCannotForgeFieldsOrLines(t *testing.T) {
	p, ok := parseStat(9, []byte("9 (a) S 1\n\x1b\xff) R 40 41 42"+strings.Repeat(" 0", 40)))
	if !ok || p.Name != "a) S 1  ?" || p.Parent != 40 || p.Group != 41 || p.Session != 42 {
		t.Errorf("got %+v, %v", p, ok)
	}
	if p, ok := parseStat(9, []byte("9 (cut short) R 40")); ok {
		t.Errorf("got %+v", p)
	}
}
