package router

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/oidc"
	"github.com/bdi-router/bdi-router/router/datadir"
	"github.com/bdi-router/bdi-router/router/login"
	"github.com/bdi-router/bdi-router/router/parties"
)

// Identity says whose tokens the router takes beside its own.
type Identity struct {
	OIDCIssuers []oidc.Config `name:"oidc-issuer" sep:"none" placeholder:"JSON" help:"An OIDC provider to trust: an object with issuer, audience, parties and, unless it is sub, partyClaim; with console, its users can sign in there. Repeat for more."`
	LoginLife   time.Duration `default:"1h" help:"How long a token from /oauth/token or /connect/token is good for."`
}

// wireIdentity runs before the state is loaded.
func (w *wiring) wireIdentity(context.Context) error {
	c := w.config
	providers, err := w.wireProviders()
	if err != nil {
		return fmt.Errorf("--oidc-issuer: %w", err)
	}
	verifier := authz.NewVerifier(w.Issuer, providers)
	roll := parties.New(parties.Config{
		Registry: w.Registry, Verifier: verifier, Trail: w.Trail, Due: w.due, Log: c.Log,
		HeedSuspension: w.Approval.HeedSuspension, Belongings: w.belongings,
	})
	w.Login = login.New(login.Config{
		Issuer: w.Issuer, Verifier: verifier, Registry: w.Registry, Parties: roll, Keyring: login.NewKeyring(w.state, w.dir, w.Trail),
		Trail: w.Trail, Now: w.due.Now, Log: c.Log, TokenLife: c.LoginLife,
		VerifyAssertion: w.registers.VerifyAssertion, Disconnect: w.Broker.Disconnect,
	})
	w.Duties.Approval.Do(roll.Run)
	w.later = append(w.later, func(ctx context.Context) {
		if err := roll.TakeSecrets(ctx, w.dir); err != nil {
			w.fail(err)
		}
	})
	return w.announce()
}

// belongings asks each part that keeps something under a party's id.
func (w *wiring) belongings(party string) string {
	if len(w.Jobs.Jobs(authz.Caller{Party: party}, wire.JobQuery{}).Items) > 0 {
		return "jobs"
	}
	if own := w.Bus.Belongings(party); own != "" {
		return own
	}
	if len(w.Operations.List(authz.Caller{Party: party}, wire.OperationQuery{}).Items) > 0 {
		return "operations"
	}
	if w.Rules.Has(party) {
		return "forwarding rules"
	}
	return w.Registry.Belongings(party)
}

func (w *wiring) wireProviders() (map[string]authz.Provider, error) {
	anywhere := w.config.OperatorsGuard()
	providers := map[string]authz.Provider{}
	for _, config := range w.config.OIDCIssuers {
		if providers[config.Issuer] != nil {
			return nil, fmt.Errorf("%s is given twice; list all its parties in one", config.Issuer)
		}
		provider, err := oidc.New(config, anywhere.HTTPClient(), w.config.Clock, w.config.Log)
		if err != nil {
			return nil, err
		}
		providers[config.Issuer], w.later = provider, append(w.later, provider.Run)
		if config.Console != nil {
			w.signIns = append(w.signIns, provider)
		}
	}
	return providers, nil
}

// announce lets commands on this machine find the router by its data folder.
func (w *wiring) announce() error {
	at := *w.Address.(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	u, address := url.URL{Scheme: "http", Host: at.String()}, datadir.Address{}
	if w.tls != nil {
		u.Scheme, address.Certificate = "https", w.tls.Certificates[0].Certificate[0]
	}
	address.URL = u.String()
	withdraw, err := w.dir.Announce(address)
	if err == nil {
		w.onStop(withdraw)
	}
	return err
}
