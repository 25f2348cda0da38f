package cluster

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// runningUnmanaged returns a world with one large node and one registered ApplicationMaster.
func runningUnmanaged(t *testing.T) (*world, yarn.AttemptID) {
	t.Helper()
	w := newWorld(testConfig(), func(Effects) {})
	w.machine("n1").capacity = yarn.Resources{MemoryMiB: 2500 * 1024, VCores: 8}
	id := yarn.AttemptID{Application: w.cluster.NewApplicationID(), Number: 1}
	err := w.register(w.machine("n1"))
	w.step(func(c *Cluster) {
		err = errors.Join(err, c.Submit(Submission{Submission: yarn.Submission{ID: id.Application, Unmanaged: true}, User: alice}))
		_, refusal := c.RegisterAM(id, yarn.Endpoint{})
		err = errors.Join(err, refusal)
	})
	if err != nil {
		t.Fatal(err)
	}
	return w, id
}

func TestHugeDemandIsMetInBoundedReplies(t *testing.T) {
	w, id := runningUnmanaged(t)
	request := AllocateRequest{Asks: []yarn.ResourceRequest{{Location: yarn.AnyLocation, Count: math.MaxInt32}}}
	for _, want := range []int{1000, 1000, 500, 0} {
		reply, err := w.allocate(id, request)
		if err != nil || len(reply.Granted) != want {
			t.Fatalf("got %d containers and %v, want %d", len(reply.Granted), err, want)
		}
		request = AllocateRequest{ResponseID: reply.ResponseID}
	}
}

func TestTooManyRowsChangeNothing(t *testing.T) {
	w, id := runningUnmanaged(t)
	asks := make([]yarn.ResourceRequest, maxRows)
	for i := range asks {
		asks[i] = yarn.ResourceRequest{RequestID: int64(i), Location: yarn.AnyLocation, Count: 1}
	}
	if _, err := w.allocate(id, AllocateRequest{Blacklist: []string{"elsewhere"}}); err != nil {
		t.Fatal(err)
	}
	for _, asks := range [][]yarn.ResourceRequest{asks, make([]yarn.ResourceRequest, maxRows+1)} {
		if _, err := w.allocate(id, AllocateRequest{ResponseID: 1, Asks: asks}); !errors.Is(err, yarn.ErrInvalidResourceRequest) {
			t.Fatalf("got %v, want an invalid resource request", err)
		}
	}
	if reply, err := w.allocate(id, AllocateRequest{ResponseID: 1}); err != nil || len(reply.Granted) != 0 {
		t.Fatalf("after the refusal, got %d containers and %v", len(reply.Granted), err)
	}
}

func TestProgressIsClamped(t *testing.T) {
	w, id := runningUnmanaged(t)
	for i, test := range []struct{ sent, want float32 }{{0.5, 0.5}, {float32(math.NaN()), 0}, {7, 1}, {-1, 0}, {float32(math.Inf(1)), 1}} {
		if _, err := w.allocate(id, AllocateRequest{ResponseID: int32(i), Progress: test.sent}); err != nil {
			t.Fatal(err)
		}
		if report, _ := w.cluster.ApplicationReport(id.Application); report.Progress != test.want {
			t.Errorf("progress %v is reported as %v, want %v", test.sent, report.Progress, test.want)
		}
	}
}

func TestResponseIDsWrapToZero(t *testing.T) {
	w, id := runningUnmanaged(t)
	w.cluster.apps[id.Application].attempt.session.last.ResponseID = math.MaxInt32
	for range 2 {
		if reply, err := w.allocate(id, AllocateRequest{ResponseID: math.MaxInt32}); err != nil || reply.ResponseID != 0 {
			t.Fatalf("got reply %d and %v, want reply 0", reply.ResponseID, err)
		}
	}
}

func TestLongDiagnosticsKeepTheirHead(t *testing.T) {
	w, id := runningUnmanaged(t)
	w.step(func(c *Cluster) {
		if err := c.FinishAM(id, yarn.FinalFailed, "first cause"+strings.Repeat("é", 4<<20), ""); err != nil {
			t.Error(err)
		}
	})
	got := w.stored[id.Application].Report.Diagnostics
	if !strings.HasPrefix(got, "first cause") || len(got) > w.config.DiagnosticsLimit+40 || !utf8.ValidString(got) {
		t.Errorf("stored %d bytes: %.60q", len(got), got)
	}
}

func TestMalformedSubmissions(t *testing.T) {
	anywhere := yarn.ResourceRequest{Location: yarn.AnyLocation}
	tests := map[string]struct {
		change     func(*yarn.Submission)
		amRequests []yarn.ResourceRequest
	}{
		"was not issued":          {change: func(s *yarn.Submission) { s.ID.Sequence++ }},
		"application_0_0000":      {change: func(s *yarn.Submission) { s.ID = yarn.ApplicationID{} }},
		"Too many":                {change: func(s *yarn.Submission) { s.Tags = make([]string, 11) }},
		"too long":                {change: func(s *yarn.Submission) { s.Tags = []string{strings.Repeat("x", 101)} }},
		"printable ASCII":         {change: func(s *yarn.Submission) { s.Tags = []string{"é"} }},
		"request for *, not 0":    {amRequests: []yarn.ResourceRequest{{Location: "n1"}}},
		"request for *, not 2":    {amRequests: []yarn.ResourceRequest{anywhere, anywhere}},
		"is over 255 bytes long":  {amRequests: []yarn.ResourceRequest{anywhere, {Location: strings.Repeat("x", 256)}}},
		"may name 1000 locations": {amRequests: make([]yarn.ResourceRequest, 1001)},
	}
	for want, test := range tests {
		c := newWorld(testConfig(), nil).cluster
		s := yarn.Submission{ID: c.NewApplicationID()}
		if test.change != nil {
			test.change(&s)
		}
		if err := c.Submit(Submission{Submission: s, User: alice, AMRequests: test.amRequests}); err == nil || !strings.Contains(err.Error(), want) || c.Live(s.ID) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestDepartedNodesAreBounded(t *testing.T) {
	w := newWorld(testConfig(), func(Effects) {})
	for port := range int32(maxDeparted + 5) {
		m := &machine{id: yarn.NodeID{Host: "n", Port: port}, capacity: w.config.Scheduler.Minimum}
		if err := w.register(m); err != nil {
			t.Fatal(err)
		}
		w.step(func(c *Cluster) { c.UnregisterNode(m.id) })
	}
	_, oldestKept := w.cluster.NodeReport(yarn.NodeID{Host: "n", Port: 4})
	if got := len(w.cluster.NodeIDs()); got != maxDeparted || oldestKept {
		t.Errorf("%d nodes are kept, the oldest too: %v", got, oldestKept)
	}
}

func TestAGangIsOneReplyHoweverLarge(t *testing.T) {
	const size = 2*grantBudget + 500
	w := newWorld(testConfig(), func(Effects) {})
	m := w.machine("huge")
	m.capacity = yarn.Resources{MemoryMiB: 5 * grantBudget * 1024, VCores: 4}
	id := yarn.AttemptID{Application: w.cluster.NewApplicationID(), Number: 1}
	w.step(func(c *Cluster) {
		s := yarn.Submission{ID: id.Application, Unmanaged: true, Tags: []string{yarn.GangTagPrefix + strconv.Itoa(size)}}
		if err := c.Submit(Submission{Submission: s, User: alice}); err != nil {
			t.Fatal(err)
		}
		if _, err := c.RegisterAM(id, yarn.Endpoint{}); err != nil {
			t.Fatal(err)
		}
	})
	if err := w.register(m); err != nil {
		t.Fatal(err)
	}
	asks := []yarn.ResourceRequest{{Location: yarn.AnyLocation, Count: 2 * size}}
	for responseID, want := range []int{size, grantBudget} {
		reply, err := w.allocate(id, AllocateRequest{ResponseID: int32(responseID), Asks: asks})
		if asks = nil; err != nil || len(reply.Granted) != want {
			t.Fatalf("reply %d has %d containers, want %d: %v", responseID, len(reply.Granted), want, err)
		}
	}
}
