package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

// Salvage replaces a store that has failed with ErrCorrupt by one with the records
// that can still be read: those before the first damaged page and after the last.
// The old file is kept under the name that it returns, in place of any earlier one.
// The store must be closed. A crash leaves either the old store or the whole new one.
func Salvage(path string, format Format) (kept string, records int, err error) {
	kept, next := path+".damaged", path+".new"
	old, err := openFile(path, true, safedir.OpenFile)
	if err == nil {
		defer old.Close() //nolint:errcheck // only read
		_, err = format.check(old)
	}
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return "", 0, err
	}
	readable := err == nil // records of an unknown format are not taken for ours

	if err := removeIfThere(next); err != nil {
		return "", 0, err
	}
	db, err := Open(next, format)
	if err != nil {
		return "", 0, err
	}
	if readable {
		records, err = old.copyTo(db)
	}
	if err := errors.Join(err, db.Close(), removeIfThere(kept)); err != nil {
		return "", 0, err
	}
	if err := os.Link(path, kept); err != nil {
		return "", 0, err
	}
	return kept, records, Rename(next, path)
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// copyTo reads from both ends, as a cursor cannot step over a damaged page.
func (db *DB) copyTo(target *DB) (copied int, err error) {
	var (
		batch []Change
		size  int
	)
	flush := func(tx *bolt.Tx) error {
		dropPages(tx)
		err := target.Commit(batch...)
		copied, batch, size = copied+len(batch), nil, 0
		return err
	}
	// walk returns the last sound key that it met. direction is how each compares with the one before.
	walk := func(first, step func(*bolt.Cursor) (key, sealed []byte), direction int, until []byte) (last []byte, err error) {
		err = db.view(func(tx *bolt.Tx) error {
			cursor := tx.Bucket(recordsBucket).Cursor()
			for key, sealed := first(cursor); key != nil; key, sealed = step(cursor) {
				value, damage := Unseal(string(key), sealed)
				if damage != nil {
					continue
				}
				if bytes.Equal(key, until) || last != nil && bytes.Compare(key, last) != direction {
					break
				}
				last, batch = bytes.Clone(key), append(batch, Put(string(key), value))
				if size += len(key) + len(value); size >= pageBytes {
					if err := flush(tx); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if errors.Is(err, ErrCorrupt) {
			err = nil
		}
		return last, err
	}
	reached, err := walk((*bolt.Cursor).First, (*bolt.Cursor).Next, +1, nil)
	if err == nil {
		_, err = walk((*bolt.Cursor).Last, (*bolt.Cursor).Prev, -1, reached)
	}
	if err == nil {
		err = db.view(flush)
	}
	return copied, err
}
