package sourcing

import (
	"context"
	"slices"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

var (
	errNoToken     = problem.Unauthenticated.New("this is no source token of this router's; get one with POST /v1/subscriptions/{id}/source-tokens")
	errExpired     = problem.Unauthenticated.New("the source token has expired; get a new one")
	errOtherSource = problem.Forbidden.New("the token is for another source: a source serves only the links that it published itself")
)

// Introspect tells a source whether a token holds, and then what for. Why one
// does not hold is on the audit trail alone.
func (s *Service) Introspect(ctx context.Context, caller authz.Caller, token string) (wire.Introspection, error) {
	if token == "" {
		return wire.Introspection{}, problem.In("token", "send the source token in this form field")
	}
	c, ok := s.read(IntrospectCall, token)
	if !ok {
		return wire.Introspection{}, nil
	}
	if !s.same(caller.Party, c.source()) {
		s.refuseStranger(ctx, caller.Party, c)
		return wire.Introspection{}, nil
	}
	seen, err := s.stands(ctx, c)
	if s.record(ctx, IntrospectCall, c, err); isRefusal(err) {
		return wire.Introspection{}, nil
	} else if err != nil {
		return wire.Introspection{}, err
	}
	answer := wire.Introspection{
		Active: true, Issuer: c.Issuer, Subject: c.Subject, Audience: c.source(), IssuedAt: c.IssuedAt.Unix(), ExpiresAt: c.ExpiresAt.Unix(),
		Consumer: c.Subject, Owner: c.Owner, Channel: c.Channel, Subscription: c.Subscription, Notification: c.Notification, Link: c.Link,
		Role: seen.access.Role, EventID: seen.entry.Data.What.EventID, Disclosure: s.disclosure(seen), Limited: seen.limited(),
	}
	if answer.Limited {
		answer.Identifiers = slices.Collect(seen.shown.Data.What.Identifiers())
	}
	return answer, nil
}

// read returns the claims of a token that this router signed, and counts any other.
func (s *Service) read(call, token string) (*claims, bool) {
	c := new(claims)
	if s.Issuer.Parse(tokenType, token, c) != nil {
		s.Trail.Count(call, errNoToken.Detail)
		return nil, false
	}
	return c, true
}

// stands returns what a token is for, if it is in date and its grant still shows that.
func (s *Service) stands(ctx context.Context, c *claims) (sight, error) {
	if !s.Now().Before(c.ExpiresAt.Time) {
		return sight{}, errExpired
	}
	sub := s.Registry.Subscriptions.Get(c.Subscription)
	if sub == nil {
		return sight{}, problem.Forbidden.New("subscription %s has been removed", c.Subscription)
	}
	seen, err := s.see(ctx, sub, c.Cursor)
	// After a restore from a backup, another entry may stand at the same place.
	if err == nil && seen.entry.ID != c.Notification {
		err = errNotShown
	}
	if problem.KindOf(err) == problem.NotFound {
		err = problem.Forbidden.New("subscription %s no longer shows this link", c.Subscription)
	}
	return seen, err
}

func (seen sight) limited() bool { return seen.access.Scope != nil }

func (s *Service) disclosure(seen sight) notification.Disclosure {
	return seen.access.Grant.Shape().Narrow(s.Registry.Tree.Resolve(seen.entry.Owner, seen.entry.Channel).Shape).Disclosure
}

// isRefusal tells a no from a failure to find out.
func isRefusal(err error) bool {
	kind := problem.KindOf(err)
	return kind == problem.Unauthenticated || kind == problem.Forbidden
}

// record puts the outcome of a check on the trails, if it came to one.
func (s *Service) record(ctx context.Context, call string, c *claims, outcome error) {
	switch notice := c.notice(call); {
	case outcome == nil:
		s.Trail.Witness(ctx, checked, notice, c.parties()...)
	case isRefusal(outcome):
		notice.Reason = outcome.Error()
		s.Trail.Refused(ctx, refused, notice, c.parties()...)
	}
}

// refuseStranger tells a token's parties who else holds it, and that party only why it was refused.
func (s *Service) refuseStranger(ctx context.Context, stranger string, c *claims) {
	notice, parties := c.notice(IntrospectCall), c.parties()
	notice.By, notice.Reason = stranger, errOtherSource.Detail
	s.Trail.Refused(ctx, refused, notice, parties...)
	if !slices.Contains(parties, stranger) {
		s.Trail.Refused(ctx, refused, wire.Notice{By: stranger, Call: IntrospectCall, Reason: notice.Reason}, stranger)
	}
}
