package store

import (
	"os"
	"runtime/debug"
	"sync"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// pagesPerHandle are written before a handle is replaced. Until it is closed, bbolt keeps a note of
// every page that it has taken from its free list, so its memory would grow with the history's file.
var pagesPerHandle int64 = 32 << 10

// A handle is bbolt's hold on a store's file.
type handle struct {
	path string

	// replacing is held for reading by each transaction.
	replacing  sync.RWMutex
	bolt       *bolt.DB
	descriptor *os.File
	// settled is how many pages had been written at the last attempt to replace it.
	settled int64
}

func (h *handle) view(body func(*bolt.Tx) error) error   { return h.transact((*bolt.DB).View, body) }
func (h *handle) update(body func(*bolt.Tx) error) error { return h.transact((*bolt.DB).Update, body) }

func (h *handle) transact(begin func(*bolt.DB, func(*bolt.Tx) error) error, body func(*bolt.Tx) error) (err error) {
	h.replacing.RLock()
	defer h.replacing.RUnlock()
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

// shed gives back the memory that commits have left behind. Only memory is lost if it cannot.
func (h *handle) shed() {
	_ = h.view(func(tx *bolt.Tx) error { dropPages(tx); return nil })
	if !h.replacing.TryLock() {
		return // Nobody waits for a reader: the next commit will try again.
	}
	defer h.replacing.Unlock()
	stats := h.bolt.Stats().TxStats
	if written := stats.GetPageCount(); written-h.settled >= pagesPerHandle {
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
		_ = flock(h.descriptor, unix.LOCK_EX) // bbolt unlocks as it fails
		return
	}
	// It unlocks as it closes too, unless its descriptor has gone.
	_, _ = h.descriptor.Close(), h.bolt.Close()
	h.bolt, h.descriptor, h.settled = fresh.bolt, fresh.descriptor, 0
}
