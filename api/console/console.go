// Package console is the door for people: web pages onto the table of use cases.
//
// It holds no rules. Each page and form calls use cases with the signed-in
// party's rights, and shows their answers and problems. It keeps nothing between
// requests: a sign-in is a token in a sealed cookie, so any node can answer.
//
// A live page is the same page, rendered again and sent as a server-sent event
// whenever it has changed.
package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz/oidc"
)

// Config sets up a console.
type Config struct {
	Table     *api.Table
	Providers []*oidc.Provider // those that users can sign in with

	// Secret is one of the router's, the same on every node.
	Secret [32]byte

	// Closing ends the streams, so that the router can stop.
	Closing <-chan struct{}
}

type console struct {
	Config
	base    string // the path of the router's URL, with a slash at its end
	jar     jar
	origins *http.CrossOriginProtection
}

// page is what is served at one path. GET shows it. POST does the action that
// its button names, and shows it again unless the action leads elsewhere.
type page struct {
	path, template string
	section        string // of the menu
	live           bool
	open           bool // to those who are not signed in
	load           func(*visit) (any, error)
	actions        actions
}

type (
	action  func(*visit) error
	actions map[string]action
)

// Mount adds the console's routes to those of the REST door.
func Mount(mux *http.ServeMux, config Config) error {
	public, err := url.Parse(config.Table.URL)
	if err != nil {
		return err
	}
	c := &console{Config: config, base: public.EscapedPath() + "/", origins: http.NewCrossOriginProtection()}
	c.jar, err = newJar(config.Secret, public.Scheme == "https")
	if err := errors.Join(err, c.origins.AddTrustedOrigin(public.Scheme+"://"+public.Host)); err != nil {
		return err
	}
	for _, pages := range [][]page{signInPages, homePages, channelPages, subscriberPages, consumerPages, workPages, operatorPages} {
		for _, p := range pages {
			handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, &p) })
			if mux.Handle("GET "+p.path, handler); p.actions != nil {
				mux.Handle("POST "+p.path, handler)
			}
		}
	}
	mux.HandleFunc("GET /static/{file}", serveStatic)
	// Programs keep the answer that the REST door has for a route that it lacks.
	noRoute, _ := mux.Handler(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/no-such-route"}})
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Accept"), "text/html") && !strings.HasPrefix(r.URL.Path, "/v1/") {
			c.serve(w, r, &missingPage)
		} else {
			noRoute.ServeHTTP(w, r)
		}
	})
	return nil
}

// missingPage is for a browser at an address that neither door has.
var missingPage = page{open: true, load: func(v *visit) (any, error) {
	_ = v.authenticate() // only for the menu
	return nil, problem.NotFound.New("the console has no page at this address")
}}

// policy lets a page use the console's own style sheet, script and icon, and nothing else.
func policy(connect string) string {
	return "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src " + connect +
		"; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
}

func (c *console) serve(w http.ResponseWriter, r *http.Request, p *page) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy("'self'"))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	v := &visit{console: c, page: p, w: w, r: r, ctx: r.Context(), form: form{values: url.Values{}}}
	var err error
	if !p.open {
		err = v.authenticate()
	}
	switch {
	case p.live && r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), eventStream):
		v.stream(err)
	case problem.KindOf(err) == problem.Unauthenticated:
		v.askToSignIn()
	case err != nil:
		v.fail(err)
	case r.Method == http.MethodPost:
		v.post()
	default:
		v.show()
	}
}
