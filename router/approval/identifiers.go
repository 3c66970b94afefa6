package approval

import (
	"context"
	"slices"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// scope returns the scope of a subscription in which a party has a role.
func (s *Service) scope(party, id string, role registry.Role) (*subscriptions.Access, error) {
	sub, err := s.registry.Subscription(party, id, role)
	if err != nil {
		return nil, err
	}
	access := s.registry.Access(id)
	if access == nil {
		return nil, problem.Conflict.New("subscription %s is %s, so it has no grant with identifiers", id, sub.Status())
	}
	if access.Scope == nil {
		return nil, problem.Conflict.New(`the grant of subscription %s covers everything; to limit it, set "identifiers" with POST …/terms`, id)
	}
	return access, nil
}

// ChangeIdentifiers adds to and removes from those that a grant covers.
func (s *Service) ChangeIdentifiers(ctx context.Context, caller authz.Caller, id string, in wire.IdentifierChange) (wire.Subscription, error) {
	access, err := s.editScope(ctx, caller.Party, id, in)
	if err != nil {
		return wire.Subscription{}, err
	}
	s.recordIdentifiers(ctx, access.Subscription, in)
	return s.Subscription(caller, id)
}

// recordIdentifiers writes to the owner's trail alone, as a removal may name
// cargo that the consumer never had.
func (s *Service) recordIdentifiers(ctx context.Context, sub *subscriptions.Subscription, change wire.IdentifierChange) {
	s.config.Trail.Record(ctx, "subscription.identifiers", wire.Notice{
		By: sub.Owner, Owner: sub.Owner, Channel: sub.Channel, Consumer: sub.Consumer, Subscription: sub.ID,
		Added: change.Add, Removed: change.Remove,
	}, sub.Owner)
}

func (s *Service) editScope(ctx context.Context, owner, id string, in wire.IdentifierChange) (*subscriptions.Access, error) {
	defer s.registry.Owners.Take(owner)()
	access, err := s.scope(owner, id, registry.Owner)
	if err == nil && (len(in.Remove) > 0 || slices.ContainsFunc(in.Add, func(id wire.Identifier) bool { return !id.Until.IsZero() })) {
		err = s.bar(ctx, access.Subscription)
	}
	edit := subscriptions.Edit{IdentifierChange: in}
	if err == nil {
		edit.End, err = s.config.EventLog.Partitions[access.Partition].Latest(ctx)
	}
	if err == nil {
		_, err = s.registry.EditScope(ctx, id, edit)
	}
	return access, err
}

// Identifiers lists those that a grant covers. One with several windows is
// listed for each, on one page.
func (s *Service) Identifiers(caller authz.Caller, id string, paging wire.Paging) (wire.List[wire.Identifier], error) {
	access, err := s.scope(caller.Party, id, registry.Either)
	if err != nil {
		return wire.List[wire.Identifier]{}, err
	}
	first := paging.First()
	keys := slices.DeleteFunc(access.Scope.Keys(), func(key string) bool { return key < first })
	slices.Sort(keys)
	page := wire.Page(paging, func(yield func(string, []wire.Identifier) bool) {
		for _, key := range keys {
			if !yield(key, access.Scope.Identifiers(key)) {
				return
			}
		}
	})
	return wire.List[wire.Identifier]{Items: slices.Concat(page.Items...), Next: page.Next}, nil
}
