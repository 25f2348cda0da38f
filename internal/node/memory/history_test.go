package memory

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var launch = time.UnixMilli(1_700_000_000_000)

func TestHistoryIsBoundedAndKeepsThePeak(t *testing.T) {
	const samples, spike = 50_000, 1234
	e := yarn.Evidence{Launched: launch}
	at := func(i int) time.Time { return launch.Add(time.Duration(i) * 3 * time.Second) }
	for i := 1; i <= samples; i++ {
		s := Sample{Time: at(i), Memory: 1 << 40, Cache: 1 << 40, CPU: time.Duration(i) * time.Minute}
		if i == spike {
			s.Memory *= 2
			s.Largest = slices.Repeat([]Process{{PID: 4 << 20, Parent: 4 << 20, Memory: 1 << 40, Virtual: 1 << 46, Command: "x" + strings.Repeat("é", 300)}}, maxListed)
		}
		if Record(&e, s); len(e.History) > maxHistory {
			t.Fatalf("%d samples of history", len(e.History))
		}
	}
	first, last := e.History[0], e.History[len(e.History)-1]
	if len(e.History) < maxHistory/2 || first.Time.After(at(samples/20)) || !last.Time.Equal(at(samples)) || last.CPU != e.CPU {
		t.Errorf("the history does not span the life: %+v", e.History)
	}
	peak := slices.IndexFunc(e.History, func(s yarn.Sample) bool { return !s.Time.Before(at(spike)) })
	if e.PeakMemoryBytes != 2<<40 || e.History[peak].MemoryBytes != 2<<40 || last.MemoryBytes != 1<<40 || len(e.Processes) != maxShares {
		t.Errorf("the peak is lost: %+v", e)
	}
	if encoded, err := proto.Marshal(pb.FromEvidence(&e)); err != nil || len(encoded) > 4000 {
		t.Errorf("%d bytes, %v", len(encoded), err)
	}
}

func TestPause(t *testing.T) {
	const ms, interval, limit = time.Millisecond, 3 * time.Second, 1000 * mib
	for name, c := range map[string]struct {
		age, elapsed, want time.Duration
		before, now        int64
	}{
		"old and idle":     {time.Hour, interval, interval, 500, 500},
		"shrinking":        {time.Hour, interval, interval, 800, 500},
		"creeping":         {time.Hour, interval, interval, 499, 500},
		"young":            {200 * ms, 100 * ms, 100 * ms, 1, 1},
		"growing":          {time.Hour, time.Second, 250 * ms, 0, 500},
		"growing at speed": {time.Hour, 50 * ms, 20 * ms, 500, 900},
		"just paused":      {time.Hour, 50 * ms, 100 * ms, 500, 500},
		"near its limit":   {time.Hour, interval, 750 * ms, 950, 950},
	} {
		before, now := Sample{Time: launch, Memory: c.before * mib}, Sample{Time: launch.Add(c.elapsed), Memory: c.now * mib}
		if got := Pause(before, now, c.age, interval, limit); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSizeIsWrittenAsHadoopDoes(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1024: "1 KB", 1280: "1.3 KB", 87*mib + 1: "87.0 MB", 1<<30 - 1: "1.0 GB",
		1 << 30: "1 GB", 1300 * mib: "1.3 GB", 2254857728: "2.1 GB", 1 << 62: "4 EB",
	} {
		if got := Size(bytes); got != want {
			t.Errorf("%d: got %s, want %s", bytes, got, want)
		}
	}
}
