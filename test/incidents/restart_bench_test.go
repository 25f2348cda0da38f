package incidents

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// BenchmarkRestart starts a ResourceManager on 100,000 finished and 10,000 live applications. It has settled once
// 500 nodes are back with 30,000 containers, 3,000 AMs have registered, and one has a grant.
// The goals are 2 s until it serves and 256 MiB. Each figure is the worst of the rounds.
func BenchmarkRestart(b *testing.B) {
	fill := func(b *testing.B, settings stock.Settings) *crowd {
		c := &crowd{finished: 100_000, running: 3000, waiting: 7000}
		c.fill(startOutageSite(b, crowdSettings.With(settings)))
		return c
	}
	b.Run("embedded", func(b *testing.B) {
		c := fill(b, nil)
		b.Run("warm", func(b *testing.B) { c.measureRestart(b, func() {}) })
		b.Run("cold", func(b *testing.B) { c.measureRestart(b, func() { evictFromPageCache(b, c.site.stateFile()) }) })
		b.Run("list", c.measureListing)
	})
	b.Run("etcd", func(b *testing.B) {
		c := fill(b, onEtcd(b))
		b.Run("warm", func(b *testing.B) { c.measureRestart(b, func() {}) })
		b.Run("list", c.measureListing)
	})
}

func (c *crowd) measureRestart(b *testing.B, prepare func()) {
	s, measured := c.site, figures{}
	for b.Loop() {
		prepare()
		began := time.Now()
		s.rm.Start()
		stock.Await(b, "a report on a live application", func() bool {
			_, err := s.lookUp(c.id(c.size() - 1))
			return err == nil
		})
		measured.keepWorst("s-to-serve", time.Since(began).Seconds())
		measured.keepWorst("cpu-s-to-serve", s.cpuSeconds())
		ams := c.comeBack(c.running)
		ams[0].obtain()
		measured.keepWorst("cpu-s-to-settle", s.cpuSeconds())
		measured.keepWorst("peak-MiB", s.peakMiB())
		s.stop()
		for _, am := range ams {
			must(b, am.rpc.Close())
		}
	}
	measured.report(b)
}

func (c *crowd) measureListing(b *testing.B) {
	s, measured := c.site, figures{}
	s.start(nil)
	defer s.stop()
	c.comeBack(0)
	for b.Loop() {
		began, spent := time.Now(), s.cpuSeconds()
		if listed := len(invoke(b, protocol.GetApplications, s.clients, &pb.ApplicationsRequest{}).GetApplications()); listed != c.size() {
			b.Fatalf("%d of %d are listed", listed, c.size())
		}
		measured.keepWorst("s-to-list", time.Since(began).Seconds())
		measured.keepWorst("cpu-s-to-list", s.cpuSeconds()-spent)
		measured.keepWorst("peak-MiB", s.peakMiB())
	}
	measured.report(b)
}

func evictFromPageCache(t testing.TB, path string) {
	file, err := os.Open(path)
	must(t, err)
	must(t, errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()))
}
