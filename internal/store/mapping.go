package store

import (
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// getsPerDrop spreads the cost of dropPages, which is that of many small reads.
const getsPerDrop = 16

// dropPages unmaps what bbolt has read, and the neighbours that the kernel mapped with it, which
// would otherwise count as the process's memory. They stay in the page cache, so this causes no I/O.
func dropPages(tx *bolt.Tx) { advise(tx, unix.MADV_DONTNEED) }

// readAhead lifts, for a scan, bbolt's advice to fetch each page from the disk by itself.
func readAhead(tx *bolt.Tx) (stop func()) {
	advise(tx, unix.MADV_SEQUENTIAL)
	return func() { advise(tx, unix.MADV_RANDOM) }
}

// advise applies to the whole file. It takes a transaction, as that keeps the mapping in place.
func advise(tx *bolt.Tx, advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), advice) // only advice
}
