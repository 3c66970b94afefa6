package client

import (
	"context"
	"iter"

	"github.com/bdi-router/bdi-router/api/wire"
)

const partyPath = "/v1/parties/{party}"

// Parties yields every party that the router knows. It is for operators, as
// are the other calls on parties and keys.
func (c *Client) Parties(ctx context.Context, paging wire.Paging) iter.Seq2[wire.Party, error] {
	return list[wire.Party](ctx, c, route("GET /v1/parties").withQuery(paging))
}

// Party returns a party, by its id or an alias.
func (c *Client) Party(ctx context.Context, party string) (wire.Party, error) {
	return call[wire.Party](ctx, c, route("GET "+partyPath, party))
}

// RegisterParty gives a party a client secret, in place of any that it had.
func (c *Client) RegisterParty(ctx context.Context, party string) (wire.ClientSecret, error) {
	return call[wire.ClientSecret](ctx, c, route("POST "+partyPath+"/secret", party))
}

// WithdrawClientSecret ends a party's logins by client secret. Its tokens stay good.
func (c *Client) WithdrawClientSecret(ctx context.Context, party string) error {
	return c.do(ctx, route("DELETE "+partyPath+"/secret", party))
}

// AddAlias lets another id stand for a party.
func (c *Client) AddAlias(ctx context.Context, party, alias string) (wire.Party, error) {
	return call[wire.Party](ctx, c, route("PUT "+partyPath+"/aliases/{alias}", party, alias))
}

// RemoveAlias removes an alias, and revokes the tokens that name it.
func (c *Client) RemoveAlias(ctx context.Context, party, alias string) (wire.Party, error) {
	return call[wire.Party](ctx, c, route("DELETE "+partyPath+"/aliases/{alias}", party, alias))
}

// SuspendParty refuses all of a party's credentials, and holds its subscriptions.
func (c *Client) SuspendParty(ctx context.Context, party, reason string) (wire.Party, error) {
	return call[wire.Party](ctx, c, route("POST "+partyPath+"/suspend", party).withJSON(wire.Suspension{Reason: reason}))
}

// ReinstateParty ends a suspension.
func (c *Client) ReinstateParty(ctx context.Context, party string) (wire.Party, error) {
	return call[wire.Party](ctx, c, route("POST "+partyPath+"/reinstate", party))
}

// RevokeTokens revokes one token or all so far: the caller's own, or anyone's
// if the caller is an operator.
func (c *Client) RevokeTokens(ctx context.Context, revocation wire.TokenRevocation) error {
	return c.do(ctx, route("POST /v1/tokens/revoke").withJSON(revocation))
}

// SigningKeys yields the router's keys, newest first.
func (c *Client) SigningKeys(ctx context.Context) iter.Seq2[wire.SigningKey, error] {
	return list[wire.SigningKey](ctx, c, route("GET /v1/keys"))
}

// RotateKey has the router sign with a new key. Earlier ones go on verifying.
func (c *Client) RotateKey(ctx context.Context) (wire.SigningKey, error) {
	return call[wire.SigningKey](ctx, c, route("POST /v1/keys"))
}

// RetireKey has the router refuse whatever an earlier key has signed.
func (c *Client) RetireKey(ctx context.Context, id string) error {
	return c.do(ctx, route("DELETE /v1/keys/{kid}", id))
}

// ConsoleLink makes, for an operator, a one-time link that signs a party in to the console.
func (c *Client) ConsoleLink(ctx context.Context, link wire.NewConsoleLink) (wire.ConsoleLink, error) {
	return call[wire.ConsoleLink](ctx, c, route("POST /v1/console-links").withJSON(link))
}
