package spark

import (
	"fmt"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"io"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
)

// maxDiagnosed bounds the reading that one small request can cause.
const maxDiagnosed = 4 << 30

// checksums are the values of spark.shuffle.checksum.algorithm.
var checksums = map[string]func() hash.Hash32{
	"ADLER32": adler32.New,
	"CRC32":   crc32.NewIEEE,
	"CRC32C":  func() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
}

// diagnose compares three checksums of a block that a reducer could not read: the map's, the disk's now, and the reducer's.
// Spark takes a refusal as an unknown cause.
func (c *session) diagnose(app shuffle.Application, m wire.Diagnose) ([]byte, error) {
	newChecksum, known := checksums[m.Algorithm]
	if !known {
		return m.Answer(wire.UnknownAlgorithm), nil
	}
	e, err := c.findExecutor(app, m.Executor)
	if err != nil {
		return nil, err
	}
	written, err := e.writtenChecksum(m.Block, m.Algorithm)
	if err != nil {
		return nil, err
	}
	block, err := e.openBlock(m.Block)
	if err != nil {
		return nil, err
	}
	defer block.release()
	if block.length > maxDiagnosed {
		return nil, fmt.Errorf("a block of more than %d GiB is not diagnosed", maxDiagnosed>>30)
	}
	stored := newChecksum()
	if _, err := io.Copy(stored, block.reader()); err != nil {
		return nil, err
	}
	switch {
	case written != int64(stored.Sum32()):
		c.complain("a Spark block is damaged on disk", fmt.Errorf("reducer %d's part of %s no longer has its %s", m.Block.From, block.file.Name(), m.Algorithm))
		return m.Answer(wire.DiskIssue), nil
	case written != m.Checksum:
		return m.Answer(wire.NetworkIssue), nil
	}
	return m.Answer(wire.ChecksumsAgree), nil
}

func (e executor) writtenChecksum(b wire.Block, algorithm string) (int64, error) {
	file, err := e.open(e.mapFile(b, "checksum."+algorithm))
	if err != nil {
		return 0, err
	}
	defer file.Release()
	var sum [1]int64
	err = readEntries(file, b.From, sum[:])
	return sum[0], err
}
