package delivery

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// A courier holds this many entries in memory, or more if it sends batches.
	maxLoose      = 512
	maxLooseBytes = 8 << 20

	// It holds this many, or one batch, for a sink that has yet to take any, or that is down.
	onTrial = 32

	// maxHeld bounds the items in all, parked ones too. Past it the cursor waits.
	maxHeld = 10_000
)

// reference is the saved form of an item.
type reference struct {
	Seq      uint64    `json:"seq"`
	Key      uint64    `json:"key"` // of its lane
	Size     int       `json:"size"`
	Attempts int       `json:"attempts,omitzero"`
	Failing  time.Time `json:"failing,omitzero"` // since the first failure
	Due      time.Time `json:"due,omitzero"`
}

// item is a notification that awaits delivery.
type item struct {
	reference
	entry *subscriptions.Entry // nil if it must be read again

	// parked items are saved by reference, so the cursor may pass them.
	parked bool

	next *item
}

func newItem(e *subscriptions.Entry, view *subscriptions.View, ordering wire.Ordering) *item {
	it := &item{reference: reference{Seq: e.Seq, Size: e.Size}, entry: e}
	switch ordering {
	case wire.OrderBySubject:
		it.Key = xxhash.Sum64String(view.OrderKey())
	case wire.Unordered:
		it.Key = e.Seq
	}
	return it
}

// lane holds the items with one ordering key. At any time it is ready, in an
// attempt, or waiting for the retry of its first item.
type lane struct {
	key         uint64
	first, last *item
	retry       *due.Deadline
	waiting     bool
}

// queue is the items of one courier.
type queue struct {
	lanes map[uint64]*lane

	// Ready lanes, by whether their first item has failed before.
	ready [2][]*lane

	held, loose, looseBytes int // loose items have their entry in memory
}

// The two kinds of ready lane.
const (
	fresh = iota
	retried
)

func (l *lane) kind() int { return min(l.first.Attempts, retried) }

func (c *courier) capacity() int { return max(maxLoose, 4*c.access.Sink.Batch) }

// appetite is how much of its capacity the courier has use for.
func (c *courier) appetite() int {
	if c.lastSuccess.IsZero() || c.breakerOpen() {
		return max(onTrial, c.access.Sink.Batch)
	}
	return c.capacity()
}

// room is the number of entries that the courier can take in.
func (c *courier) room() int {
	if c.looseBytes >= maxLooseBytes {
		return 0
	}
	limit := maxHeld
	// Where nothing can overtake a failure, the backlog had better stay in the log.
	if c.breakerOpen() || c.access.Ordering == wire.OrderStrictly {
		limit = c.capacity()
	}
	if c.share.held.Load() >= maxShared {
		limit = c.appetite()
	}
	return min(c.appetite()-c.loose, limit-c.held)
}

func (c *courier) enqueue(it *item) {
	c.list()
	if c.count(1); it.entry != nil {
		c.loose, c.looseBytes = c.loose+1, c.looseBytes+it.Size
	}
	if l := c.lanes[it.Key]; l != nil {
		l.last.next, l.last = it, it
		if l.first.Attempts > 0 {
			c.park(it)
		}
		return
	}
	if c.lanes == nil {
		c.lanes = map[uint64]*lane{}
	}
	l := &lane{key: it.Key, first: it, last: it}
	c.lanes[it.Key] = l
	c.schedule(l)
}

// schedule makes a lane ready, at once or when its first item is due.
func (c *courier) schedule(l *lane) {
	switch {
	case l.first == nil:
		delete(c.lanes, l.key)
	case l.first.Due.IsZero():
		c.makeReady(l)
	case !c.stopped:
		if l.waiting = true; l.retry == nil {
			l.retry = c.config.Due.Deadline(func() { c.fallDue(l) })
		}
		l.retry.Set(l.first.Due)
	}
}

func (c *courier) makeReady(l *lane) {
	l.waiting, l.first.Due = false, time.Time{}
	c.ready[l.kind()] = append(c.ready[l.kind()], l)
}

func (c *courier) fallDue(l *lane) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.waiting {
		c.makeReady(l)
		c.advance()
	}
}

// retryNow ends every lane's wait.
func (c *courier) retryNow() {
	for _, l := range c.lanes {
		if l.waiting {
			l.retry.Cancel()
			c.makeReady(l)
		}
	}
}

// park keeps only the reference to an item.
func (c *courier) park(it *item) {
	c.letGo(it)
	it.parked = true
	c.touch()
}

func (c *courier) letGo(it *item) {
	if it.entry != nil {
		c.loose, c.looseBytes, it.entry = c.loose-1, c.looseBytes-it.Size, nil
	}
}

// shed lets go of the entries that a sink which is down would only keep in memory.
func (c *courier) shed() {
	if c.loose > c.appetite() {
		for it := range c.items {
			c.letGo(it)
		}
	}
}

// parkAll lets a stopped courier's cursor pass all that it has taken in.
func (c *courier) parkAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for it := range c.items {
		c.park(it)
	}
	if c.lastSuccess != c.savedSuccess {
		c.touch()
	}
}

// removeFirst takes the first item off a lane that is in an attempt.
func (c *courier) removeFirst(l *lane) {
	it := l.first
	if c.letGo(it); it.parked {
		c.touch()
	}
	l.first = it.next
	c.count(-1)
}

// items yields every item, each lane's in order.
func (q *queue) items(yield func(*item) bool) {
	for _, l := range q.lanes {
		for it := l.first; it != nil; it = it.next {
			if !yield(it) {
				return
			}
		}
	}
}
