package mapreduce

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A rig serves job_7_0001 and job_7_0002, each from two disks and under its own name as its key.
type rig struct {
	testing.TB
	dir  string
	port int
	// stop returns the log.
	stop func() string
}

func newRig(t testing.TB, maxConnections int) rig {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	r := rig{TB: t, dir: t.TempDir(), port: listener.Addr().(*net.TCPAddr).Port}
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, nil))
	service := New(config.MapReduceShuffle{}, func(id yarn.ApplicationID) (shuffle.Application, bool) {
		job := strings.Replace(id.String(), "application", "job", 1)
		files := shuffle.Files{filepath.Join(r.dir, "disk1", job), filepath.Join(r.dir, "disk2", job)}
		return shuffle.Application{ID: id, Secret: []byte(job), Files: files}, job == "job_7_0001" || job == "job_7_0002"
	}, log)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { shuffle.NewServer(service, listener, maxConnections, log).Run(ctx) })
	r.stop = func() string { stop(); running.Wait(); return logged.String() }
	t.Cleanup(func() { r.stop() })
	return r
}

func index(parts ...string) (b []byte) {
	offset := 0
	for _, p := range parts {
		for _, n := range []int{offset, 2 * len(p), len(p)} {
			b = binary.BigEndian.AppendUint64(b, uint64(n))
		}
		offset += len(p)
	}
	return binary.BigEndian.AppendUint64(b, uint64(crc32.ChecksumIEEE(b)))
}

func (r rig) put(disk, job, attempt, name string, content []byte) {
	dir := filepath.Join(r.dir, disk, job, "output", attempt)
	must(r, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), content, 0o600))
}

func (r rig) leave(job, attempt string, parts ...string) {
	r.put("disk1", job, attempt, indexName, index(parts...))
	r.put("disk2", job, attempt, dataName, []byte(strings.Join(parts, "")))
}

type reducer struct {
	rig
	conn    net.Conn
	replies *bufio.Reader
}

func (r rig) connect() reducer {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", r.port))
	must(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	return reducer{r, conn, bufio.NewReader(conn)}
}

func (r reducer) request(key, query string) string {
	target := "/mapOutput?" + query
	return "GET " + target + " HTTP/1.1\r\nHost: x\r\nname: mapreduce\r\nversion: 1.0.0\r\nUrlHash: " + sign([]byte(key), fmt.Sprint(r.port, target)) + "\r\n\r\n"
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reducer) stream(request string, into io.Writer) reply {
	_, err := io.WriteString(r.conn, request)
	must(r, err)
	response, err := http.ReadResponse(r.replies, nil)
	must(r, err)
	_, err = io.Copy(into, response.Body)
	must(r, err, response.Body.Close())
	return reply{status: response.StatusCode, header: response.Header}
}

func (r reducer) send(request string) reply {
	var body strings.Builder
	got := r.stream(request, &body)
	got.body = body.String()
	return got
}

func (r reducer) ask(key, query string) reply { return r.send(r.request(key, query)) }

func TestAReducerGetsItsPartOfEachMap(t *testing.T) {
	r := newRig(t, 10)
	long := strings.Repeat("0123456789", 1<<20) // more than one piece
	r.leave("job_7_0001", "a", "zero", "one")
	r.leave("job_7_0001", "b", "skipped", long, "after")
	r.leave("job_7_0001", "c", "x", "")
	reducer := r.connect()

	const query = "job=job_7_0001&reduce=1&map=a,b&map=c&keepAlive=true"
	got := reducer.ask("job_7_0001", query)
	if want := "\x01a\x03\x06\x01one" + "\x01b\x8d\xa0\x00\x00\x8c\x01\x40\x00\x00\x01" + long + "\x01c\x00\x00\x01"; got.status != http.StatusOK || got.body != want {
		t.Errorf("got status %d and %d bytes: %.60q", got.status, len(got.body), got.body)
	}
	key := []byte("job_7_0001")
	if want := sign(key, sign(key, fmt.Sprint(r.port, "/mapOutput?", query))); got.header.Get("ReplyHash") != want {
		t.Errorf("the reply's headers are %v", got.header)
	}
	if got := reducer.ask("job_7_0001", "job=job_7_0001&reduce=0&map=a"); got.body != "\x01a\x04\x08\x00zero" {
		t.Errorf("on the same connection: %q", got.body)
	}
	if _, err := reducer.replies.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("a connection that was not to be kept: %v", err)
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	r := newRig(t, 100)
	const job, other = "job_7_0001", "job_7_0002"
	r.leave(job, "a", "mine")
	r.leave(other, "b", "theirs")
	r.leave(job, "cut", "whole")
	r.put("disk2", job, "cut", dataName, []byte("who"))
	r.leave(job, "rotten", "data")
	r.put("disk1", job, "rotten", indexName, append([]byte{1}, index("data")[1:]...))
	r.put("disk1", job, "linked", indexName, index("theirs"))
	must(t, os.Symlink(filepath.Join(r.dir, "disk2", other, "output", "b", dataName), filepath.Join(r.dir, "disk1", job, "output", "linked", dataName)))

	for query, want := range map[string]string{
		"job=job_7_0002&reduce=0&map=b":                         "401 Verification of the hashReply failed",
		"job=job_7_0003&reduce=0&map=a":                         "401 Can't find job token",
		"job=7_0001&reduce=0&map=a":                             "401 Can't find job token",
		"job=job_7_0001&job=job_7_0002&reduce=0&map=b":          "400 Too many",
		"job=job_7_0001&reduce=0":                               "400 Required param",
		"job=job_7_0001&reduce=-1&map=a":                        "400 Bad reduce",
		"job=job_7_0001&reduce=1&map=a":                         "500 no reducer 1",
		"job=job_7_0001&reduce=0&map=a,b":                       "500 does not exist",
		"job=job_7_0001&reduce=0&map=../../job_7_0002/output/b": "500 not the id of an attempt",
		"job=job_7_0001&reduce=0&map=linked":                    "500 escapes",
		"job=job_7_0001&reduce=0&map=cut":                       "500 has 3 bytes",
		"job=job_7_0001&reduce=0&map=rotten":                    "500 checksum",
	} {
		got := r.connect().ask(job, query)
		if status, phrase, _ := strings.Cut(want, " "); fmt.Sprint(got.status) != status || !strings.Contains(got.body, phrase) {
			t.Errorf("%s: got %d %q, want %s", query, got.status, got.body, want)
		}
	}
	if got := r.connect().ask(other, "job=job_7_0002&reduce=0&map=b"); !strings.HasSuffix(got.body, "theirs") {
		t.Errorf("with its own key, the other job got %+v", got)
	}
	reducer := r.connect()
	if got := reducer.send(strings.Replace(reducer.request(job, "job=job_7_0001&reduce=0&map=a"), "1.0.0", "2.0.0", 1)); !strings.Contains(got.body, "Incompatible") {
		t.Errorf("another version: %+v", got)
	}
	if got := r.connect().send("GET /" + strings.Repeat("a", maxRequest-len("GET /"))); got.status != http.StatusBadRequest {
		t.Errorf("an endless request: %+v", got)
	}
}

func TestSurplusReducersAreToldToComeBack(t *testing.T) {
	r := newRig(t, 1)
	const job, query = "job_7_0001", "job=job_7_0001&reduce=0&map=a&keepAlive=true"
	r.leave(job, "a", "data")
	first := r.connect()
	if got := first.ask(job, query); got.status != http.StatusOK {
		t.Fatalf("the first got %+v", got)
	}
	if got := r.connect().ask(job, query); got.status != http.StatusTooManyRequests || got.header.Get("Retry-After") != "1000" {
		t.Errorf("the second got %+v", got)
	}
	must(t, first.conn.Close())
	stock.Await(t, "the first's place to be free", func() bool { return r.connect().ask(job, query).status == http.StatusOK })
}

func TestAReducerThatHangsUpIsNoFault(t *testing.T) {
	r := newRig(t, 10)
	const job = "job_7_0001"
	r.leave(job, "a", strings.Repeat("x", 1<<20))
	reducer := r.connect()
	_, err := io.WriteString(reducer.conn, reducer.request(job, "job="+job+"&reduce=0&map=a"+strings.Repeat(",a", 1000))) // more than a socket holds
	must(t, err)
	_, err = reducer.replies.Peek(1)
	must(t, err, reducer.conn.Close())
	r.connect().ask(job, "job="+job+"&reduce=0&map=absent")
	if log := r.stop(); strings.Count(log, "fetch failed") != 1 || !strings.Contains(log, "absent") {
		t.Errorf("want only the missing output in the log:\n%s", log)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(index("a", "bc"), uint32(1))
	f.Fuzz(func(t *testing.T, content []byte, reducer uint32) {
		if checkIndex(bytes.NewReader(content), int64(len(content))) == nil && len(content)%recordSize != crcSize {
			t.Errorf("%d bytes passed for an index", len(content))
		}
		_, err := readRecord(bytes.NewReader(content), int64(len(content)), int64(reducer))
		if err == nil && len(content) < (int(reducer)+1)*recordSize+crcSize {
			t.Errorf("%d bytes held reducer %d", len(content), reducer)
		}
	})
}

// BenchmarkFetch asks for twenty maps at a time, as a reducer does. Its CPU time includes the reader's.
func BenchmarkFetch(b *testing.B) {
	for _, size := range []int{4 << 10, 4 << 20} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			r := newRig(b, 1)
			r.leave("job_7_0001", "a", strings.Repeat("x", size))
			reducer := r.connect()
			request := reducer.request("job_7_0001", "job=job_7_0001&reduce=0&keepAlive=true&map=a"+strings.Repeat(",a", 19))
			b.SetBytes(20 * int64(size))
			var before, after syscall.Rusage
			must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
			for b.Loop() {
				reducer.stream(request, io.Discard)
			}
			must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
			cpu := time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
			b.ReportMetric(float64(b.N*20*size>>20)/cpu.Seconds(), "MiB/CPU-s")
		})
	}
}
