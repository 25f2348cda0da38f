package localize

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const indexKeys = "cache/"

// No name has a colon in it, as no user's has.
func indexKey(name, disk string) string { return indexKeys + name + ":" + disk }

func (c *Cache) record(key string) (*records.CachedCopy, error) {
	value, err := c.options.DB.Get(key)
	if err != nil {
		return nil, err
	}
	record := &records.CachedCopy{}
	return record, proto.Unmarshal(value, record)
}

func usedNow(key string, bytes int64) store.Change {
	value, _ := proto.Marshal(&records.CachedCopy{Bytes: bytes, UsedNanos: time.Now().UnixNano()}) // numbers always encode
	return store.Put(key, value)
}

// Names returns what to hold for these resources. They stay valid across restarts.
func (c *Cache) Names(client Client, resources map[string]yarn.LocalResource) (names []string) {
	for _, resource := range resources {
		if r := c.request(client, resource); r.shared {
			names = append(names, r.name)
		}
	}
	return names
}

// Hold keeps resources from being evicted until they are released as often.
func (c *Cache) Hold(names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		c.held[name]++
	}
}

// Release undoes a Hold. The last one dates the resource's use.
func (c *Cache) Release(names []string) {
	for _, name := range names {
		c.mu.Lock()
		if c.held[name] == 1 {
			c.mu.Unlock()
			c.touch(name)
			c.mu.Lock()
		}
		if c.held[name]--; c.held[name] == 0 {
			delete(c.held, name)
		}
		c.mu.Unlock()
	}
}

func (c *Cache) touch(name string) {
	for _, disk := range c.options.Disks {
		key := indexKey(name, disk)
		if record, err := c.record(key); err == nil {
			c.options.Journal.Append(usedNow(key, record.Bytes))
		}
	}
}

func (c *Cache) isHeld(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held[name] > 0
}
