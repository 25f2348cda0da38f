package spark

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
	"github.com/bobbin-cluster/bobbin/internal/testlog"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Spark's own client is the judge of the protocol, in test/workloads/spark. These tests send what it never would.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is the service with a stand-in for the node.
type rig struct {
	t        testing.TB
	service  *Service
	server   *shuffle.Server
	address  string
	ann, bob *testApp
	log      testlog.Buffer
}

type testApp struct {
	shuffle.Application
	end context.CancelFunc
}

func startRig(t testing.TB, settings config.SparkShuffle, tune ...func(*limits)) *rig {
	r := &rig{t: t, ann: newApp(t, 1), bob: newApp(t, 2)}
	r.start(settings, tune...)
	return r
}

func newApp(t testing.TB, n int32) *testApp {
	life, end := context.WithCancel(t.Context())
	return &testApp{shuffle.Application{
		ID: yarn.ApplicationID{ClusterTimestamp: 1, Sequence: n}, Secret: []byte("secret"),
		Files: shuffle.Files{t.TempDir()}, Notes: &memoryNotes{}, Life: life,
	}, end}
}

// start makes a new service over the same notes, as a node's restart does.
func (r *rig) start(settings config.SparkShuffle, tune ...func(*limits)) {
	log := slog.New(slog.NewTextHandler(&r.log, nil))
	r.service = New(settings, func(id yarn.ApplicationID) (shuffle.Application, bool) {
		for _, app := range []*testApp{r.ann, r.bob} {
			if app.ID == id && app.Life.Err() == nil {
				return app.Application, true
			}
		}
		return shuffle.Application{}, false
	}, log)
	for _, change := range tune {
		change(&r.service.limits)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(r.t, err)
	server := shuffle.NewServer(r.service, listener, 100, log)
	r.server, r.address = server, listener.Addr().String()
	var running sync.WaitGroup
	running.Go(func() { server.Run(r.t.Context()) })
	r.t.Cleanup(running.Wait)
}

type memoryNotes struct {
	notes sync.Map
	fault error
}

func (n *memoryNotes) Put(_ context.Context, name string, value []byte) error {
	if n.fault == nil {
		n.notes.Store(name, value)
	}
	return n.fault
}

func (n *memoryNotes) Get(name string) ([]byte, error) {
	value, _ := n.notes.Load(name)
	data, _ := value.([]byte)
	return data, nil
}

// path is where executor 1 of [peer.register] keeps a file.
func (a *testApp) path(name string) string { return filepath.Join(a.Files[0], "00", name) }

func (a *testApp) write(t testing.TB, name string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(a.path(name)), 0o755))
	must(t, os.WriteFile(a.path(name), data, 0o644))
}

// encode takes numbers of fixed sizes, strings and lists of strings, and bytes that go as they are.
func encode(fields ...any) (data []byte) {
	for _, field := range fields {
		switch field := field.(type) {
		case string:
			data = append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
		case []string:
			data = binary.BigEndian.AppendUint32(data, uint32(len(field)))
			for _, text := range field {
				data = append(data, encode(text)...)
			}
		default:
			var err error
			if data, err = binary.Append(data, binary.BigEndian, field); err != nil {
				panic(err)
			}
		}
	}
	return data
}

func frameOf(fields ...any) []byte {
	body := encode(fields...)
	return encode(int64(wire.LengthSize+len(body)), body)
}

// A peer speaks for one application.
type peer struct {
	t    testing.TB
	app  *testApp
	conn net.Conn
	in   *bufio.Reader
}

func (r *rig) dial(app *testApp) *peer {
	conn, err := net.Dial("tcp", r.address)
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(5*time.Minute)))
	return &peer{r.t, app, conn, bufio.NewReader(conn)}
}

func (p *peer) send(data []byte) {
	p.t.Helper()
	_, err := p.conn.Write(data)
	must(p.t, err)
}

func (p *peer) receive() []byte {
	p.t.Helper()
	var length int64
	must(p.t, binary.Read(p.in, binary.BigEndian, &length))
	frame := make([]byte, length-wire.LengthSize)
	_, err := io.ReadFull(p.in, frame)
	must(p.t, err)
	return frame
}

// An outcome is a reply's body, or the text of a failure.
type outcome struct {
	t       testing.TB
	body    []byte
	refused bool
}

func (o outcome) ok() []byte {
	o.t.Helper()
	if o.refused {
		o.t.Fatalf("it was refused: %s", o.body)
	}
	return o.body
}

func (o outcome) fails(phrase string) {
	o.t.Helper()
	if !o.refused || !bytes.Contains(o.body, []byte(phrase)) {
		o.t.Fatalf("got %.300q, want a refusal with %q", o.body, phrase)
	}
}

// call sends a message of this type, for the peer's application.
func (p *peer) call(kind byte, fields ...any) outcome {
	p.t.Helper()
	p.send(frameOf(byte(3), int64(1), string(encode(kind, p.app.ID.String(), encode(fields...)))))
	frame := p.receive()
	return outcome{p.t, frame[13:], frame[0] != 4}
}

func (p *peer) registerAs(executor string, subDirs int32, dirs ...string) outcome {
	p.t.Helper()
	return p.call(2, executor, dirs, subDirs, "sort")
}

func (p *peer) register() *peer {
	p.t.Helper()
	p.registerAs("1", 1, p.app.Files[0]).ok()
	return p
}

func (p *peer) open(blocks ...string) outcome { return p.call(0, "1", blocks) }

func streamOf(handle []byte) int64 { return int64(binary.BigEndian.Uint64(handle[1:])) }

func (p *peer) take(stream int64, index int32) outcome {
	p.t.Helper()
	p.send(frameOf(byte(0), stream, index))
	frame := p.receive()
	return outcome{p.t, frame[13:], frame[0] != 1}
}

func (p *peer) fetch(block string) outcome {
	p.t.Helper()
	return p.take(streamOf(p.open(block).ok()), 0)
}

// wantClosed reads to the end of a connection that should have nothing more on it.
func (p *peer) wantClosed() {
	p.t.Helper()
	if rest, err := io.ReadAll(p.in); len(rest) > 0 || os.IsTimeout(err) {
		p.t.Fatalf("got %.100q and %v, want the connection closed", rest, err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
