package approval

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	defaultOverlap = 24 * time.Hour
	maxOverlap     = 30 * 24 * time.Hour
	maxSecrets     = 5
)

// Subscription returns one of the caller's subscriptions, as owner or consumer.
func (s *Service) Subscription(caller authz.Caller, id string) (wire.Subscription, error) {
	sub, err := s.registry.Subscription(caller.Party, id, registry.Either)
	if err != nil {
		return wire.Subscription{}, err
	}
	return s.describe(sub, caller.Party), nil
}

// Subscriptions lists the caller's subscriptions.
func (s *Service) Subscriptions(caller authz.Caller, q wire.SubscriptionQuery) wire.List[wire.Subscription] {
	return wire.Page(q.Paging, func(yield func(string, wire.Subscription) bool) {
		for id, sub := range s.registry.Subscriptions.From(q.First()) {
			if sub.Owner != caller.Party && sub.Consumer != caller.Party ||
				q.Channel != "" && !channels.Within(sub.Shown().Channel, q.Channel) ||
				registry.Permit(sub, caller.Party, registry.Role(q.Role)) != nil {
				continue
			}
			if (q.Status == "" || s.status(sub) == q.Status) && !yield(id, s.describe(sub, caller.Party)) {
				return
			}
		}
	})
}

// Cancel ends and removes a consumer's subscription.
func (s *Service) Cancel(ctx context.Context, caller authz.Caller, id string) error {
	_, err := s.act(ctx, caller.Party, id, registry.Consumer, func(sub *subscriptions.Subscription) (bool, error) {
		sub.Cancelled, sub.KeepsLog = true, false
		s.end(sub, wire.Closed, subscriptions.Cancelled, caller.Party, "the consumer cancelled it")
		return true, nil
	})
	return err
}

// Pause holds notifications back until the same party resumes.
func (s *Service) Pause(ctx context.Context, caller authz.Caller, id string, in wire.Reason) (wire.Subscription, error) {
	return s.act(ctx, caller.Party, id, registry.Either, func(sub *subscriptions.Subscription) (bool, error) {
		if err := cmp.Or(checkText("reason", in.Reason), sub.Require("pause", s.now(), wire.Active)); err != nil {
			return false, err
		}
		by := subscriptions.HolderOf(caller.Party, sub.Consumer)
		if !sub.Hold(by, cmp.Or(in.Reason, "paused by the "+string(by))) {
			return false, nil
		}
		sub.Tell(subscriptions.Paused, caller.Party, in.Reason, s.now(), sub.Consumer)
		if by == subscriptions.ByOwner {
			return true, s.bar(ctx, sub)
		}
		return true, nil
	})
}

// Resume lifts the caller's pause, and with it a suspension: for a consumer the
// one that its sink asked for, for an owner the one after a restore.
func (s *Service) Resume(ctx context.Context, caller authz.Caller, id string) (wire.Subscription, error) {
	return s.act(ctx, caller.Party, id, registry.Either, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require("resume", s.now(), wire.Active); err != nil {
			return false, err
		}
		if sub.Release(subscriptions.HolderOf(caller.Party, sub.Consumer).Lifts()...) {
			sub.Tell(subscriptions.Resumed, caller.Party, "", s.now(), sub.Consumer)
			return true, nil
		}
		if len(sub.Holds) > 0 {
			return false, problem.Forbidden.New("subscription %s is held by the %s, so you cannot resume it", id, sub.Holds[0].By)
		}
		return false, nil
	})
}

// RotateSecret gives a webhook a new secret. The old ones sign too for a while.
func (s *Service) RotateSecret(ctx context.Context, caller authz.Caller, id string, in wire.Rotation) (wire.Subscription, error) {
	overlap, secret := time.Duration(*cmp.Or(in.Overlap, new(wire.Duration(defaultOverlap)))), webhook.NewSecret()
	d, err := s.act(ctx, caller.Party, id, registry.Consumer, func(sub *subscriptions.Subscription) (bool, error) {
		now := s.now()
		switch err := sub.Require("rotate the secret of", now, wire.Pending, wire.Active); {
		case err != nil:
			return false, err
		case sub.Sink.Type != wire.Webhook:
			return false, problem.Conflict.New("only a webhook has a secret; this sink is %s", sub.Sink.Type)
		case overlap > maxOverlap:
			return false, problem.In("overlap", "use at most %s", maxOverlap)
		}
		for i, old := range sub.Secrets {
			if until := now.Add(overlap); old.Until.IsZero() || old.Until.After(until) {
				sub.Secrets[i].Until = until
			}
		}
		sub.Secrets = slices.DeleteFunc(sub.Secrets, func(old subscriptions.Secret) bool { return !old.Until.After(now) })
		if len(sub.Secrets) >= maxSecrets {
			return false, problem.Conflict.New("%d secrets are signing already; wait for an overlap to end, or rotate with an overlap of 0s", maxSecrets)
		}
		sub.Secrets = slices.Insert(sub.Secrets, 0, subscriptions.Secret{Value: secret})
		sub.Tell(subscriptions.Rotated, caller.Party, "", now)
		return true, nil
	})
	d.Secret = secret
	return d, err
}

// Report tells a consumer of its deliveries. Suspended also suspends them.
func (s *Service) Report(ctx context.Context, id string, what subscriptions.Happening, reason string) error {
	_, err := s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) {
		if sub.Ended() || what == subscriptions.Suspended && !sub.Hold(subscriptions.BySink, reason) {
			return false, nil
		}
		sub.Tell(what, "", reason, s.now(), sub.Consumer)
		return true, nil
	})
	return err
}
