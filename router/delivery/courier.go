package delivery

import (
	"reflect"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/tail"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// courier delivers one subscription.
type courier struct {
	*Dispatcher
	id    string
	share *share

	// The tail calls a courier with its own lock held, so a courier never
	// calls the tail while it holds mu.
	mu sync.Mutex

	// access is written only by the registry's watcher, which may so read it unlocked.
	access  *subscriptions.Access
	stopped bool
	alarm   *due.Deadline // wakes the courier when a wait is over

	intake
	queue
	outlets
	pace
	turn
	record
}

func newCourier(d *Dispatcher, access *subscriptions.Access) *courier {
	c := &courier{Dispatcher: d, id: access.ID, share: d.shares.of(access.Consumer), access: access}
	c.alarm = d.config.Due.Deadline(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.alarmAt = time.Time{}
		c.advance()
	})
	c.setPace()
	return c
}

func topicOf(access *subscriptions.Access) tail.Topic {
	topic := tail.Topic{Owner: access.Owner, Channel: access.Channel}
	topic.Keys, topic.Keyed = access.Keys()
	return topic
}

// begin starts a courier from its saved progress, which may be nil.
func (c *courier) begin(row *progress) {
	c.mu.Lock()
	c.restore(row)
	// Until the tail has said where its offers begin, the courier is behind.
	c.missed, c.filling = ^uint64(0), true
	c.mu.Unlock()

	from := c.tail.Add(c, topicOf(c.access))

	c.mu.Lock()
	defer c.mu.Unlock()
	c.missed, c.filling = max(from, c.lastOffer), false
	c.backfill(from)
	c.advance()
}

// update puts a changed subscription in force.
func (c *courier) update(access *subscriptions.Access) {
	old, now := c.access, c.config.Due.Now()
	relisten := !access.SameKeys(old)
	if relisten {
		c.tail.Add(c, topicOf(access))
	}
	c.mu.Lock()
	c.access = access
	c.generation++
	c.scopeVersion = max(c.scopeVersion, access.Grant.Scope)
	if !subscriptions.SameOutlet(old.Subscription, access.Subscription) {
		c.retireOutlet()
	}
	// With another sink, or after a pause, past failures say nothing of the next attempt.
	if !reflect.DeepEqual(old.Sink, access.Sink) || !old.Flowing(now) && access.Flowing(now) {
		c.setPace()
		c.retryNow()
	}
	c.advance()
	c.mu.Unlock()

	if relisten {
		c.tail.Remove(c, topicOf(old))
	}
	if !access.InForce(now) {
		c.abort()
	}
}

func (c *courier) scopeChanged(added, removed []string) {
	topic := tail.Topic{Owner: c.access.Owner, Channel: c.access.Channel, Keyed: true, Keys: removed}
	c.tail.Remove(c, topic)
	topic.Keys = added
	from := c.tail.Add(c, topic)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.generation++
	c.backfill(from)
	c.advance()
}

// flowing reports whether the courier may read and push.
func (c *courier) flowing(now time.Time) bool {
	return !c.stopped && c.access.Flowing(now) && c.config.Registry.Current() == nil
}

// advance starts whatever can start. Every change of state ends with it.
func (c *courier) advance() {
	now := c.config.Due.Now()
	if !c.flowing(now) {
		return
	}
	if now.Before(c.readAt) {
		c.wakeAt(c.readAt)
	}
	if !c.filling && c.nextErrand(now) != nil {
		c.filling = true
		c.goroutines.Go(c.fill)
	}
	for a := c.nextAttempt(now); a != nil; a = c.nextAttempt(now) {
		c.goroutines.Go(func() { c.work(a) })
	}
}

// stop lets nothing new begin.
func (c *courier) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.alarm.Cancel()
	for _, l := range c.lanes {
		l.retry.Cancel()
	}
}

// dismiss ends a courier for good.
func (c *courier) dismiss() {
	c.stop()
	c.abort()
	c.tail.Remove(c, topicOf(c.access))
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dismissed {
		c.share.held.Add(-int64(c.held))
	}
	c.dismissed = true
}
