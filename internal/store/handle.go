package store

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// pagesPerHandle are written before a handle is replaced. bbolt keeps a note of each page that it has
// taken from its free list for as long as that is in use, so its memory would grow with the history's file.
var pagesPerHandle int64 = 32 << 10

// longFreeList would cost a new handle more to read than the old one gives back.
var longFreeList = 32 << 10

// A handle is bbolt's hold on a store's file.
type handle struct {
	path string

	// replacing is held for reading by each transaction.
	replacing  sync.RWMutex
	bolt       *bolt.DB
	descriptor *os.File
	// settled is how many pages had been written at the last attempt to replace it.
	settled int64
	// lost is set, for good, if the lock was let go and could not be taken again.
	lost error
}

func (h *handle) view(body func(*bolt.Tx) error) error   { return h.transact((*bolt.DB).View, body) }
func (h *handle) update(body func(*bolt.Tx) error) error { return h.transact((*bolt.DB).Update, body) }

func (h *handle) transact(begin func(*bolt.DB, func(*bolt.Tx) error) error, body func(*bolt.Tx) error) (err error) {
	h.replacing.RLock()
	defer h.replacing.RUnlock()
	if h.lost != nil {
		return h.lost
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer reportDamage(h.path, &err)
	return begin(h.bolt, body)
}

// reportDamage turns into an error the panic, or the fault, with which bbolt meets a damaged page.
func reportDamage(path string, err *error) {
	if cause := recover(); cause != nil {
		*err = corrupt(path, cause)
	}
}

func (h *handle) close() error {
	h.replacing.RLock()
	defer h.replacing.RUnlock()
	return h.bolt.Close()
}

// shed gives back the memory that commits have left behind.
func (h *handle) shed() {
	_ = h.view(func(tx *bolt.Tx) error { dropPages(tx); return nil })
	if !h.replacing.TryLock() {
		return // Nobody waits for a reader: the next commit will try again.
	}
	defer h.replacing.Unlock()
	stats := h.bolt.Stats()
	if stats.FreePageN+stats.PendingPageN > longFreeList {
		return
	}
	if written := stats.TxStats.GetPageCount(); written-h.settled >= pagesPerHandle {
		h.settled = written
		h.replace()
	}
}

// replace opens a duplicate of the descriptor, which is sure to be the same file, and shares its lock.
func (h *handle) replace() {
	fresh, err := openFile(h.path, false, func(string, int, os.FileMode) (*os.File, error) {
		fd, err := unix.FcntlInt(h.descriptor.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(fd), h.path), nil
	})
	if err != nil {
		h.relock() // bbolt unlocks as it fails
		return
	}
	// It unlocks as it closes too, unless its descriptor has gone.
	_, _ = h.descriptor.Close(), h.bolt.Close()
	h.bolt, h.descriptor, h.settled = fresh.bolt, fresh.descriptor, 0
}

func (h *handle) relock() {
	switch err := unix.Flock(int(h.descriptor.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		h.lost = inUse(h.path)
	case err != nil:
		h.lost = fmt.Errorf("the store %s has lost its lock: %w", h.path, err)
	}
}
