package reduce

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// The types of frames, and then of the messages in calls.
const (
	chunkRequest, chunkSuccess, callRequest, callResponse byte = 0, 1, 3, 4
	registerExecutor, streamHandle, fetchShuffleBlocks    byte = 2, 3, 9
)

// subDirs is the default of spark.diskStore.subDirectories.
const subDirs = 64

// Spark fetches as Spark's OneForOneBlockFetcher does, without authentication: a call that lists an executor's blocks,
// and then a request for each, all sent before the first is read.
type Spark struct{ Output }

// ServiceData is empty for an application that has no secret.
func (Spark) ServiceData() []byte { return []byte{} }

func executorDir(dir string, group int) string {
	return filepath.Join(dir, fmt.Sprint("blockmgr-", group))
}

// Write fills dir with what the executors would leave in their application's directory.
func (job Spark) Write(dir string) error {
	for m, blocks := range job.Output {
		path := func(suffix string) string {
			name := fmt.Sprintf("shuffle_0_%d_0.%s", m, suffix)
			var hash int32 // Java's
			for _, char := range name {
				hash = 31*hash + char
			}
			return filepath.Join(executorDir(dir, m/mapsAtOnce), fmt.Sprintf("%02x", max(hash, -hash)%subDirs), name)
		}
		var end int64
		index := encode(end)
		for _, block := range blocks {
			end += int64(len(block))
			index = append(index, encode(end)...)
		}
		if err := errors.Join(writeFile(path("data"), blocks...), writeFile(path("index"), index)); err != nil {
			return err
		}
	}
	return nil
}

// Register tells the service of the executors, whose files are in dir.
func (job Spark) Register(ctx context.Context, service netip.AddrPort, id yarn.ApplicationID, dir string) error {
	f, err := job.connect(ctx, service, id)
	if err != nil {
		return err
	}
	defer f.close()
	for group := range len(job.Output) / mapsAtOnce {
		layout := encode(int32(1), executorDir(dir, group), int32(subDirs), "org.apache.spark.shuffle.sort.SortShuffleManager")
		if err := f.call(0, registerExecutor, group, layout); err != nil {
			return fmt.Errorf("registering executor %d: %w", group, err)
		}
	}
	return nil
}

// Fetch gets every block once.
func (job Spark) Fetch(ctx context.Context, service netip.AddrPort, id yarn.ApplicationID) error {
	return job.fetchAll(ctx, func(ctx context.Context) (fetcher, error) { return job.connect(ctx, service, id) })
}

type blockFetcher struct {
	Output
	app     string
	conn    net.Conn
	in      *bufio.Reader
	unwatch func() bool
}

func (job Spark) connect(ctx context.Context, service netip.AddrPort, id yarn.ApplicationID) (*blockFetcher, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", service.String())
	if err != nil {
		return nil, err
	}
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &blockFetcher{job.Output, id.String(), conn, bufio.NewReaderSize(conn, readSize), unwatch}, nil
}

func (f *blockFetcher) close() {
	f.unwatch()
	_ = f.conn.Close() // all was read
}

func (f *blockFetcher) fetch(_ context.Context, group, reducer int) error {
	maps, reducers := encode(int32(mapsAtOnce)), encode(int32(mapsAtOnce))
	for i := range mapsAtOnce {
		maps = append(maps, encode(int64(group*mapsAtOnce+i))...)
		reducers = append(reducers, encode(int32(1), int32(reducer))...)
	}
	const shuffle, batched = int32(0), false
	var handle struct {
		Kind   byte
		Stream int64
		Blocks int32
	}
	if err := f.call(binary.Size(handle), fetchShuffleBlocks, group, encode(shuffle, maps, reducers, batched)); err != nil {
		return err
	}
	if err := binary.Read(f.in, binary.BigEndian, &handle); err != nil {
		return err
	}
	if handle.Kind != streamHandle || handle.Blocks != mapsAtOnce {
		return fmt.Errorf("the answer is %+v", handle)
	}
	for i := range int32(mapsAtOnce) {
		if _, err := f.conn.Write(frame(0, chunkRequest, handle.Stream, i)); err != nil {
			return err
		}
	}
	for i := range mapsAtOnce {
		block := f.Output[group*mapsAtOnce+i][reducer]
		if err := expect(f.in, frame(len(block), chunkSuccess, handle.Stream, int32(i)), block); err != nil {
			return fmt.Errorf("block %d of executor %d: %w", i, group, err)
		}
	}
	return nil
}

// call sends a message about a group's executor, and reads up to the start of an answer of the given size.
func (f *blockFetcher) call(answerSize int, kind byte, group int, fields []byte) error {
	const id = int64(1)
	if _, err := f.conn.Write(frame(0, callRequest, id, string(encode(kind, f.app, strconv.Itoa(group), fields)))); err != nil {
		return err
	}
	return expect(f.in, frame(answerSize, callResponse, id, int32(answerSize)))
}

// frame starts with its length, which also counts a body that follows.
func frame(bodySize int, fields ...any) []byte {
	head := encode(fields...)
	return encode(int64(8+len(head)+bodySize), head)
}

// encode takes numbers of fixed sizes, strings, and bytes that go as they are.
func encode(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, is := field.(string); is {
			field = encode(int32(len(text)), []byte(text))
		}
		var err error
		if data, err = binary.Append(data, binary.BigEndian, field); err != nil {
			panic(err)
		}
	}
	return data
}
