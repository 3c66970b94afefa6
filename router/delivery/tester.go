package delivery

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// testType is no channel's name, as those that begin with _ are the router's.
const testType = "_test"

// Tester sends test deliveries. They hold nothing of the owner's, so they need
// no grant, and they leave a subscription's health as it is.
type Tester struct {
	Registry *registry.Registry
	Open     func(*subscriptions.Subscription) sink.Sink
	Rates    *authz.Rates
	Router   string // its id
	Now      func() time.Time
}

// Send makes one attempt, as the subscription's pushes are made.
func (t *Tester) Send(ctx context.Context, caller authz.Caller, id string) (result wire.TestDelivery, err error) {
	sub, err := t.Registry.Subscription(caller.Party, id, registry.Consumer)
	if err != nil {
		return result, err
	}
	now := t.Now().UTC()
	switch err := sub.Require("test", now, wire.Pending, wire.Active); {
	case err != nil:
		return result, err
	case sub.Sink.Type != wire.Webhook && sub.Sink.Type != wire.NATS:
		return result, problem.Conflict.New("subscription %s has a %s sink, so nothing is pushed", id, sub.Sink.Type)
	case t.Rates.Allow(caller.Party) != nil:
		return result, problem.TooMany.New("wait a second between test deliveries").After(time.Second)
	}
	view, err := subscriptions.Unrestricted(&notification.Notification{
		SpecVersion: "1.0", ID: rand.Text(), Source: t.Registry.URL + "/v1/subscriptions/" + id, Type: testType, Time: now,
		DataContentType: "application/json", Owner: t.Router, Publisher: t.Router, Label: "test",
	})
	if err != nil {
		return result, err
	}
	to, start := t.Open(sub), time.Now()
	stop := context.AfterFunc(ctx, to.Close)
	outcome := to.Send([]*subscriptions.View{view})
	took := wire.Duration(time.Since(start).Round(100 * time.Microsecond))
	if stop() {
		to.Close()
	}
	return wire.TestDelivery{Delivered: outcome.Result == sink.Delivered, Cause: outcome.Cause, Took: took}, nil
}
