package approval

import (
	"cmp"
	"context"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Change lets a consumer change an approved subscription. Another channel or
// sink address makes it pending again. With another address it keeps its terms
// and its place; on another channel it starts afresh.
func (s *Service) Change(ctx context.Context, caller authz.Caller, id string, in wire.SubscriptionChange) (wire.Subscription, error) {
	known, err := s.registry.Subscription(caller.Party, id, registry.Consumer)
	if err == nil {
		err = known.Require("change", s.now(), wire.Active)
	}
	if err != nil {
		return wire.Subscription{}, err
	}
	// A sink may take its time over the handshake, so that comes before the write.
	wanted, secret := known.Clone(), ""
	if in.Sink != nil {
		if secret, err = s.SetSink(ctx, wanted, *in.Sink); err != nil {
			return wire.Subscription{}, err
		}
	}
	if in.Channel != "" && in.Channel != known.Channel {
		if err := s.aim(wanted, in.Channel); err != nil {
			return wire.Subscription{}, err
		}
	}
	if in.Sink != nil || in.Channel != "" {
		wanted.Facts = s.facts(ctx, wanted)
	}
	defer s.registry.Owners.Take(known.Owner)()
	d, err := s.act(ctx, caller.Party, id, registry.Consumer, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require("change", s.now(), wire.Active); err != nil {
			return false, err
		}
		if !subscriptions.SameOutlet(sub, known) {
			return false, problem.Conflict.New("the sink was changed by another call at the same moment; try again")
		}
		return true, s.apply(ctx, sub, wanted, in)
	})
	d.Secret = secret
	return d, err
}

func (s *Service) apply(ctx context.Context, sub, wanted *subscriptions.Subscription, in wire.SubscriptionChange) error {
	moved := !subscriptions.SameAddress(sub.Sink, wanted.Sink)
	if sub.Sink, sub.Secrets = wanted.Sink, wanted.Secrets; moved {
		sub.Release(subscriptions.BySink)
	}
	if in.Channel != "" && in.Channel != sub.Channel {
		if err := s.aim(sub, in.Channel); err != nil {
			return err
		}
		moved, sub.Grant, sub.Start, sub.Role = true, nil, wire.StartNow, ""
	}
	sub.Ordering = cmp.Or(in.Ordering, sub.Ordering)
	if in.Filters != nil {
		sub.Filters = in.Filters
	}
	if err := s.checkWishes(sub); err != nil || !moved {
		return err
	}
	sub.Facts = wanted.Facts
	return s.ask(ctx, sub)
}
