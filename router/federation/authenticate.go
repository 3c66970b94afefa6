package federation

import (
	"context"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
)

const (
	// tokenType is the typ header of a token between routers, which is no access token.
	tokenType = "bdi-peer+jwt"

	// A token lives well under the most that is accepted, to allow for clocks that differ.
	tokenLife    = 2 * time.Minute
	maxTokenLife = 5 * time.Minute
	maxToken     = 8 << 10

	callToken = "federation.token"

	rulePeer authz.Rule = "a peer's token must be from a router that --peer names"
)

// Authenticate returns the peer behind a token, and the consumer that it speaks
// for. If it speaks for itself, the caller's Party is no valid party id.
func (s *Service) Authenticate(ctx context.Context, token string) (authz.Caller, error) {
	caller, err := s.authenticate(ctx, token)
	if rule := authz.RuleOf(err); rule != "" {
		s.config.Trail.Count(callToken, string(rule))
	}
	return caller, err
}

func (s *Service) authenticate(ctx context.Context, token string) (_ authz.Caller, err error) {
	if token == "" || len(token) > maxToken {
		return authz.Caller{}, authz.RulePresent.Refuse("this route is for other routers; send the header Authorization: Bearer, with a JWT of type %s", tokenType)
	}
	var p *peer
	var claims jwt.RegisteredClaims
	if _, err = authz.ParseSigned(token, &claims, func(t *jwt.Token) (_ any, err error) {
		if t.Header["typ"] != tokenType {
			return nil, authz.RuleType.Refuse("this route is for other routers; the token's type (typ) must be %s", tokenType)
		}
		if p, err = s.identify(ctx, claims.Issuer); err != nil {
			return nil, err
		}
		return p.key(ctx, t)
	}); err != nil {
		return authz.Caller{}, err
	}
	switch now := s.now(); {
	case !slices.Contains(claims.Audience, s.config.Issuer.ID()):
		return authz.Caller{}, authz.RuleAudience.Refuse("the token's audience (aud) is not this router, %s", s.config.Issuer.ID())
	case claims.ExpiresAt == nil || !now.Before(claims.ExpiresAt.Time) || claims.ExpiresAt.Sub(now) > maxTokenLife:
		return authz.Caller{}, authz.RuleExpiry.Refuse("the token must expire (exp) within %s from now, %s; check the clocks", maxTokenLife, now.Format(time.RFC3339))
	}
	if claims.Subject == claims.Issuer {
		return authz.Caller{Party: "peer " + p.Name, Peer: p.Name}, nil
	}
	return s.represented(p, claims.Subject)
}

// represented holds the id in a token and the party behind it alike against the
// mandate, so that an alias gives a peer no party that it did not have.
func (s *Service) represented(p *peer, id string) (authz.Caller, error) {
	if err := authz.CheckParty(id); err != nil {
		return authz.Caller{}, authz.RuleParty.Refuse("the token's subject (sub): %v", err)
	}
	party := s.config.Registry.Canonical(id)
	if !p.Parties.Covers(id) || !p.Parties.Covers(party) || party == s.config.Issuer.ID() {
		return authz.Caller{}, authz.RuleMandate.As(problem.Forbidden.New(
			"the calling router may not speak for %s; the operator of %s lists a peer's parties in --peer", id, s.config.Registry.URL))
	}
	if s.config.Registry.Suspended(party) {
		return authz.Caller{}, problem.Forbidden.New("party %s is suspended; ask the operator of %s", party, s.config.Registry.URL)
	}
	return authz.Caller{Party: party, Peer: p.Name}, nil
}

// identify returns the peer with an id. It may be one that has not been reached yet.
func (s *Service) identify(ctx context.Context, id string) (*peer, error) {
	if p := s.describedAs(id); p != nil {
		return p, nil
	}
	var fetches errgroup.Group
	for _, p := range s.peers {
		if p.described.Load() == nil && (p.ID == "" || p.ID == id) {
			fetches.Go(func() error { return p.describeSparingly(ctx) })
		}
	}
	failed := fetches.Wait() != nil
	switch p := s.describedAs(id); {
	case p != nil:
		return p, nil
	case failed:
		return nil, rulePeer.As(problem.Unavailable.New("router %.200q is no known peer, but not every peer could be asked for its id", id).After(time.Second))
	}
	return nil, rulePeer.Refuse("router %.200q is not trusted; the operator of %s names its peers with --peer", id, s.config.Registry.URL)
}

// describedAs prefers a peer whose id the operator has pinned to one that merely claims it.
func (s *Service) describedAs(id string) (found *peer) {
	for _, p := range s.peers {
		if d := p.described.Load(); d != nil && d.ID == id && (found == nil || p.ID == id) {
			found = p
		}
	}
	return found
}
