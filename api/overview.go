package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/router/feed"
	"github.com/bdi-router/bdi-router/router/pulse"
	"github.com/bdi-router/bdi-router/router/signin"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// previewed is the number of notifications in a preview.
const previewed = 5

// Overview holds the parts behind the use cases that show people how things stand.
type Overview struct {
	ChannelRates *pulse.Rates
	Traffic      *pulse.Traffic
	Tester       *delivery.Tester
	SignIn       *signin.Service
}

func (t *Table) addOverview() {
	add(t, Spec{Name: "channels.tree", Route: "GET /v1/tree", Summary: "List one level of your channels, with their rates"},
		func(_ context.Context, caller authz.Caller, in wire.TreeQuery) (wire.List[wire.Branch], error) {
			return t.ChannelRates.Branches(caller, in), nil
		})

	add(t, Spec{Name: "subscriptions.preview", Route: "POST " + subscriptionPath + "/preview", Local: true, Summary: "See what the consumer would see on some terms (owner)"}, withID(t.preview))

	add(t, Spec{Name: "subscriptions.test", Route: "POST " + subscriptionPath + "/test", Local: true, Summary: "Push a test notification to the sink (consumer)"},
		func(ctx context.Context, caller authz.Caller, in ByID) (wire.TestDelivery, error) {
			return t.Tester.Send(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "router.traffic", Route: "GET /v1/traffic", Who: Operator, Vital: true, Summary: "Get the last hour's throughput and lag (operator)"},
		func(context.Context, authz.Caller, none) (wire.Traffic, error) { return t.Traffic.LastHour(), nil })

	add(t, Spec{Name: "authentication.consoleLink", Route: "POST /v1/console-links", Who: Operator, Status: http.StatusCreated, Vital: true, Summary: "Make a one-time link that signs a party in to the console (operator)"},
		withBody(t.SignIn.NewLink))

	t.addLatest()
}

func (t *Table) addLatest() {
	type ofSubscription struct {
		ByID
		wire.Looking
	}
	add(t, Spec{Name: "notifications.latest", Route: "GET " + subscriptionPath + "/latest", Summary: "Read a subscription backwards, the newest first (consumer)"},
		func(ctx context.Context, caller authz.Caller, in ofSubscription) (feed.Latest, error) {
			return t.Feed.Latest(ctx, t.Feed.Subscription(caller, in.ID), in.Looking)
		})

	type ofChannel struct {
		OnChannel
		wire.Looking
	}
	add(t, Spec{Name: "notifications.latestOwn", Route: "GET " + channelPath + "/latest", Summary: "Read your own channel backwards, the newest first"},
		func(ctx context.Context, caller authz.Caller, in ofChannel) (feed.Latest, error) {
			return t.Feed.Latest(ctx, t.Feed.Channel(caller, in.Owner, in.Name), in.Looking)
		})

	type ofTrail struct {
		wire.AuditQuery
		wire.Looking
	}
	add(t, Spec{Name: "audit.latest", Route: "GET /v1/audit/latest", Summary: "Read your audit trail backwards, the newest first"},
		func(ctx context.Context, caller authz.Caller, in ofTrail) (feed.Latest, error) {
			trail := feed.Through(caller, func() (*subscriptions.Access, error) { return t.Exporter.Trail(caller, in.AuditQuery) })
			return t.Feed.Latest(ctx, trail, in.Looking)
		})

	add(t, Spec{Name: "notifications.timeline", Route: "GET /v1/timeline", Summary: "Get all that you may see of one container or order"}, t.Feed.Timeline)
}

func (t *Table) preview(ctx context.Context, caller authz.Caller, id string, terms wire.Terms) (wire.Preview[*subscriptions.View], error) {
	preview, access, err := t.Approval.Preview(caller, id, terms)
	if err != nil {
		return preview, err
	}
	drafted := feed.Through(caller, func() (*subscriptions.Access, error) { return access, t.Registry.Current() })
	latest, err := t.Feed.Latest(ctx, drafted, wire.Looking{Limit: previewed})
	preview.Items = latest.Items
	return preview, err
}
