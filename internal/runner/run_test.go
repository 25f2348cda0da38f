package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func wantNothingStaged(t *testing.T, cluster *testcluster.Cluster) {
	t.Helper()
	if left, err := os.ReadDir(cluster.StagingDir); len(left) > 0 || err != nil {
		t.Errorf("still staged: %v (%v)", left, err)
	}
}

func TestOutputIsWholeAndInOrder(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	const lines, long = 300_000, 3 * maxRead
	r := begin(t, cluster, script(3, fmt.Sprintf(`
		case $BOBBIN_INDEX in
		0) seq %d;;
		1) head -c %d /dev/zero | tr '\0' x;;
		2) printf 'a\n\n\377\r\nlast';;
		esac`, lines, long)))
	r.wantStatus(t, 0)
	var numbers strings.Builder
	for i := range lines {
		fmt.Fprintln(&numbers, i+1)
	}
	got := byIndex(t, r.stdout.String())
	if got[0] != numbers.String() {
		t.Errorf("got %d bytes of numbers, want %d", len(got[0]), numbers.Len())
	}
	if strings.ReplaceAll(got[1], "\n", "") != strings.Repeat("x", long) {
		t.Errorf("got %d bytes of the long line, want %d", len(got[1]), long)
	}
	if want := "a\n\n\xff\r\nlast\n"; got[2] != want {
		t.Errorf("got %q, want %q", got[2], want)
	}
	wantNothingStaged(t, cluster)
}

func TestOutputStreamsAndALineWaitsForItsEnd(t *testing.T) {
	t.Parallel()
	gate := filepath.Join(t.TempDir(), "gate")
	r := begin(t, testcluster.Start(t, nil), script(1, `printf 'first\nsec'; `+awaitFile+`echo ond`, gate))
	r.stdout.await(t, "[0] first\n")
	must(t, os.WriteFile(gate, nil, 0o600))
	r.wantStatus(t, 0)
	if got, want := r.stdout.String(), "[0] first\n[0] second\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReopeningTheOutputLosesNothing(t *testing.T) {
	t.Parallel()
	r := begin(t, testcluster.Start(t, nil), script(1, `echo e1 >&2; echo e2 >/dev/stderr; echo e3 >&2; echo a; echo b | tee /dev/stdout; echo c`))
	r.wantStatus(t, 0)
	if got := r.stdout.String(); got != "[0] a\n[0] b\n[0] b\n[0] c\n" {
		t.Errorf("got %q", got)
	}
	if got := strings.Join(regexp.MustCompile(`(?m)^\[0\] .*`).FindAllString(r.stderr.String(), -1), ","); got != "[0] e1,[0] e2,[0] e3" {
		t.Errorf("got %q", got)
	}
}

func TestThePipesLeaveTheStatusTrue(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	for text, status := range map[string]int{
		`sleep 1000 & echo said; exit 3`:              3,
		`trap 'echo said; exit 4' TERM; kill 0; true`: 4,
		`echo said; kill $$; true`:                    143,
		`[ -e /dev/fd/4 ] || echo said`:               0,
	} {
		r := begin(t, cluster, script(1, text))
		r.wantStatus(t, status)
		if got := r.stdout.String(); got != "[0] said\n" {
			t.Errorf("%s printed %q", text, got)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAJobThatEndsBeforeAnyoneLooksIsShown(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	r := begin(t, cluster, script(1, "echo seen"), func(o *Options) {
		o.Stderr = writerFunc(func(p []byte) (int, error) { <-held; return len(p), nil })
	})
	c := connect(t, cluster.ConfDir)
	stock.Await(t, "the last container to end", func() bool {
		reports, err := c.Applications(t.Context(), client.Filter{})
		return err == nil && len(reports) == 1 && reports[0].State.Ended() && reports[0].Usage.Containers == 0
	})
	release()
	r.wantStatus(t, 0)
	if got := r.stdout.String(); got != "[0] seen\n" {
		t.Errorf("got %q", got)
	}
}

func TestMoreIndexesThanRoomRunOnceEach(t *testing.T) {
	t.Parallel()
	const count = 80 // the node has room for 31
	r := begin(t, testcluster.Start(t, nil), script(count, `echo $BOBBIN_INDEX of $BOBBIN_COUNT`))
	r.wantStatus(t, 0)
	got := byIndex(t, r.stdout.String())
	for i := range count {
		if want := fmt.Sprintf("%d of %d\n", i, count); got[i] != want {
			t.Errorf("index %d printed %q, want %q", i, got[i], want)
		}
	}
}

func TestAJobOutlivesARestartOfTheResourceManager(t *testing.T) {
	t.Parallel()
	cluster, gate := testcluster.Start(t, nil), filepath.Join(t.TempDir(), "gate")
	job := script(2, `echo up; `+awaitFile+`echo down; exit $((BOBBIN_INDEX * 9))`, gate)
	job.Size.MemoryMiB = 3000 // one at a time
	r := begin(t, cluster, job)
	r.stdout.await(t, "[0] up")
	cluster.StopRM()
	r.stderr.await(t, "still trying")
	must(t, os.WriteFile(gate, nil, 0o600))
	r.stdout.await(t, "[0] down")
	cluster.StartRM()
	r.wantStatus(t, 9)
	if got, want := r.stdout.String(), "[0] up\n[0] down\n[1] up\n[1] down\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMasterThatDiesFailsTheJob(t *testing.T) {
	t.Parallel()
	cluster, master := testcluster.Start(t, nil), filepath.Join(t.TempDir(), "master")
	must(t, os.WriteFile(master, []byte("#!/bin/sh\nprintf 'out of \\033[2Jcheese' >&2; exit 5"), 0o700))
	r := begin(t, cluster, script(1, "true"), func(o *Options) { o.Master = []string{master} })
	r.wantStatus(t, 1)
	if said := r.stderr.String(); !strings.Contains(said, "cheese") || strings.Contains(said, "\x1b") {
		t.Errorf("got %q", said)
	}
	wantNothingStaged(t, cluster)
}
