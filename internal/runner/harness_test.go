package runner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/testlog"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// asMaster makes this test binary the AM.
const asMaster = "be-the-master"

func TestMain(m *testing.M) {
	if !slices.Contains(os.Args, asMaster) {
		goleak.VerifyTestMain(m)
	} else if err := RunMaster(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit lingers under the race detector
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// connect makes a client that lasts as long as the test.
func connect(t *testing.T, confDir string) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{Dir: confDir})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

type recording struct{ testlog.Buffer }

func (r *recording) await(t *testing.T, text string) {
	t.Helper()
	stock.Await(t, text, func() bool { return strings.Contains(r.String(), text) })
}

func (r *recording) wantTimes(t *testing.T, text string, times int) {
	t.Helper()
	if got := r.Count(text); got != times {
		t.Errorf("%q came %d times, want %d, in:\n%s", text, got, times, r)
	}
}

// awaitFile waits for the file $0.
const awaitFile = `until [ -e "$0" ]; do sleep 0.02; done; `

func script(count int, text string, args ...string) Job {
	return Job{Command: append([]string{"sh", "-c", text}, args...), Count: count, Size: MasterSize}
}

// trial is a Run in the background.
type trial struct {
	stdout, stderr recording
	interrupt      context.CancelFunc
	done           chan struct{}
	status         int
	err            error
}

func begin(t *testing.T, cluster *testcluster.Cluster, job Job, change ...func(*Options)) *trial {
	self, err := os.Executable()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	r := &trial{interrupt: cancel, done: make(chan struct{})}
	options := Options{Cluster: client.Config{Dir: cluster.ConfDir}, Master: []string{self, asMaster}, Stdout: &r.stdout, Stderr: &r.stderr}
	for _, change := range change {
		change(&options)
	}
	go func() {
		defer close(r.done)
		r.status, r.err = Run(ctx, job, options)
	}()
	t.Cleanup(func() {
		cancel()
		if <-r.done; t.Failed() {
			t.Logf("stderr:\n%s", &r.stderr)
		}
	})
	return r
}

func (r *trial) wantStatus(t *testing.T, want int) {
	t.Helper()
	if <-r.done; r.status != want || r.err != nil {
		t.Fatalf("got the status %d and the error %v, want %d", r.status, r.err, want)
	}
}

// awaitStarts waits until so many containers have printed "up".
func (r *trial) awaitStarts(t *testing.T, count int) {
	t.Helper()
	stock.Await(t, "the containers to start", func() bool { return strings.Count(r.stdout.String(), "up") >= count })
}

// byIndex takes the labels off the output.
func byIndex(t *testing.T, output string) map[int]string {
	texts := map[int][]string{}
	for line := range strings.Lines(output) {
		label, rest, _ := strings.Cut(line, " ")
		var index int
		if _, err := fmt.Sscanf(label, "[%d]", &index); err != nil {
			t.Fatalf("a line has no label: %.80q", line)
		}
		texts[index] = append(texts[index], rest)
	}
	joined := map[int]string{}
	for index, lines := range texts {
		joined[index] = strings.Join(lines, "")
	}
	return joined
}
