package console_test

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/bdi-router/bdi-router/authz/oidc"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestALinkWorksOnce(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	link := linkFor(r, "terminal", false)
	newUser(t, r).get(strings.TrimPrefix(link, r.URL)).must(http.StatusOK, "signs you in as <strong>terminal") // as a scanner does
	newUser(t, r).enter(strings.Replace(link, "as=terminal", "as=other", 1)).must(http.StatusUnauthorized)

	r.Restart()
	outcomes := make(chan int)
	for range 4 {
		go func() { outcomes <- newUser(t, r).enter(link).StatusCode }()
	}
	signedIn := 0
	for range 4 {
		if <-outcomes == http.StatusOK {
			signedIn++
		}
	}
	if signedIn != 1 {
		t.Errorf("the link signed %d in", signedIn)
	}

	revoked := linkFor(r, "terminal", false)
	r.Party("terminal").Call("POST /v1/tokens/revoke", `{"all":true}`).Must(http.StatusNoContent)
	newUser(t, r).enter(revoked).must(http.StatusUnauthorized, "revoked")
	late := linkFor(r, "terminal", false)
	r.Clock.Move(15 * time.Minute)
	newUser(t, r).enter(late).must(http.StatusUnauthorized, "expired")
	if _, code, _ := strings.Cut(link, "#"); strings.Contains(r.Log(), code) {
		t.Error("the log has the link's code")
	}
}

func TestWhatEndsATokenEndsASignInAndItsStreams(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*routertest.Router, *user) (status int, text string){
		"suspension": func(r *routertest.Router, _ *user) (int, string) {
			r.Operator("operator").Call("POST /v1/parties/terminal/suspend", "").Must(http.StatusOK)
			return http.StatusForbidden, "suspended"
		},
		"revocation": func(r *routertest.Router, _ *user) (int, string) {
			r.Party("terminal").Call("POST /v1/tokens/revoke", `{"all":true}`).Must(http.StatusNoContent)
			return http.StatusOK, "Your sign-in has ended"
		},
		"expiry": func(r *routertest.Router, _ *user) (int, string) {
			r.Clock.Move(8 * time.Hour)
			return http.StatusOK, "Your sign-in has ended"
		},
		"signing out with a copy of the cookie": func(r *routertest.Router, u *user) (int, string) {
			other, site := newUser(u.t, r), &url.URL{Scheme: "http", Host: r.Address.String()}
			other.client.Jar.SetCookies(site, u.client.Jar.Cookies(site))
			other.get("/")
			other.post("/sign-out", "leave").must(http.StatusOK, "<h1>Sign in")
			return http.StatusOK, "Your sign-in has ended"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := routertest.Start(t)
			u := signIn(t, r, "terminal", false)
			r.Restart() // nothing of it is in memory
			await := u.watch("/channels")
			await("No channels here yet")
			status, text := end(r, u)
			await("event: gone")
			u.watch("/channels")("event: gone")
			u.get("/channels").must(status, text)
		})
	}
}

func TestFormsFromElsewhereDoNothing(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	u := signIn(t, r, "terminal", false)
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
		u.load(http.MethodPost, "/new-channel", u.form("create", "name", "forged"), "Content-Type", formType, header[0], header[1]).must(http.StatusForbidden)
	}
	for _, u.check = range []string{"", signIn(t, r, "terminal", false).check} {
		u.post("/new-channel", "create", "name", "forged").must(http.StatusForbidden)
	}
	u.get("/new-channel?do=create&name=forged&check=" + u.check).lacks("forged\"><")
	u.post("/new-channel", "create", "name", "forged", "description", strings.Repeat("x", 4<<20)).must(http.StatusRequestEntityTooLarge)
	r.Party("terminal").Call("GET /v1/channels/terminal/forged", "").Must(http.StatusNotFound)
	u.get("/v1/whoami").must(http.StatusUnauthorized) // the cookie opens no other door
}

func TestCookiesAndPolicyBehindAProxy(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.PublicURL = "https://port.example/events" })
	u := newUser(t, r)
	u.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	entered := u.enter(linkFor(r, "terminal", false)).must(http.StatusSeeOther)
	cookie := entered.Cookies()[0]
	if cookie.Name != "__Host-bdi-session" || !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || entered.Header.Get("Location") != "/events/" {
		t.Errorf("signing in gives %v", entered.Header)
	}
	u.client.Jar = nil
	home := u.load(http.MethodGet, "/", nil, "Cookie", cookie.Name+"="+cookie.Value).must(http.StatusOK, `<base href="/events/">`)
	if policy := home.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'; script-src 'self'; style-src 'self';") || home.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("a page has %v", home.Header)
	}
	changed := u.load(http.MethodGet, "/jobs", nil, "Cookie", cookie.Name+"=AAAAAAAA"+cookie.Value[8:]).must(http.StatusSeeOther)
	if to := changed.Header.Get("Location"); to != "/events/sign-in?next=jobs" {
		t.Errorf("a changed cookie leads to %s", to)
	}
}

// startProvider starts one at which change may alter each request to sign in.
func startProvider(t *testing.T, change func(url.Values)) (*mockoidc.MockOIDC, *routertest.Router) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	provider, err := mockoidc.NewServer(nil)
	check(t, err)
	_, err = provider.Keypair.KeyID() // the mock stores it without a lock
	check(t, err)
	check(t, provider.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if query := r.URL.Query(); r.URL.Path == mockoidc.AuthorizationEndpoint {
				change(query)
				r.URL.RawQuery = query.Encode()
			}
			next.ServeHTTP(w, r)
		})
	}))
	check(t, provider.Start(listener, nil))
	t.Cleanup(func() { provider.Server.Close() })
	return provider, routertest.Start(t, func(c *router.Config) {
		c.OIDCIssuers = make([]oidc.Config, 1)
		check(t, c.OIDCIssuers[0].UnmarshalText(fmt.Appendf(nil,
			`{"issuer":%q,"audience":"api","parties":["port.*"],"partyClaim":"preferred_username","console":{"clientId":%q,"clientSecret":%q,"scopes":["profile"],"name":"Port ID"}}`,
			provider.Issuer(), provider.ClientID, provider.ClientSecret)))
	})
}

func TestSigningInWithAProvider(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		party, next, changed string
		status               int
		text                 string
	}{
		"leads to the page that was wanted": {party: "port.a", next: "jobs", status: http.StatusOK, text: "<h1>Jobs"},
		"leads to no other site":            {party: "port.a", next: "/127.0.0.1:1/", status: http.StatusOK, text: "<h1>Overview"},
		"a party beyond its mandate":        {party: "other", status: http.StatusUnauthorized, text: "may not speak for other"},
		"another attempt's state":           {party: "port.a", changed: "state", status: http.StatusUnauthorized, text: "not for the sign-in"},
		"another attempt's nonce":           {party: "port.a", changed: "nonce", status: http.StatusUnauthorized, text: "not for this sign-in"},
		"another attempt's code":            {party: "port.a", changed: "code_challenge", status: http.StatusUnauthorized, text: "refused the sign-in"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider, r := startProvider(t, func(query url.Values) {
				if query.Get("code_challenge_method") != "S256" {
					t.Errorf("no PKCE in %v", query)
				}
				query.Set(c.changed, "other")
			})
			provider.QueueUser(&mockoidc.MockUser{Subject: "1", PreferredUsername: c.party})
			u := newUser(t, r)
			u.get("/").must(http.StatusOK, "Continue with Port ID")
			u.get("/sign-in/with?"+url.Values{"issuer": {provider.Issuer()}, "next": {c.next}}.Encode()).must(c.status, c.text)
			if c.status == http.StatusOK {
				u.get("/parties").must(http.StatusForbidden, "<strong>port.a</strong>")
			} else {
				u.get("/").must(http.StatusOK, "<h1>Sign in")
			}
			u.get("/sign-in/back?code=1&state=").must(http.StatusUnauthorized, "No sign-in is under way")
		})
	}
}
