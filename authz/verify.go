package authz

import (
	"crypto/ecdsa"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const getToken = "get one with `bdi-router token PARTY`"

// signatures leaves the claims to its users, which word each refusal themselves.
var signatures = jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())

// Parse checks the signature of a token that Sign made with this typ, and fills
// claims, which must be a pointer. It checks no claim, not even the expiry.
// Errors are Unauthenticated problems.
func (i *Issuer) Parse(typ, token string, claims jwt.Claims) error {
	_, err := i.checkSignature(i.keys.ring.Load(), typ, token, claims)
	return err
}

// readAccessToken checks everything about a token that time does not change.
func (i *Issuer) readAccessToken(token string) (*Proof, error) {
	ring := i.keys.ring.Load()
	var claims accessClaims
	keyID, err := i.checkSignature(ring, accessType, token, &claims)
	switch {
	case err != nil:
		return nil, err
	case claims.Issuer != i.id:
		return nil, RuleIssuer.Refuse("the token's issuer (iss) is not this router, %s; %s", i.id, getToken)
	case !slices.Contains(claims.Audience, i.id):
		return nil, RuleAudience.Refuse("the token's audience (aud) is not this router, %s; %s", i.id, getToken)
	case claims.ExpiresAt == nil:
		return nil, RuleExpiry.Refuse("the token has no expiry (exp); %s", getToken)
	case claims.ID == "":
		return nil, RuleForm.Refuse("the token has no id (jti); %s", getToken)
	case CheckParty(claims.Subject) != nil:
		return nil, RuleParty.Refuse("the token's subject (sub) is not a party id; %s", getToken)
	}
	return &Proof{
		Caller: Caller{
			Party: claims.Subject, Operator: claims.Operator, TokenID: claims.ID, KeyID: keyID,
			IssuedAt: time.UnixMicro(claims.IssuedMicro).UTC(), Expires: instant(claims.ExpiresAt),
		},
		NotBefore: instant(claims.NotBefore),
		Fresh:     func() bool { return i.keys.ring.Load() == ring },
		SpeaksFor: func(string) bool { return true },
	}, nil
}

func (i *Issuer) checkSignature(ring *keyRing, typ, token string, claims jwt.Claims) (keyID string, err error) {
	parsed, err := ParseSigned(token, claims, func(t *jwt.Token) (any, error) { return i.keyFor(ring, t) })
	if err != nil {
		return "", err
	}
	if parsed.Header["typ"] != typ {
		return "", RuleType.Refuse("the token's type (typ) is %.40q, which serves another purpose; send one of type %q", headerText(parsed, "typ"), typ)
	}
	return headerText(parsed, "kid"), nil
}

// ParseSigned fills claims from a JWT whose signature is good under the key
// that keyFor gives. It checks no claim, and passes on the refusal of keyFor.
func ParseSigned(token string, claims jwt.Claims, keyFor jwt.Keyfunc) (*jwt.Token, error) {
	parsed, err := signatures.ParseWithClaims(token, claims, keyFor)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return nil, refused
	}
	switch {
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return nil, RuleSignature.Refuse("the token's signature is wrong; send the token exactly as it was issued")
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return nil, RuleAlgorithm.Refuse("the token names no known algorithm (alg); send the token exactly as it was issued")
	case err != nil:
		return nil, RuleForm.Refuse("the token is malformed; send the whole JWT, three parts joined by dots, and nothing else")
	}
	return parsed, nil
}

// keyFor finds the key that a token names. Nothing in the token is proven yet,
// so what a refusal quotes of it is cut short.
func (i *Issuer) keyFor(ring *keyRing, t *jwt.Token) (*ecdsa.PublicKey, error) {
	if t.Method == jwt.SigningMethodNone {
		return nil, RuleAlgorithm.Refuse("the token is unsigned (alg none); %s", getToken)
	}
	if t.Method != jwt.SigningMethodES256 {
		return nil, RuleAlgorithm.Refuse("the token's algorithm (alg) is %s; this router accepts only ES256", t.Method.Alg())
	}
	if key, ok := ring.public[headerText(t, "kid")]; ok {
		return key, nil
	}
	if issuer, err := t.Claims.GetIssuer(); err == nil && issuer != i.id && strings.HasPrefix(issuer, issuerPrefix) {
		return nil, RuleIssuer.Refuse("the token comes from another data folder: its issuer is %.80q and this router is %q; "+
			"run `bdi-router token` with the same --data as `serve`", issuer, i.id)
	}
	return nil, RuleKey.Refuse("the token is signed with an unknown key (kid %.60q), which this router has retired or never had; %s",
		headerText(t, "kid"), getToken)
}

func headerText(t *jwt.Token, name string) string {
	text, _ := t.Header[name].(string)
	return text
}

func instant(date *jwt.NumericDate) time.Time {
	if date == nil {
		return time.Time{}
	}
	return date.UTC()
}
