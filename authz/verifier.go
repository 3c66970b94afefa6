package authz

import (
	"context"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const maxAccessTokenBytes = 16 << 10

// Proof is what an access token with a good signature says. Proofs are shared:
// never change one.
type Proof struct {
	Caller    Caller
	NotBefore time.Time

	// Fresh reports whether the issuer's keys are still those that vouched for the token.
	Fresh func() bool

	// SpeaksFor reports whether the issuer may vouch for a party.
	SpeaksFor func(party string) bool
}

// Provider is an issuer of access tokens other than the router.
type Provider interface {
	// Read checks everything about a token that time does not change.
	Read(ctx context.Context, token string) (*Proof, error)
}

// Verifier checks the access tokens of the router and of the providers that it
// trusts. It remembers good signatures, and nothing of what a party may do.
type Verifier struct {
	own       *Issuer
	providers map[string]Provider
	verified  *tokenCache
}

// NewVerifier takes the providers by the iss of their tokens.
func NewVerifier(own *Issuer, providers map[string]Provider) *Verifier {
	return &Verifier{own: own, providers: providers, verified: newTokenCache()}
}

// Verify returns what a token proves at this moment, or a problem that carries a Rule.
func (v *Verifier) Verify(ctx context.Context, token string) (*Proof, error) {
	proof, err := v.Read(ctx, token)
	if err != nil {
		return nil, err
	}
	switch now := v.own.now(); {
	case now.Before(proof.NotBefore):
		return nil, RuleNotBefore.Refuse("the token is not valid until %s; wait, or check the clocks", proof.NotBefore.Format(time.RFC3339))
	case !now.Before(proof.Caller.Expires):
		return nil, RuleExpiry.Refuse("the token expired at %s; get a new one", proof.Caller.Expires.Format(time.RFC3339))
	}
	return proof, nil
}

// Read is Verify for a token that may have expired, or not be valid yet.
func (v *Verifier) Read(ctx context.Context, token string) (*Proof, error) {
	switch {
	case token == "":
		return nil, RulePresent.Refuse("the token is missing; %s and send it as `Authorization: Bearer TOKEN`", getToken)
	case len(token) > maxAccessTokenBytes:
		return nil, RuleForm.Refuse("the token is malformed: it is longer than %d bytes; %s", maxAccessTokenBytes, getToken)
	}
	if known := v.verified.get(token); known != nil && known.Fresh() {
		return known, nil
	}
	proof, err := v.askIssuer(ctx, token)
	if err == nil {
		v.verified.add(token, proof)
	}
	return proof, err
}

func (v *Verifier) askIssuer(ctx context.Context, token string) (*Proof, error) {
	issuer := peek(token).Issuer
	if provider := v.providers[issuer]; provider != nil {
		return provider.Read(ctx, token)
	}
	if issuer != "" && !strings.HasPrefix(issuer, issuerPrefix) {
		return nil, RuleIssuer.Refuse("the token's issuer (iss), %.200q, is not one that this router trusts; its operator can add one with --oidc-issuer", issuer)
	}
	return v.own.readAccessToken(token)
}

// ClaimsOperator reports whether a token says that it is an operator's. It proves nothing.
func ClaimsOperator(token string) bool { return peek(token).Operator }

// peek returns what it can read of a token's claims, none of them proven.
func peek(token string) (claims accessClaims) {
	_, _, _ = jwt.NewParser().ParseUnverified(token, &claims) // checking the signature names what is wrong
	return claims
}
