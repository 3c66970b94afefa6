package approval

import (
	"cmp"
	"context"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// These are the steps of a request, for subscriptions that span two routers.

// Submit puts a new request that came through a peer before its owner.
func (s *Service) Submit(ctx context.Context, sub *subscriptions.Subscription) error {
	if err := cmp.Or(CheckRequest(sub), s.aim(sub, sub.Channel), s.CheckQuotas(sub)); err != nil {
		return err
	}
	if _, err := s.config.EventLog.Partitions[sub.Partition].Locate(ctx, "start", sub.Start); err != nil {
		return err
	}
	sub.Facts = s.facts(ctx, sub)
	return s.create(ctx, sub, func() error { return s.ask(ctx, sub) })
}

// Resubmit changes an active subscription, and puts it before its owner again.
func (s *Service) Resubmit(ctx context.Context, known *subscriptions.Subscription, change func(*subscriptions.Subscription)) error {
	facts := s.facts(ctx, known)
	defer s.registry.Owners.Take(known.Owner)()
	_, err := s.update(ctx, known.ID, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require("change", s.now(), wire.Active); err != nil {
			return false, err
		}
		change(sub)
		sub.Facts = facts
		return true, s.ask(ctx, sub)
	})
	return err
}

// CheckRequest refuses a purpose or identifiers that no request may have.
func CheckRequest(sub *subscriptions.Subscription) error {
	return cmp.Or(checkText("purpose", sub.Purpose), checkRequested(sub.Requested))
}
