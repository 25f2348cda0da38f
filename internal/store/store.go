// Package store keeps a daemon's records: ordered keys, atomic batches and paged scans.
//
// A batch that Commit has returned from survives a crash whole, and one that it has
// not is whole or absent. Every value is stored behind a CRC-32C of its key and itself,
// because bbolt checks no page: damage to a value costs one record, and is reported by its
// key. Damage to a page's structure is ErrCorrupt, for whatever needs that page.
// A store states whose it is and its format version, and one that the caller cannot
// read is refused untouched.
//
// No transaction stays open while a caller's code runs, so a slow reader never delays a commit.
// The exception is a copy for another process, which has a deadline: see Share.
// What has been read does not stay in the process's memory, however large the store.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

const (
	// lockWait outlasts a predecessor that is just exiting.
	lockWait = 2 * time.Second
	// mapSize is address space, not memory. Growing the map would make a commit wait for readers.
	mapSize = 1 << 30
	// fill is how full a page is left when it is split. Keys mostly come in order, so little room is needed for later ones.
	fill = 0.9
	// A scan reads this many records or bytes in one transaction, whichever comes first.
	pageRecords = 256
	pageBytes   = 1 << 20
)

var (
	recordsBucket = []byte("records")
	asideBucket   = []byte("damaged") // see SetAside
)

// ErrNotFound means that a key has no record.
var ErrNotFound = errors.New("no such record")

// ErrUnavailable means that a store on other machines gave no answer. It may at the next try.
var ErrUnavailable = errors.New("unavailable")

// ErrCorrupt means damage beyond one record, which only Salvage mends.
var ErrCorrupt = errors.New("damaged")

// ErrInUse means that another process has a store's file open.
var ErrInUse = errors.New("in use by another process")

// Reader reads records, as a DB does.
type Reader interface {
	Get(key string) ([]byte, error)
	Scan(prefix string) iter.Seq2[Record, error]
	LastKey(prefix string) (string, error)
}

// Store is a DB, or what package etcd makes of a cluster.
type Store interface {
	Reader
	Committer
	// Check returns why the store cannot be relied on, as far as that is known without a write.
	Check() error
	Close() error
}

// DB is an embedded store. It is safe for concurrent use.
type DB struct {
	handle
	file os.FileInfo
	gets atomic.Uint32
	// stopSharing is nil unless Share was called.
	stopSharing func()
}

// Record is a key and its value.
type Record struct {
	Key   string
	Value []byte
}

// Open opens the store at path, or creates it. It and its directory are made private to their owner.
// It refuses a file or directory that another user controls.
func Open(path string, format Format) (*DB, error) {
	if err := safedir.MakePrivate(filepath.Dir(path)); err != nil {
		return nil, fmt.Errorf("the state directory (bobbin.state.dir): %w", err)
	}
	db, err := openFile(path, false, safedir.OpenFile)
	if err != nil {
		return nil, err
	}
	isNew, err := format.check(db)
	if isNew {
		err = db.update(format.mark)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store %s: %w", path, err), db.Close())
	}
	return db, nil
}

func openFile(path string, readOnly bool, open func(string, int, os.FileMode) (*os.File, error)) (_ *DB, err error) {
	var file *os.File
	defer func() {
		if errors.Is(err, ErrCorrupt) { // after a panic, bbolt still has the file locked and mapped
			_, _ = unix.Flock(int(file.Fd()), unix.LOCK_UN), file.Close()
		}
	}()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer reportDamage(path, &err)
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout: lockWait, InitialMmapSize: mapSize, ReadOnly: readOnly,
		OpenFile: func(path string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = open(path, flag, mode)
			return file, err
		},
	})
	_, fromKernel := errors.AsType[unix.Errno](err)
	switch {
	case err == nil:
		opened, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
		return &DB{handle: handle{path: path, bolt: db, descriptor: file}, file: opened}, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, inUse(path)
	case file == nil, fromKernel, errors.Is(err, bolterrors.ErrVersionMismatch):
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	default:
		return nil, corrupt(path, err)
	}
}

func inUse(path string) error { return fmt.Errorf("the store %s is %w", path, ErrInUse) }

func corrupt(path string, cause any) error {
	return fmt.Errorf("the store %s is %w: %v", path, ErrCorrupt, cause)
}

// Check fails once the file has been removed, replaced or unmounted. Commits would go on working, and the next start would not find them.
func (db *DB) Check() error {
	found, err := os.Stat(db.path)
	if err == nil && !os.SameFile(found, db.file) {
		err = errors.New("another file is in its place")
	}
	if err != nil {
		return fmt.Errorf("the store %s is gone: %w", db.path, err)
	}
	db.replacing.RLock()
	defer db.replacing.RUnlock()
	return db.lost
}

// Close releases the store's file.
func (db *DB) Close() error {
	if db.stopSharing != nil {
		db.stopSharing()
	}
	return db.close()
}

// Get returns a key's value, ErrNotFound or a *DamagedError.
func (db *DB) Get(key string) (value []byte, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		if db.gets.Add(1)%getsPerDrop == 0 {
			defer dropPages(tx)
		}
		sealed := tx.Bucket(recordsBucket).Get([]byte(key))
		if sealed == nil {
			return fmt.Errorf("%s: %w", key, ErrNotFound)
		}
		value, err = Unseal(key, sealed)
		return err
	})
	return value, err
}

// Scan yields the records under a prefix in key order, a page at a time. It is not a
// snapshot: it may or may not see what is committed meanwhile, by the loop's body too.
// A damaged record is yielded as its key with a *DamagedError, and the scan goes on.
func (db *DB) Scan(prefix string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for from := prefix; ; {
			page, err := db.page(prefix, from)
			if err != nil {
				yield(Record{}, err)
				return
			}
			if len(page) == 0 {
				return
			}
			for _, entry := range page {
				if !yield(entry.Record, entry.damage) {
					return
				}
			}
			from = page[len(page)-1].Key + "\x00"
		}
	}
}

// FirstKey is the least key that is not before from, or "" if there is none.
func (db *DB) FirstKey(from string) (first string, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		key, _ := tx.Bucket(recordsBucket).Cursor().Seek([]byte(from))
		first = string(key)
		return nil
	})
	return first, err
}

// LastKey is the greatest key under a prefix, or "" if there is none.
func (db *DB) LastKey(prefix string) (last string, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(recordsBucket).Cursor()
		key, _ := cursor.Seek([]byte(prefix + "\xff"))
		if key == nil {
			key, _ = cursor.Last()
		} else {
			key, _ = cursor.Prev()
		}
		if bytes.HasPrefix(key, []byte(prefix)) {
			last = string(key)
		}
		return nil
	})
	return last, err
}

type scanned struct {
	Record
	damage error
}

func (db *DB) page(prefix, from string) (page []scanned, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		defer dropPages(tx)
		defer readAhead(tx)()
		cursor, size := tx.Bucket(recordsBucket).Cursor(), 0
		for key, sealed := cursor.Seek([]byte(from)); key != nil; key, sealed = cursor.Next() {
			if !bytes.HasPrefix(key, []byte(prefix)) {
				// A damaged key must not pass for the end, and hide those after it.
				if next, _ := cursor.Next(); bytes.HasPrefix(next, []byte(prefix)) {
					return corrupt(db.path, "its keys are out of order")
				}
				break
			}
			entry := scanned{Record: Record{Key: string(key)}}
			entry.Value, entry.damage = Unseal(entry.Key, sealed)
			page = append(page, entry)
			if size += len(sealed); len(page) == pageRecords || size >= pageBytes {
				break
			}
		}
		return nil
	})
	return page, err
}

// Commit applies the changes in order, all or none, and returns once they are on disk.
// Each call costs two fsyncs; a Journal shares them among concurrent writers.
func (db *DB) Commit(changes ...Change) error {
	err := db.update(func(tx *bolt.Tx) error {
		records := tx.Bucket(recordsBucket)
		records.FillPercent = fill
		for _, i := range inKeyOrder(changes) {
			change := &changes[i]
			if err := change.apply(records); err != nil {
				return fmt.Errorf("writing %s: %w", change.Key, err)
			}
		}
		return nil
	})
	if err == nil {
		db.shed()
	}
	return err
}

// CommitBatches commits them all as one.
func (db *DB) CommitBatches(batches [][]Change) (durable int, err error) {
	if err := db.Commit(slices.Concat(batches...)...); err != nil {
		return 0, err
	}
	return len(batches), nil
}
