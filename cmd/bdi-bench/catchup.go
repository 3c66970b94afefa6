package main

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

const catchUpMethod = `one webhook first gets 30,000 single events from 64 publishers, which is the live rate. ` +
	`It is paused while documents add 250,000 events (a million at --scale 4), and then resumed. ` +
	`Meanwhile 10 other webhooks get 200 events a second on another channel, and the router's memory is read 20 times a second.`

func catchUp(ctx context.Context, r *run) error {
	return r.onRouter(ctx, func(g *rig) error {
		behind, err := g.webhooks(1, 0)
		if err != nil {
			return err
		}
		ids, err := g.grant(ctx, behind, asItIs)
		if err != nil {
			return err
		}
		f, backlog := g.feed(behind.oweAll), r.scaled(250_000)
		live, err := f.load(publishers, r.scaled(30_000)).through(ctx, behind.tally)
		if err != nil {
			return err
		}
		r.record("live", live.delivery, deliveriesPerSecond, nil)
		if err := g.consumer.act(ids[0], "pause", wire.Reason{}); err != nil {
			return err
		}
		if _, err := f.inDocuments(jsonDocument, r.upTo(documentSize)).load(documentPublishers, backlog).cold(ctx); err != nil {
			return err
		}
		rate, err := g.resumeAmongOthers(ctx, ids[0], behind.tally)
		if err == nil {
			r.record("catching up on "+comma(backlog), rate, deliveriesPerSecond, nil)
			r.record("against live", rate/live.delivery, times, atLeast(1))
		}
		return err
	})
}

// resumeAmongOthers returns the rate at which a subscription catches up, and
// records what that costs others and the router.
func (g *rig) resumeAmongOthers(ctx context.Context, id string, behind *tally) (float64, error) {
	const otherChannel = "vessel"
	if err := g.owner.createChannel(otherChannel, wire.Settings{}); err != nil {
		return 0, err
	}
	others, err := g.granted(ctx, fanOut, func(_ int, request *wire.NewSubscription, _ *wire.Terms) { request.Channel = otherChannel })
	if err != nil {
		return 0, err
	}
	if err := g.recordRSS("RSS before resuming", nil); err != nil {
		return 0, err
	}
	var resumed time.Time
	var peak float64
	arrived, err := g.feed(others.oweAll).on(otherChannel).steadily(ctx, others.tally, func(ctx context.Context) (err error) {
		resumed = time.Now()
		if err := g.consumer.act(id, "resume", struct{}{}); err != nil {
			return err
		}
		// Comparing ids takes a core, so it waits until the others are done.
		peak, err = g.server.peakRSS(ctx, func(ctx context.Context) error {
			behind.reaches(ctx, behind.debts.Load())
			return ctx.Err()
		})
		return err
	})
	if err != nil {
		return 0, err
	}
	g.record("highest RSS while catching up", peak, megabytes, nil)
	g.recordTime("others' p99 meanwhile", arrived.percentile(99), atMost(20))
	caught, err := behind.since(ctx, resumed)
	return caught.rate, err
}
