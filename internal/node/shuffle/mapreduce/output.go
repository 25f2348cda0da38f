package mapreduce

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
)

// A map leaves output/ATTEMPT/file.out and its index, each on any disk. The index has three
// int64s for each reducer (offset, raw length, stored length) and then their CRC-32, as one more.
const (
	dataName, indexName   = "file.out", "file.out.index"
	recordSize, crcSize   = 24, 8
	maxReducers, readSize = 1 << 20, 32 << 10
)

// A part is what one map has for one reducer.
type part struct {
	data                *shuffle.File // released, so that a connection holds one at a time however many it asks for
	offset, raw, stored int64
}

func (s *Service) findPart(files shuffle.Files, attempt string, reducer int64) (part, error) {
	if !filepath.IsLocal(attempt) || strings.Contains(attempt, "/") {
		return part{}, errors.New("that is not the id of an attempt")
	}
	index, err := s.opener.Find(files, "output/"+attempt+"/"+indexName)
	if err != nil {
		return part{}, err
	}
	defer index.Release()
	index.Memorize()
	var p part
	if err = index.Vet(checkIndex); err == nil {
		p, err = readRecord(index, index.Size(), reducer)
	}
	if err != nil {
		return part{}, fmt.Errorf("%s: %w", index.Name(), err)
	}
	data, err := s.opener.Find(files, "output/"+attempt+"/"+dataName)
	if err != nil {
		return part{}, err
	}
	defer data.Release()
	if p.data = data; min(p.offset, p.raw, p.stored) < 0 || p.stored > data.Size()-p.offset {
		return part{}, fmt.Errorf("%s has %d bytes, and its index wants %d from %d", data.Name(), data.Size(), p.stored, p.offset)
	}
	return p, nil
}

func checkIndex(index io.ReaderAt, size int64) error {
	records := size - crcSize
	if records < 0 || records%recordSize != 0 || records/recordSize > maxReducers {
		return fmt.Errorf("an index for up to %d reducers cannot have %d bytes", maxReducers, size)
	}
	var stated [crcSize]byte
	sum := crc32.NewIEEE()
	_, sumErr := io.CopyBuffer(sum, io.NewSectionReader(index, 0, records), make([]byte, min(size, readSize)))
	_, statedErr := index.ReadAt(stated[:], records)
	if err := errors.Join(sumErr, statedErr); err != nil {
		return err
	}
	if binary.BigEndian.Uint64(stated[:]) != uint64(sum.Sum32()) {
		return errors.New("its checksum is wrong")
	}
	return nil
}

func readRecord(index io.ReaderAt, size, reducer int64) (part, error) {
	if reducers := (size - crcSize) / recordSize; reducer >= reducers {
		return part{}, fmt.Errorf("it has no reducer %d, but only %d", reducer, reducers)
	}
	var record [recordSize]byte
	if _, err := index.ReadAt(record[:], reducer*recordSize); err != nil {
		return part{}, err
	}
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(record[8*i:])) }
	return part{offset: field(0), raw: field(1), stored: field(2)}, nil
}

func (s *Service) sendPart(conn *shuffle.Conn, head []byte, p part) error {
	data, err := s.opener.Again(p.data)
	if err != nil {
		return err
	}
	defer data.Release()
	return conn.Send(head, data, p.offset, p.stored)
}
