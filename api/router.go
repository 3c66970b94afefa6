package api

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

type health struct {
	Status string `json:"status"`
}

func (t *Table) addRouter() {
	add(t, Spec{Name: "router.health", Route: "GET /healthz", Who: Anyone, Probe: true, Vital: true, Summary: "Tell that the process runs"},
		func(context.Context, authz.Caller, none) (health, error) { return health{"ok"}, nil })

	add(t, Spec{Name: "router.ready", Route: "GET /readyz", Who: Anyone, Probe: true, Vital: true, Summary: "Tell whether the router can store and deliver"},
		func(context.Context, authz.Caller, none) (health, error) {
			if err := t.Ready(); err != nil {
				t.Log.Warn("not ready", "cause", err)
				return health{}, problem.Unavailable.New("the router is not ready; its log has the cause")
			}
			return health{"ready"}, nil
		})

	add(t, Spec{Name: "router.keys", Route: "GET /.well-known/jwks.json", Who: Anyone, Vital: true, Summary: "Get the keys that verify tokens and grants"},
		func(context.Context, authz.Caller, none) (jsontext.Value, error) { return t.Keys.JWKS(), nil })

	description := sync.OnceValues(t.describe)
	add(t, Spec{Name: "router.openapi", Route: "GET /openapi.json", Who: Anyone, Vital: true, Summary: "Get this description"},
		func(context.Context, authz.Caller, none) (jsontext.Value, error) { return description() })

	asyncDescription := sync.OnceValues(t.describeAsync)
	add(t, Spec{Name: "router.asyncapi", Route: "GET /asyncapi.json", Who: Anyone, Vital: true, Summary: "Get the description of the NATS subjects and webhooks"},
		func(context.Context, authz.Caller, none) (jsontext.Value, error) { return asyncDescription() })

	add(t, Spec{Name: "router.nodes", Route: "GET /v1/nodes", Who: Operator, Vital: true, Summary: "List the router's nodes and the work that each holds (operator)"},
		func(context.Context, authz.Caller, none) (wire.List[wire.Node], error) {
			return wire.List[wire.Node]{Items: t.Node.Nodes()}, nil
		})

	add(t, Spec{Name: "authentication.whoami", Route: "GET /v1/whoami", Vital: true, Summary: "Tell whose token this is"},
		func(_ context.Context, caller authz.Caller, _ none) (wire.Identity, error) {
			return wire.Identity{Party: caller.Party, Operator: caller.Operator, ExpiresAt: caller.Expires.UTC()}, nil
		})
}
