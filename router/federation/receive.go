package federation

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// markEvery is how much of a mirror's latest traffic is checked for repeats
	// after an outage. A crash makes the owner's router repeat far less.
	markEvery = 10 * time.Second

	// longOutage is well within the log's duplicate window.
	longOutage = 12 * time.Hour

	callReceive = "federation.deliver"
)

// Receive stores a batch from the owner's router, all or nothing, and returns once it is on disk.
func (s *Service) Receive(ctx context.Context, caller authz.Caller, id string, body io.Reader) error {
	sub := s.rows.Get(id)
	if sub == nil || sub.Mirror == nil || sub.Mirror.Peer != caller.Peer || sub.Ended() || sub.Sink.Type == "" {
		return problem.NotFound.New("no such subscription awaits notifications from the calling router")
	}
	p, err := s.trusted(caller.Peer, sub.Mirror.Owner)
	if err != nil {
		s.config.Trail.Count(callReceive, string(authz.RuleMandate))
		return err
	}
	batch, err := p.readBatch(ctx, sub, body)
	if problem.KindOf(err) == problem.Invalid {
		s.config.Trail.Count(callReceive, "a batch from router "+p.Name+" must be well-formed and sealed")
	}
	if err != nil {
		return err
	}
	if batch, err = s.dropOldRepeats(ctx, sub, batch); err != nil || len(batch) == 0 {
		return err
	}
	end := s.config.EventLog.Partitions[sub.Partition].End()
	if err := s.config.Publisher.Mirror(ctx, sub, p.described.Load().ID, batch); err != nil {
		return err
	}
	return s.mark(ctx, id, end)
}

// dropOldRepeats does what the log no longer can after a long outage. The peer
// sends in order, so what it repeats is what the mirror was given last.
func (s *Service) dropOldRepeats(ctx context.Context, sub *subscriptions.Subscription, batch []*notification.Relayed) ([]*notification.Relayed, error) {
	if s.now().Sub(sub.Mirror.MarkedAt) < longOutage {
		return batch, nil
	}
	held := map[string]bool{}
	for _, relayed := range batch {
		held[relayed.Notification.ID] = false
	}
	partition := s.config.EventLog.Partitions[sub.Partition]
	q := eventlog.Query{After: sub.Mirror.Recent, Until: eventlog.ToLatest, Owner: sub.Owner, Channel: sub.Channel}
	_, err := partition.Read(ctx, q, func(e *subscriptions.Entry) bool {
		if _, sent := held[e.ID]; sent && e.ChannelID == sub.ChannelID {
			held[e.ID] = true
		}
		return true
	})
	return slices.DeleteFunc(batch, func(r *notification.Relayed) bool { return held[r.Notification.ID] }), err
}

// mark notes now and then where the log ended before a batch was stored.
func (s *Service) mark(ctx context.Context, id string, end uint64) error {
	return s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) {
		m, now := sub.Mirror, s.now()
		due := now.Sub(m.MarkedAt) >= markEvery
		m.Recent, m.Marked, m.MarkedAt = m.Marked, end, now
		return due, nil
	})
}
