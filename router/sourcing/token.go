package sourcing

import (
	"context"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/registry"
)

// tokenType is the typ header of a source token, which is no access token.
const tokenType = "bdi-source+jwt"

// claims are a source token's. Its subject is the consumer, and its one audience the source.
type claims struct {
	jwt.RegisteredClaims
	Owner        string `json:"owner"`
	Channel      string `json:"channel"`
	Subscription string `json:"subscription"`
	Notification string `json:"notification"`
	Cursor       string `json:"cursor"`
	Link         string `json:"link"`
}

func (c *claims) source() string { return c.Audience[0] }

func (c *claims) parties() []string { return []string{c.Owner, c.Subject, c.source()} }

func (c *claims) notice(call string) wire.Notice {
	return wire.Notice{
		By: c.Subject, Call: call, Owner: c.Owner, Channel: c.Channel, Subscription: c.Subscription,
		Consumer: c.Subject, Party: c.source(), Notification: c.Notification, Link: c.Link,
	}
}

// Issue gives a consumer a token for the link of one of its notifications.
func (s *Service) Issue(ctx context.Context, caller authz.Caller, id string, in wire.NewSourceToken) (wire.SourceToken, error) {
	sub, err := s.Registry.Subscription(caller.Party, id, registry.Consumer)
	if err != nil {
		return wire.SourceToken{}, err
	}
	seen, err := s.see(ctx, sub, in.Cursor)
	if err != nil {
		return wire.SourceToken{}, err
	}
	if err := s.vouched(&seen.entry.Record); err != nil {
		return wire.SourceToken{}, err
	}
	n, now := seen.shown, s.Now()
	c := &claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Issuer: s.Issuer.ID(), Subject: sub.Consumer, Audience: jwt.ClaimStrings{n.Publisher},
			IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(s.TokenLife)),
		},
		Owner: n.Owner, Channel: n.Type, Subscription: sub.ID, Notification: n.ID, Cursor: in.Cursor, Link: n.Data.Link,
	}
	token, err := s.Issuer.Sign(tokenType, c)
	if err != nil {
		return wire.SourceToken{}, err
	}
	s.Trail.Record(ctx, issued, c.notice(IssueCall), c.parties()...)
	answer := wire.SourceToken{
		AccessToken: token, TokenType: "Bearer", ExpiresIn: int(s.TokenLife / time.Second), Link: c.Link, Source: c.source(),
	}
	for _, alias := range s.Registry.Aliases.Rows(answer.Source) {
		answer.SourceAliases = append(answer.SourceAliases, alias.ID)
	}
	return answer, nil
}

// vouched refuses a record whose link its publisher does not answer for.
func (s *Service) vouched(r *notification.Record) error {
	switch {
	case r.Publisher == s.Issuer.ID():
		return problem.In("cursor", "this notification is the router's own; open its link with your router token")
	case r.Borrowed:
		// Whoever chose the link could otherwise open any URL of the party that forwarded it.
		return problem.Forbidden.New("notification %s was forwarded, and its publisher does not answer for its link; "+
			"ask the owner of the channel in its origin for a subscription", r.ID)
	case r.LinkedBy != notification.FromPublisher && !s.same(r.Publisher, r.Owner):
		// By its template, an owner could open any URL of a party that publishes for it.
		return problem.Forbidden.New("the link of notification %s comes from the owner's template, not from its publisher %s; "+
			"a party that publishes on another's channel gives each event its own link", r.ID, r.Publisher)
	}
	return nil
}
