package ipc

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
)

// The tests in a synctest bubble run on its clock, over pipes that buffer
// nothing, so they see the default time-outs exactly and can tell that the
// server has stopped reading.

func (s *testServer) pipe(t testing.TB, first string) peer {
	near, far := net.Pipe()
	s.start(far)
	p := peer{near, t}
	t.Cleanup(func() { _ = near.Close() })
	go func() { _, _ = io.WriteString(p, first) }() // ends with the pipe, if the server stops reading
	return p
}

func inBubble(t *testing.T, config ServerConfig, test func(*testing.T, *testServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(config)
		defer func() {
			if err := s.Close(); err != nil || s.sharedUsed() != 0 {
				t.Errorf("Close: %v, with %d bytes of shared memory in use", err, s.sharedUsed())
			}
		}()
		test(t, s)
	})
}

func wantElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); got != want {
		t.Errorf("took %v, want %v", got, want)
	}
}

func TestStalledPeerIsDropped(t *testing.T) {
	for name, input := range map[string]string{
		"silent":             "",
		"in the opening":     "hrp",
		"before the context": plainOpening,
		"in a length":        hello + "\x00\x00",
		"in a small frame":   hello + prefix(100) + "x",
		"in a large frame":   hello + callOf(1, "echo", text(1<<20))[:300<<10],
		"never reading":      hello + callOf(1, "echo", text(10)) + callOf(2, "echo", text(1<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, ServerConfig{}, func(t *testing.T, s *testServer) {
				start := time.Now()
				s.pipe(t, input)
				s.running.Wait()
				wantElapsed(t, start, 30*time.Second)
			})
		})
	}
}

func TestSlowButSteadyPeerIsServed(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, s *testServer) {
		p := s.pipe(t, hello)
		for rest := callOf(1, "who", text(4<<20)); rest != ""; rest = rest[min(len(rest), 100<<10):] {
			time.Sleep(2 * time.Second)
			p.send(rest[:min(len(rest), 100<<10)])
		}
		p.expectText("alice/")
	})
}

func TestOnlyIdleConnectionsAreClosed(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, s *testServer) {
		start := time.Now()
		busy := s.pipe(t, hello+callOf(1, "hold", text(1)))
		s.pipe(t, hello).expectEnd()
		wantElapsed(t, start, 5*time.Minute)

		time.Sleep(time.Hour - time.Second)
		close(s.letGo)
		busy.expectText("x")
		start = time.Now()
		busy.expectEnd()
		wantElapsed(t, start, 5*time.Minute+time.Second)
	})
}

func TestBackPressure(t *testing.T) {
	for name, test := range map[string]struct{ size, running int }{
		"calls":       {10, 32},
		"small bytes": {40 << 10, 3},
		"large bytes": {200 << 10, 5},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, ServerConfig{MaxFrame: 1 << 20}, func(t *testing.T, s *testServer) {
				const calls = 40
				request := text(test.size)
				p := s.pipe(t, hello+strings.Repeat(callOf(1, "hold", request), calls))
				time.Sleep(time.Hour) // waiting for room is not a stall
				if got := int(s.held.Load()); got != test.running {
					t.Errorf("%d calls run at once, want %d", got, test.running)
				}
				close(s.letGo)
				for range calls {
					p.expectText(request.GetValue())
				}
			})
		})
	}
}

func TestConnectionsBeyondTheLimitWait(t *testing.T) {
	s := startServer(t, ServerConfig{MaxConns: 1})
	first := s.client(t)
	wantEcho(t, first, "first")
	second := askLater(t.Context(), s.client(t), "hold", "")
	eventually(t, "the second is accepted", func() bool { return s.accepted.Load() == 2 })
	if wantEcho(t, first, "still first"); s.held.Load() != 0 {
		t.Error("the second connection is served too")
	}
	close(s.letGo)
	_ = first.Close()
	if err := <-second; err != nil {
		t.Error(err)
	}
}

func TestClaimedLengthCostsNothing(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, s *testServer) {
		s.pipe(t, hello+prefix(hadoopMaxFrame)+strings.Repeat("x", 100<<10))
		synctest.Wait()
		if used := s.sharedUsed(); used != 128<<10 {
			t.Errorf("100 KiB of a frame hold %d bytes", used)
		}
	})
}

func TestStalledPeersYieldSharedMemory(t *testing.T) {
	inBubble(t, ServerConfig{SharedMemory: 1 << 20}, func(t *testing.T, s *testServer) {
		start := time.Now()
		for range 3 { // two fill the budget, and the third overdraws it
			s.pipe(t, hello+callOf(1, "who", text(8<<20))[:500<<10])
			synctest.Wait()
		}
		large := s.pipe(t, hello+callOf(1, "who", text(4<<20)))
		s.pipe(t, hello+callOf(1, "echo", text(60<<10))).expectText(text(60 << 10).GetValue())
		wantElapsed(t, start, 0)
		large.expectText("alice/")
		// Peers are dropped only while someone waits, so it may be one at a time.
		if waited := time.Since(start); waited < patience || waited > 3*patience {
			t.Errorf("the large call took %v", waited)
		}
	})
}

func TestUnreadRepliesAreBounded(t *testing.T) {
	inBubble(t, ServerConfig{SharedMemory: 1 << 20}, func(t *testing.T, s *testServer) {
		start, size := time.Now(), wrapperspb.Int32(1<<20)
		for range 5 {
			s.pipe(t, hello+callOf(1, "blob", size))
			synctest.Wait()
		}
		if used := s.sharedUsed(); used > 3<<20 {
			t.Errorf("unread replies hold %d bytes", used)
		}
		p := s.pipe(t, hello+callOf(1, "blob", size))
		var header pb.ResponseHeader
		if p.expect(&header); header.GetExceptionClassName() != RetriableException {
			t.Errorf("got %v", &header)
		}
		p.send(callOf(2, "blob", wrapperspb.Int32(smallFrame)))
		p.expect(&header, new(wrapperspb.BytesValue))
		wantElapsed(t, start, 0)

		time.Sleep(patience)
		synctest.Wait()
		p.send(callOf(3, "blob", size))
		p.expect(&header, new(wrapperspb.BytesValue))
	})
}

func TestLargeRequestsTakeTurns(t *testing.T) {
	inBubble(t, ServerConfig{SharedMemory: 1 << 20}, func(t *testing.T, s *testServer) {
		start, input := time.Now(), hello+callOf(1, "who", text(2<<20))
		var peers []peer
		for range 8 {
			peers = append(peers, s.pipe(t, input))
		}
		var replies sync.WaitGroup
		for _, p := range peers {
			replies.Go(func() { p.expectText("alice/") })
		}
		replies.Wait()
		wantElapsed(t, start, 0)
	})
}

func TestBudgetAllowsOneOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget{limit: 10}
		var first, second claim
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if b.take(ctx, &second, 6) != nil || b.take(ctx, &first, 6) != nil || b.take(ctx, &first, 100) != nil {
			t.Fatal("the first claim past the limit had to wait")
		}
		if b.take(ctx, &second, 1) == nil {
			t.Error("a second claim overdrew too")
		}
	})
}
