package federation

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/due"
)

const (
	describeEvery   = time.Minute
	describeTimeout = 5 * time.Second

	// maxBatches is how many may be on their way to one peer.
	maxBatches = 64
)

// peer is one other router.
type peer struct {
	PeerConfig
	config *Config
	client *http.Client

	described  atomic.Pointer[description] // nil until it is first fetched
	describing singleflight.Group
	extra      *rate.Limiter // of the fetches that others can cause

	batches chan struct{}
	changes *changes
	contact contact
}

// description is one answer of the peer about itself. It never changes once built.
type description struct {
	wire.RouterDescription
	keys keyfunc.Keyfunc
}

func newPeer(c PeerConfig, config *Config) (*peer, error) {
	settings, err := c.tls()
	if err := cmp.Or(c.check(), err); err != nil {
		return nil, err
	}
	c.URL = strings.TrimRight(c.URL, "/")
	c.Name = cmp.Or(c.Name, c.URL)
	transport := config.Guard.Transport(settings)
	transport.MaxIdleConnsPerHost, transport.ResponseHeaderTimeout = maxBatches, time.Minute
	return &peer{
		PeerConfig: c, config: config, extra: rate.NewLimiter(1, 10),
		batches: make(chan struct{}, maxBatches), changes: newChanges(),
		client: &http.Client{CheckRedirect: egress.NoRedirect, Transport: transport},
	}, nil
}

// describe fetches the peer's description, or waits for the fetch under way.
// While that fails, the last one holds.
func (p *peer) describe(ctx context.Context) error {
	fetched := p.describing.DoChan("", func() (any, error) {
		// Others may be waiting for the same fetch when this caller hangs up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), describeTimeout)
		defer cancel()
		return nil, p.fetchDescription(ctx)
	})
	select {
	case result := <-fetched:
		return result.Err
	case <-ctx.Done():
		return p.unreachable(ctx.Err())
	}
}

func (p *peer) fetchDescription(ctx context.Context) (err error) {
	d := &description{}
	answer, err := p.send(ctx, request{method: http.MethodGet, path: DescriptionPath}, "")
	if refused(err) {
		return p.trouble("has no description at %s: %v", DescriptionPath, err)
	} else if err != nil {
		return err
	}
	if err := p.read(answer, &d.RouterDescription); err != nil {
		return err
	}
	switch d.keys, err = keyfunc.NewJWKSetJSON([]byte(d.Keys)); {
	case d.Protocol != Protocol:
		return p.trouble("speaks %.80q, not %s", d.Protocol, Protocol)
	case d.ID == "" || d.ID == p.config.Issuer.ID():
		return p.trouble("has no id of its own; check its url in --peer")
	case p.ID != "" && d.ID != p.ID:
		return p.trouble("calls itself %.200q, and not %s as --peer says", d.ID, p.ID)
	case err != nil:
		return p.trouble("has no JSON Web Key Set in its description")
	}
	p.described.Store(d)
	return nil
}

// Probe fetches and checks a peer's description as a router would, through the
// transport that watch makes of the peer's, and returns the peer's id. Of the
// config it needs only Issuer, Guard and Due.
func Probe(ctx context.Context, c PeerConfig, config Config, watch func(http.RoundTripper) http.RoundTripper) (string, error) {
	p, err := newPeer(c, &config)
	if err != nil {
		return "", err
	}
	p.client.Transport = watch(p.client.Transport)
	if err := p.fetchDescription(ctx); err != nil {
		return "", err
	}
	return p.described.Load().ID, nil
}

// KeepDescribed fetches each peer's description anew until ctx ends. Every node
// of a cluster must, as each checks peers' tokens and seals against its own.
func (s *Service) KeepDescribed(ctx context.Context) {
	agenda := due.NewAgenda(s.config.Due, s.config.Log)
	for _, p := range s.peers {
		agenda.Plan(p.Name, s.now().Add(describeEvery))
	}
	agenda.Run(ctx, func(ctx context.Context, name string) error {
		agenda.Plan(name, s.now().Add(describeEvery))
		_ = s.peer(name).describe(ctx) // the poll reports a peer that is away
		return nil
	})
	for _, p := range s.peers {
		p.client.CloseIdleConnections()
	}
}

// describeSparingly is describe for a cause that a stranger could give.
func (p *peer) describeSparingly(ctx context.Context) error {
	if !p.extra.Allow() {
		return p.trouble("has just been asked for its keys")
	}
	return p.describe(ctx)
}

// description returns the last one, which it fetches if there is none.
func (p *peer) description(ctx context.Context) (*description, error) {
	if p.described.Load() == nil {
		if err := p.describeSparingly(ctx); err != nil {
			return nil, err
		}
	}
	return p.described.Load(), nil
}

// key returns the key of a described peer that a token names. A new one takes a fetch.
func (p *peer) key(ctx context.Context, token *jwt.Token) (any, error) {
	if token.Method != jwt.SigningMethodES256 {
		return nil, authz.RuleAlgorithm.Refuse("the algorithm (alg) is %s; routers sign with ES256", token.Method.Alg())
	}
	if key, err := p.described.Load().keys.Keyfunc(token); err == nil {
		return key, nil
	}
	if err := p.describeSparingly(ctx); err != nil {
		return nil, authz.RuleKey.As(problem.Unavailable.New("the key (kid) is new, and %v", err).After(time.Second))
	}
	key, err := p.described.Load().keys.Keyfunc(token)
	if err != nil {
		return nil, authz.RuleKey.Refuse("the key (kid) is not one that router %s publishes", p.Name)
	}
	return key, nil
}
