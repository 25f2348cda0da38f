package spark

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
)

// A segment is a part of an open file. The zero value is empty.
type segment struct {
	file           *shuffle.File
	offset, length int64
}

func (s segment) reader() io.Reader { return io.NewSectionReader(s.file, s.offset, s.length) }

func (s segment) release() {
	if s.file != nil {
		s.file.Release()
	}
}

// mapFile is the path of one of a map's files. Its data has each reducer's bytes in turn,
// its index has an int64 offset for each and one for the end, and its checksums are an int64 each.
func (e executor) mapFile(b wire.Block, suffix string) string {
	return e.path(fmt.Sprintf("shuffle_%d_%d_0.%s", b.Set, b.Map, suffix))
}

// openBlock keeps no copy of an index: a read from the page cache is cheap, and is never stale after a task's retry.
func (e executor) openBlock(b wire.Block) (segment, error) {
	if b.Cached {
		file, err := e.open(e.path(fmt.Sprintf("rdd_%d_%d", b.Set, b.Map)))
		if err != nil {
			return segment{}, err
		}
		return segment{file, 0, file.Size()}, nil
	}
	ends, err := e.readEntries(e.mapFile(b, "index"), b.From, b.To)
	if err != nil {
		return segment{}, err
	}
	data, err := e.open(e.mapFile(b, "data"))
	if err != nil {
		return segment{}, err
	}
	s := segment{data, ends[0], ends[1] - ends[0]}
	if ends[0] < 0 || ends[1] < ends[0] || ends[1] > data.Size() {
		s.release()
		return segment{}, fmt.Errorf("%s has %d bytes, and its index gives reducer %d those from %d to %d", data.Name(), data.Size(), b.From, ends[0], ends[1])
	}
	return s, nil
}

// open gives the whole path in its error, and so the disk.
func (e executor) open(path string) (*shuffle.File, error) {
	file, err := e.opener.Open(e.files, path)
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		err = &fs.PathError{Op: "open", Path: path, Err: fault.Err}
	}
	return file, err
}

// readEntries takes some of the int64s that make up a file.
func (e executor) readEntries(path string, positions ...int32) ([]int64, error) {
	const size = 8
	file, err := e.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Release()
	entries := make([]int64, len(positions))
	for i, position := range positions {
		var entry [size]byte
		if position < 0 || int64(position) >= file.Size()/size {
			return nil, fmt.Errorf("%s has %d bytes, and so no entry %d", path, file.Size(), position)
		}
		if _, err := file.ReadAt(entry[:], size*int64(position)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		entries[i] = int64(binary.BigEndian.Uint64(entry[:]))
	}
	return entries, nil
}
