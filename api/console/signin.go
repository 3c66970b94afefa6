package console

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/oidc"
	"github.com/bdi-router/bdi-router/router/signin"
)

// backPath is the redirect URI to register with a provider, below the router's URL.
const backPath = "/sign-in/back"

var signInPages = []page{
	{path: "/sign-in", template: "sign-in", open: true, load: signInChoices},
	{path: signin.LinkPath, template: "sign-in-link", open: true, load: linkParty, actions: actions{"enter": enterByLink}},
	{path: "/sign-in/with", open: true, load: beginAttempt},
	{path: backPath, open: true, load: finishAttempt},
	{path: "/sign-out", load: func(v *visit) (any, error) { return nil, v.leave(nil, "", flash{}) }, actions: actions{"leave": signOut}},
}

// authenticate checks the sign-in as the REST door checks a token.
func (v *visit) authenticate() (err error) {
	if !v.jar.get(v.r, sessionCookie, &v.session) {
		return problem.Unauthenticated.New("sign in first")
	}
	v.caller, err = v.Table.Login.Authenticate(v.ctx, v.session.Token)
	return err
}

func (v *visit) askToSignIn() {
	to := url.Values{}
	if v.session.Token != "" {
		to.Set("ended", "true")
		v.jar.drop(v.w, sessionCookie)
	}
	if self := v.self(); self != "" && v.r.Method == http.MethodGet {
		to.Set("next", self)
	}
	_ = v.leave(nil, (&url.URL{Path: "sign-in", RawQuery: to.Encode()}).String(), flash{})
}

// ownPage matches a page below the console's base, and nothing that a browser could take for another site.
var ownPage = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z][!-~]{0,999}$`) })

func (v *visit) next() string { return ownPage().FindString(v.query("next")) }

func signInChoices(v *visit) (any, error) {
	return struct {
		Providers []*oidc.Provider
		Next      string
		Ended     bool
	}{v.Providers, v.next(), v.query("ended") != ""}, nil
}

func linkParty(v *visit) (any, error) {
	if authz.CheckParty(v.query("as")) != nil {
		return nil, problem.Invalid.New("this link is not whole; copy all of it, or ask the router's operator for a new one")
	}
	return v.query("as"), nil
}

func enterByLink(v *visit) error {
	token, err := v.Table.SignIn.ByLink(v.ctx, v.query("as"), v.form.text("code"))
	return v.enter(token, "", err)
}

func (v *visit) enter(token, to string, err error) error {
	if err == nil {
		v.jar.put(v.w, sessionCookie, session{Token: token, Check: rand.Text()}, untilClosed)
	}
	return v.leave(err, to, flash{})
}

// attempt is a sign-in that waits for a provider's answer.
type attempt struct {
	oidc.Attempt
	Issuer, Next string
}

func (v *visit) provider(issuer string) (*oidc.Provider, error) {
	i := slices.IndexFunc(v.Providers, func(p *oidc.Provider) bool { return p.Issuer() == issuer })
	if i < 0 {
		return nil, problem.Unauthenticated.New("no sign-in is under way in this browser, or it took too long; sign in again")
	}
	return v.Providers[i], nil
}

func beginAttempt(v *visit) (any, error) {
	provider, err := v.provider(v.query("issuer"))
	if err != nil {
		return nil, err
	}
	address, begun, err := provider.Begin(v.ctx, v.Table.URL+backPath)
	if err != nil {
		return nil, err
	}
	v.jar.put(v.w, attemptCookie, attempt{begun, provider.Issuer(), v.next()}, attemptLife)
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	v.answered = true
	return nil, nil
}

func finishAttempt(v *visit) (any, error) {
	var begun attempt
	if v.jar.get(v.r, attemptCookie, &begun) {
		v.jar.drop(v.w, attemptCookie)
	}
	provider, err := v.provider(begun.Issuer)
	if err != nil {
		return nil, err
	}
	proof, err := provider.Finish(v.ctx, v.Table.URL+backPath, begun.Attempt, v.r.URL.Query())
	if err != nil {
		return nil, err
	}
	token, err := v.Table.SignIn.ByProof(v.ctx, proof)
	return nil, v.enter(token, begun.Next, err)
}

// signOut revokes the token, so that a copy of the cookie is of no use either.
func signOut(v *visit) error {
	if _, err := call[any](v, "authentication.revoke", nil, wire.TokenRevocation{ID: v.caller.TokenID, ExpiresAt: v.caller.Expires}); err != nil {
		v.answered = true
		v.fail(err)
		return nil
	}
	v.jar.drop(v.w, sessionCookie)
	return v.leave(nil, "sign-in", flash{})
}
