package main

import (
	"context"
	"time"
)

const latencyMethod = `200 events a second for 10 s, each to 10 webhooks. The loop is open: no publish waits for another. ` +
	`A latency runs from sending the publish to the sink having the notification.`

func latency(ctx context.Context, r *run) error {
	return r.onRouter(ctx, func(g *rig) error {
		sinks, err := g.granted(ctx, fanOut, asItIs)
		if err != nil {
			return err
		}
		arrived, err := g.feed(sinks.oweAll).steadily(ctx, sinks.tally, func(ctx context.Context) error {
			return sleep(ctx, time.Duration(r.scaled(10_000))*time.Millisecond)
		})
		if err != nil {
			return err
		}
		r.recordTime("publish to sink, p50", arrived.percentile(50), nil)
		r.recordTime("publish to sink, p99", arrived.percentile(99), atMost(2))
		return nil
	})
}
