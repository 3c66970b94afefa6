package oidc

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
)

const (
	fetchEvery   = time.Minute
	fetchTimeout = 5 * time.Second

	extraFetchEvery = 5 * time.Second
	extraFetchBurst = 3

	minRSABits = 2048

	ruleReachable authz.Rule = "the keys of a token's issuer must be within reach"
)

// keySet is one answer of the provider. It never changes once built.
type keySet struct {
	text []byte
	keys []jwkset.JWK
}

// find returns the keys that may have made a signature; for a token that names
// none, that is any of them.
func (s *keySet) find(id, algorithm string) (found jwt.VerificationKeySet) {
	if s == nil {
		return found
	}
	for _, key := range s.keys {
		if about := key.Marshal(); (id == "" || about.KID == id) && cmp.Or(string(about.ALG), algorithm) == algorithm {
			found.Keys = append(found.Keys, key.Key())
		}
	}
	return found
}

// keysWith returns a set that has the key, which may take a fetch.
func (p *Provider) keysWith(ctx context.Context, id, algorithm string) (*keySet, error) {
	if set := p.keys.Load(); len(set.find(id, algorithm).Keys) > 0 {
		return set, nil
	}
	p.refreshSparingly(ctx)
	switch set := p.keys.Load(); {
	case len(set.find(id, algorithm).Keys) > 0:
		return set, nil
	case p.failing.Load():
		return nil, ruleReachable.As(problem.Unavailable.New("the router cannot fetch the keys of %s; its log has the cause", p.config.Issuer).After(extraFetchEvery))
	}
	return nil, authz.RuleKey.Refuse("the token is signed with a key (kid %.60q) that %s does not publish for %s; get a new token", id, p.config.Issuer, algorithm)
}

// Run keeps the keys current until ctx ends, so that one which the provider
// withdraws stops being good.
func (p *Provider) Run(ctx context.Context) {
	defer p.client.CloseIdleConnections()
	for ctx.Err() == nil {
		next := p.clock.At(p.clock.Now().Add(fetchEvery))
		p.refresh(ctx, func() bool { return true })
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// refresh waits for the fetch under way, or else makes one if it is allowed.
func (p *Provider) refresh(ctx context.Context, allowed func() bool) {
	_, _, _ = p.fetching.Do("", func() (any, error) { // the outcome is kept in p
		if !allowed() {
			return nil, nil
		}
		err := p.fetch(ctx)
		if p.failing.Store(err != nil); err != nil && ctx.Err() == nil {
			p.log.Warn("cannot fetch the keys of an OIDC provider", "cause", err)
		}
		return nil, nil
	})
}

// refreshSparingly is refresh for a cause that a stranger could give.
func (p *Provider) refreshSparingly(ctx context.Context) {
	// Others may be waiting for the same fetch when this caller hangs up.
	p.refresh(context.WithoutCancel(ctx), func() bool { return p.extra.AllowN(p.clock.Now(), 1) })
}

// Probe fetches the provider's keys once, and returns how many can sign tokens.
func (p *Provider) Probe(ctx context.Context) (int, error) {
	if err := p.fetch(ctx); err != nil {
		return 0, err
	}
	return len(p.keys.Load().keys), nil
}

func (p *Provider) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	address, err := p.discover(ctx)
	if err != nil {
		return err
	}
	var published jwkset.JWKSMarshal
	text, err := p.get(ctx, address, &published)
	if err != nil {
		return err
	}
	if known := p.keys.Load(); known != nil && bytes.Equal(known.text, text) {
		return nil // the tokens that it vouched for need no new check
	}
	set := &keySet{text: text}
	for _, described := range published.Keys {
		if key, ok := signingKey(described); ok {
			set.keys = append(set.keys, key)
		}
	}
	p.keys.Store(set)
	return nil
}

// signingKey passes over keys for encryption, weak ones and unknown kinds,
// which must not spoil the others in a set.
func signingKey(described jwkset.JWKMarshal) (jwkset.JWK, bool) {
	key, err := jwkset.NewJWKFromMarshal(described, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
	if err != nil || cmp.Or(described.USE, jwkset.UseSig) != jwkset.UseSig {
		return key, false
	}
	public, isRSA := key.Key().(*rsa.PublicKey)
	return key, !isRSA || public.N.BitLen() >= minRSABits
}

// discover returns the URL of the provider's keys, and notes where to sign in.
func (p *Provider) discover(ctx context.Context) (string, error) {
	var document struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`

		Authorization string `json:"authorization_endpoint"`
		Token         string `json:"token_endpoint"`
	}
	if _, err := p.get(ctx, strings.TrimSuffix(p.config.Issuer, "/")+"/.well-known/openid-configuration", &document); err != nil {
		return "", err
	}
	if document.Issuer != p.config.Issuer {
		return "", fmt.Errorf("the provider calls itself %.200q; give --oidc-issuer exactly that", document.Issuer)
	}
	if p.safe(document.Authorization) && p.safe(document.Token) {
		p.endpoint.Store(&oauth2.Endpoint{AuthURL: document.Authorization, TokenURL: document.Token})
	}
	if !p.safe(document.Keys) {
		return "", errors.New("the provider's jwks_uri is not an https URL")
	}
	return document.Keys, nil
}

// safe reports whether a URL is https, or on loopback as the issuer is.
func (p *Provider) safe(address string) bool {
	u, err := url.Parse(address)
	return err == nil && authz.Confidential(u) && (u.Scheme == "https" || !strings.HasPrefix(p.config.Issuer, "https"))
}

func (p *Provider) get(ctx context.Context, address string, into any) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%.200s answers with status %d", address, response.StatusCode)
	}
	text, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return nil, fmt.Errorf("read %.200s: %w", address, err)
	}
	return text, nil
}
