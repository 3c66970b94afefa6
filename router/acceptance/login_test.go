package acceptance

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/ishare/isharetest"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func holderOf(t testing.TB, r *routertest.Router, token string) *routertest.Party {
	return &routertest.Party{T: t, URL: r.URL, Token: token}
}

func whoAmI(p *routertest.Party) routertest.Answer { return p.Call("GET /v1/whoami", "") }

func registerParty(operator *routertest.Party, id string) string {
	operator.T.Helper()
	return routertest.As[wire.ClientSecret](operator.Call("POST /v1/parties/"+id+"/secret", "").Must(http.StatusCreated)).Secret
}

func secretForm(id, secret string) string {
	return url.Values{"grant_type": {"client_credentials"}, "client_id": {id}, "client_secret": {secret}}.Encode()
}

func loggedIn(t *testing.T, r *routertest.Router, answer routertest.Answer) *routertest.Party {
	t.Helper()
	answer.Must(http.StatusOK, `"token_type":"Bearer"`, `"expires_in":3600`)
	if answer.Header.Get("Cache-Control") != "no-store" || answer.Header.Get("Pragma") != "no-cache" {
		t.Errorf("a token came with the headers %v", answer.Header)
	}
	return holderOf(t, r, routertest.As[oauth2.Token](answer).AccessToken)
}

// countedRules restarts the router, which writes its counts, and adds them up by call and rule.
func countedRules(t *testing.T, r *routertest.Router) map[string]int {
	t.Helper()
	r.Restart()
	counts := map[string]int{}
	for _, entry := range routertest.As[routertest.Page](r.Operator("auditor").Call("GET /v1/audit?router=true&limit=1000&label=refusals.", "").Must(http.StatusOK)).Items {
		var notice wire.Notice
		if err := json.Unmarshal(entry.Data.Content, &notice); err != nil {
			t.Fatal(err)
		}
		counts[strings.TrimPrefix(notice.Call, "authentication.")+": "+notice.Reason] += notice.Count
	}
	return counts
}

// mustNotKeep stops the router, and looks for secrets in its log and in every file of its folder.
func mustNotKeep(t *testing.T, r *routertest.Router, secrets ...string) {
	t.Helper()
	r.Shutdown()
	for n, secret := range secrets {
		if paths := filesHolding(t, r.Config.Data, secret); len(paths) > 0 || strings.Contains(r.Log(), secret) {
			t.Errorf("secret %d is in the log, or in %q", n, paths)
		}
	}
}

func TestClientCredentialsInEverySpelling(t *testing.T) {
	t.Parallel()
	const id = "did:ishare:EU.NL+1"
	r := routertest.Start(t)
	operator, anyone := r.Operator("operator"), holderOf(t, r, "")
	secret := registerParty(operator, id)
	r.Restart()

	for _, style := range []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		config := clientcredentials.Config{ClientID: id, ClientSecret: secret, TokenURL: r.URL + "/oauth/token", Scopes: []string{"any"}, AuthStyle: style}
		token, err := config.Token(context.WithValue(t.Context(), oauth2.HTTPClient, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}))
		if err != nil {
			t.Fatal(err)
		}
		whoAmI(holderOf(t, r, token.AccessToken)).Must(http.StatusOK, id)
	}
	unescaped := "Basic " + base64.StdEncoding.EncodeToString([]byte(id+":"+secret))
	party := loggedIn(t, r, anyone.Call("POST /oauth/token", "grant_type=client_credentials", "Authorization", unescaped))
	party.Call("GET /v1/parties", "").Must(http.StatusForbidden)

	second := registerParty(operator, id)
	anyone.Call("POST /oauth/token", secretForm(id, secret)).Must(http.StatusUnauthorized)
	anyone.Call("POST /oauth/token", secretForm(id, second)).Must(http.StatusOK)
	operator.Call("DELETE /v1/parties/"+id+"/secret", "").Must(http.StatusNoContent)
	anyone.Call("POST /oauth/token", secretForm(id, second)).Must(http.StatusUnauthorized)
	awaitTrail(party, "label=party.", "party.registered", "party.secret.replaced", "party.secret.withdrawn")
	r.Clock.Move(time.Hour)
	whoAmI(party).Must(http.StatusUnauthorized, "expired")
	mustNotKeep(t, r, secret, second, party.Token)
}

func TestRefusedLoginsAnswerAsInOAuth(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	secret := registerParty(r.Operator("operator"), "terminal")
	good, basic := secretForm("terminal", secret), "Basic "+base64.StdEncoding.EncodeToString([]byte("terminal:"+secret))
	for _, c := range []struct {
		form, authorization string
		status              int
		code                string
	}{
		{"", "", 400, "invalid_request"},
		{"grant_type=password", basic, 400, "unsupported_grant_type"},
		{good + "&client_id=other", "", 400, "invalid_request"},
		{good, basic, 400, "invalid_request"},
		{"grant_type=client_credentials&client_id=other", basic, 400, "invalid_request"},
		{"grant_type=client_credentials", "Basic ???", 401, "invalid_client"},
		{secretForm("terminal", ""), "", 401, "invalid_client"},
		{secretForm("terminal", secret+"x"), "", 401, "invalid_client"},
		{secretForm(secret, secret), "", 401, "invalid_client"},
	} {
		answer := holderOf(t, r, "").Call("POST /oauth/token", c.form, "Authorization", c.authorization).Must(c.status, `{"error":"`+c.code+`","error_description":"`)
		if challenged := strings.HasPrefix(answer.Header.Get("WWW-Authenticate"), "Basic"); challenged != (c.status == 401) {
			t.Errorf("%s: the headers are %v", c.form, answer.Header)
		}
	}
	if counts := countedRules(t, r); counts["clientCredentials: client_id and client_secret must belong together; the router's operator can make a new secret"] != 2 {
		t.Errorf("counted %v", counts)
	}
	mustNotKeep(t, r, secret)
}

func TestFailedLoginsAreLimitedButNeverTheRightSecret(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.BehindProxy = true })
	secret := registerParty(r.Operator("operator"), "terminal")
	from := func(address, secret string) routertest.Answer {
		return holderOf(t, r, "").Call("POST /oauth/token", secretForm("terminal", secret), "X-Forwarded-For", address)
	}
	for range 10 {
		from("192.0.2.1", "wrong").Must(http.StatusUnauthorized)
	}
	limited := untilLimited(t, func() routertest.Answer { return from("192.0.2.1", "wrong") })
	if limited.Header.Get("Retry-After") != "6" {
		t.Errorf("the headers are %v", limited.Header)
	}
	from("192.0.2.2", "wrong").Must(http.StatusUnauthorized)
	r.Clock.Move(6 * time.Second)
	from("192.0.2.1", "wrong").Must(http.StatusUnauthorized)
	untilLimited(t, func() routertest.Answer { return from("192.0.2.1", "wrong") })
	from("192.0.2.1", secret).Must(http.StatusOK)
}

// untilLimited repeats a failing login, as the allowance grows back while a test runs.
func untilLimited(t *testing.T, fail func() routertest.Answer) (answer routertest.Answer) {
	t.Helper()
	for range 20 {
		if answer = fail(); answer.Status == http.StatusTooManyRequests {
			break
		}
	}
	return answer.Must(http.StatusTooManyRequests, "temporarily_unavailable")
}

func TestLoginByClientAssertion(t *testing.T) {
	t.Parallel()
	const id = "EU.EORI.NL000000001"
	association := isharetest.StartAssociation(t, isharetest.V21)
	r := routertest.Start(t, func(c *router.Config) {
		c.BehindProxy = true
		association.Configure(&c.Registers, c.Clock.Now)
	})
	identity, operator := association.Enrol(id), r.Operator("operator")
	assertion := func() string { return isharetest.NewDraft(identity, isharetest.RouterParty, r.Clock.Now()).Sign() }
	logIn := func(address string, changes ...string) routertest.Answer {
		form := url.Values{
			"grant_type": {"client_credentials"}, "scope": {"iSHARE"}, "client_id": {id}, "client_assertion": {assertion()},
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		}
		for i := 0; i < len(changes); i += 2 {
			form.Set(changes[i], changes[i+1])
		}
		return holderOf(t, r, "").Call("POST /connect/token", form.Encode(), "X-Forwarded-For", address)
	}
	const home, elsewhere = "192.0.2.1", "192.0.2.2"
	once := assertion()
	whoAmI(loggedIn(t, r, logIn(home, "client_assertion", once))).Must(http.StatusOK, id)
	logIn(home, "client_assertion", once).Must(http.StatusBadRequest, "invalid_client", "jti")
	for field, code := range map[string]string{
		"grant_type": "invalid_request", "scope": "invalid_scope", "client_id": "invalid_request",
		"client_assertion_type": "invalid_request", "client_assertion": "invalid_request",
	} {
		logIn(home, field, "").Must(http.StatusBadRequest, code, field)
	}
	logIn(home, "client_id", r.Issuer.ID()).Must(http.StatusBadRequest, "own id")
	holderOf(t, r, "").Call("GET /connect/token", "").Must(http.StatusMethodNotAllowed)

	// Neither a stranger who names the party nor a neighbour shuts it out.
	untilLimited(t, func() routertest.Answer { return logIn(elsewhere, "client_assertion", "wrong") })
	untilLimited(t, func() routertest.Answer { return logIn(home, "client_id", "neighbour") })
	logIn(home).Must(http.StatusOK)

	operator.Call("PUT /v1/parties/terminal/aliases/"+id, "").Must(http.StatusOK)
	whoAmI(loggedIn(t, r, logIn(home))).Must(http.StatusOK, `"party":"terminal"`)
	operator.Call("POST /v1/parties/terminal/suspend", "").Must(http.StatusOK)
	logIn(home).Must(http.StatusBadRequest, "unauthorized_client")

	association.Down()
	r.Clock.Move(24 * time.Hour)
	for range 12 {
		if outage := logIn(home).Must(http.StatusServiceUnavailable, "temporarily_unavailable"); outage.Header.Get("Retry-After") == "" {
			t.Fatalf("the headers are %v", outage.Header)
		}
	}
	if counts := countedRules(t, r); counts["ishare: client_assertion: its jti has been used; sign a new assertion for each login"] != 1 {
		t.Errorf("counted %v", counts)
	}
	mustNotKeep(t, r, once)
}

func TestRefusedTokensAreCountedByRuleAtEitherDoor(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	var tokens []string
	for _, life := range []time.Duration{time.Minute, time.Hour} {
		token, err := r.Issuer.Token("terminal", life, false)
		if err != nil {
			t.Fatal(err)
		}
		tokens = append(tokens, token)
	}
	r.Clock.Move(time.Hour)
	tokens = append(tokens, "not-a-token")
	for _, token := range append(tokens, "") {
		whoAmI(holderOf(t, r, token)).Must(http.StatusUnauthorized)
		if _, err := tryNATS(t, r.Broker.URL(), token); err == nil {
			t.Errorf("NATS took %q", token)
		}
	}
	want := map[string]int{
		"token: a token must have an expiry, in the future": 4, "token: a token must be a well-formed JWT": 2, "token: a token must be sent": 2,
	}
	if got := countedRules(t, r); !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
	mustNotKeep(t, r, tokens...)
}

func BenchmarkAuthenticate(b *testing.B) {
	provider := startProvider(b)
	r := routertest.Start(b, provider.trusted("*"), func(c *router.Config) { c.Clock = due.System{} })
	for name, token := range map[string]string{"own": r.Party("terminal").Token, "oidc": provider.logIn("terminal")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := r.API.Login.Authenticate(context.Background(), token); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
