package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unique"

	"golang.org/x/time/rate"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/egress"
)

// endpoint is a sink's URL and all that it takes to be let in there.
type endpoint struct {
	life   context.Context
	config Config
	pool   pool

	// A head is a request line and the headers that never change.
	postHead    string
	optionsHead string

	tokens  *tokenSource // nil without OAuth2
	consent shared[rate.Limiter]
}

func newEndpoint(life context.Context, config Config, s wire.Sink) (*endpoint, error) {
	// Heads are written unescaped, and the guard may have narrowed since the sink was accepted.
	if err := config.Check(s); err != nil {
		return nil, err
	}
	u, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	e := &endpoint{life: life, config: config, pool: pool{life: life, party: config.party}}
	to := destination{guard: config.Guard, address: egress.Address(u)}
	if u.Scheme == "https" {
		if e.pool.tls, err = tlsSettings(s.TLS, x509.NewCertPool()); err != nil {
			return nil, err
		}
		// A session carries the client's identity, so sinks never share a cache.
		e.pool.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		pem := cmp.Or(s.TLS, &wire.SinkTLS{})
		to.tls = sha256.Sum256(fmt.Appendf(nil, "%q %q %q", pem.CA, pem.Certificate, pem.Key))
	}
	e.pool.destination = unique.Make(to)
	if s.OAuth2 != nil {
		e.tokens = newTokenSource(config, s)
	}

	head := fmt.Sprintf(" %s HTTP/1.1\r\nHost: %s\r\n%s", requestTarget(s.URL), u.Host, fixedHeaders(config, s))
	e.postHead, e.optionsHead = http.MethodPost+head, http.MethodOptions+head
	return e, nil
}

// requestTarget cuts the path and query from the URL's own text. Parsing and
// printing would respell them, and break a URL that carries a signature.
func requestTarget(raw string) string {
	_, rest, _ := strings.Cut(raw, "://")
	start := strings.IndexAny(rest, "/?")
	if start < 0 {
		return "/"
	}
	return "/" + strings.TrimPrefix(rest[start:], "/")
}

func fixedHeaders(config Config, s wire.Sink) string {
	var lines strings.Builder
	agent := "User-Agent: bdi-router\r\n"
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		if strings.EqualFold(name, "User-Agent") {
			agent = ""
		}
		fmt.Fprintf(&lines, "%s: %s\r\n", name, s.Headers[name])
	}
	if config.Handshake {
		fmt.Fprintf(&lines, "WebHook-Request-Origin: %s\r\n", config.Origin)
	}
	return agent + lines.String()
}

// request sends c and reads the answer into it. The last headers come from
// finish, which runs again if a refused token makes a second request necessary.
func (e *endpoint) request(c *call, head string, deadline time.Time, finish func() error) error {
	for retried := false; ; retried = true {
		c.head = append(c.head[:0], head...)
		var token *bearer
		if e.tokens != nil {
			var err error
			if token, err = e.tokens.get(e.life, deadline); err != nil {
				return err
			}
			c.head = append(c.head, token.header...)
		}
		if err := finish(); err != nil {
			return err
		}
		if err := e.pool.exchange(c, deadline); err != nil {
			return err
		}
		if token == nil || retried || c.answer.StatusCode() != http.StatusUnauthorized {
			return nil
		}
		e.tokens.current.drop(token)
	}
}
