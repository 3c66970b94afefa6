package delivery

import (
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// maxBatchBytes keeps a batch to what receivers commonly accept.
const maxBatchBytes = 768 << 10

// attempt is one try at delivering the first items of some lanes. First
// attempts, retries and replays are all this.
type attempt struct {
	access *subscriptions.Access
	outlet *outlet
	kind   int
	began  time.Time
	turn   *time.Timer // ends its turn, if it needed one
	parts  []part

	// Most have one part, which then needs no memory of its own.
	part [1]part
	view [1]*subscriptions.View

	outcome sink.Outcome
}

// part is an item in an attempt. Those of one lane are adjacent.
type part struct {
	lane  *lane
	item  *item
	entry *subscriptions.Entry // nil if retention took it
	shown bool                 // the grant still shows it
}

// nextAttempt takes the items for an attempt, if one may start. Only items
// that have not failed share a batch, so that one bad one cannot sink the rest twice.
func (c *courier) nextAttempt(now time.Time) *attempt {
	kind, ok := c.admit(now)
	if !ok {
		return nil
	}
	c.busy++
	a := &attempt{access: c.access, outlet: c.useOutlet(), kind: kind, began: now, turn: c.turnEnds}
	a.parts, c.turnEnds = a.part[:0], nil
	size, bytes := 1, 0
	if kind == fresh {
		size = max(size, c.access.Sink.Batch)
	}
	for len(c.ready[kind]) > 0 && len(a.parts) < size && bytes < maxBatchBytes {
		l := c.ready[kind][0]
		c.ready[kind][0], c.ready[kind] = nil, c.ready[kind][1:]
		for it := l.first; it != nil && len(a.parts) < size && bytes < maxBatchBytes && (it == l.first || it.Attempts == 0); it = it.next {
			a.parts = append(a.parts, part{lane: l, item: it, entry: it.entry})
			bytes += it.Size
		}
	}
	return a
}

// carryOn returns the calling goroutine's next attempt, and starts any others.
func (c *courier) carryOn() (a *attempt) {
	if now := c.config.Due.Now(); c.flowing(now) {
		a = c.nextAttempt(now)
	}
	c.advance()
	return a
}

// work makes attempts until none is left to it.
func (c *courier) work(a *attempt) {
	for a != nil {
		c.send(a)
		c.mu.Lock()
		c.settle(a)
		a = c.carryOn()
		c.mu.Unlock()
	}
}

func (c *courier) send(a *attempt) {
	batch := slices.Grow(a.view[:0], len(a.parts))
	for i := range a.parts {
		p := &a.parts[i]
		if p.entry == nil {
			var err error
			if p.entry, err = c.partition.Entry(c.reads, p.item.Seq); err != nil {
				a.outcome = sink.Outcome{Result: sink.Absent, Cause: "the router cannot read its log"}
				return
			}
		}
		if p.entry == nil {
			continue
		}
		if view := a.access.View(p.entry); view != nil {
			p.shown, batch = true, append(batch, view)
		}
	}
	if len(batch) > 0 {
		a.outcome = a.outlet.Send(batch)
	}
}

// settle is the one place where an item is acknowledged, retried or given up.
func (c *courier) settle(a *attempt) {
	c.busy--
	c.releaseOutlet(a.outlet)
	now, result := c.config.Due.Now(), a.outcome.Result
	sent := result != 0
	void := sent && result != sink.Delivered && (a.outlet.aborted || result == sink.Absent || result == sink.Crowded)
	if result == sink.Delivered {
		c.succeeded(now)
	}
	if result != sink.Failed && result != sink.Unreachable {
		c.share.endEarly(a.turn)
	}
	place := -1 // of the part in the batch
	for i, p := range a.parts {
		if p.shown {
			place++
		}
		// Once one of a lane's items stays, those behind it stay too.
		switch {
		case void || p.lane.first != p.item:
		case p.entry == nil && !c.partition.Erased(p.item.Seq):
			c.noteGap()
			c.removeFirst(p.lane)
		case !p.shown || result == sink.Delivered || result == sink.Refused && place < a.outcome.Taken:
			c.removeFirst(p.lane)
		case result == sink.Refused && place > a.outcome.Taken:
		default:
			c.fail(p, a.outcome, now)
		}
		if i+1 == len(a.parts) || a.parts[i+1].lane != p.lane {
			c.schedule(p.lane)
		}
	}
	// What a sink says after it was replaced or closed is not about the next one.
	if sent && a.outlet == c.current {
		c.tempo.note(now.Sub(a.began))
		c.learn(a.outcome, a.kind, now)
	}
}

// fail records a failed attempt on a lane's first item, and parks the lane or
// makes the item a dead letter.
func (c *courier) fail(p part, outcome sink.Outcome, now time.Time) {
	it := p.lane.first
	if it.Attempts++; it.Attempts == 1 {
		it.Failing = now
	}
	c.noteFailure(it, p.entry, outcome.Cause, now)
	if it.Attempts >= attemptsToTell && c.lastSuccess.Before(it.Failing) {
		c.noteFailing(outcome.Cause)
	}
	last := it.Failing.Add(c.config.RetryFor)
	if (!now.Before(last) || outcome.Result == sink.Refused) && outcome.Result != sink.Gone && c.bury(it, p.entry, outcome.Cause, now) {
		c.removeFirst(p.lane)
		return
	}
	c.retries.Add(1)
	if it.Due = now.Add(c.backoff(it.Attempts, outcome.Result)); now.Before(last) && it.Due.After(last) {
		it.Due = last
	}
	for ; it != nil; it = it.next {
		c.park(it)
	}
}
