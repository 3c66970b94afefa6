package eventlog

import (
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// These bound a partition's cache, in stored bytes. Decoded and with its
	// views, an entry takes about four times as much. The audit trail has few readers.
	cacheBytes      = 4 << 20
	auditCacheBytes = 1 << 20

	// cacheLife is how long a cache is kept to which nothing is added.
	cacheLife = 5 * time.Second
)

// cache holds the entries that were last appended or loaded, so that readers
// near each other decode an entry once and share its views.
type cache struct {
	limit int

	mu      sync.RWMutex
	entries map[uint64]*subscriptions.Entry
	order   []uint64 // oldest first
	bytes   int
	addedAt time.Time

	// The largest addition of the last second gets room of its own, or the next
	// would push a document out before the tail has had it.
	largest   int
	largestAt time.Time
}

func (c *cache) add(entries []*subscriptions.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[uint64]*subscriptions.Entry{}
	}
	if c.addedAt = time.Now(); c.addedAt.Sub(c.largestAt) > time.Second {
		c.largest = 0
	}
	for c.bytes > c.limit+c.largest {
		c.bytes -= c.entries[c.order[0]].Size
		delete(c.entries, c.order[0])
		c.order = c.order[1:]
	}
	before := c.bytes
	for _, e := range entries {
		if c.entries[e.Seq] == nil {
			c.entries[e.Seq], c.order, c.bytes = e, append(c.order, e.Seq), c.bytes+e.Size
		}
	}
	if added := c.bytes - before; added > c.largest {
		c.largest, c.largestAt = added, c.addedAt
	}
}

// stale reports whether the readers have had their time with what is cached.
func (c *cache) stale() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return time.Since(c.addedAt) > cacheLife
}

// has reports whether an entry is cached.
func (c *cache) has(seq uint64) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[seq] != nil
}

// run returns the entries from one sequence to another, up to the first that
// is not cached.
func (c *cache) run(from, to uint64) []*subscriptions.Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var entries []*subscriptions.Entry
	for seq := from; seq <= to; seq++ {
		e := c.entries[seq]
		if e == nil {
			break
		}
		entries = append(entries, e)
	}
	return entries
}
