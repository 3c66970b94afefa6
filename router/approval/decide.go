package approval

import (
	"cmp"
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Approve grants a pending request. If the registers have since withdrawn what
// the request showed the owner, it is refused once and shows the new answers.
func (s *Service) Approve(ctx context.Context, caller authz.Caller, id string, terms wire.Terms) (wire.Subscription, error) {
	seen, err := s.registry.Subscription(caller.Party, id, registry.Owner)
	if err != nil {
		return wire.Subscription{}, err
	}
	facts := s.facts(ctx, seen)
	basis := subscriptions.NewBasis(seen.Facts)
	finding := basis.Check(seen.Request(facts))
	defer s.registry.Owners.Take(caller.Party)()
	d, err := s.act(ctx, caller.Party, id, registry.Owner, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require("approve", s.now(), wire.Pending); err != nil {
			return false, err
		}
		if sub.Facts = facts; finding.Lapsed != "" {
			return true, nil
		}
		if err := s.grant(ctx, sub, terms); err != nil {
			return false, err
		}
		if sub.Basis = basis.With(facts); facts == nil {
			sub.Basis = subscriptions.Basis{}
		}
		sub.Tell(subscriptions.Approved, caller.Party, "", s.now(), sub.Consumer)
		return true, s.settleBar(ctx, sub, terms)
	})
	if err == nil && finding.Lapsed != "" {
		err = problem.Conflict.New("since the request, %s; look at it again before you approve", finding.Lapsed)
	}
	return d, err
}

// Amend changes the terms of a grant. It is apart from Approve so that it can
// never approve a new sink address that the owner has not seen.
func (s *Service) Amend(ctx context.Context, caller authz.Caller, id string, terms wire.Terms) (wire.Subscription, error) {
	defer s.registry.Owners.Take(caller.Party)()
	return s.act(ctx, caller.Party, id, registry.Owner, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require("change the terms of", s.now(), wire.Active); err != nil {
			return false, err
		}
		if err := s.bar(ctx, sub); err != nil {
			return false, err
		}
		if err := s.grant(ctx, sub, terms); err != nil {
			return false, err
		}
		sub.Tell(subscriptions.Amended, caller.Party, "", s.now(), sub.Consumer)
		return true, nil
	})
}

// grant makes a subscription active on these terms. The caller holds the
// owner's turn, and stores the subscription.
func (s *Service) grant(ctx context.Context, sub *subscriptions.Subscription, terms wire.Terms) error {
	now, partition := s.now(), s.config.EventLog.Partitions[sub.Partition]
	if err := s.growFor(ctx, sub); err != nil {
		return err
	}
	channel := s.registry.Tree.Resolve(sub.Owner, sub.Channel)
	if channel.Channel == nil || channel.ID != sub.ChannelID {
		return registry.NoChannel(sub.Owner, sub.Channel)
	}
	g, identifiers, err := s.draft(sub, terms, now)
	if err != nil {
		return err
	}
	end, err := partition.Latest(ctx)
	if err != nil {
		return err
	}
	if sub.Grant == nil {
		g.Approved = end
		if g.Start, err = partition.Locate(ctx, "start", sub.Start); err != nil {
			return err
		}
		g.Start = min(max(g.Start, g.Floor()), g.Approved)
	}
	if g.Token, err = s.config.Issuer.Sign(subscriptions.GrantType, sub.Claims(g, s.config.Issuer.ID(), now)); err != nil {
		return err
	}
	// The scope is stored first, so that no crash leaves a grant without its limits.
	if identifiers != nil {
		edit := subscriptions.Edit{IdentifierChange: wire.IdentifierChange{Add: identifiers}, Replace: true}
		if g.Scope != 0 {
			edit.End = end
		}
		version, err := s.registry.EditScope(ctx, sub.ID, edit)
		if err != nil {
			return err
		}
		g.Scope = cmp.Or(g.Scope, version)
		if len(identifiers) > 0 {
			s.recordIdentifiers(ctx, sub, wire.IdentifierChange{Add: identifiers})
		}
	}
	sub.Stage, sub.Grant, sub.PolicyNote = wire.Active, g, ""
	return nil
}

// draft returns the grant that terms give, and the identifiers that become its
// scope; nil if the scope stays as it is.
func (s *Service) draft(sub *subscriptions.Subscription, terms wire.Terms, now time.Time) (*subscriptions.Grant, []wire.Identifier, error) {
	wasScoped := sub.Grant != nil && sub.Grant.Scope != 0
	if terms.Identifiers == nil && sub.Grant == nil {
		terms.Identifiers = sub.Requested
	}
	if terms.Identifiers == nil && !wasScoped && s.registry.Tree.Resolve(sub.Owner, sub.Channel).RequireIdentifiers && !sub.Own() {
		terms.Identifiers = []wire.Identifier{}
	}
	g, err := sub.Draft(s.registry.Tree, terms, wasScoped || terms.Identifiers != nil, now)
	if err == nil && g.ExpiresAt.IsZero() && !sub.Own() {
		g.ExpiresAt = now.Add(s.config.GrantLife)
	}
	return g, terms.Identifiers, err
}

// growFor creates the channel of a subscription that was asked for ahead of it.
func (s *Service) growFor(ctx context.Context, sub *subscriptions.Subscription) error {
	if sub.ChannelID != "" {
		return nil
	}
	if s.registry.MayGrow(sub.Owner, sub.Channel) {
		if err := s.registry.Grow(ctx, sub.Owner, sub.Channel); err != nil {
			return err
		}
	}
	return s.aim(sub, sub.Channel)
}

// Deny refuses a pending request.
func (s *Service) Deny(ctx context.Context, caller authz.Caller, id string, in wire.Reason) (wire.Subscription, error) {
	return s.refuse(ctx, caller, id, in, "deny", wire.Denied, subscriptions.Denied)
}

// Revoke ends a grant. No attempt to deliver starts after it returns.
func (s *Service) Revoke(ctx context.Context, caller authz.Caller, id string, in wire.Reason) (wire.Subscription, error) {
	return s.refuse(ctx, caller, id, in, "revoke", wire.Revoked, subscriptions.Revoked)
}

func (s *Service) refuse(ctx context.Context, caller authz.Caller, id string, in wire.Reason, action string, stage wire.Status, what subscriptions.Happening) (wire.Subscription, error) {
	defer s.registry.Owners.Take(caller.Party)()
	return s.act(ctx, caller.Party, id, registry.Owner, func(sub *subscriptions.Subscription) (bool, error) {
		from := []wire.Status{wire.Pending, stage}
		if stage == wire.Revoked {
			from = append(from, wire.Active, wire.Invited)
			if sub.KeepsLog { // all that is left of the grant
				sub.KeepsLog, sub.Stage, sub.EndedAt = false, wire.Active, time.Time{}
			}
		}
		if err := cmp.Or(checkText("reason", in.Reason), sub.Require(action, s.now(), from...)); err != nil {
			return false, err
		}
		if err := s.bar(ctx, sub); err != nil {
			return false, err
		}
		return s.end(sub, stage, what, caller.Party, in.Reason), nil
	})
}

// end ends a subscription and tells whichever party did not, unless it has ended already.
func (s *Service) end(sub *subscriptions.Subscription, stage wire.Status, what subscriptions.Happening, actor, reason string) (changed bool) {
	if sub.Ended() {
		return false
	}
	sub.End(stage, reason, s.now())
	sub.Tell(what, actor, reason, s.now(), sub.Consumer, sub.Owner)
	return true
}
