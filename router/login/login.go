// Package login says who is calling, through any door, and hands out tokens.
//
// A token's signature is checked once and its standing on every use. When a
// suspension, a revocation or the retirement of a key is answered, the streams
// and NATS connections that rested on it have been ended. Every refusal is
// counted on the audit trail, by the rule that failed.
package login

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/parties"
	"github.com/bdi-router/bdi-router/router/registry"
)

const (
	rulePublishKey authz.Rule = "a publish key must be a channel's current one"
	ruleSuspension authz.Rule = "a party must not be suspended"
	ruleRevocation authz.Rule = "a token must not be revoked"
)

// The calls under which refusals are counted.
const (
	callToken     = "authentication.token"
	CallSecret    = "authentication.clientCredentials"
	CallAssertion = "authentication.ishare"
)

// Config sets up a desk.
type Config struct {
	Issuer   *authz.Issuer
	Verifier *authz.Verifier
	Registry *registry.Registry
	Parties  *parties.Roll
	Keyring  *Keyring
	Trail    *audit.Trail
	Now      func() time.Time
	Log      *slog.Logger

	// TokenLife is how long the token from a login is good.
	TokenLife time.Duration

	// VerifyAssertion checks an iSHARE client assertion. Its problems quote nothing.
	VerifyAssertion func(ctx context.Context, clientID, assertion string) error

	// Disconnect ends a party's NATS connections whose token has an id that match accepts.
	Disconnect func(party string, match func(tokenID string) bool) error
}

// Desk checks credentials. Create it before the state is loaded.
type Desk struct {
	Config
	watches  watches
	failures *failures
}

// New returns a desk.
func New(config Config) *Desk {
	d := &Desk{Config: config, failures: newFailures(config.Now)}
	d.Registry.Parties.Observe(d.partyChanged)
	d.Keyring.rows.Observe(d.keysChanged)
	return d
}

// Authenticate returns the caller who holds a token or a publish key.
func (d *Desk) Authenticate(ctx context.Context, credential string) (caller authz.Caller, err error) {
	if channels.IsPublishKey(credential) {
		err = d.unlock(credential, &caller)
	} else {
		err = d.verify(ctx, credential, &caller)
	}
	if err != nil {
		d.count(callToken, err)
		return authz.Caller{}, err
	}
	return caller, nil
}

// Admit is Authenticate for a proof that is no access token. It counts a
// refusal under the name of the call.
func (d *Desk) Admit(ctx context.Context, call string, proof *authz.Proof) (caller authz.Caller, err error) {
	if err = d.admit(ctx, proof, &caller); err == nil {
		err = d.stands(&caller)
	}
	if err != nil {
		d.count(call, err)
		return authz.Caller{}, err
	}
	return caller, nil
}

// Missing counts and returns the refusal of a call that came without a token.
func (d *Desk) Missing() error {
	err := authz.RulePresent.Refuse("the token is missing; send the header Authorization: Bearer TOKEN")
	d.count(callToken, err)
	return err
}

func (d *Desk) count(call string, err error) {
	if rule := authz.RuleOf(err); rule != "" {
		d.Trail.Count(call, string(rule))
	}
}

func (d *Desk) unlock(key string, caller *authz.Caller) error {
	channel := d.Registry.Tree.Unlock(key)
	if channel == nil {
		return rulePublishKey.Refuse("the publish key is unknown or has been replaced; ask the channel's owner for the current one")
	}
	caller.Party, caller.Channel = channel.Owner, channel.Name
	return goodStanding(d.Registry.Parties.Get(channel.Owner), caller)
}

func (d *Desk) verify(ctx context.Context, token string, caller *authz.Caller) error {
	proof, err := d.Verifier.Verify(ctx, token)
	if err != nil {
		return err
	}
	return d.admit(ctx, proof, caller)
}

func (d *Desk) admit(ctx context.Context, proof *authz.Proof, caller *authz.Caller) error {
	*caller = proof.Caller
	if err := d.checkMandate(proof, caller.Party); err != nil {
		return err
	}
	party, err := d.Registry.Enrol(ctx, caller.Party)
	if err != nil {
		return err
	}
	if party.AliasOf == "" {
		return goodStanding(party, caller)
	}
	caller.Party, caller.Alias = party.AliasOf, party.ID
	return cmp.Or(d.checkMandate(proof, caller.Party), d.stands(caller))
}

// checkMandate is for the id in a token and for the party behind it alike, so
// that an alias gives an issuer no party that it did not have.
func (d *Desk) checkMandate(proof *authz.Proof, party string) error {
	if foreign := proof.Caller.KeyID == ""; proof.SpeaksFor(party) && (!foreign || party != d.Issuer.ID()) {
		return nil
	}
	return authz.RuleMandate.Refuse("the token's issuer may not speak for %s, or for the party that this id is an alias of; "+
		"the router's operator lists its parties in --oidc-issuer", proof.Caller.Party)
}

// stands returns why a caller that was once accepted no longer is, or nil.
func (d *Desk) stands(caller *authz.Caller) error {
	named := cmp.Or(caller.Alias, caller.Party)
	if caller.KeyID != "" && !d.Keyring.keys.Has(caller.KeyID) {
		return authz.RuleKey.Refuse("the key that signed the token is retired; get a new token")
	}
	if d.Registry.Canonical(named) != caller.Party {
		return ruleRevocation.Refuse("%s now stands for another party; call again", named)
	}
	return cmp.Or(goodStanding(d.Registry.Parties.Get(caller.Party), caller), goodStanding(d.Registry.Parties.Get(named), caller))
}

// goodStanding checks a caller against one row, which may be nil.
func goodStanding(party *registry.Party, caller *authz.Caller) error {
	switch {
	case party == nil:
		return nil
	case party.Suspended:
		return ruleSuspension.As(problem.Forbidden.New("party %s is suspended; ask the router's operator", party.ID))
	case caller.TokenID == "":
		return nil
	case !party.RevokedUpTo.IsZero() && !caller.IssuedAt.After(party.RevokedUpTo):
		return ruleRevocation.Refuse("the token is revoked, like all of %s whose iat is not after %s; get a new one", party.ID, party.RevokedUpTo.Format(time.RFC3339))
	}
	if _, revoked := party.Revoked[caller.TokenID]; revoked {
		return ruleRevocation.Refuse("the token is revoked; get a new one")
	}
	return nil
}
