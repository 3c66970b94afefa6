package registers_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/ishare"
	"github.com/bdi-router/bdi-router/authz/ishare/isharetest"
	"github.com/bdi-router/bdi-router/authz/registers"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// lookingUp starts a fixture with no iSHARE identity and one look-up, whose URL is a path on handler.
func lookingUp(t *testing.T, l registers.Lookup, handler http.HandlerFunc) *fixture {
	f := prepare(t)
	l.Name, l.URL = "reputation", serve(t, handler)+l.URL
	f.config.Lookups = []registers.Lookup{l}
	return f.start()
}

// canned answers with a body that the test can change.
type canned struct{ atomic.Value }

func (c *canned) serve(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, c.Load().(string))
}

func (f *fixture) says(facts *wire.Facts, want string) {
	f.t.Helper()
	if got := string(facts.Lookups["reputation"]); !strings.Contains(got, want) || facts.Unavailable != nil {
		f.t.Errorf("got %s, %v; want %s", got, facts.Unavailable, want)
	}
}

func TestLookupEscapesValuesAndSendsHeaders(t *testing.T) {
	l := registers.Lookup{URL: "/parties/{party}/score?for={owner}&on={channel}", Headers: map[string]string{"x-api-key": "k"}}
	f := lookingUp(t, l, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "[ %q,\n %q ]\n", r.RequestURI, r.Header.Get("X-Api-Key"))
	})
	facts := f.Facts(t.Context(), registers.Question{Owner: "a+b=c&{channel}", Consumer: "did:x/y?", Channel: channel})
	f.says(facts, `["/parties/did%3Ax%2Fy%3F/score?for=a%2Bb%3Dc%26%7Bchannel%7D&on=container.discharged","k"]`)
	if facts.Association != nil || facts.Authorization != nil {
		t.Errorf("got %+v", facts)
	}
}

func TestLookupAnswers(t *testing.T) {
	f := lookingUp(t, registers.Lookup{}, http.NotFound)
	f.says(f.facts(), "null")

	var body canned
	f = lookingUp(t, registers.Lookup{}, body.serve)
	for _, answer := range []string{`"` + strings.Repeat("x", 64<<10-2) + `"`, strings.Repeat("[", 32) + strings.Repeat("]", 32)} {
		body.Store(answer)
		f.says(f.afresh(), answer)
	}
	for answer, why := range map[string]string{
		"": "not JSON", "<html>": "not JSON", `{"a":1,"a":2}`: "not JSON", `1 2`: "not JSON", "\"\xff\"": "not JSON",
		strings.Repeat("[", 33) + strings.Repeat("]", 33): "32 levels", `"` + strings.Repeat("x", 64<<10) + `"`: "longer than 64 KiB",
	} {
		body.Store(answer)
		f.unavailable(f.afresh(), "reputation", why)
	}
}

func TestPoort8Check(t *testing.T) {
	var logins atomic.Int32
	tokenURL := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("client_secret") != "s3cret" || r.PostFormValue("scope") != "noodlebar-api" || r.PostFormValue("audience") != "api" {
			http.Error(w, "wrong s3cret", http.StatusUnauthorized)
			return
		}
		logins.Add(1)
		isharetest.WriteJSON(w, object{"access_token": "t", "token_type": "Bearer", "expires_in": 300})
	})
	login := &wire.SinkOAuth2{TokenURL: tokenURL, ClientID: "router", ClientSecret: "s3cret", Scopes: []string{"noodlebar-api"}, Audience: "api"}
	f := lookingUp(t, registers.Lookup{
		URL: "/v1/api/authorization/explained-enforce?issuer={owner}&subject={party}&serviceProvider=NLNHR.1" +
			"&action=subscribe&resource={channel}&type=channel&attribute=*&useCase=ctn",
		OAuth2: login,
	}, func(w http.ResponseWriter, r *http.Request) {
		isharetest.WriteJSON(w, object{"allowed": r.Header.Get("Authorization") == "Bearer t" &&
			r.FormValue("issuer") == owner && r.FormValue("subject") == consumer && r.FormValue("resource") == channel && r.FormValue("attribute") == "*"})
	})
	f.says(f.facts(), `{"allowed":true}`)
	if f.says(f.afresh(), `{"allowed":true}`); logins.Load() != 1 {
		t.Errorf("%d logins", logins.Load())
	}

	login.ClientSecret = "another"
	if why := f.start().facts().Unavailable["reputation"]; why != "the router could not log in: it answered 401" {
		t.Errorf("got %q", why)
	}
}

func TestLookupAtAnISHAREServer(t *testing.T) {
	f, authority := prepare(t), isharetest.NewAuthority()
	server := isharetest.StartServer(t, authority.Issue("EU.EORI.REPUTATION"), f.now)
	server.Handle("GET /score/{party}", func(w http.ResponseWriter, r *http.Request, caller string) {
		server.Answer(w, caller, "score_token", "scored", r.PathValue("party"))
	})
	key, _ := isharetest.Files(t, &ishare.Identity{Chain: server.Chain[:1], Key: server.Key})
	f.config.ISHAREParty = isharetest.RouterParty
	f.config.ISHARECert, f.config.ISHAREKey = isharetest.Files(t, authority.Issue(isharetest.RouterParty))
	f.config.Lookups = []registers.Lookup{{
		Name: "reputation", URL: server.URL + "/score/{party}",
		ISHARE: &registers.ISHARELogin{Party: server.Party, TokenURL: server.URL + "/connect/token"},
		JWT:    &registers.SignedAnswer{Key: key, Field: "score_token", Issuer: server.Party, Audience: isharetest.RouterParty},
	}}
	f.says(f.start().facts(), `"scored":"`+consumer+`"`)

	server.Replace(func(w http.ResponseWriter, _ *http.Request) { isharetest.WriteJSON(w, object{"scored": consumer}) })
	f.unavailable(f.afresh(), "reputation", "in the field that the operator named")
}

func TestSignedAnswer(t *testing.T) {
	key, other := ed25519.NewKeyFromSeed(make([]byte, 32)), ed25519.NewKeyFromSeed([]byte(strings.Repeat("x", 32)))
	der, _ := x509.MarshalPKIXPublicKey(key.Public())
	file := filepath.Join(t.TempDir(), "key.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	var body canned
	f := lookingUp(t, registers.Lookup{JWT: &registers.SignedAnswer{Key: file, Issuer: "register", Audience: "router"}}, body.serve)
	answer := func(change func(*draft)) {
		d := &draft{
			Header: object{}, Method: jwt.SigningMethodEdDSA, Key: key,
			Claims: object{"iss": "register", "aud": "router", "score": 4, "exp": f.now().Unix() + 10},
		}
		change(d)
		d.Header["alg"] = d.Method.Alg()
		body.Store(d.Sign() + "\n")
	}
	answer(func(*draft) {})
	f.says(f.facts(), `"score":4`)
	f.pass(10 * time.Second) // it is not remembered past its exp
	answer(func(d *draft) { d.Claims["score"] = 5 })
	f.says(f.facts(), `"score":5`)

	for why, changes := range map[string][]func(*draft){
		"not signed with a key": {
			func(d *draft) { d.Key = other },
			func(d *draft) { d.Method, d.Key = jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType },
			func(d *draft) { d.Method, d.Key = jwt.SigningMethodHS256, []byte(key.Public().(ed25519.PublicKey)) },
		},
		"expired":    {func(d *draft) { d.Claims["exp"] = f.now().Unix() - 6 }, func(d *draft) { d.Claims["nbf"] = f.now().Unix() + 6 }},
		"iss or aud": {func(d *draft) { d.Claims["iss"] = "another" }, func(d *draft) { delete(d.Claims, "aud") }},
	} {
		for _, change := range changes {
			f.pass(30 * time.Second)
			answer(change)
			f.unavailable(f.facts(), "reputation", why)
		}
	}
	body.Store(`{"score":5}`)
	f.unavailable(f.afresh(), "reputation", "malformed")
}
