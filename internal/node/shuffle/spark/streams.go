package spark

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
)

// A stream is a list of blocks that its connection takes in order. It ends with its last.
type stream struct {
	executor executor
	blocks   []wire.Block
	taken    int
	size     int64 // in memory
}

func (c *session) open(app shuffle.Application, m wire.Open) ([]byte, error) {
	if len(m.Blocks) == 0 {
		return nil, errors.New("the request lists no blocks")
	}
	e, err := c.findExecutor(app, m.Executor)
	if err != nil {
		return nil, err
	}
	s := &stream{executor: e, blocks: m.Blocks}
	// The application's directories take about as much room as the executor's.
	s.size = int64(int(unsafe.Sizeof(*s)) + 2*len(e.Bytes()) + cap(m.Blocks)*int(unsafe.Sizeof(wire.Block{})))
	if c.held+s.size > c.limits.connectionStreams || !c.account.streams.TryAcquire(s.size) {
		return nil, fmt.Errorf("%s has asked this node for too many blocks that it has not yet fetched: lower spark.reducer.maxBlocksInFlightPerAddress", app.ID)
	}
	c.lastStream++
	c.streams[c.lastStream], c.held = s, c.held+s.size
	return m.Answer(c.lastStream), nil
}

// next counts a block as taken even if it cannot be served, since the client has asked for the rest already.
func (c *session) next(fetch wire.Fetch) (segment, error) {
	s := c.streams[fetch.Stream]
	switch {
	case s == nil:
		return segment{}, fmt.Errorf("this connection has no open stream %d", fetch.Stream)
	case int(fetch.Index) != s.taken:
		return segment{}, fmt.Errorf("block %d of stream %d is next, not %d", s.taken, fetch.Stream, fetch.Index)
	}
	if s.taken++; s.taken == len(s.blocks) {
		delete(c.streams, fetch.Stream)
		c.held -= s.size
		c.account.streams.Release(s.size)
	}
	block, err := s.executor.openBlock(s.blocks[fetch.Index])
	if err == nil && !fetch.Fits(block.length) {
		block.release()
		return segment{}, fmt.Errorf("a block of %d bytes cannot be fetched into memory: lower spark.network.maxRemoteBlockSizeFetchToMem", block.length)
	}
	return block, err
}
