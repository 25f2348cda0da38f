package spark

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/crypt"
)

// BenchmarkServe counts the CPU time of the thread that serves one connection on loopback, from the page cache.
// That takes in some of the reader's TCP, and leaves out the garbage collector's own threads.
func BenchmarkServe(b *testing.B) {
	for _, mode := range []string{"sendfile", "CTR", "GCM"} {
		for _, size := range []int{4 << 10, 64 << 10, 1 << 20, 16 << 20} {
			b.Run(fmt.Sprintf("%s/%dKiB", mode, size>>10), func(b *testing.B) { benchmarkServe(b, mode, size) })
		}
	}
}

func benchmarkServe(b *testing.B, mode string, size int) {
	const perRequest = 16
	r := startRig(b, inTheClear)
	r.dial(r.ann).register()
	r.ann.write(b, "shuffle_0_0_0.data", make([]byte, size))
	r.ann.write(b, "shuffle_0_0_0.index", encode(int64(0), int64(size)))

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(b, err)
	defer listener.Close() //nolint:errcheck // holds no data
	r.address = listener.Addr().String()
	p := r.dial(r.ann)
	conn, err := listener.AcceptTCP()
	must(b, err)
	c := newSession(r.service, conn)
	if mode != "sendfile" { // only the replies, which the reader does not look at
		c.encrypted = crypt.Scheme{Version: 2, GCM: mode == "GCM"}.Cipher(make([]byte, 32), nil).Writer(c.conn)
	}
	drained := make(chan error)
	go func() {
		_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{p.conn}, make([]byte, 1<<20))
		drained <- err
	}()

	open := frameOf(byte(3), int64(1), string(encode(byte(0), r.ann.ID.String(), "1", slices.Repeat([]string{"shuffle_0_0_0"}, perRequest))))
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var used time.Duration
	b.SetBytes(int64(perRequest * size))
	for b.Loop() {
		requests := slices.Clip(open)
		for i := range int32(perRequest) {
			requests = append(requests, frameOf(byte(0), c.lastStream+1, i)...)
		}
		p.send(requests)
		used -= threadTime(b)
		for range 1 + perRequest {
			must(b, c.serveOne(b.Context()))
		}
		used += threadTime(b)
	}
	c.leave()
	must(b, conn.Close())
	must(b, <-drained)
	if r.log.Count("WARN") > 0 {
		b.Fatal("a request was refused")
	}
	b.ReportMetric(float64(b.N*perRequest*size)/1e6/used.Seconds(), "MB/CPU-s")
	b.ReportMetric(float64(b.N*perRequest)/used.Seconds(), "blocks/CPU-s")
}

func threadTime(b *testing.B) time.Duration {
	var used unix.Timespec
	must(b, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used))
	return time.Duration(used.Nano())
}
