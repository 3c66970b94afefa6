package approval

import (
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Preview drafts the grant that Approve or Amend would give on these terms, and
// stores nothing. The access is that grant's, had it been in force all along.
func (s *Service) Preview(caller authz.Caller, id string, terms wire.Terms) (p wire.Preview[*subscriptions.View], access *subscriptions.Access, err error) {
	sub, err := s.registry.Subscription(caller.Party, id, registry.Owner)
	if err == nil {
		err = sub.Require("preview", s.now(), wire.Pending, wire.Active)
	}
	if err != nil {
		return p, nil, err
	}
	sub = sub.Clone()
	g, identifiers, err := s.draft(sub, terms, s.now())
	if err != nil {
		return p, nil, err
	}
	p.ExpiresAt, p.History, p.Forward, p.Disclosure, p.Include = g.ExpiresAt, g.History, g.Forward, g.Disclosure, g.Include
	scope := s.registry.Scope(id)
	if identifiers != nil {
		scope = &subscriptions.Scope{}
		change, err := scope.Plan(id, subscriptions.Edit{IdentifierChange: wire.IdentifierChange{Add: identifiers}, Replace: true})
		if err != nil {
			return p, nil, err
		}
		scope.Apply(change)
		g.Scope = change.Version
	}
	sub.Grant, g.History = g, true
	if access, err = s.registry.Site.Access(sub, scope, nil); err == nil && access.Scope != nil {
		p.IdentifierCount = new(access.Scope.Len())
	}
	return p, access, err
}
