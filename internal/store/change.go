package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// Change is one step of a batch.
type Change struct {
	kind  changeKind
	key   string
	value []byte
}

type changeKind int8

const (
	put changeKind = iota
	deleteKey
	deletePrefix
)

// Put sets a key's value. The caller must not change the value afterwards.
func Put(key string, value []byte) Change { return Change{put, key, value} }

// Delete removes a key, if it is there.
func Delete(key string) Change { return Change{deleteKey, key, nil} }

// DeletePrefix removes every key that starts with prefix.
func DeletePrefix(prefix string) Change { return Change{deletePrefix, prefix, nil} }

func (c Change) size() int { return len(c.key) + len(c.value) }

func (c Change) apply(records *bolt.Bucket) error {
	key := []byte(c.key)
	switch c.kind {
	case put:
		return records.Put(key, seal(c.key, c.value))
	case deleteKey:
		return records.Delete(key)
	default:
		// Deleting under a bbolt cursor can make it skip a key, so collect first.
		var doomed [][]byte
		cursor := records.Cursor()
		for found, _ := cursor.Seek(key); found != nil && bytes.HasPrefix(found, key); found, _ = cursor.Next() {
			doomed = append(doomed, found)
		}
		for _, found := range doomed {
			if err := records.Delete(found); err != nil {
				return err
			}
		}
		return nil
	}
}
