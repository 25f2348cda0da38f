package incidents

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const listers = 50

// replies are those that listers have had. None is decoded, as listers share the ResourceManager's cores, which real ones would not.
type replies struct {
	count atomic.Int64
	// bytes are those read over HTTP, and latest is a reply over RPC.
	bytes  atomic.Int64
	latest atomic.Pointer[pb.Empty]
}

// A lister asks for every application once.
type lister func(context.Context, *replies) error

func (s *outageSite) rpcLister() lister {
	client := s.dialClient()
	return func(ctx context.Context, got *replies) error {
		reply := &pb.Empty{}
		err := client.Call(ctx, protocol.GetApplications.Name, &pb.ApplicationsRequest{}, reply)
		if err == nil {
			got.latest.Store(reply)
		} else if ctx.Err() != nil {
			_ = client.Close() // only to hang up
		}
		return err
	}
}

func (s *outageSite) httpLister() lister {
	transport, buffer := &http.Transport{}, make([]byte, 256<<10)
	s.t.Cleanup(transport.CloseIdleConnections)
	return func(ctx context.Context, got *replies) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.settings["yarn.resourcemanager.webapp.address"]+"/ws/v1/cluster/apps", nil)
		if err != nil {
			return err
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close() //nolint:errcheck // only read
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		for n := 0; err == nil; got.bytes.Add(int64(n)) {
			n, err = response.Body.Read(buffer)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
}

// keepListing has each of the listers ask over and over.
func (s *outageSite) keepListing(newLister func() lister) (got *replies, stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	got = &replies{}
	for range listers {
		list := newLister()
		running.Go(func() {
			err := list(ctx, got)
			for ; err == nil; err = list(ctx, got) {
				got.count.Add(1)
			}
			if ctx.Err() == nil {
				s.t.Errorf("a listing failed: %v", err)
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return got, stop
}

// Fifty clients list 10,000 applications in a loop. Latency is BenchmarkGrantsAmongListers's to measure.
func TestManyListers(t *testing.T) {
	t.Parallel()
	c := &crowd{finished: 9000, running: 300, waiting: 700}
	s := startOutageSite(t, crowdSettings)
	c.fill(s)
	s.start(nil)
	am := c.comeBack(1)[0]

	got, stop := s.keepListing(s.rpcLister)
	for held := am.obtain(); got.count.Load() == 0 && !t.Failed(); time.Sleep(100 * time.Millisecond) {
		held = am.obtain(held.GetId())
	}
	stop()
	// Those who hung up have left their places.
	if some := invoke(t, protocol.GetApplications, s.clients, &pb.ApplicationsRequest{Limit: new(int64(600))}).GetApplications(); len(some) != 600 {
		t.Errorf("a listing of 600 has %d", len(some))
	}

	var reply pb.ApplicationsResponse
	must(t, proto.Unmarshal(got.latest.Load().ProtoReflect().GetUnknown(), &reply))
	listed := reply.GetApplications()
	if len(listed) != c.size() {
		t.Fatalf("%d of %d are listed", len(listed), c.size())
	}
	for place, m := range listed {
		i, report := (place+c.finished)%c.size(), m.Yarn() // the live ones come first
		hasDiagnostics := i >= c.finished+c.running || report.FinalStatus == yarn.FinalFailed
		if report.ID != c.id(i) || report.State.Ended() != (i < c.finished) || hasDiagnostics && report.Diagnostics == "" {
			t.Fatalf("entry %d should be %s, and is %+v", place, c.id(i), report)
		}
	}
}

// BenchmarkGrantsAmongListers times an AM's call for one container, every 5 ms, beside 3,000 running and 7,000 waiting applications.
func BenchmarkGrantsAmongListers(b *testing.B) {
	c := &crowd{running: 3000, waiting: 7000}
	s := startOutageSite(b, crowdSettings)
	c.fill(s)
	s.start(nil)
	am := c.comeBack(1)[0]
	held := am.obtain()

	measure := func(b *testing.B, got *replies) {
		var took []time.Duration
		listed, spent := got.count.Load(), s.cpuSeconds()
		for b.Loop() {
			time.Sleep(5 * time.Millisecond)
			began := time.Now()
			held = am.obtain(held.GetId())
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		figures{
			"p50-ms": took[len(took)/2].Seconds() * 1000, "p99-ms": took[len(took)*99/100].Seconds() * 1000,
			"listings/s": float64(got.count.Load()-listed) / b.Elapsed().Seconds(),
			"rm-cores":   (s.cpuSeconds() - spent) / b.Elapsed().Seconds(), "peak-MiB": s.peakMiB(),
		}.report(b)
	}
	b.Run("alone", func(b *testing.B) { measure(b, &replies{}) })
	b.Run("listers", func(b *testing.B) {
		got, stop := s.keepListing(s.rpcLister)
		defer stop()
		stock.Await(b, "the first listing", func() bool { return got.count.Load() > 0 })
		measure(b, got)
	})
	// These listings advance side by side and end in bursts, so their rate is taken from their bytes.
	b.Run("http-listers", func(b *testing.B) {
		one := &replies{}
		must(b, s.httpLister()(b.Context(), one))
		got, stop := s.keepListing(s.httpLister)
		defer stop()
		stock.Await(b, "a listing's worth of bytes", func() bool { return got.bytes.Load() > one.bytes.Load() })
		before := got.bytes.Load()
		measure(b, got)
		b.ReportMetric(float64(got.bytes.Load()-before)/float64(one.bytes.Load())/b.Elapsed().Seconds(), "listings/s")
		b.ReportMetric(float64(one.bytes.Load())/(1<<20), "MiB/listing")
	})
}
