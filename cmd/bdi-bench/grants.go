package main

import (
	"context"

	"github.com/bdi-router/bdi-router/api/wire"
)

// subscribers is the number of subscriptions that are being set up at once.
const subscribers = 16

// approve has a consumer ask this party for a subscription, and approves it.
func (p *party) approve(consumer *party, request wire.NewSubscription, terms wire.Terms) (wire.Subscription, error) {
	sub, err := consumer.subscribe(request)
	if err != nil {
		return sub, err
	}
	return sub, p.act(sub.ID, "approve", terms)
}

// tailor changes the nth request, which is for all of topChannel, or its approval.
type tailor func(n int, request *wire.NewSubscription, terms *wire.Terms)

func asItIs(int, *wire.NewSubscription, *wire.Terms) {}

// grant has the consumer ask for a subscription for each webhook, and the owner
// approve it. It returns their ids.
func (g *rig) grant(ctx context.Context, w *webhooks, change tailor) ([]string, error) {
	ids := make([]string, len(w.inboxes))
	return ids, parallel(ctx, subscribers, len(ids), func(n int) error {
		request, terms := wire.NewSubscription{Channel: topChannel, Sink: w.sink(n)}, wire.Terms{}
		change(n, &request, &terms)
		sub, err := g.consumer.subscribe(request)
		if err != nil {
			return err
		}
		// A grant with history delivers at once, so the sink has its secret first.
		if err := w.expect(n, sub.Secret); err != nil {
			return err
		}
		ids[n] = sub.ID
		return g.owner.act(sub.ID, "approve", terms)
	})
}

// granted starts prompt webhooks, and grants each a subscription.
func (g *rig) granted(ctx context.Context, count int, change tailor) (*webhooks, error) {
	w, err := g.webhooks(count, 0)
	if err != nil {
		return nil, err
	}
	_, err = g.grant(ctx, w, change)
	return w, err
}
