package oidc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
)

// Client is the router as a provider knows it, for signing in to the console.
type Client struct {
	ID     string   `json:"clientId"`
	Secret string   `json:"clientSecret"` // empty for a public client
	Scopes []string `json:"scopes"`       // beside openid
	Name   string   `json:"name"`         // of the provider, on the button
}

// Attempt is one sign-in under way. It is secret, and stays with the browser that began it.
type Attempt struct{ State, Nonce, Verifier string }

// Name is what users call the provider, or "" if they cannot sign in with it.
func (p *Provider) Name() string {
	if p.config.Console == nil {
		return ""
	}
	issuer, _ := url.Parse(p.config.Issuer) // checked by New
	return cmp.Or(p.config.Console.Name, issuer.Host)
}

// Issuer is the iss of the provider's tokens.
func (p *Provider) Issuer() string { return p.config.Issuer }

func (p *Provider) flow(ctx context.Context, back string) (*oauth2.Config, error) {
	if p.endpoint.Load() == nil {
		p.refreshSparingly(ctx)
	}
	endpoint, client := p.endpoint.Load(), p.config.Console
	if endpoint == nil {
		return nil, problem.Unavailable.New("the router cannot reach %s, or it offers no sign-in over https; try again in a minute", p.Name())
	}
	scopes := slices.DeleteFunc(slices.Clone(client.Scopes), func(scope string) bool { return scope == "openid" })
	return &oauth2.Config{ClientID: client.ID, ClientSecret: client.Secret, Endpoint: *endpoint, RedirectURL: back, Scopes: append([]string{"openid"}, scopes...)}, nil
}

// Begin starts the code flow with PKCE, and returns where to send the browser.
// The provider sends it on to back.
func (p *Provider) Begin(ctx context.Context, back string) (address string, attempt Attempt, err error) {
	flow, err := p.flow(ctx, back)
	if err != nil {
		return "", attempt, err
	}
	attempt = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return flow.AuthCodeURL(attempt.State, oauth2.S256ChallengeOption(attempt.Verifier), oauth2.SetAuthURLParam("nonce", attempt.Nonce)), attempt, nil
}

// Finish trades the code in the query with which the browser came back for an
// ID token, and returns what that proves.
func (p *Provider) Finish(ctx context.Context, back string, attempt Attempt, answer url.Values) (*authz.Proof, error) {
	switch {
	case attempt.State == "" || answer.Get("state") != attempt.State || answer.Has("iss") && answer.Get("iss") != p.config.Issuer:
		return nil, problem.Unauthenticated.New("this answer is not for the sign-in that was begun in this browser; sign in again")
	case answer.Get("code") == "":
		return nil, problem.Unauthenticated.New("%s did not sign you in (%.60s)", p.Name(), answer.Get("error"))
	}
	flow, err := p.flow(ctx, back)
	if err != nil {
		return nil, err
	}
	tokens, err := flow.Exchange(context.WithValue(ctx, oauth2.HTTPClient, p.client), answer.Get("code"), oauth2.VerifierOption(attempt.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its description may quote the code or the client's secret.
		return nil, problem.Unauthenticated.New("%s refused the sign-in (%.60s); sign in again", p.Name(), cmp.Or(refusal.ErrorCode, refusal.Response.Status))
	} else if err != nil {
		p.log.Warn("cannot trade a code at an OIDC provider", "cause", err)
		return nil, problem.Unavailable.New("the router cannot reach %s; its log has the cause", p.Name())
	}
	idToken, _ := tokens.Extra("id_token").(string)
	proof, claims, err := p.read(ctx, idToken, flow.ClientID)
	if err != nil {
		return nil, err
	}
	if party, named := claims["azp"]; claims["nonce"] != attempt.Nonce || named && party != flow.ClientID {
		return nil, problem.Unauthenticated.New("the ID token is not for this sign-in; sign in again")
	}
	if now := p.clock.Now(); now.Before(proof.NotBefore) || !now.Before(proof.Caller.Expires) {
		return nil, problem.Unauthenticated.New("the ID token is not valid at this time; have the clocks checked")
	}
	return proof, nil
}
