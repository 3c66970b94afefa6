package sourcing

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

// Forwarded is a consumer's request, as the proxy in front of a source tells of it.
type Forwarded struct {
	Source       string `query:"source" doc:"The party whose server this is. Required."`
	AllowLimited bool   `query:"allowLimited" doc:"Admit consumers whose grant is limited to identifiers."`

	Authorization string `header:"Authorization" doc:"The consumer's own header, with the source token."`

	OriginalURL    string `header:"X-Original-URL" doc:"From nginx: the whole URL."`
	OriginalMethod string `header:"X-Original-Method" doc:"From nginx."`

	Method string `header:"X-Forwarded-Method" doc:"From Traefik."`
	Proto  string `header:"X-Forwarded-Proto" doc:"From Traefik."`
	Host   string `header:"X-Forwarded-Host" doc:"From Traefik."`
	URI    string `header:"X-Forwarded-Uri" doc:"From Traefik."`
}

// ForwardAuth says whether a proxy may let a request through, and returns the
// headers that tell its server who is asking. The consumer can make this call
// too, so the answer holds nothing that its view withholds.
func (s *Service) ForwardAuth(ctx context.Context, f Forwarded) (http.Header, error) {
	c, ok := s.read(ForwardAuthCall, wire.BearerToken(f.Authorization))
	if !ok {
		return nil, errNoToken
	}
	// A proxy has no token of its own, so the consumer's allowance pays.
	if err := s.Rates.Allow(c.Subject); err != nil {
		return nil, err
	}
	seen, err := s.admit(ctx, c, f)
	if s.record(ctx, ForwardAuthCall, c, err); err != nil {
		return nil, err
	}
	return http.Header{
		"Bdi-Consumer": {c.Subject}, "Bdi-Owner": {c.Owner}, "Bdi-Channel": {c.Channel},
		"Bdi-Subscription": {c.Subscription}, "Bdi-Notification": {c.Notification},
		"Bdi-Disclosure": {string(s.disclosure(seen))}, "Bdi-Limited": {strconv.FormatBool(seen.limited())},
		"Cache-Control": {"no-store"},
	}, nil
}

func (s *Service) admit(ctx context.Context, c *claims, f Forwarded) (sight, error) {
	if err := cmp.Or(s.serves(f.Source, c), f.asksFor(c.Link)); err != nil {
		return sight{}, err
	}
	seen, err := s.stands(ctx, c)
	if err == nil && seen.limited() && !f.AllowLimited {
		err = problem.Forbidden.New("the grant is limited to identifiers, and the data may name other cargo; " +
			"a source that serves such grants adds allowLimited=true to its forward-auth URL")
	}
	return seen, err
}

// serves refuses a proxy that is not for the token's source.
func (s *Service) serves(source string, c *claims) error {
	switch {
	case source == "":
		return problem.Forbidden.New("source: the proxy must name the party whose server it guards, as in /v1/forward-auth?source=PARTY")
	case !s.same(source, c.source()):
		return errOtherSource
	case s.Registry.Suspended(s.Registry.Canonical(c.source())):
		return problem.Forbidden.New("the operator has suspended the source")
	}
	return nil
}

// asksFor refuses any request but one that reads a link.
func (f Forwarded) asksFor(link string) error {
	method, requested, err := f.request()
	switch {
	case err != nil:
		return err
	case method != http.MethodGet && method != http.MethodHead:
		return problem.Forbidden.New("a source token is for GET and HEAD alone")
	case !wire.SameLink(link, requested):
		return problem.Forbidden.New("the token is for another link than the one requested")
	}
	return nil
}

// request returns the method and URL, both in one proxy's style. A proxy
// overwrites the headers of its own style and may pass on the other's, so if
// both give a URL, one is the client's and nothing tells which.
func (f Forwarded) request() (method, url string, err error) {
	switch {
	case f.OriginalURL != "" && f.URI != "":
		return "", "", problem.Forbidden.New("the request has both X-Original-URL and X-Forwarded-Uri; send neither, as the proxy sets its own")
	case f.OriginalURL != "" && f.OriginalMethod != "":
		return f.OriginalMethod, f.OriginalURL, nil
	case strings.HasPrefix(f.URI, "/") && f.Method != "" && !strings.ContainsAny(f.Proto+f.Host, "/?"):
		return f.Method, f.Proto + "://" + f.Host + f.URI, nil
	}
	return "", "", problem.Forbidden.New("the proxy must send X-Original-URL and X-Original-Method, or X-Forwarded-Method, -Proto, -Host and -Uri")
}
