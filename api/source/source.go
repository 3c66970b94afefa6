// Package source guards the server at the far end of a notification's link.
//
// Its middleware lets a request through only if the router confirms, for that
// very request, that the bearer's grant is in force and that the token is for
// the URL requested. Nothing is cached, so a revocation holds at once. If the
// router cannot be asked, nothing is served.
package source

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

const (
	askTimeout = 10 * time.Second
	maxToken   = 16 << 10 // bytes
)

// Router checks source tokens. A *client.Client is one, if it calls as the
// party that published the links.
type Router interface {
	Introspect(ctx context.Context, token string) (wire.Introspection, error)
}

// Config sets up the middleware.
type Config struct {
	Router Router

	// PublicURL is where consumers reach what the middleware sees as the path /,
	// such as https://terminal.example. A request's own headers are never asked.
	PublicURL string

	// AllowLimited admits consumers whose grant is limited to identifiers. Set it
	// if the data names no other cargo, or if Check or the handler sees to that.
	AllowLimited bool

	// Check, if set, is the owner's own say on a request that the router has
	// confirmed. A *problem.Problem is answered as it is; any other error is
	// logged, and answered with 403.
	Check func(*http.Request, wire.Introspection) error

	Log *slog.Logger // slog.Default unless given
}

// Guard returns next behind the checks.
func Guard(config Config, next http.Handler) (http.Handler, error) {
	if config.Router == nil {
		return nil, errors.New("a source needs a router to ask")
	}
	u, err := url.Parse(config.PublicURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(config.PublicURL, "?# ") {
		return nil, errors.New("write the source's public URL as in https://terminal.example, with no user, query or fragment")
	}
	config.PublicURL, config.Log = strings.TrimRight(config.PublicURL, "/"), cmp.Or(config.Log, slog.Default())
	return &guard{config, next}, nil
}

type factsKey struct{}

// Facts returns what the router confirmed of the request that has this context.
// Outside a guard, they are not Active.
func Facts(ctx context.Context) wire.Introspection {
	facts, _ := ctx.Value(factsKey{}).(wire.Introspection)
	return facts
}

type guard struct {
	Config
	next http.Handler
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A copy in a cache would outlive the grant.
	w.Header().Set("Cache-Control", "no-store")
	if answerBrowser(w, r) {
		return
	}
	facts, refusal := g.confirm(r)
	if refusal == nil {
		r = r.WithContext(context.WithValue(r.Context(), factsKey{}, facts))
		refusal = g.ownCheck(r, facts)
	}
	if refusal != nil {
		refuse(w, refusal)
		return
	}
	g.next.ServeHTTP(w, r)
}

func (g *guard) confirm(r *http.Request) (facts wire.Introspection, refusal *problem.Problem) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return facts, problem.WrongMethod.New("a link is for GET and HEAD alone")
	}
	token := wire.BearerToken(r.Header.Get("Authorization"))
	if token == "" || len(token) > maxToken {
		return facts, problem.Unauthenticated.New("trade the notification's cursor for a source token at the router, and send that as Authorization: Bearer TOKEN")
	}
	ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
	defer cancel()
	facts, err := g.Router.Introspect(ctx, token)
	switch target := r.URL.RequestURI(); {
	case err != nil:
		if r.Context().Err() == nil {
			g.Log.Error("the router could not be asked, so a request is refused", "error", err)
		}
		return facts, problem.Unavailable.New("the source cannot check the token with the router; try again later")
	case !facts.Active:
		return facts, problem.Unauthenticated.New("the router does not confirm this token: it has expired, its grant has ended, or it is not for this source")
	case !strings.HasPrefix(target, "/") || !wire.SameLink(facts.Link, g.PublicURL+target):
		return facts, problem.Forbidden.New("the token is for another link than the one requested of %s", g.PublicURL)
	case facts.Limited && !g.AllowLimited:
		return facts, problem.Forbidden.New("the grant is limited to identifiers, and the data may name other cargo; ask the source to allow limited grants")
	}
	return facts, nil
}

func (g *guard) ownCheck(r *http.Request, facts wire.Introspection) *problem.Problem {
	if g.Check == nil {
		return nil
	}
	err := g.Check(r, facts)
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*problem.Problem](err); ok {
		return refusal
	}
	g.Log.Warn("the source's own check refused a request", "consumer", facts.Consumer, "notification", facts.Notification, "error", err)
	return problem.Forbidden.New("the source does not give you this data")
}

func refuse(w http.ResponseWriter, refusal *problem.Problem) {
	p := *refusal
	p.Title = http.StatusText(int(p.Kind))
	switch p.Kind {
	case problem.Unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case problem.WrongMethod:
		w.Header().Set("Allow", "GET, HEAD")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(int(p.Kind))
	_ = json.MarshalWrite(w, p, jsontext.AllowInvalidUTF8(true)) // fails only if the caller has left
}
