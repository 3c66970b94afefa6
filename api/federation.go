package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/publish"
)

func (t *Table) addFederation() {
	add(t, Spec{Name: "router.describe", Route: "GET " + federation.DescriptionPath, Who: Anyone, Vital: true, Summary: "Get the router's identity, keys and routes for peers"},
		func(context.Context, authz.Caller, none) (wire.RouterDescription, error) {
			return t.Federation.Describe(), nil
		})

	add(t, Spec{Name: "peers.list", Route: "GET /v1/peers", Summary: "List the routers that this one trusts, with their keys"},
		func(_ context.Context, caller authz.Caller, in wire.Paging) (wire.List[wire.Peer], error) {
			return t.Federation.Peers(caller, in), nil
		})

	add(t, Spec{Name: "federation.request", Route: "PUT " + federation.SubscriptionPath, Who: Router, Summary: "Ask, accept or change in a consumer's name"},
		withID(t.Federation.Request))

	add(t, Spec{Name: "federation.cancel", Route: "DELETE " + federation.SubscriptionPath, Who: Router, Status: http.StatusNoContent, Audited: true, Vital: true, Summary: "Cancel in a consumer's name"},
		func(ctx context.Context, caller authz.Caller, in ByID) (none, error) {
			return none{}, t.Federation.CancelThrough(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "federation.standings", Route: "GET " + federation.StandingsPath, Who: Router, Vital: true, Summary: "Follow the owners' decisions"}, t.Federation.Standings)

	add(t, Spec{Name: "federation.deliver", Route: "POST " + federation.NotificationsPath, Who: Router, Local: true, Status: http.StatusNoContent, Audited: true, Summary: "Deliver a sealed batch to the consumer's router"},
		func(ctx context.Context, caller authz.Caller, in idBody[publish.Payload]) (none, error) {
			return none{}, t.Federation.Receive(ctx, caller, in.ID, in.Body.Body)
		})

	add(t, Spec{Name: "federation.sourceToken", Route: "POST " + federation.SourceTokensPath, Who: Router, Local: true, Status: http.StatusCreated, Summary: "Get a source token for a consumer"},
		withID(t.Federation.SourceTokenThrough))

	add(t, Spec{Name: "federation.identifiers", Route: "GET " + federation.IdentifiersPath, Who: Router, Summary: "List a grant's identifiers for its consumer"},
		func(_ context.Context, caller authz.Caller, in idPaging) (wire.List[wire.Identifier], error) {
			return t.Federation.IdentifiersThrough(caller, in.ID, in.Paging)
		})

	type log struct {
		ByID
		Channel string `query:"channel" doc:"A daughter; the subscription's own channel unless given."`
	}
	add(t, Spec{Name: "federation.log", Route: "GET " + federation.LogPath, Who: Router, Summary: "Get a closed channel's signed log for a consumer"},
		func(ctx context.Context, caller authz.Caller, in log) (Download, error) {
			file, err := t.Federation.LogThrough(ctx, caller, in.ID, in.Channel)
			return Download{jsonLines, file}, err
		})
}
