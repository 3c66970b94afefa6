package approval

import (
	"cmp"
	"context"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const maxRole = 100

// Invite offers a party a subscription to one of the caller's channels. The
// invitation is the approval, so nothing published before it is accepted is missed.
func (s *Service) Invite(ctx context.Context, caller authz.Caller, owner, name string, in wire.Invitation) (wire.Subscription, error) {
	return s.invite(ctx, caller, owner, name, in, nil)
}

// invite is Invite, with the identifiers of another scope if one is given.
func (s *Service) invite(ctx context.Context, caller authz.Caller, owner, name string, in wire.Invitation, like *subscriptions.Scope) (wire.Subscription, error) {
	if _, err := s.registry.Owned(caller.Party, owner, name, "invite others to it"); err != nil {
		return wire.Subscription{}, err
	}
	if channels.Reserved(name) {
		return wire.Subscription{}, errReserved
	}
	if len(in.Role) > maxRole {
		return wire.Subscription{}, problem.In("role", "use at most %d bytes", maxRole)
	}
	party, err := s.other(ctx, caller, "party", in.Party)
	if err := cmp.Or(err, checkText("purpose", in.Purpose)); err != nil {
		return wire.Subscription{}, err
	}
	sub := s.newSubscription(owner, party)
	sub.Channel, sub.Role, sub.Purpose, sub.Start, sub.Stage = name, in.Role, in.Purpose, wire.StartEarliest, wire.Invited
	sub.Facts = s.facts(ctx, sub)
	sub.Basis = subscriptions.NewBasis(sub.Facts)
	err = s.create(ctx, sub, func() error {
		if err := s.grant(ctx, sub, in.Terms); err != nil {
			return err
		}
		if like != nil && sub.Grant.Scope != 0 {
			if err := s.registry.CopyScope(ctx, sub.ID, like); err != nil {
				return err
			}
		}
		sub.Stage = wire.Invited
		sub.Tell(subscriptions.Invited, owner, "", s.now(), party)
		return s.settleBar(ctx, sub, in.Terms)
	})
	if err == nil && in.Publish {
		err = s.addPublisher(ctx, caller, name, wire.Publisher{Party: party, Subscription: sub.ID})
	}
	return s.describe(sub, owner), err
}

// Accept takes up an invitation, by naming a sink.
func (s *Service) Accept(ctx context.Context, caller authz.Caller, id string, in wire.Acceptance) (wire.Subscription, error) {
	known, err := s.registry.Subscription(caller.Party, id, registry.Consumer)
	if err == nil {
		err = known.Require("accept", s.now(), wire.Invited)
	}
	if err != nil {
		return wire.Subscription{}, err
	}
	wanted := known.Clone()
	secret, err := s.SetSink(ctx, wanted, in.Sink)
	if err != nil {
		return wire.Subscription{}, err
	}
	wanted.Start = cmp.Or(in.Start, wanted.Start)
	start, err := s.config.EventLog.Partitions[known.Partition].Locate(ctx, "start", wanted.Start)
	if err != nil {
		return wire.Subscription{}, err
	}
	d, err := s.act(ctx, caller.Party, id, registry.Consumer, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require("accept", s.now(), wire.Invited); err != nil {
			return false, err
		}
		sub.Stage, sub.Sink, sub.Secrets, sub.Start = wire.Active, wanted.Sink, wanted.Secrets, wanted.Start
		sub.Filters, sub.Ordering = in.Filters, cmp.Or(in.Ordering, sub.Ordering)
		sub.Grant = new(*sub.Grant)
		sub.Grant.Start = max(start, sub.Grant.Floor())
		sub.Tell(subscriptions.Accepted, caller.Party, "", s.now(), sub.Owner)
		return true, s.checkWishes(sub)
	})
	d.Secret = secret
	return d, err
}
