package store

import (
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// Every page that bbolt reads through its mapping, and the neighbours that the
// kernel maps with it, count as the process's memory until they are dropped.
// They stay in the page cache, so mapping one again costs no I/O.
const (
	dropPages = unix.MADV_DONTNEED
	// getsPerDrop spreads the cost of a drop, which is that of many small reads.
	getsPerDrop = 16
)

// advise applies to the whole file. It takes a transaction, as that keeps the mapping in place.
func advise(tx *bolt.Tx, advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), advice) // only advice
}
