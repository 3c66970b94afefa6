package main

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/wire"
)

const (
	batchesMethod = `4 publishers post 50 documents of 1,000 events, and each event goes to 10 webhooks that take batches of up to 100. ` +
		`The baseline is the same with one notification a request.`

	natsMethod = `as batches, but to 10 NATS clients that acknowledge each push, against the same baseline.`

	slowSinkMethod = `64 publishers post 5,000 single events about distinct containers, for one webhook that takes 50 ms to answer.`
)

func batches(ctx context.Context, r *run) error {
	batched, err := r.webhookRate(ctx, fanOut, func(_ int, request *wire.NewSubscription, _ *wire.Terms) { request.Sink.Batch = batchSize }, r.documentLoad)
	if err != nil {
		return err
	}
	return r.againstWebhooks(ctx, "batched webhooks", batched, atLeast(3))
}

func natsPushes(ctx context.Context, r *run) error {
	var pushed rates
	if err := r.onRouter(ctx, func(g *rig) (err error) {
		sinks := g.tally(fanOut, notificationMarker)
		for n := range fanOut {
			if err := g.listenOverNATS(sinks, n); err != nil {
				return err
			}
		}
		pushed, err = r.documentLoad(g.feed(sinks.oweAll)).through(ctx, sinks)
		return err
	}); err != nil {
		return err
	}
	return r.againstWebhooks(ctx, "acknowledged NATS pushes", pushed, atLeast(1.5))
}

func (r *run) documentLoad(f feed) load {
	return f.inDocuments(jsonDocument, r.upTo(documentSize)).load(documentPublishers, r.scaled(50_000))
}

// againstWebhooks records a rate beside that of webhooks without batches.
func (r *run) againstWebhooks(ctx context.Context, name string, measured rates, ratio *goal) error {
	single, err := r.webhookRate(ctx, fanOut, asItIs, r.documentLoad)
	if err != nil {
		return err
	}
	r.record("single webhooks", single.delivery, deliveriesPerSecond, nil)
	r.record(name, measured.delivery, deliveriesPerSecond, nil)
	r.record("against single webhooks", measured.delivery/single.delivery, times, ratio)
	return nil
}

// listenOverNATS grants the consumer a subscription, and connects the nth sink to it.
func (g *rig) listenOverNATS(sinks *tally, n int) error {
	sub, err := g.consumer.subscribe(wire.NewSubscription{Channel: topChannel, Sink: wire.Sink{Type: wire.NATS}})
	if err != nil {
		return err
	}
	conn, err := g.overNATS(g.consumer)
	if err != nil {
		return err
	}
	if _, err := conn.Subscribe(sub.Sink.Subject, func(push *nats.Msg) {
		sinks.receive(n, push.Data)
		_ = push.Respond(nil) // a failure shows as a duplicate
	}); err != nil {
		return err
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	return g.owner.act(sub.ID, "approve", wire.Terms{})
}

func slowSink(ctx context.Context, r *run) error {
	return r.onRouter(ctx, func(g *rig) error {
		slow, err := g.webhooks(1, 50*time.Millisecond)
		if err != nil {
			return err
		}
		if _, err := g.grant(ctx, slow, asItIs); err != nil {
			return err
		}
		measured, err := g.feed(slow.oweAll).load(publishers, r.scaled(5000)).through(ctx, slow.tally)
		if err == nil {
			r.record("to a sink that takes 50 ms", measured.delivery, deliveriesPerSecond, atLeast(1000))
		}
		return err
	})
}
