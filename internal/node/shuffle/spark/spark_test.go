package spark

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

var inTheClear config.SparkShuffle

func TestSecret(t *testing.T) {
	for data, want := range map[string]string{
		"": "", "0123": "0123", "1234": "1234", "null": "null", "{x": "{x",
		`{"spark.yarn.shuffle.server.recovery.disabled":true,"secret":"abc"}`: "abc",
		`{"spark.yarn.shuffle.server.recovery.disabled":true}`:                "",
	} {
		if got, err := new(Service).Secret([]byte(data)); string(got) != want || err != nil {
			t.Errorf("%q gives %q and %v, want %q", data, got, err, want)
		}
	}
}

func TestJavaHash(t *testing.T) {
	// The last but one hashes to the least int32, and the last is two of Java's chars.
	for text, want := range map[string]int32{"": 0, "hello": 99162322, "Hello World": 862545276, "polygenelubricants": 0, "😀": 1772899} {
		if got := javaHash(text); got != want {
			t.Errorf("%q gives %d, want %d", text, got, want)
		}
	}
}

func TestPathsAreSparks(t *testing.T) {
	for subDirs, want := range map[int32]string{1: "/a/00/hello", 64: "/a/29/hello", 16: "/a/09/hello", 4096: "/a/c69/hello"} {
		if got := (executor{Layout: wire.Layout{Dirs: []string{"/a", "/b"}, SubDirs: subDirs}}).path("hello"); got != want {
			t.Errorf("with %d subdirectories: got %s, want %s", subDirs, got, want)
		}
	}
}

func TestNothingOutsideTheApplication(t *testing.T) {
	r := startRig(t, inTheClear)
	r.bob.write(t, "rdd_1_0", []byte("bob's"))
	r.ann.write(t, "rdd_1_1", []byte("ann's"))
	ann, mine := r.dial(r.ann).register(), r.ann.Files[0]
	for _, dir := range []string{r.bob.Files[0], mine + "/../" + filepath.Base(r.bob.Files[0]), mine + "x", "relative", ""} {
		ann.registerAs("1", 1, mine, dir).fails("is not in the directories")
	}

	must(t, os.Symlink(r.bob.path("rdd_1_0"), r.ann.path("rdd_1_0")))
	ann.fetch("rdd_1_0").fails("escapes")
	must(t, syscall.Mkfifo(r.ann.path("rdd_1_2"), 0o644))
	ann.fetch("rdd_1_2").fails("not a regular file")
	for _, name := range []string{"../00/rdd_1_1", "..", ""} {
		ann.call(7, "1", []string{name}).fails("not the id of a block")
	}

	must(t, os.Symlink(r.bob.Files[0], filepath.Join(mine, "link")))
	ann.registerAs("1", 1, filepath.Join(mine, "link")).ok()
	ann.fetch("rdd_1_0").fails("escapes")
	ann.call(7, "1", []string{"rdd_1_0"}).fails("escapes")

	bob := r.dial(r.bob).register()
	stream := streamOf(bob.open("rdd_1_0").ok())
	r.dial(r.ann).take(stream, 0).fails("no open stream")
	if got := bob.take(stream, 0).ok(); string(got) != "bob's" {
		t.Errorf("got %q", got)
	}
	ann.app = r.bob
	ann.open("rdd_1_0").fails("not authorized")
}

func TestLocalDirsBehindALink(t *testing.T) {
	r := &rig{t: t, ann: newApp(t, 1), bob: newApp(t, 2)}
	resolved, disk := r.ann.Files[0], filepath.Join(t.TempDir(), "disk")
	must(t, os.Symlink(filepath.Dir(resolved), disk))
	r.ann.Files[0] = filepath.Join(disk, filepath.Base(resolved))
	r.ann.write(t, "rdd_1_0", []byte("found"))
	r.start(inTheClear)

	ann := r.dial(r.ann)
	ann.registerAs("1", 1, resolved).ok()
	if got := ann.fetch("rdd_1_0").ok(); string(got) != "found" {
		t.Errorf("got %q", got)
	}
}

func TestRegistrations(t *testing.T) {
	few := func(l *limits) { l.registrations = 4 << 10 }
	r := startRig(t, inTheClear, few)
	ann, dir := r.dial(r.ann), r.ann.Files[0]
	ann.open("rdd_1_0").fails("Executor is not registered (appId=application_1_0001, execId=1)")
	ann.registerAs("1", 0, dir).fails("at least 1")
	ann.registerAs("1", 1).fails("needs a directory")
	ann.registerAs("1", 1, slices.Repeat([]string{dir}, 10_000)...).fails("64 KiB")
	r.bob.Notes.(*memoryNotes).fault = errors.New("the disk is full")
	r.dial(r.bob).registerAs("1", 1, r.bob.Files[0]).fails("the disk is full")

	for range 100 {
		ann.register() // retries cost nothing
	}
	n := 2
	for n < 100 && !ann.registerAs(strconv.Itoa(n), 1, dir).refused {
		n++
	}
	if n < 5 || n == 100 {
		t.Fatalf("the first refusal was of executor %d", n)
	}
	r.start(inTheClear, few)
	r.ann.write(t, "rdd_1_0", nil)
	ann = r.dial(r.ann)
	ann.fetch("rdd_1_0").ok()
	ann.registerAs("100", 1, dir).fails("all the executors that one node keeps")
}

func TestDamagedIndexes(t *testing.T) {
	r := startRig(t, inTheClear)
	ann := r.dial(r.ann).register()
	r.ann.write(t, "shuffle_0_0_0.data", []byte("0123456789"))
	for phrase, index := range map[string][]byte{
		"has 0 bytes, and so no entry 0":  nil,
		"has 15 bytes, and so no entry 1": make([]byte, 15),
		"those from -1 to 4":              encode(int64(-1), int64(4)),
		"those from 5 to 4":               encode(int64(5), int64(4)),
		"those from 5 to 11":              encode(int64(5), int64(11)),
	} {
		r.ann.write(t, "shuffle_0_0_0.index", index)
		ann.fetch("shuffle_0_0_0").fails(phrase)
	}
	ann.fetch("shuffle_0_0_2147483647").fails("no entry")
	r.ann.write(t, "shuffle_0_0_0.index", encode(int64(5), int64(10))) // as when a task is run again
	if got := ann.fetch("shuffle_0_0_0").ok(); string(got) != "56789" {
		t.Errorf("got %q", got)
	}

	r.ann.write(t, "rdd_1_0", nil)
	must(t, os.Truncate(r.ann.path("rdd_1_0"), 2<<30))
	ann.fetch("rdd_1_0").fails("spark.network.maxRemoteBlockSizeFetchToMem")
}

func TestAMapsNextBlockOpensNothing(t *testing.T) {
	ann := newApp(t, 1)
	ann.write(t, "shuffle_0_0_0.data", []byte("0123456789"))
	ann.write(t, "shuffle_0_0_0.index", encode(int64(0), int64(4), int64(7), int64(10)))
	e := executor{shuffle.NewOpener(), ann.Files, wire.Layout{Dirs: ann.Files, SubDirs: 1}}
	for wanted, length := range map[wire.Block]int64{{From: 1, To: 2}: 3, {From: 1, To: 3}: 6} {
		allocations := testing.AllocsPerRun(100, func() {
			block, err := e.openBlock(wanted)
			if block.release(); err != nil || block.offset != 4 || block.length != length {
				t.Fatalf("%+v is %+v, %v", wanted, block, err)
			}
		})
		if allocations > 6 { // each file that is opened takes more
			t.Errorf("%+v takes %v allocations", wanted, allocations)
		}
	}
}

func TestOneApplicationCannotFloodTheLog(t *testing.T) {
	r := startRig(t, inTheClear)
	ann := r.dial(r.ann).register()
	for range 200 {
		ann.fetch("rdd_1_0").fails("no such file")
	}
	r.dial(r.bob).register().fetch("rdd_2_0").fails("no such file")
	if anns, bobs := r.log.Count(r.ann.path("rdd_1_0")), r.log.Count(r.bob.path("rdd_2_0")); anns == 0 || anns > 20 || bobs != 1 {
		t.Errorf("the log has %d lines of 200 faults, and %d of another application's one", anns, bobs)
	}
}

func TestStreamsAreBounded(t *testing.T) {
	r := startRig(t, inTheClear, func(l *limits) { l.connectionStreams, l.applicationStreams = 30_000, 60_000 })
	r.ann.write(t, "rdd_1_0", nil)
	blocks := slices.Repeat([]string{"rdd_1_0"}, 1000) // 24,000 bytes
	const full = "too many blocks that it has not yet fetched"
	first, second, third := r.dial(r.ann).register(), r.dial(r.ann), r.dial(r.ann)
	first.open().fails("lists no blocks")
	stream := streamOf(first.open(blocks...).ok())
	first.open(blocks...).fails(full)
	second.open(blocks...).ok()
	third.open(blocks...).fails(full)
	r.dial(r.bob).register().open(blocks...).ok()

	first.take(stream, 1).fails("block 0 of stream 1 is next")
	for i := range blocks {
		first.take(stream, int32(i)).ok()
	}
	first.take(stream, 1000).fails("no open stream")
	first.open(blocks...).ok()
	must(t, second.conn.Close())
	stock.Await(t, "a closed connection's streams to be released", func() bool { return !third.open(blocks...).refused })
}

func TestASlowReaderHoldsNobodyUp(t *testing.T) {
	const size = 1 << 30
	r := startRig(t, inTheClear)
	r.ann.write(t, "rdd_1_0", nil)
	must(t, os.Truncate(r.ann.path("rdd_1_0"), size))
	r.ann.write(t, "rdd_1_1", []byte("small"))
	slow := r.dial(r.ann).register()
	slow.send(frameOf(byte(0), streamOf(slow.open("rdd_1_0").ok()), int32(0)))
	_, err := slow.in.Peek(100)
	must(t, err)
	if got := r.dial(r.ann).fetch("rdd_1_1").ok(); string(got) != "small" {
		t.Errorf("got %q", got)
	}

	r.ann.end()
	stock.Await(t, "its application's end to close its connections", func() bool { open, _ := r.server.Connections(); return open == 0 })
	if n, _ := io.Copy(io.Discard, slow.in); n >= size {
		t.Errorf("it got all %d bytes, so they were held for it", n)
	}
	r.dial(r.ann).open("rdd_1_1").fails("has ended")
	stock.Await(t, "its account to go", func() bool {
		r.service.mu.Lock()
		defer r.service.mu.Unlock()
		return len(r.service.accounts) == 0
	})
}

func TestSilenceEndsAConnection(t *testing.T) {
	r := startRig(t, inTheClear, func(l *limits) { l.idle = time.Millisecond })
	r.dial(r.ann).wantClosed()
	r.start(config.SparkShuffle{Authenticate: true}, func(l *limits) { l.handshake = time.Millisecond })
	r.dial(r.ann).wantClosed()
}

func TestFramesThatEndAConnection(t *testing.T) {
	for phrase, sent := range map[string][]byte{
		"the limit is 8388608":        encode(int64(maxFrame + 9)),
		"claims -8 bytes":             encode(int64(0)),
		"it ends early":               frameOf(),
		"no request has the type 4":   frameOf(byte(4)),
		"does not name a block":       frameOf(byte(6), "/jars/a.jar"),
		"other than a block to merge": frameOf(byte(10), int64(1), "\x06", int64(5)),
		"spark.ssl.rpc.enabled":       []byte("\x16\x03\x03\x01\x00\x01\x00\x00"),
	} {
		r := startRig(t, inTheClear)
		p := r.dial(r.ann)
		p.send(sent)
		if p.wantClosed(); r.log.Count(phrase) != 1 {
			t.Errorf("the log lacks %q", phrase)
		}
	}
}

func TestNothingBeforeAuthentication(t *testing.T) {
	r := startRig(t, inTheClear)
	r.ann.write(t, "rdd_1_0", nil)
	r.dial(r.ann).register()
	r.start(config.SparkShuffle{Authenticate: true})

	const refusal = "has spark.authenticate=true"
	p := r.dial(r.ann)
	tryEverything := func(phrase string) {
		p.registerAs("2", 1, r.ann.Files[0]).fails(phrase)
		p.open("rdd_1_0").fails(phrase)
		p.call(7, "1", []string{"rdd_1_0"}).fails(phrase)
		p.call(9, "1", int32(0), int32(0), int32(0), false).fails(phrase)
		p.call(10, []string{"1"}).fails(phrase)
		p.call(16, "1", int32(0), int64(0), int32(0), int64(0), "CRC32").fails(phrase)
	}
	tryEverything(refusal)
	if challenge := p.call(0xea, "").ok(); !bytes.Contains(challenge, []byte("nonce=")) {
		t.Fatalf("got %q", challenge)
	}
	tryEverything(refusal)
	p.call(0xea, "response=guess").fails("authentication for application_1_0001 failed")
	tryEverything("failed")
	p.call(0xea, "").fails("failed")

	for _, sent := range [][]byte{frameOf(byte(0), int64(1), int32(0)), frameOf(byte(6), "1_0"), frameOf(byte(9)), encode(int64(smallFrame + 9))} {
		p = r.dial(r.ann)
		p.send(sent)
		p.wantClosed()
	}
}
