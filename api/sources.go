package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/sourcing"
)

func (t *Table) addSources() {
	add(t, Spec{Name: sourcing.IssueCall, Route: "POST " + subscriptionPath + "/source-tokens", Local: true, Status: http.StatusCreated, Summary: "Get a token for a notification's link (consumer)"},
		withID(t.Federation.SourceToken))

	add(t, Spec{Name: sourcing.IntrospectCall, Route: "POST /v1/introspect", Summary: "Check the source token in the form field token (source)"},
		func(ctx context.Context, caller authz.Caller, in body[url.Values]) (wire.Introspection, error) {
			return t.Sources.Introspect(ctx, caller, in.Body.Get("token"))
		})

	add(t, Spec{Name: sourcing.ForwardAuthCall, Route: "GET /v1/forward-auth", Who: Anyone, Audited: true, Status: http.StatusNoContent, Summary: "Check a request for a source's nginx or Traefik"},
		func(ctx context.Context, _ authz.Caller, in sourcing.Forwarded) (reply[none], error) {
			header, err := t.Sources.ForwardAuth(ctx, in)
			return reply[none]{header: header}, err
		})
}
