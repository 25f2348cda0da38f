package store

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// Change is one step of a batch.
type Change struct {
	Op    Op
	Key   string
	Value []byte
}

// Op is what a Change does. The function that makes each says more.
type Op int8

// The operations.
const (
	OpPut Op = iota
	OpDelete
	OpDeletePrefix
	OpSetAside
)

// Put sets a key's value. The caller must not change the value afterwards.
func Put(key string, value []byte) Change { return Change{OpPut, key, value} }

// Delete removes a key, if it is there.
func Delete(key string) Change { return Change{OpDelete, key, nil} }

// DeletePrefix removes every key that starts with prefix.
func DeletePrefix(prefix string) Change { return Change{OpDeletePrefix, prefix, nil} }

// SetAside moves a record, if it is there and damaged or not, to where no read
// or scan meets it. Its bytes stay in the file, in bbolt's bucket "damaged".
func SetAside(key string) Change { return Change{OpSetAside, key, nil} }

func (c Change) size() int { return len(c.Key) + len(c.Value) }

// inKeyOrder gives the changes' indexes in an order that has the same effect and costs less: each finds its
// pages in the processor's cache, and none has to shift the ones after it in a page that has yet to be split.
func inKeyOrder(changes []Change) (order []int) {
	order = make([]int, len(changes))
	start := 0
	for i := range changes {
		order[i] = i
	}
	for i := 0; i <= len(changes); i++ {
		if i == len(changes) || changes[i].Op == OpDeletePrefix {
			slices.SortFunc(order[start:i], func(a, b int) int { return cmp.Or(strings.Compare(changes[a].Key, changes[b].Key), a-b) })
			start = i + 1
		}
	}
	return order
}

func (c Change) apply(records *bolt.Bucket) error {
	key := []byte(c.Key)
	switch c.Op {
	case OpPut:
		return records.Put(key, Seal(c.Key, c.Value))
	case OpDelete:
		return records.Delete(key)
	case OpSetAside:
		sealed := records.Get(key)
		if sealed == nil {
			return nil
		}
		aside, err := records.Tx().CreateBucketIfNotExists(asideBucket)
		if err != nil {
			return err
		}
		return errors.Join(aside.Put(key, bytes.Clone(sealed)), records.Delete(key))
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
