package spark

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"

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
	return e.path("shuffle_" + strconv.Itoa(int(b.Set)) + "_" + strconv.FormatInt(b.Map, 10) + "_0." + suffix)
}

func (e executor) openBlock(b wire.Block) (segment, error) {
	if b.Cached {
		file, err := e.open(e.path(fmt.Sprintf("rdd_%d_%d", b.Set, b.Map)))
		if err != nil {
			return segment{}, err
		}
		return segment{file, 0, file.Size()}, nil
	}
	start, end, err := e.findBlock(b)
	if err != nil {
		return segment{}, err
	}
	data, err := e.open(e.mapFile(b, "data"))
	if err != nil {
		return segment{}, err
	}
	s := segment{data, start, end - start}
	if start < 0 || end < start || end > data.Size() {
		s.release()
		return segment{}, fmt.Errorf("%s has %d bytes, and its index gives reducer %d those from %d to %d", data.Name(), data.Size(), b.From, start, end)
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

// findBlock reads its ends from the index.
func (e executor) findBlock(b wire.Block) (start, end int64, _ error) {
	index, err := e.open(e.mapFile(b, "index"))
	if err != nil {
		return 0, 0, err
	}
	defer index.Release()
	index.Memorize()
	var ends [2]int64
	if b.To == b.From+1 {
		err = readEntries(index, b.From, ends[:])
	} else {
		err = cmp.Or(readEntries(index, b.From, ends[:1]), readEntries(index, b.To, ends[1:]))
	}
	return ends[0], ends[1], err
}

// readEntries takes a run of the int64s that make up a file.
func readEntries(file *shuffle.File, first int32, entries []int64) error {
	const size = 8
	if held := file.Size() / size; first < 0 {
		return fmt.Errorf("%s has no entry %d", file.Name(), first)
	} else if int64(first)+int64(len(entries)) > held {
		return fmt.Errorf("%s has %d bytes, and so no entry %d", file.Name(), file.Size(), max(int64(first), held))
	}
	run := make([]byte, size*len(entries))
	if _, err := file.ReadAt(run, size*int64(first)); err != nil {
		return fmt.Errorf("reading %s: %w", file.Name(), err)
	}
	for i := range entries {
		entries[i] = int64(binary.BigEndian.Uint64(run[size*i:]))
	}
	return nil
}
