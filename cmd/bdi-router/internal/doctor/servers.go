package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/authz/oidc"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/federation"
)

const serverTimeout = 10 * time.Second

// server is one that the router depends on.
type server struct {
	name, remedy string

	// probe calls it through the watch, and says what it found.
	probe func(context.Context, *dateWatch) (string, error)
}

// checkServers calls them all at once.
func checkServers(ctx context.Context, c router.Config, routerID string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	p := prober{c, c.OperatorsGuard(), routerID}
	servers := slices.Concat(p.registers(), p.providers(), p.peers())
	findings := make([][]Finding, len(servers))
	var probing sync.WaitGroup
	for i, s := range servers {
		probing.Go(func() { findings[i] = s.check(ctx) })
	}
	probing.Wait()
	return slices.Concat(findings...)
}

func (s server) check(ctx context.Context) []Finding {
	var watch dateWatch
	found, err := s.probe(ctx, &watch)
	finding := OK.of(s.name, "%s", found)
	if err != nil {
		finding = Fail.of(s.name, "%v; %s", err, s.remedy)
	}
	return append([]Finding{finding}, watch.findings(s.name)...)
}

type prober struct {
	config   router.Config
	guard    *egress.Guard
	routerID string
}

func (p prober) client(watch *dateWatch) *http.Client {
	client := p.guard.HTTPClient()
	client.Transport = watch.around(client.Transport)
	return client
}

func (p prober) registers() (servers []server) {
	const remedy = "check its URL and the network; without it no request that needs it is approved by a policy"
	if p.config.AssociationURL != "" {
		servers = append(servers, server{"the Association Register", "check the --association-* and --ishare-* settings", p.association})
	}
	for _, r := range p.config.AuthorizationRegisters {
		servers = append(servers, server{"the Authorization Register of " + r.Owner, remedy, p.host(r.URL)})
	}
	for _, l := range p.config.Lookups {
		servers = append(servers, server{"look-up " + l.Name, remedy, p.host(l.URL)})
	}
	return servers
}

// host probes only the root of a URL's host, as a real question is about a party.
func (p prober) host(address string) func(context.Context, *dateWatch) (string, error) {
	return func(ctx context.Context, watch *dateWatch) (string, error) {
		u, err := url.Parse(address)
		if err != nil {
			return "", errors.New("its URL is not valid") // the error quotes it, and it may hold a secret
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.Scheme+"://"+u.Host+"/", nil)
		if err != nil {
			return "", err
		}
		response, err := p.client(watch).Do(request)
		if err != nil {
			return "", errors.New(egress.Cause(err))
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusInternalServerError {
			return "", fmt.Errorf("%s answers with status %d", u.Host, response.StatusCode)
		}
		return u.Host + " can be reached", nil
	}
}

func (p prober) association(ctx context.Context, watch *dateWatch) (string, error) {
	_, _ = p.host(p.config.AssociationURL)(ctx, watch) // only for its clock; the login tells the rest
	r, err := registers.New(registers.Config{Settings: p.config.Registers, Guard: p.guard, OperatorsGuard: p.guard, Now: time.Now})
	if err != nil {
		return "", err
	}
	defer r.Close()
	switch standing, err := r.OwnStanding(ctx); {
	case err != nil:
		return "", err
	case !standing.Adherent:
		return "", fmt.Errorf("it does not list %s as an active party", p.config.ISHAREParty)
	}
	return "the router can log in, is listed as active, and can verify the answer", nil
}

func (p prober) providers() (servers []server) {
	for _, config := range p.config.OIDCIssuers {
		probe := func(ctx context.Context, watch *dateWatch) (string, error) {
			provider, err := oidc.New(config, p.client(watch), due.System{}, slog.New(slog.DiscardHandler))
			if err != nil {
				return "", err
			}
			keys, err := provider.Probe(ctx)
			if err == nil && keys == 0 {
				err = errors.New("it publishes no key that the router takes for signing")
			}
			return fmt.Sprintf("signing keys: %d", keys), err
		}
		servers = append(servers, server{"OIDC provider " + config.Issuer, "check --oidc-issuer and the network", probe})
	}
	return servers
}

func (p prober) peers() (servers []server) {
	own := federation.Config{Issuer: authz.NewIssuer(p.routerID, nil, time.Now), Guard: p.guard, Due: due.NewQueue(due.System{})}
	for _, config := range p.config.Peers {
		probe := func(ctx context.Context, watch *dateWatch) (string, error) {
			id, err := federation.Probe(ctx, config, own, watch.around)
			return fmt.Sprintf("it speaks %s as %.200s", federation.Protocol, id), err
		}
		servers = append(servers, server{"peer " + cmp.Or(config.Name, config.URL), "check --peer and the network, or ask its operator", probe})
	}
	return servers
}
