package authz_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
)

const party = "EU.EORI.NL000000001"

var start = time.Date(2027, 1, 2, 7, 0, 0, 0, time.UTC)

type fixture struct {
	*authz.Issuer
	key  *ecdsa.PrivateKey
	keys *authz.Keys
	now  time.Time

	verifier *authz.Verifier
}

func (f *fixture) Verify(token string) (authz.Caller, error) {
	proof, err := f.verifier.Verify(context.Background(), token)
	if err != nil {
		return authz.Caller{}, err
	}
	return proof.Caller, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func setup(routerID string) *fixture {
	f := &fixture{key: newKey(), now: start}
	f.keys = must(authz.NewKeys(f.key))
	f.Issuer = authz.NewIssuer(routerID, f.keys, func() time.Time { return f.now })
	f.verifier = authz.NewVerifier(f.Issuer, nil)
	return f
}

// altered returns an access token with one change, signed afresh.
func (f *fixture) altered(method jwt.SigningMethod, key any, change func(header, claims map[string]any)) string {
	claims := jwt.MapClaims{}
	token, _, err := jwt.NewParser().ParseUnverified(must(f.Token(party, time.Hour, false)), claims)
	token = must(token, err)
	token.Method, token.Header["alg"] = method, method.Alg()
	change(token.Header, claims)
	return must(token.SignedString(key))
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if problem.KindOf(err) != problem.Unauthenticated || !strings.Contains(err.Error(), cause) || authz.RuleOf(err) == "" {
		t.Fatalf("got %v, want a 401 with a rule and %q", err, cause)
	}
}

func TestTokenProvesItsCaller(t *testing.T) {
	f := setup("one")
	for _, operator := range []bool{false, true} {
		got := must(f.Verify(must(f.Token(party, time.Hour, operator))))
		want := authz.Caller{Party: party, Operator: operator, TokenID: got.TokenID, KeyID: authz.KeyID(must(f.key.PublicKey.Bytes())), IssuedAt: start, Expires: start.Add(time.Hour)}
		if got != want || got.TokenID == "" {
			t.Errorf("got %+v, want %+v with an id", got, want)
		}
	}
}

func TestTokenRefusesBadInput(t *testing.T) {
	f := setup("one")
	if _, err := f.Token("a/b", time.Hour, false); problem.KindOf(err) != problem.Invalid {
		t.Errorf("bad party: %v", err)
	}
	if _, err := f.Token(party, 0, false); problem.KindOf(err) != problem.Invalid {
		t.Errorf("no ttl: %v", err)
	}
}

func TestVerifyNamesTheCause(t *testing.T) {
	f := setup("one")
	unchanged := func(_, _ map[string]any) {}
	with := func(claim string, value any) string {
		return f.altered(jwt.SigningMethodES256, f.key, func(_, claims map[string]any) { claims[claim] = value })
	}
	for cause, token := range map[string]string{
		"is missing":         "",
		"is malformed":       "not.a-token",
		"longer than":        strings.Repeat("a", 20_000),
		"expired at":         with("exp", start.Unix()),
		"not valid until":    with("nbf", start.Unix()+1),
		"no expiry":          with("exp", nil),
		"audience (aud)":     with("aud", "urn:elsewhere"),
		"is not one that":    with("iss", "urn:elsewhere"),
		"is not this router": with("iss", ""),
		"no id (jti)":        with("jti", ""),
		"subject (sub)":      with("sub", ""),
		"unsigned":           f.altered(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, unchanged),
		"(alg) is HS256":     f.altered(jwt.SigningMethodHS256, f.keys.JWKS(), unchanged),
		"no known algorithm": f.altered(jwt.SigningMethodES256, f.key, func(header, _ map[string]any) { header["alg"] = "nOnE" }),
		`(typ) is ""`:        f.altered(jwt.SigningMethodES256, f.key, func(header, _ map[string]any) { header["typ"] = []int{1} }),
		`(typ) is "grant"`:   must(f.Sign("grant", jwt.MapClaims{"iss": f.ID(), "aud": f.ID(), "sub": party, "exp": start.Unix() + 60})),
		"signature is wrong": f.altered(jwt.SigningMethodES256, newKey(), unchanged),
		"unknown key":        must(setup("one").Token(party, time.Hour, false)),

		`another data folder: its issuer is "urn:bdi-router:two" and this router is "urn:bdi-router:one"`: must(setup("two").Token(party, time.Hour, false)),
	} {
		t.Run(cause, func(t *testing.T) {
			for range 2 { // the second call meets the cache
				_, err := f.Verify(token)
				wantRefusal(t, err, cause)
			}
		})
	}
}

func TestCachedTokenStillExpires(t *testing.T) {
	f := setup("one")
	token := must(f.Token(party, time.Minute, false))
	f.now = start.Add(time.Minute - time.Nanosecond)
	must(f.Verify(token))
	if allocations := testing.AllocsPerRun(10, func() { must(f.Verify(token)) }); allocations != 0 {
		t.Errorf("a cached token costs %v allocations", allocations)
	}
	f.now = start.Add(time.Minute)
	_, err := f.Verify(token)
	wantRefusal(t, err, "expired at 2027-01-02T07:01:00Z")
}

func TestReplacingKeys(t *testing.T) {
	f := setup("one")
	old := must(f.Token(party, time.Hour, false))
	next := newKey()
	if err := f.keys.Replace(next, &f.key.PublicKey); err != nil {
		t.Fatal(err)
	}
	must(f.Verify(old))
	fresh := must(f.Token(party, time.Hour, false))

	if err := f.keys.Replace(next); err != nil {
		t.Fatal(err)
	}
	_, err := f.Verify(old)
	wantRefusal(t, err, "unknown key")

	if f.keys.Replace(must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))) == nil {
		t.Error("an unusable set of keys was accepted")
	}
	must(f.Verify(fresh))
}

func TestJWKSVerifiesTokensElsewhere(t *testing.T) {
	f := setup("one")
	published := must(keyfunc.NewJWKSetJSON(f.keys.JWKS()))
	token := must(jwt.Parse(must(f.Token(party, time.Hour, false)), published.Keyfunc,
		jwt.WithIssuer("urn:bdi-router:one"), jwt.WithAudience("urn:bdi-router:one"), jwt.WithSubject(party),
		jwt.WithTimeFunc(func() time.Time { return start })))
	if token.Header["typ"] != "at+jwt" {
		t.Errorf("typ is %v", token.Header["typ"])
	}
	if strings.Contains(string(f.keys.JWKS()), `"d"`) {
		t.Error("the key set holds a private key")
	}
}

func TestSignAndParse(t *testing.T) {
	f := setup("one")
	grant := must(f.Sign("grant+jwt", jwt.RegisteredClaims{Subject: party}))

	var claims jwt.RegisteredClaims
	if err := f.Parse("grant+jwt", grant, &claims); err != nil || claims.Subject != party {
		t.Fatalf("got %+v, %v", claims, err)
	}
	wantRefusal(t, f.Parse("source+jwt", grant, &claims), "type (typ)")
	wantRefusal(t, f.Parse("grant+jwt", must(f.Token(party, time.Hour, false)), &claims), "type (typ)")
	wantRefusal(t, setup("two").Parse("grant+jwt", grant, &jwt.RegisteredClaims{}), "unknown key")
	if _, err := f.Sign("at+jwt", claims); err == nil {
		t.Error("Sign made an access token")
	}
}

func TestCheckParty(t *testing.T) {
	for _, id := range []string{party, "did:ishare:EU.NL.NTRNL-10000000", "ops@terminal.example", "a_b", strings.Repeat("a", 200)} {
		if err := authz.CheckParty(id); err != nil {
			t.Errorf("%q: %v", id, err)
		}
	}
	for _, id := range []string{"", ".", "..", "a/b", `a\b`, "a b", "a\n", "a\x00", "a%2Fb", "a?b", "a#b", "<a>", "\u0430", "\xff", strings.Repeat("a", 201)} {
		if err := authz.CheckParty(id); problem.KindOf(err) != problem.Invalid {
			t.Errorf("%q: got %v, want a 400", id, err)
		}
	}
}
