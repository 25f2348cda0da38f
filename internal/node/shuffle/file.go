package shuffle

import (
	"bytes"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

const (
	// maxCopy is an index for ten thousand of MapReduce's reducers.
	maxCopy = 256 << 10
	// A file's times are coarse. Once it is this old, any write is sure to change them.
	settled = time.Second
)

// A File is open for reading. Connections share it, and each releases it once.
type File struct {
	place  place
	file   *os.File
	fd     int
	opened state
	users  atomic.Int32
	vetted atomic.Bool
	copied atomic.Pointer[bytes.Reader]

	// These are set if an Opener keeps it.
	expiry *time.Timer
	memory *semaphore.Weighted
}

// A state differs once a file has been written, deleted, moved, replaced or given away.
type state struct {
	regular bool
	owner   uint32
	links   uint64
	size    int64
	changed unix.Timespec
}

func (f *File) stat() (state, error) {
	var s unix.Stat_t
	err := unix.Fstat(f.fd, &s)
	return state{s.Mode&unix.S_IFMT == unix.S_IFREG, s.Uid, uint64(s.Nlink), s.Size, s.Ctim}, os.NewSyscallError("fstat", err) //nolint:unconvert // Nlink is narrower on arm64
}

// Name is the file's absolute path.
func (f *File) Name() string { return f.file.Name() }

// Size is as it was when the file was got.
func (f *File) Size() int64 { return f.opened.size }

// ReadAt makes it an [io.ReaderAt].
func (f *File) ReadAt(into []byte, offset int64) (int, error) {
	if copied := f.copied.Load(); copied != nil {
		return copied.ReadAt(into, offset)
	}
	return f.file.ReadAt(into, offset)
}

// Memorize is for an index. It has reads come from a copy while the file is kept, if there is room for one.
func (f *File) Memorize() {
	if f.copied.Load() != nil || f.memory == nil || f.Size() > maxCopy ||
		time.Since(time.Unix(f.opened.changed.Unix())) < settled || !f.memory.TryAcquire(f.Size()) {
		return
	}
	contents := make([]byte, f.Size())
	if _, err := f.file.ReadAt(contents, 0); err != nil || !f.copied.CompareAndSwap(nil, bytes.NewReader(contents)) {
		f.memory.Release(f.Size()) // the next read meets any fault again
	}
}

// Vet runs a check of the file's contents, unless it has passed already.
func (f *File) Vet(check func(contents io.ReaderAt, size int64) error) error {
	if f.vetted.Load() {
		return nil
	}
	err := check(f, f.Size())
	f.vetted.Store(err == nil)
	return err
}

// Release closes the file if nobody else has it.
func (f *File) Release() {
	if f.users.Add(-1) > 0 {
		return
	}
	if f.copied.Swap(nil) != nil {
		f.memory.Release(f.Size())
	}
	_ = f.file.Close() // only read
}
