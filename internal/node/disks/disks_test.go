package disks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func percent(p float64) config.DiskThreshold {
	return config.DiskThreshold{ByPercent: true, Percent: p}
}

func TestThresholdsAndWatermarks(t *testing.T) {
	type step struct {
		check bool
		free  int64 // MiB, of 100
		err   error
		want  State
		says  string
	}
	for name, c := range map[string]struct {
		full, back config.DiskThreshold
		steps      []step
	}{
		"utilization": {percent(90), percent(80), []step{
			{true, 10, nil, Good, ""},
			{false, 9, nil, Good, ""},
			{true, 9, nil, Full, "watermark-low-per-disk-percentage=80, clear 11.0 MiB from the disk of /a"},
			{true, 19, nil, Full, "[ /a : used space above threshold of 80.0% (clear 1048576 bytes) ]"},
			{false, 20, nil, Good, ""},
			{true, 15, nil, Good, ""},
		}},
		"free space": {config.DiskThreshold{MinFreeMiB: 5}, config.DiskThreshold{MinFreeMiB: 7}, []step{
			{true, 5, nil, Good, ""},
			{true, 4, nil, Full, "free space below limit of 7MB"},
			{true, 6, nil, Full, "watermark-high-mb=7, clear 1.0 MiB"},
			{true, 7, nil, Good, ""},
		}},
		"the last byte": {percent(100), percent(100), []step{{true, 1, nil, Good, ""}, {true, 0, syscall.ENOSPC, Full, "=100, clear 1 B"}}},
		"failure": {percent(90), percent(90), []step{
			{true, 50, syscall.ENOSPC, Failed, "1/1 local-dirs have errors:  [ /a : no space left on device ]"},
			{false, 50, nil, Failed, "have errors"},
			{true, 50, nil, Good, ""},
			{false, 50, syscall.EIO, Good, ""}, // which makes the next look a check
			{false, 50, syscall.EIO, Failed, "input/output error"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var now step
			set := NewSet([]string{"/a"}, []string{"/a"}, config.Health{Full: c.full, Return: c.back},
				func(string, bool) (Space, error) { return Space{Total: 100 << 20, Free: now.free << 20}, now.err }, time.Hour)
			for _, now = range c.steps {
				set.ask(t.Context(), now.check)
				set.Condemn(0)
				got := set.Status()
				if report := got.Report(); got.Local[0].State != now.want || !strings.Contains(report, now.says) || (report == "") != (now.want == Good) {
					t.Fatalf("after %+v it is %s: %s", now, got.Local[0].State, report)
				}
			}
		})
	}
}

func TestFullDiskWaitsOnlyAWhileForItsVerdict(t *testing.T) {
	free := int64(50)
	set := NewSet([]string{"/a"}, []string{"/a"}, config.Health{Full: percent(90), Return: percent(90)},
		func(string, bool) (Space, error) { return Space{Device: 7, Total: 100, Free: free}, nil }, time.Hour)
	set.Check(t.Context())
	free = 1
	set.Check(t.Context())
	set.Condemn(8)
	spared := set.Status().Healthy()
	set.dirs["/a"].FoundFull = time.Now().Add(-2 * longestReprieve)
	set.Look(t.Context())
	if after := set.Status().Healthy(); !spared || after {
		t.Errorf("healthy while spared: %t, and after: %t", spared, after)
	}
}

func TestManyDisks(t *testing.T) {
	var local, logs []string
	for i := range 12 {
		local, logs = append(local, fmt.Sprintf("/grid/%d/hadoop/yarn/local", i)), append(logs, fmt.Sprintf("/grid/%d/hadoop/yarn/log", i))
	}
	for full, healthy := range map[uint64]bool{9: true, 10: false, 12: false} {
		set := NewSet(local, logs, config.Health{MinHealthyDisks: 0.25, Full: percent(90), Return: percent(90)}, func(dir string, _ bool) (Space, error) {
			space := Space{Total: 4000 << 30, Free: 100 << 30}
			_, err := fmt.Sscanf(dir, "/grid/%d", &space.Device)
			if space.Device >= full {
				space.Free = space.Total
			}
			return space, err
		}, time.Hour)
		set.Check(t.Context())
		start := set.Status().Report()[:1000]
		unnamed := slices.ContainsFunc(local[:full], func(dir string) bool { return !strings.Contains(start, "300.0 GiB from "+dir) && dir != local[0] })
		if set.Status().Healthy() != healthy || unnamed || !strings.Contains(start, config.MaxUtilizationKey) || !strings.Contains(start, "/12 local-dirs usable space is below") {
			t.Errorf("with %d full, healthy is %t: %s", full, !healthy, start)
		}
	}
}

func TestInspectMakesAndProbesADirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	if _, err := Inspect(dir, false); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a look gave %v", err)
	}
	space, err := Inspect(dir, true)
	left, readErr := os.ReadDir(dir)
	must(t, err, readErr)
	if len(left) > 0 || space.Free <= 0 || space.Total < space.Free {
		t.Errorf("got %+v, and left %v", space, left)
	}
}

func TestMeasureStaysInItsTree(t *testing.T) {
	const size = 1 << 20
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(outside+"/big", make([]byte, size), 0o644), os.Symlink(outside, dir+"/dir"), os.Symlink(outside+"/big", dir+"/file"),
		syscall.Mkfifo(dir+"/fifo", 0o644), os.WriteFile(dir+"/data", make([]byte, size), 0o644), os.Link(dir+"/data", dir+"/again"),
		os.WriteFile(dir+"/holes", nil, 0o644), os.Truncate(dir+"/holes", 9*size))
	measure := func(ctx context.Context, dir string) (use Use) {
		use.Measure(ctx, dir, nil)
		return use
	}
	if got := measure(t.Context(), dir); got.Bytes/size != 1 || got.Length != 11*size || got.Partial {
		t.Errorf("got %+v", got)
	}
	for _, name := range []string{"dir", "fifo", "absent"} {
		if got := measure(t.Context(), filepath.Join(dir, name)); got != (Use{}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, os.MkdirAll(outside+strings.Repeat("/d", maxDepth), 0o755))
	if !measure(late, dir).Partial || !measure(t.Context(), outside).Partial {
		t.Error("a walk that was cut short does not say so")
	}
}

func TestWritersSeeDeletedFilesOfDescendants(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	cmd := exec.Command("bash", "-c", `cd "$0"; (exec 3>gone 4>&3 5>kept 6>"$1/gone"; rm gone "$1/gone"; for fd in 3 5 6; do printf %1048576s >&$fd; done; echo; read -r); true`, dir, elsewhere)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	must(t, inErr, outErr, cmd.Start())
	defer func() { must(t, stdin.Close(), cmd.Wait()) }()
	_, err := io.ReadFull(stdout, make([]byte, 1))
	must(t, err)
	if got := Writers(t.Context(), []int{cmd.Process.Pid}, []string{dir})[cmd.Process.Pid]; got.Deleted>>20 != 1 || got.Written>>20 != 3 || !got.Sharing {
		t.Errorf("got %+v", got)
	}
}

// A scene is a disk of 10,000 bytes. Container 21 is the first of application 2.
type scene struct {
	others  int64
	writers map[int64]*writer
	history History
}

type writer struct{ own, shared int64 }

func (s *scene) survey() (blamed []int64) {
	now := Survey{Space: Space{Total: 10_000, Free: 10_000 - s.others}, Applications: map[yarn.ApplicationID]Holder{}}
	for number, w := range s.writers {
		app := yarn.ApplicationID{Sequence: int32(number / 10)}
		holder := now.Applications[app]
		if holder.Containers == nil {
			holder.Containers = map[yarn.ContainerID]Holding{}
		}
		if number%10 != 0 { // the files of number 0 are an ended container's, or downloads
			holder.Containers[yarn.ContainerID{Attempt: yarn.AttemptID{Application: app}, Sequence: number}] = Holding{Scratch: w.own, Writing: Writing{Stored: w.own + w.shared}}
		}
		holder.Shared += w.shared
		now.Applications[app], now.Free = holder, now.Free-w.own-w.shared
	}
	for _, c := range s.history.Add(now) {
		blamed = append(blamed, c.ID.Sequence)
	}
	slices.Sort(blamed)
	return blamed
}

func TestBlame(t *testing.T) {
	type phase struct {
		steps  int
		others int64 // added at each step, as are the next
		add    map[int64]writer
	}
	for name, c := range map[string]struct {
		start  int64
		phases []phase
		want   []int64
	}{
		"a runaway among workers":        {5000, []phase{{35, 5, map[int64]writer{11: {100, 0}, 12: {2, 0}, 21: {5, 0}}}}, []int64{11}},
		"a runaway on a disk long full":  {0, []phase{{85, 100, nil}, {8, 0, map[int64]writer{11: {50, 0}}}}, []int64{11}},
		"a runaway beside a larger one":  {0, []phase{{80, 0, map[int64]writer{11: {100, 0}}}, {9, 0, map[int64]writer{11: {1, 0}, 21: {100, 0}}}}, []int64{21}},
		"executors and not their driver": {5000, []phase{{35, 0, map[int64]writer{11: {1, 1}, 12: {0, 50}, 13: {0, 60}}}}, []int64{12, 13}},
		"one of two runaways":            {5000, []phase{{38, 1, map[int64]writer{11: {50, 0}, 21: {50, 0}}}}, []int64{11}},
		"an ended executor's files":      {5000, []phase{{38, 0, map[int64]writer{10: {0, 100}, 11: {1, 1}}}}, nil},
		"a stranger fills it":            {5000, []phase{{38, 60, map[int64]writer{11: {40, 0}}}}, nil},
		"the last straw":                 {0, []phase{{88, 100, nil}, {3, 0, map[int64]writer{11: {50, 0}}}}, nil},
		"full when the node started":     {8800, []phase{{3, 0, map[int64]writer{11: {50, 0}}}}, nil},
		"it has stopped writing":         {5000, []phase{{38, 0, map[int64]writer{11: {100, 0}}}, {2, 50, nil}}, nil},
		"many honest applications":       {5000, []phase{{38, 0, map[int64]writer{11: {30, 0}, 21: {25, 0}, 31: {25, 0}, 41: {20, 0}}}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene{others: c.start, writers: map[int64]*writer{}}
			got := s.survey()
			for _, p := range c.phases {
				for range p.steps {
					s.others += p.others
					for number, add := range p.add {
						if s.writers[number] == nil {
							s.writers[number] = &writer{}
						}
						s.writers[number].own += add.own
						s.writers[number].shared += add.shared
					}
					got = s.survey()
				}
			}
			if !slices.Equal(got, c.want) || len(s.history.rising) > surveyStep/blameWindow+2 {
				t.Errorf("blamed %v, want %v; keeps %d surveys", got, c.want, len(s.history.rising))
			}
		})
	}
}

func TestWritesElsewhereAreNotBlamed(t *testing.T) {
	var id yarn.ContainerID
	for name, c := range map[string]struct {
		holder            Holder
		writing           Writing
		inMemory, several bool
		blamed            bool
	}{
		"downloads":                {holder: Holder{Inert: 900}, writing: Writing{Stored: 3000, Sharing: true}},
		"sockets":                  {holder: Holder{Shared: 900}, writing: Writing{Written: 3000, Sharing: true}},
		"sockets beside a tmpfs":   {holder: Holder{Shared: 900}, writing: Writing{Written: 3000}, inMemory: true},
		"another disk":             {holder: Holder{Shared: 900}, writing: Writing{Stored: 3000}, several: true},
		"seen on one of the disks": {holder: Holder{Shared: 900}, writing: Writing{Stored: 3000, Sharing: true}, several: true, blamed: true},
		"seen on a tmpfs":          {holder: Holder{Shared: 900}, writing: Writing{Written: 3000, Sharing: true}, inMemory: true, blamed: true},
	} {
		var h History
		h.Add(Survey{Space: Space{Total: 10_000, Free: 2000}})
		c.holder.Containers = map[yarn.ContainerID]Holding{id: {Writing: c.writing}}
		got := h.Add(Survey{Space{Total: 10_000, Free: 1100, InMemory: c.inMemory}, map[yarn.ApplicationID]Holder{{}: c.holder}, c.several})
		if (len(got) > 0) != c.blamed {
			t.Errorf("%s: blamed %+v", name, got)
		}
	}
}

func TestSurveysComeOnlyWithChange(t *testing.T) {
	at := func(used int64) Dir { return Dir{Space: Space{Total: 10_000, Free: 10_000 - used}, Room: 9000 - used} }
	var h History
	var surveyed []int64
	for used := range int64(9000) {
		if d := at(used); h.Due(d, d.Room < 100) {
			h.Add(Survey{Space: d.Space})
			surveyed = append(surveyed, used)
		}
		if h.Due(at(used), used > 8900) {
			t.Fatalf("due again at %d", used)
		}
	}
	if n := len(surveyed); n > 40 || surveyed[1] < 1000 || surveyed[n-1]-surveyed[n-2] > 20 {
		t.Errorf("surveyed at %v", surveyed)
	}
}

// BenchmarkLook is all that twelve steady disks cost, whatever runs on them: once in 5 s, and ten times a second at most.
func BenchmarkLook(b *testing.B) {
	var dirs []string
	for range 24 {
		dirs = append(dirs, b.TempDir())
	}
	set := NewSet(dirs[:12], dirs[12:], config.Health{}, Inspect, time.Hour)
	set.Check(b.Context())
	for b.Loop() {
		set.Look(b.Context())
		set.Status().Devices()
	}
}
