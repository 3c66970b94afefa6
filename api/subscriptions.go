package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/delivery"
)

const subscriptionPath = "/v1/subscriptions/{id}"

// ByID names the subscription or other thing that a call is about.
type ByID struct {
	ID string `path:"id"`
}

type idBody[T any] struct {
	ByID
	Body T
}

type idPaging struct {
	ByID
	wire.Paging
}

// withID makes a use case of a method that takes an id and a body.
func withID[In, Out any](method func(context.Context, authz.Caller, string, In) (Out, error)) func(context.Context, authz.Caller, idBody[In]) (Out, error) {
	return func(ctx context.Context, caller authz.Caller, in idBody[In]) (Out, error) {
		return method(ctx, caller, in.ID, in.Body)
	}
}

func (t *Table) addSubscriptions() {
	add(t, Spec{Name: "subscriptions.create", Route: "POST /v1/subscriptions", Status: http.StatusCreated, Summary: "Ask to subscribe to a channel"}, withBody(t.Federation.Subscribe))

	add(t, Spec{Name: "subscriptions.list", Route: "GET /v1/subscriptions", Summary: "List your subscriptions, as owner and as consumer"},
		func(ctx context.Context, caller authz.Caller, in wire.SubscriptionQuery) (wire.List[wire.Subscription], error) {
			list := t.Approval.Subscriptions(caller, in)
			if in.Health {
				t.Delivery.Glance(ctx, caller, list.Items)
			}
			return list, nil
		})

	type counted struct {
		ByID
		wire.Counting
	}
	add(t, Spec{Name: "subscriptions.get", Route: "GET " + subscriptionPath, Summary: "Get a subscription and the health of its deliveries"},
		func(ctx context.Context, caller authz.Caller, in counted) (wire.Subscription, error) {
			sub, err := t.Approval.Subscription(caller, in.ID)
			sub.Delivery = t.Delivery.HealthWithin(ctx, caller, in.ID, delivery.Patience(in.Counting, delivery.LagPatience))
			return sub, err
		})

	add(t, Spec{Name: "subscriptions.change", Route: "PATCH " + subscriptionPath, Summary: "Change filters, ordering, sink or channel (consumer)"}, withID(t.Federation.Change))

	add(t, Spec{Name: "subscriptions.cancel", Route: "DELETE " + subscriptionPath, Status: http.StatusNoContent, Summary: "Cancel and remove a subscription (consumer)"},
		func(ctx context.Context, caller authz.Caller, in ByID) (none, error) {
			return none{}, t.Approval.Cancel(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "subscriptions.approve", Route: "POST " + subscriptionPath + "/approve", Summary: "Approve a request (owner)"}, withID(t.Approval.Approve))
	add(t, Spec{Name: "subscriptions.amend", Route: "POST " + subscriptionPath + "/terms", Summary: "Change the terms of a grant (owner)"}, withID(t.Approval.Amend))
	add(t, Spec{Name: "subscriptions.deny", Route: "POST " + subscriptionPath + "/deny", Vital: true, Summary: "Deny a request (owner)"}, withID(t.Approval.Deny))
	add(t, Spec{Name: "subscriptions.revoke", Route: "POST " + subscriptionPath + "/revoke", Vital: true, Summary: "Revoke a grant (owner)"}, withID(t.Approval.Revoke))
	add(t, Spec{Name: "subscriptions.pause", Route: "POST " + subscriptionPath + "/pause", Vital: true, Summary: "Hold notifications back"}, withID(t.Approval.Pause))

	add(t, Spec{Name: "subscriptions.resume", Route: "POST " + subscriptionPath + "/resume", Summary: "Lift your pause, or a suspension after 410"},
		func(ctx context.Context, caller authz.Caller, in ByID) (wire.Subscription, error) {
			return t.Approval.Resume(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "subscriptions.rotateSecret", Route: "POST " + subscriptionPath + "/rotate-secret", Summary: "Replace a webhook's secret (consumer)"}, withID(t.Approval.RotateSecret))

	add(t, Spec{Name: "subscriptions.changeIdentifiers", Route: "POST " + subscriptionPath + "/identifiers", Vital: true, Summary: "Add and remove a grant's identifiers (owner)"}, withID(t.changeIdentifiers))

	add(t, Spec{Name: "subscriptions.identifiers", Route: "GET " + subscriptionPath + "/identifiers", Summary: "List a grant's identifiers"},
		func(ctx context.Context, caller authz.Caller, in idPaging) (wire.List[wire.Identifier], error) {
			return t.Federation.Identifiers(ctx, caller, in.ID, in.Paging)
		})
}

// changeIdentifiers is vital only as long as it takes away.
func (t *Table) changeIdentifiers(ctx context.Context, caller authz.Caller, id string, in wire.IdentifierChange) (wire.Subscription, error) {
	if err := t.Operations.Unlocked(); err != nil && len(in.Add) > 0 {
		return wire.Subscription{}, err
	}
	return t.Approval.ChangeIdentifiers(ctx, caller, id, in)
}

func (t *Table) addDelivery() {
	add(t, Spec{Name: "subscriptions.deadLetters", Route: "GET " + subscriptionPath + "/dead-letters", Summary: "List the notifications whose retries ran out"},
		func(ctx context.Context, caller authz.Caller, in idPaging) (wire.List[wire.DeadLetter], error) {
			return t.Delivery.DeadLetters(ctx, caller, in.ID, in.Paging)
		})

	add(t, Spec{Name: "subscriptions.redrive", Route: "POST " + subscriptionPath + "/redrive", Local: true, Summary: "Send dead letters again (consumer)"}, withID(t.Delivery.Redrive))

	add(t, Spec{Name: "subscriptions.replay", Route: "POST " + subscriptionPath + "/replay", Local: true, Status: http.StatusAccepted, Summary: "Push again from a time or cursor (consumer)"},
		func(ctx context.Context, caller authz.Caller, in idBody[wire.Replay]) (none, error) {
			return none{}, t.Delivery.Replay(ctx, caller, in.ID, in.Body)
		})
}
