package delivery

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// LagPatience is the longest that one backlog is counted.
	LagPatience   = 250 * time.Millisecond
	quickPatience = 50 * time.Millisecond

	// holderPatience is how long a call waits for the node that delivers.
	holderPatience = 2 * time.Second
)

// Patience is how long a call counts in all, given how long it usually does.
func Patience(in wire.Counting, usual time.Duration) time.Duration {
	if in.Quick {
		return quickPatience
	}
	return usual
}

// Health returns how a subscription's pushes fare, or nil if it has none.
func (s *Service) Health(ctx context.Context, caller authz.Caller, id string) *wire.Delivery {
	return s.HealthWithin(ctx, caller, id, LagPatience)
}

// HealthWithin is Health that counts the backlog for no longer than patience.
func (s *Service) HealthWithin(ctx context.Context, caller authz.Caller, id string, patience time.Duration) *wire.Delivery {
	h, err := s.holder(caller, id, registry.Either)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, holderPatience)
	defer cancel()
	health, err := h.health(ctx, about[nanoseconds]{ID: id, Party: caller.Party, In: nanoseconds(min(patience, LagPatience))})
	if err != nil && problem.KindOf(err) >= problem.Internal {
		return &wire.Delivery{LagIsPartial: true, Waiting: "delivery is moving to another of the router's nodes"}
	}
	return health
}

// Glance gives subscriptions their health, with no backlog counted, for as long as a quick call may take.
func (s *Service) Glance(ctx context.Context, caller authz.Caller, list []wire.Subscription) {
	ctx, cancel := context.WithTimeout(ctx, quickPatience)
	defer cancel()
	for i := range list {
		health := s.HealthWithin(ctx, caller, list[i].ID, 0)
		if ctx.Err() != nil {
			return
		}
		list[i].Delivery = health
	}
}

// Drained reports whether a subscription pushes, and has nothing left to push.
// It is for the router's own use, and checks no role.
func (s *Service) Drained(ctx context.Context, id string) bool {
	access := s.Registry.Access(id)
	if access == nil {
		return false
	}
	health := s.Managed().Health(ctx, authz.Caller{Party: access.Owner}, id)
	return health != nil && health.Lag == 0 && health.Replays == 0 && !health.LagIsPartial
}

// measure is health with the backlog in the log counted, as far as a party may know it.
func (c *courier) measure(ctx context.Context, party string, patience time.Duration) *wire.Delivery {
	health, access, oldest, unread := c.health(c.tail.Position())
	if !access.InForce(c.config.Due.Now()) && party != access.Owner {
		// Even a count tells of events that the consumer may not see for now.
		health.Lag, health.LagIsPartial = 0, true
		return health
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if oldest > 0 {
		if e, _ := c.partition.Entry(ctx, oldest); e != nil {
			health.OldestWaiting = e.Stored.UTC()
		}
	}
	counting := access.Uncounted()
	_, err := c.partition.Read(ctx, eventlog.For(access, unread, c.partition.End()), func(e *subscriptions.Entry) bool {
		if counting.View(e) != nil {
			if health.Lag++; health.OldestWaiting.IsZero() {
				health.OldestWaiting = e.Stored.UTC()
			}
		}
		return true
	})
	health.LagIsPartial = err != nil
	return health
}

// health returns what the courier knows, with the sequence of its oldest item
// and the position after which the backlog is still in the log.
func (c *courier) health(tail uint64) (h *wire.Delivery, access *subscriptions.Access, oldest, unread uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pruneDead()
	h = &wire.Delivery{
		Lag: c.held, DeadLetters: len(c.dead), Replays: len(c.replays), LastSuccess: c.lastSuccess.UTC(),
		BreakerOpen: c.breakerOpen(), Failures: c.failures, LastGap: c.lastGap,
	}
	if c.held > 0 && c.config.Due.Now().Before(c.holdUntil.Add(absentPoll)) {
		h.Waiting = c.holdCause
	}
	for it := range c.items {
		if h.Retrying += min(it.Attempts, 1); oldest == 0 || it.Seq < oldest {
			oldest = it.Seq
		}
	}
	if unread = c.taken(tail); len(c.offered) > 0 {
		unread = c.offered[0].Seq - 1
	}
	return h, c.access, oldest, unread
}
