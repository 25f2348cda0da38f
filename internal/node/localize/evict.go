package localize

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
)

// evictionRound is how many of the oldest copies one pass over the index picks out.
const evictionRound = 4096

// An indexed copy is a candidate for eviction.
type indexed struct {
	name, disk  string
	bytes, used int64
}

func leastRecentFirst(a, b indexed) int {
	return cmp.Or(cmp.Compare(a.used, b.used), cmp.Compare(a.name, b.name), cmp.Compare(a.disk, b.disk))
}

// Evict deletes the public and private copies that were used least recently, until
// the rest fit in target bytes or are held. Only one call may run at a time.
func (c *Cache) Evict(ctx context.Context, target int64) error {
	began := time.Now().UnixNano()
	// Each round starts after the last, so a copy that cannot be evicted is passed over.
	for after := (indexed{used: -1}); ; {
		_ = c.options.Journal.Wait(ctx, c.options.Journal.Last()) // a failing store must not keep a full disk full
		if err := ctx.Err(); err != nil {
			return err
		}
		total, oldest, err := c.survey(after)
		if err != nil || total <= target || len(oldest) == 0 {
			return err
		}
		c.evict(ctx, oldest, total-target)
		if after = oldest[len(oldest)-1]; len(oldest) < evictionRound || after.used > began {
			return nil
		}
	}
}

// survey streams the index, passing over the disks that have failed. A damaged
// record counts as the oldest of all.
func (c *Cache) survey(after indexed) (total int64, oldest []indexed, err error) {
	trim := func() {
		slices.SortFunc(oldest, leastRecentFirst)
		oldest = oldest[:min(len(oldest), evictionRound)]
	}
	var record records.CachedCopy
	working := c.options.WorkingDisks()
	for stored, err := range c.options.DB.Scan(indexKeys) {
		if _, damaged := errors.AsType[*store.DamagedError](err); err != nil && !damaged {
			return 0, nil, err
		}
		if err == nil {
			err = proto.Unmarshal(stored.Value, &record)
		}
		if err != nil {
			c.options.Log.Warn("a record of the resource cache is damaged", "key", stored.Key, "error", err)
			record.Reset()
		}
		found := indexed{bytes: record.Bytes, used: record.UsedNanos}
		found.name, found.disk, _ = strings.Cut(strings.TrimPrefix(stored.Key, indexKeys), ":")
		if slices.Contains(c.options.Disks, found.disk) && !slices.Contains(working, found.disk) {
			continue
		}
		total += found.bytes
		if leastRecentFirst(after, found) < 0 && !c.isHeld(found.name) {
			if oldest = append(oldest, found); len(oldest) == 2*evictionRound {
				trim()
			}
		}
	}
	trim()
	return total, oldest, nil
}

// evict frees about excess bytes. A copy is out of the cache for good, even if
// the power fails, before its record or any of its files is deleted.
func (c *Cache) evict(ctx context.Context, oldest []indexed, excess int64) {
	var (
		freed int64
		gone  []indexed
		moved = map[string][]string{} // by disk
	)
	for _, victim := range oldest {
		if freed >= excess || ctx.Err() != nil {
			break
		}
		if !slices.Contains(c.options.Disks, victim.disk) { // no longer the node's to touch
			c.options.Journal.Append(store.Delete(indexKey(victim.name, victim.disk)))
			freed += victim.bytes
			continue
		}
		switch path, err := c.takeOut(ctx, victim); {
		case err != nil:
			c.options.Log.Warn("cannot evict a resource", "error", err)
		case path != "":
			freed, gone, moved[victim.disk] = freed+victim.bytes, append(gone, victim), append(moved[victim.disk], path)
		}
	}
	for disk := range moved {
		if err := withFile(filepath.Join(disk, stagingDir), (*os.File).Sync); err != nil {
			c.options.Log.Warn("cannot sync the eviction of resources", "error", err)
		}
	}
	for _, victim := range gone {
		c.unindex(ctx, victim)
	}
	for _, paths := range moved {
		for _, path := range paths {
			c.remove(path)
		}
	}
	c.options.Log.Info("evicted resources", "count", len(gone), "bytes", freed)
}

// takeOut moves a copy to staging and returns its path there, or "" if it has
// been used since the survey.
func (c *Cache) takeOut(ctx context.Context, victim indexed) (string, error) {
	path, err := c.stagingPath(victim.disk)
	if err != nil {
		return "", err
	}
	done, err := c.copies.Take(ctx, victim.name)
	if err != nil {
		return "", err
	}
	defer done()
	record, err := c.record(indexKey(victim.name, victim.disk))
	if c.isHeld(victim.name) || err == nil && record.UsedNanos != victim.used {
		return "", nil
	}
	return path, moveOut(filepath.Join(victim.disk, victim.name), path)
}

// unindex drops the record of an evicted copy, unless it has been fetched again or is about to be.
func (c *Cache) unindex(ctx context.Context, victim indexed) {
	done, err := c.copies.Take(ctx, victim.name)
	if err != nil {
		return // a record without a copy is harmless
	}
	defer done()
	if _, err := os.Lstat(filepath.Join(victim.disk, victim.name)); err == nil {
		return
	}
	c.mu.Lock() // so that a new download's record follows the deletion
	defer c.mu.Unlock()
	if c.held[victim.name] == 0 {
		c.options.Journal.Append(store.Delete(indexKey(victim.name, victim.disk)))
	}
}
