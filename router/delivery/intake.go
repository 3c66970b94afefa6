package delivery

import (
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// maxScan ends an errand that finds little, so that its progress is kept.
	maxScan = 4096

	maxReplays = 100
	readRetry  = time.Second
)

// intake is how entries reach a courier: offered by the tail, or read from the log.
type intake struct {
	// read is the position up to which entries have been taken in. The courier
	// follows the tail unless it has missed an offer beyond that.
	read, missed uint64
	lastOffer    uint64

	offered      []*subscriptions.Entry // taken from the tail, not yet viewed
	offeredBytes int

	replays      []*replay
	scopeVersion uint64          // the last for which a backfill has been planned
	skip         map[uint64]bool // entries beyond read that are parked already

	filling    bool
	replayTurn bool      // replays and catching up take turns
	readAt     time.Time // after a failed read

	// generation changes with the access. That voids a catching up under way,
	// which may have passed entries that only the new access shows.
	generation int
}

// replay is a stretch of the log to deliver again. With Missed it is a
// backfill: only what those changes to the scope made visible.
type replay struct {
	After  uint64                  `json:"after"`
	Until  uint64                  `json:"until"`
	Missed *subscriptions.Versions `json:"missed,omitzero"`
}

func (c *courier) behind() bool { return c.missed > c.read }

// Offer implements tail.Listener.
func (c *courier) Offer(e *subscriptions.Entry) (more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastOffer = max(c.lastOffer, e.Seq); e.Seq <= c.read {
		return true
	}
	c.list()
	if !c.behind() {
		if c.read = e.Seq - 1; c.room() > len(c.offered) && c.offeredBytes < maxLooseBytes && c.flowing(c.config.Due.Now()) {
			c.read, c.offered, c.offeredBytes = e.Seq, append(c.offered, e), c.offeredBytes+e.Size
		}
	}
	if more = c.read == e.Seq; !more {
		c.lastOffer = c.partition.End()
		c.missed = max(c.missed, c.lastOffer)
	}
	if !c.filling {
		c.advance()
	}
	return more
}

// taken is the position up to which the courier has taken in all that it could
// see, given that the tail has come to a position.
func (c *courier) taken(tail uint64) uint64 {
	if c.behind() {
		return c.read
	}
	return max(c.read, tail)
}

// backfill plans to deliver what the scope's latest changes made visible in
// the part of the log that the courier has passed.
func (c *courier) backfill(tail uint64) {
	if c.access.Scope == nil {
		return
	}
	changes := subscriptions.Versions{Since: c.scopeVersion, Until: c.access.Scope.Version()}
	if changes.Until <= changes.Since {
		return
	}
	c.scopeVersion = changes.Until
	c.touch()
	q := eventlog.Missed(c.access, changes, 0, c.taken(tail))
	if q.After >= q.Until {
		return
	}
	// A paused subscription may gather many. One that covers two may repeat a little.
	if n := len(c.replays); n >= maxReplays && c.replays[n-1].Missed != nil {
		changes.Since, q.After = c.replays[n-1].Missed.Since, min(q.After, c.replays[n-1].After)
		c.replays = c.replays[:n-1]
	}
	c.replays = append(c.replays, &replay{After: q.After, Until: q.Until, Missed: &changes})
}

// errand is one step of taking entries in: viewing those that were offered, or
// reading a stretch of the log.
type errand struct {
	access     *subscriptions.Access
	generation int
	room       int

	offered []*subscriptions.Entry
	replay  *replay
	after   uint64

	items []*item
	reach eventlog.Reach
	err   error
}

// nextErrand returns the errand that is most pressing, if any can be run.
// Backfills go first, so that a container's events come in order.
func (c *courier) nextErrand(now time.Time) *errand {
	e := errand{access: c.access, generation: c.generation, room: c.room(), after: c.read}
	canRead := e.room >= c.appetite()/4 && !now.Before(c.readAt)
	switch backfill := slices.IndexFunc(c.replays, func(r *replay) bool { return r.Missed != nil }); {
	case backfill >= 0 && !canRead:
		return nil
	case backfill >= 0:
		e.replay = c.replays[backfill]
	case canRead && len(c.replays) > 0 && (c.replayTurn || !c.behind() && len(c.offered) == 0):
		e.replay = c.replays[0]
	case len(c.offered) > 0:
		e.offered = c.offered
	case !canRead || !c.behind():
		return nil
	}
	if e.replay != nil {
		e.after = e.replay.After
	}
	return new(e)
}

// fill runs errands while there are any, and then helps to deliver.
func (c *courier) fill() {
	c.mu.Lock()
	for {
		now := c.config.Due.Now()
		e := c.nextErrand(now)
		if e == nil || !c.flowing(now) {
			break
		}
		c.advance()
		c.mu.Unlock()
		c.run(e)
		c.mu.Lock()
		c.finish(e)
	}
	c.filling = false
	a := c.carryOn()
	c.mu.Unlock()
	c.work(a)
}

// run takes the views of an errand's entries. Filters may be slow, so it holds
// no lock and is not on the tail's goroutine.
func (c *courier) run(e *errand) {
	scanned, bytes := 0, 0
	visit := func(entry *subscriptions.Entry) bool {
		missed := e.replay == nil || e.replay.Missed == nil || e.access.Scope.Missed(entry, *e.replay.Missed)
		if view := e.access.View(entry); view != nil && missed {
			e.items, bytes = append(e.items, newItem(entry, view, e.access.Ordering)), bytes+entry.Size
		}
		scanned++
		return len(e.items) < e.room && bytes < maxLooseBytes/2 && scanned < maxScan
	}
	if e.offered != nil {
		for _, entry := range e.offered {
			visit(entry)
		}
		return
	}
	if e.err = c.share.readers.Acquire(c.reads, 1); e.err != nil {
		return
	}
	defer c.share.readers.Release(1)
	switch {
	case e.replay == nil:
		e.reach, e.err = c.partition.Read(c.reads, eventlog.For(e.access, e.after, c.partition.End()), visit)
	case e.replay.Missed == nil:
		e.reach, e.err = c.partition.Read(c.reads, eventlog.For(e.access, e.after, e.replay.Until), visit)
	default:
		e.reach, e.err = c.partition.Read(c.reads, eventlog.Missed(e.access, *e.replay.Missed, e.after, e.replay.Until), visit)
	}
}

// finish queues what an errand found.
func (c *courier) finish(e *errand) {
	if catchingUp := e.offered == nil && e.replay == nil; catchingUp && e.generation != c.generation || c.stopped {
		return
	}
	if e.err != nil {
		c.config.Log.Error("a subscription cannot read the log", "subscription", c.id, "error", e.err)
		c.readAt = c.config.Due.Now().Add(readRetry)
		return
	}
	c.replayTurn = e.replay == nil
	switch {
	case e.offered != nil:
		for _, entry := range e.offered {
			c.offeredBytes -= entry.Size
		}
		c.offered = slices.Clone(c.offered[len(e.offered):])
	case e.replay == nil:
		c.read = max(c.read, e.reach.Position)
	default:
		if e.replay.After = e.reach.Position; e.replay.After >= e.replay.Until {
			c.replays = slices.DeleteFunc(c.replays, func(r *replay) bool { return r == e.replay })
		}
		c.touch()
	}
	// A backfill takes whatever is left of the past, and so misses nothing.
	if e.reach.Gap && (e.replay == nil || e.replay.Missed == nil) {
		c.noteGap()
	}
	for _, it := range e.items {
		// No cursor stands behind a replayed item, so it is parked from the start.
		if it.parked = e.replay != nil; it.parked || !c.skip[it.Seq] {
			c.enqueue(it)
		}
	}
	if !c.behind() {
		c.skip = nil
	}
}
