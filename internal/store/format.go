package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
)

// Format says whose records a store holds, and in which layout.
type Format struct {
	// Name is one word, such as "resourcemanager".
	Name string
	// Version counts from 1, and rises when older code could no longer read the records.
	Version int
}

// String is the mark that a store of this format carries.
func (f Format) String() string { return fmt.Sprintf("%s %d", f.Name, f.Version) }

// Admit refuses the mark of any other format.
func (f Format) Admit(mark string) error {
	var found Format
	switch _, err := fmt.Sscanf(mark, "%s %d", &found.Name, &found.Version); {
	case err != nil:
		return errForeign
	case found.Name != f.Name:
		return fmt.Errorf("it holds %s records, not %s records", found.Name, f.Name)
	case found.Version != f.Version:
		return fmt.Errorf("its format is version %d, and this release of Bobbin reads version %d", found.Version, f.Version)
	}
	return nil
}

var errForeign = errors.New("it is not one of Bobbin's")

var (
	formatBucket = []byte("format")
	formatKey    = []byte("format")
)

// check refuses a store that is marked with another format. A new one has no mark yet.
func (f Format) check(db *DB) (isNew bool, err error) {
	mark, isNew, err := db.readMark()
	if err != nil || isNew {
		return isNew, err
	}
	return false, f.Admit(mark)
}

func (db *DB) readMark() (mark string, isNew bool, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		if first, _ := tx.Cursor().First(); first == nil {
			isNew = true
			return nil
		}
		marks := tx.Bucket(formatBucket)
		if marks == nil || tx.Bucket(recordsBucket) == nil {
			return errForeign
		}
		text, err := Unseal(string(formatKey), marks.Get(formatKey))
		if err != nil {
			return corrupt(db.path, err)
		}
		mark = string(text)
		return nil
	})
	return mark, isNew, err
}

func (f Format) mark(tx *bolt.Tx) error {
	if _, err := tx.CreateBucket(recordsBucket); err != nil {
		return err
	}
	marks, err := tx.CreateBucket(formatBucket)
	if err != nil {
		return err
	}
	return marks.Put(formatKey, Seal(string(formatKey), []byte(f.String())))
}

// DamagedError reports a record that fails its checksum.
type DamagedError struct {
	Key string
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the record %q is damaged: its checksum does not match", e.Key)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key string, value []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(key), castagnoli), castagnoli, value)
}

// Seal puts the checksum, big-endian, before the value.
func Seal(key string, value []byte) []byte {
	sealed := make([]byte, 0, crc32.Size+len(value))
	return append(binary.BigEndian.AppendUint32(sealed, checksum(key, value)), value...)
}

// Unseal returns a copy, since bbolt's bytes die with their transaction.
func Unseal(key string, sealed []byte) ([]byte, error) {
	if len(sealed) < crc32.Size || binary.BigEndian.Uint32(sealed) != checksum(key, sealed[crc32.Size:]) {
		return nil, &DamagedError{key}
	}
	return bytes.Clone(sealed[crc32.Size:]), nil
}
