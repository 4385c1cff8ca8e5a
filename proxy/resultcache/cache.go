// Package resultcache keeps finished answers, each under the version of the data that it was read from.
package resultcache

import (
	"context"
	"crypto/sha256"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// overhead is about what an entry costs beyond its bytes.
const overhead = 256

// Key is a digest of all that can change an answer, other than the data.
type Key [sha256.Size]byte

// Version reads the present version of a query's data. It is empty if the data has none.
type Version func(context.Context) (string, error)

// Cache is safe for concurrent use.
type Cache struct {
	mu                  sync.Mutex
	capacity, maxResult int64
	size                int64
	entries             *simplelru.LRU[Key, entry]
	fills               map[versioned]*Fill
}

type versioned struct {
	key     Key
	version string
}

// entry has no result if that was too large, so that equal queries do not queue behind each other in vain.
type entry struct {
	version string
	result  []byte
}

func (e entry) size() int64 { return int64(cap(e.result)+len(e.version)) + overhead }

// New returns a cache with no room.
func New() *Cache {
	c := &Cache{fills: map[versioned]*Fill{}}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ Key, e entry) { c.size -= e.size() }) // Only a size below 1 fails.
	return c
}

// Resize bounds the bytes of all entries, and of one.
func (c *Cache) Resize(capacity, maxResult int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.capacity, c.maxResult = capacity, min(maxResult, capacity)
	c.evict()
}

// Size returns the bytes held.
func (c *Cache) Size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}

// Get returns the answer for the data as it is now, waiting for an equal query that is under way.
// Otherwise the caller runs the query, and if fill is not nil it must Store or Abandon it.
func (c *Cache) Get(ctx context.Context, key Key, version Version) (result []byte, fill *Fill) {
	now, err := version(ctx)
	if err != nil || now == "" {
		return nil, nil
	}
	id := versioned{key, now}
	// One wait is the most: if the first run fails, those who waited all run at once.
	for waited := false; ; waited = true {
		c.mu.Lock()
		if found, ok := c.entries.Get(key); ok && found.version == now {
			c.mu.Unlock()
			return found.result, nil
		}
		running := c.fills[id]
		if running == nil {
			fill = &Fill{Limit: c.maxResult, cache: c, id: id, version: version, done: make(chan struct{})}
			c.fills[id] = fill
		}
		c.mu.Unlock()
		if running == nil || waited {
			return nil, fill
		}
		select {
		case <-running.done:
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// Fill is the right to provide one entry. Others wait for it, so its holder must settle
// it before writing to a client, who may be slow.
type Fill struct {
	// Limit is the size of the largest result that is kept.
	Limit int64

	cache   *Cache
	id      versioned
	version Version
	done    chan struct{}
}

// Store keeps a complete and successful result, unless the data changed while it was read.
// The result must not be changed afterwards.
func (f *Fill) Store(ctx context.Context, result []byte) {
	if int64(len(result)) > f.Limit {
		f.TooLarge()
	} else if now, err := f.version(ctx); err != nil || now != f.id.version {
		f.Abandon()
	} else {
		f.settle(&entry{now, result})
	}
}

// TooLarge records that the result passed the limit.
func (f *Fill) TooLarge() { f.settle(&entry{version: f.id.version}) }

// Abandon lets those who wait run the query themselves. It does nothing to a settled or nil fill.
func (f *Fill) Abandon() {
	if f != nil {
		f.settle(nil)
	}
}

func (f *Fill) settle(with *entry) {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fills[f.id] != f {
		return
	}
	delete(c.fills, f.id)
	close(f.done)
	if with != nil {
		c.entries.Remove(f.id.key)
		c.entries.Add(f.id.key, *with)
		c.size += with.size()
		c.evict()
	}
}

func (c *Cache) evict() {
	for c.size > c.capacity {
		c.entries.RemoveOldest()
	}
}
