// Package oidc reads the access tokens of an OpenID Connect provider, and signs
// its users in to the console by the code flow with PKCE.
//
// A provider's keys are found by discovery, and fetched again every minute and
// when a token names a new one, though never often. While the provider cannot
// be reached, the keys last fetched hold. No token of a provider is an operator's.
package oidc

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/bdi-router/bdi-router/authz"
)

// skew is how far a provider's clock may be ahead of the router's.
const skew = 5 * time.Second

// algorithms has none with a shared secret, as a public key could pass for that.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// Clock tells the time.
type Clock interface {
	Now() time.Time
	// At returns a channel that receives at time t, or possibly sooner.
	At(t time.Time) <-chan time.Time
}

// Provider is one issuer of tokens. It implements authz.Provider.
type Provider struct {
	config Config
	client *http.Client
	clock  Clock
	log    *slog.Logger

	keys     atomic.Pointer[keySet]          // nil until they are first fetched
	endpoint atomic.Pointer[oauth2.Endpoint] // for signing in; nil until it is discovered
	failing  atomic.Bool                     // the last fetch failed
	fetching singleflight.Group
	extra    *rate.Limiter // of the fetches that tokens cause
}

// New returns a provider, without calling it.
func New(config Config, client *http.Client, clock Clock, log *slog.Logger) (*Provider, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	return &Provider{
		config: config, client: client, clock: clock, log: log.With("issuer", config.Issuer),
		extra: rate.NewLimiter(rate.Every(extraFetchEvery), extraFetchBurst),
	}, nil
}

// Read checks everything about a token that time does not change.
func (p *Provider) Read(ctx context.Context, token string) (*authz.Proof, error) {
	proof, _, err := p.read(ctx, token, p.config.Audience)
	return proof, err
}

func (p *Provider) read(ctx context.Context, token, audience string) (*authz.Proof, jwt.MapClaims, error) {
	var vouching *keySet
	claims := jwt.MapClaims{}
	_, err := authz.ParseSigned(token, claims, func(t *jwt.Token) (key any, err error) {
		if !slices.Contains(algorithms, t.Method.Alg()) {
			return nil, authz.RuleAlgorithm.Refuse("the token's algorithm (alg) is %s; have the provider use one of %s", t.Method.Alg(), strings.Join(algorithms, ", "))
		}
		if t.Header["crit"] != nil {
			return nil, authz.RuleForm.Refuse("the token has critical headers (crit), of which this router knows none")
		}
		id, _ := t.Header["kid"].(string)
		if vouching, err = p.keysWith(ctx, id, t.Method.Alg()); err != nil {
			return nil, err
		}
		return vouching.find(id, t.Method.Alg()), nil
	})
	if err != nil {
		return nil, nil, err
	}
	proof, err := p.readClaims(claims, audience)
	if err != nil {
		return nil, nil, err
	}
	proof.Caller.TokenID = tokenID(token, claims)
	proof.Fresh = func() bool { return p.keys.Load() == vouching }
	return proof, claims, nil
}

func (p *Provider) readClaims(claims jwt.MapClaims, wanted string) (*authz.Proof, error) {
	issuer, _ := claims.GetIssuer()     // empty if it is no string
	audience, _ := claims.GetAudience() // likewise
	expires, expiresErr := claims.GetExpirationTime()
	issued, issuedErr := claims.GetIssuedAt()
	from, fromErr := claims.GetNotBefore()
	switch {
	case issuer != p.config.Issuer:
		return nil, authz.RuleIssuer.Refuse("the token's issuer (iss) is not %s", p.config.Issuer)
	case !slices.Contains(audience, wanted):
		return nil, authz.RuleAudience.Refuse("the token's audience (aud) does not have %q; ask the provider for a token that is meant for this router", wanted)
	case expiresErr != nil || issuedErr != nil || fromErr != nil:
		return nil, authz.RuleForm.Refuse("the token is malformed: exp, iat and nbf must be numbers")
	case expires == nil || expires.Unix() <= 0:
		return nil, authz.RuleExpiry.Refuse("the token has no expiry (exp); have the provider set one")
	}
	party, err := p.party(claims[p.config.claim()])
	if err != nil {
		return nil, err
	}
	proof := &authz.Proof{
		Caller:    authz.Caller{Party: party, IssuedAt: earliest(issued), Expires: expires.UTC()},
		NotBefore: earliest(from), SpeaksFor: p.config.Parties.Covers,
	}
	// A token dated ahead would outlive the revocation of all that were issued so far.
	if proof.Caller.IssuedAt.After(proof.NotBefore) {
		proof.NotBefore = proof.Caller.IssuedAt
	}
	return proof, nil
}

// earliest is the first moment on the router's clock that a provider's time can mean.
func earliest(date *jwt.NumericDate) time.Time {
	if date == nil {
		return time.Time{}
	}
	return date.UTC().Add(-skew)
}

// party reads a claim that is an id, a list of one, or an object with one key:
// Keycloak writes its organization claim in each of these ways.
func (p *Provider) party(claim any) (string, error) {
	named := []any{claim}
	switch claim := claim.(type) {
	case []any:
		named = claim
	case map[string]any:
		named = nil
		for key := range claim {
			named = append(named, key)
		}
	}
	if len(named) > 1 {
		return "", authz.RuleParty.Refuse("the token's claim %s names %d parties, so it is unclear who is calling; ask the provider for a token of one", p.config.claim(), len(named))
	}
	var id string
	if len(named) == 1 {
		id, _ = named[0].(string)
	}
	if err := authz.CheckParty(id); err != nil {
		return "", authz.RuleParty.Refuse("the token's claim %s holds no party id: %v", p.config.claim(), err)
	}
	return id, nil
}

// tokenID is the jti, or else a hash that leaves out the signature, of which
// anyone can make a second good one.
func tokenID(token string, claims jwt.MapClaims) string {
	if id, _ := claims["jti"].(string); id != "" && len(id) <= authz.MaxTokenID {
		return id
	}
	sum := sha256.Sum256([]byte(token[:strings.LastIndexByte(token, '.')]))
	return hex.EncodeToString(sum[:])
}
