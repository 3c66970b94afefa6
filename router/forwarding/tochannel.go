package forwarding

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// toChannel carries to a channel on this router, by publishing as the rule's party.
type toChannel struct {
	service *Service
	life    context.Context
	party   string
	to      *destination

	// storing is held for reading while a batch is appended, so that Close can
	// wait for that. It must not wait for the whole publish: that may create a
	// channel, and changes of state wait for Close.
	storing sync.RWMutex
	closed  bool

	recalling sync.Mutex
	since     time.Time // zero until the channel has been read
	copies    []uint64  // sorted hashes of the ids that the party has forwarded there since
}

func (c *toChannel) Close() {
	c.storing.Lock()
	defer c.storing.Unlock()
	c.closed = true
}

func (c *toChannel) commit(store func() error) error {
	c.storing.RLock()
	defer c.storing.RUnlock()
	if c.closed {
		return context.Canceled
	}
	return store()
}

func (c *toChannel) carry(batch []*subscriptions.View) (cuts []wire.Receipt, _ sink.Outcome) {
	events, oldest := make([]*notification.Event, len(batch)), batch[0].Stored()
	for i, view := range batch {
		if events[i] = view.Event(c.party); view.Stored().Before(oldest) {
			oldest = view.Stored()
		}
	}
	copies, err := c.recall(oldest)
	if err != nil {
		return nil, c.service.outcomeOf(err)
	}
	published, err := c.service.publish(c.life, c.party, publish.Publication{
		Owner: c.to.Owner, Channel: c.to.Channel, Events: publish.Just(events...),
		Forwarding: &publish.Forwarding{Commit: c.commit, Stored: func(id string) bool {
			_, found := slices.BinarySearch(copies, xxhash.Sum64String(id))
			return found
		}},
	})
	for i, receipt := range published.Notifications {
		if receipt.Cut != "" {
			cuts = append(cuts, wire.Receipt{ID: batch[i].ID(), Cut: receipt.Cut})
		}
	}
	return cuts, c.service.outcomeOf(err)
}

// recall returns the copies that a crash may have kept from being noted as
// delivered, if the duplicate window does not reach back to a time. A copy is
// never older than its source.
func (c *toChannel) recall(since time.Time) ([]uint64, error) {
	channel := c.service.registry.Tree.Resolve(c.to.Owner, c.to.Channel)
	if channel.Channel == nil {
		return nil, nil
	}
	partition := c.service.config.EventLog.Partitions[channel.Partition]
	c.recalling.Lock()
	defer c.recalling.Unlock()
	if partition.Recognises(since) {
		c.since, c.copies = time.Time{}, nil
		return nil, nil
	}
	if !c.since.IsZero() && !since.Before(c.since) {
		return c.copies, nil
	}
	since = since.Add(-time.Minute) // batches overtake each other a little
	after, err := partition.Before(c.life, since)
	if err != nil {
		return nil, err
	}
	var copies []uint64
	query := eventlog.Query{After: after, Until: eventlog.ToLatest, Owner: c.to.Owner, Channel: c.to.Channel}
	if _, err := partition.Read(c.life, query, func(e *subscriptions.Entry) bool {
		if e.Origin != "" && e.Publisher == c.party {
			copies = append(copies, xxhash.Sum64String(e.ID))
		}
		return true
	}); err != nil {
		return nil, err
	}
	slices.Sort(copies)
	c.since, c.copies = since, copies
	return copies, nil
}

// publish is the ordinary publish, with what a door would check before it.
func (s *Service) publish(ctx context.Context, party string, pub publish.Publication) (wire.Published, error) {
	if s.registry.Suspended(party) {
		return wire.Published{}, problem.Forbidden.New("the operator has suspended your party")
	}
	if err := s.config.Rates.Allow(party); err != nil {
		return wire.Published{}, err
	}
	return s.config.Publisher.Publish(ctx, authz.Caller{Party: party}, pub)
}

// outcomeOf tells a publish that failed for one of its events from one that
// would have failed with any.
func (s *Service) outcomeOf(err error) sink.Outcome {
	p, known := errors.AsType[*problem.Problem](err)
	switch {
	case err == nil:
		return sink.Outcome{Result: sink.Delivered}
	case !known:
		if !errors.Is(err, context.Canceled) {
			s.config.Log.Error("a rule could not publish", "error", err)
		}
		return sink.Outcome{Result: sink.Unreachable, Cause: "the router failed; its log has the cause"}
	case p.Kind == problem.Invalid, p.Kind == problem.TooLarge, p.Kind == problem.Unsupported:
		return sink.Outcome{Result: sink.Rejected, Cause: p.Detail}
	}
	return sink.Outcome{Result: sink.Unreachable, Cause: p.Detail, RetryAfter: p.RetryAfter}
}
